"""Images with boxes: where their labels and the names of their classes are found."""

import functools
import logging
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pycl_net.atomic import as_path
from pycl_net.data import box_files, boxes, naming
from pycl_net.data.dataset import Dataset
from pycl_net.data.files import open_text, reporting_errors
from pycl_net.data.images import ImageFiles, read_images, with_boxes
from pycl_net.data.request import Request
from pycl_net.errors import DataError, UnlabelledError

logger = logging.getLogger("pycl_net")

_IMAGE_FOLDERS = {"images": "labels", "jpegimages": "labels", "imgs": "det", "raw": "labels"}
_NAME_FILES = "classes.txt", "data.yaml", "data.yml", "dataset.yaml", "obj.names", "classes.names"
_LEVELS_UP = 3
_LARGEST_YAML = 1 << 20


def read(files: Sequence[str], source: Path, request: Request) -> Dataset:
    finder = _Finder(request)
    paths = [finder.labels_of(Path(file)) for file in files]
    if not any(paths):
        places = naming.listed([str(folder) for folder in finder.folders(Path(files[0]).parent)])
        raise UnlabelledError(
            f"{source}: no image has labels. For {Path(files[0]).name}, a .txt or .xml of the "
            f"same name was looked for in {places}; put them there, or give --labels FOLDER"
        )
    names = _class_names(source, next(filter(None, paths)), request)
    images = read_images(files, str(source), request)
    assert isinstance(images.origin, ImageFiles)
    found = [
        box_files.read(path, tuple(size), request.encoding) if (path := paths[row]) else []
        for row, size in zip(images.origin.rows, images.origin.sizes.tolist(), strict=True)
    ]
    every = [box for each in found for box in each]
    if not every:
        raise UnlabelledError(f"{source}: its label files have no boxes in them")
    labels, classes = _numbered(every, names)
    owners = np.repeat(np.arange(len(found)), [len(each) for each in found])
    given = np.array([box.xyxy for box in every])
    clipped = given.clip(0, 1)
    kept = boxes.areas(clipped) > 0
    counts = {
        "images have no boxes, and count as background": sum(not each for each in found),
        "boxes have no area, and are dropped": (~kept).sum(),
        "boxes reach over the edge, and are clipped": (
            kept & (abs(given - clipped) > 1e-4).any(1)
        ).sum(),
    }
    for what, count in counts.items():
        if count:
            logger.info("%s: %d %s", source, count, what)
    y = boxes.gather(owners[kept], boxes.centred(labels[kept], clipped[kept]), len(found))
    return with_boxes(images.relabelled(y, classes=classes, task="detect"), y)


def _numbered(
    every: list[box_files.Box], names: tuple[str, ...] | None
) -> tuple[np.ndarray, tuple[str, ...] | None]:
    texts = sorted({box.label for box in every if isinstance(box.label, str)}, key=naming.natural)
    if names is None and texts:
        names = tuple({naming.folded(text): text for text in texts[::-1]}.values())[::-1]
    places = dict(zip(texts, naming.find_all(texts, names or ()).tolist(), strict=True))
    labels = np.array([places[x.label] if isinstance(x.label, str) else x.label for x in every])
    if names and (wrong := (labels < 0) | (labels >= len(names))).any():
        box = every[wrong.argmax()]
        raise DataError(
            f"{box.place}: there is no class {box.label!r}; from 0 to {len(names) - 1} they are "
            f"{naming.listed(names)}"
        )
    return labels, names


class _Finder:
    def __init__(self, request: Request) -> None:
        given = None if request.label_file is None else as_path(request.label_file)
        self._given = [given] if given and given.is_dir() else []
        self.folders = functools.cache(self._folders)
        self._listing = functools.cache(_label_files)

    def _folders(self, folder: Path) -> list[Path]:
        """The last folder called images is exchanged, as a whole name and not as part of one."""
        parts, others = Path(os.path.abspath(folder)).parts, []  # noqa: PTH100 (links stay)
        for place in reversed(range(len(parts))):
            if other := _IMAGE_FOLDERS.get(parts[place].lower()):
                above, below = Path(*parts[:place]), parts[place + 1 :]
                spellings = other, other.title(), "Annotations", "annotations"
                others = [above.joinpath(name, *below) for name in spellings]
                others += [above / "Annotations"] * bool(below)
                break
        return [
            *(x / folder.name for x in self._given),
            *self._given,
            *others[:1],
            folder,
            *others[1:],
        ]

    def labels_of(self, image: Path) -> Path | None:
        listings = map(self._listing, self.folders(image.parent))
        return next((each[image.stem] for each in listings if image.stem in each), None)


def _label_files(folder: Path) -> dict[str, Path]:
    with reporting_errors(folder):
        inside = list(folder.iterdir()) if folder.is_dir() else []
    return {x.stem: x for suffix in (".xml", ".txt") for x in inside if x.suffix.lower() == suffix}


def _upwards(folder: Path) -> Iterator[Path]:
    folder = Path(os.path.abspath(folder))  # noqa: PTH100
    return iter([folder, *folder.parents[:_LEVELS_UP]])


def _class_names(source: Path, label: Path, request: Request) -> tuple[str, ...] | None:
    given = None if request.label_file is None else as_path(request.label_file)
    if given is None or given.is_dir():
        pairs = zip(_upwards(label.parent), _upwards(source), strict=False)
        nearby = (folder / name for pair in pairs for folder in pair for name in _NAME_FILES)
        given = next((path for path in nearby if path.is_file()), None)
    if given is None:
        return None
    if not is_description(given):
        return naming.read_names(given, request.encoding)
    names = read_description(given, request.encoding).get("names")
    if isinstance(names, dict) and set(names) == set(map(str, range(len(names)))):
        names = [names[str(number)] for number in range(len(names))]
    if not (isinstance(names, list) and names and all(isinstance(name, str) for name in names)):
        raise DataError(f"{given}: `names` must list the classes, or number them from 0")
    return tuple(names)


def is_description(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml")


def read_description(path: Path, encoding: str | None) -> dict[str, Any]:
    """YOLO's data.yaml. Every value stays text, since `no` and `10` can be classes."""
    import yaml

    with open_text(path, encoding) as text:
        content = text.read(_LARGEST_YAML + 1)
    if len(content) > _LARGEST_YAML:
        raise DataError(f"{path} has over {_LARGEST_YAML:,} characters, which is the limit")
    try:
        found = yaml.load(content, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise DataError(f"{path} is not YAML: {' '.join(str(error).split())}") from None
    if not isinstance(found, dict):
        raise DataError(f"{path} must have keys such as `names` and `train`")
    return {key.lower(): value for key, value in found.items()}


def described_parts(path: Path, encoding: str | None) -> dict[str, Path]:
    """The folders or lists that a data.yaml names."""
    found, parts = read_description(path, encoding), {}
    root = found.get("path")
    roots = [path.parent / root, path.parent] if isinstance(root, str) else [path.parent]
    for key, role in ("train", "train"), ("val", "validate"), ("test", "test"):
        if (named := found.get(key)) in (None, "", "null", "~") and key != "train":
            continue
        # Roboflow writes ../train/images for a folder beside the file.
        spellings = [named, named.removeprefix("../")] if isinstance(named, str) else []
        places = [place for x in roots for each in spellings if (place := x / each).exists()]
        if not places and key == "test":
            logger.warning("%s: the test set, %s, is not there and will not be scored", path, named)
            continue
        if not places:
            raise DataError(f"{path}: `{key}` must name one folder or list of images that exists")
        parts[role] = places[0]
    return parts
