"""Folders of images: one for each class, or one whose files' names say the class."""

import logging
import os
import unicodedata
from pathlib import Path

import numpy as np

from pycl_net.atomic import as_path
from pycl_net.data import naming, pictures
from pycl_net.data.dataset import Dataset
from pycl_net.data.files import reporting_errors
from pycl_net.data.images import labelled, read_images
from pycl_net.data.request import Request
from pycl_net.errors import DataError, UnlabelledError

logger = logging.getLogger("pycl_net")

DEEPEST = 100
_CLUTTER = {"__macosx", "__pycache__", "@eadir", "$recycle.bin", "system volume information"}
_ROLES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validate", "validation", "dev"), "validate"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def _entries(folder: str | Path) -> list[os.DirEntry[str]]:
    with reporting_errors(Path(folder)), os.scandir(folder) as found:
        shown = [x for x in found if not x.name.startswith(".") and x.name.lower() not in _CLUTTER]
    return sorted(shown, key=lambda entry: entry.name)


def subfolders(folder: Path) -> list[Path]:
    return [Path(entry.path) for entry in _entries(folder) if entry.is_dir()]


def image_files(folder: Path, above: tuple[Path, ...] = ()) -> list[str]:
    """At any depth, in the order of their names. A link back to a folder above is not followed."""
    if (real := folder.resolve()) in above:
        return []
    if len(above) > DEEPEST:
        raise DataError(f"{folder} lies more than {DEEPEST} folders deep, which is the limit")
    files = []
    for entry in _entries(folder):
        if entry.is_dir():
            files += image_files(Path(entry.path), (*above, real))
        elif _is_image(entry):
            files.append(entry.path)
    return files


def _is_image(entry: os.DirEntry[str]) -> bool:
    return pictures.has_image_suffix(entry.name) or (
        entry.is_file() and pictures.is_image(entry.path)
    )


def some_image_files(folder: Path) -> list[str]:
    if not (files := image_files(folder)):
        raise DataError(f"{folder} is a folder with no images in it; give another, or a data file")
    return files


def parts(folder: Path) -> dict[str, Path]:
    """The folders to train, validate and test on, if this holds those and not classes."""
    inside = subfolders(folder)
    found = {_ROLES[each.name.lower()]: each for each in inside if each.name.lower() in _ROLES}
    # Beside cars and buses, trains are a class.
    if "train" in found and (len(found) > 1 or len(inside) == 1):
        return found
    wrapped = inside if len(inside) == 1 else [x for x in inside if x.name.lower() == "images"]
    return parts(wrapped[0]) if wrapped and not wrapped[0].is_symlink() else {}


def read(folder: Path, request: Request) -> Dataset:
    if not request.labels:
        return read_images(some_image_files(folder), str(folder), request)
    if request.label_file is not None:
        return by_name(some_image_files(folder), folder, request)
    files = _by_class(folder, descend=request.like is None)
    y, classes = naming.numbered([name for name in files for _ in files[name]])
    images = read_images([file for each in files.values() for file in each], str(folder), request)
    return labelled(images, y, classes=classes)


def by_name(files: list[str], source: Path, request: Request) -> Dataset:
    """Darknet's way: a file lists the classes, and each image has one in its name."""
    path = as_path(request.label_file or "")
    classes = naming.read_names(path, request.encoding)
    y = np.array(naming.match_in_names(files, classes, path), np.int64)
    return labelled(read_images(files, str(source), request), y, classes=classes)


def _by_class(folder: Path, *, descend: bool) -> dict[str, list[str]]:
    inside = {each: image_files(each, (folder.resolve(),)) for each in subfolders(folder)}
    loose = [entry.name for entry in _entries(folder) if not entry.is_dir() and _is_image(entry)]
    filled = [each for each in inside if inside[each]]
    if not filled:
        some_image_files(folder)
        raise UnlabelledError(
            f"{folder} has images but no folder for each class; make those, or list the classes "
            "that the files' names contain in --labels FILE, or for boxes give --task detect"
        )
    # An unpacked archive often has one folder around all the others.
    if descend and len(filled) == 1 and not loose and len(subfolders(filled[0])) > 1:
        return _by_class(filled[0], descend=True)
    if loose:
        logger.warning("%s: left out, since they are in no class: %s", folder, naming.listed(loose))
    if empty := [each.name for each in inside if not inside[each]]:
        logger.info("%s: left out, since they have no images: %s", folder, naming.listed(empty))
    files: dict[str, list[str]] = {}
    for each in filled:
        files.setdefault(unicodedata.normalize("NFC", each.name), []).extend(inside[each])
    return files
