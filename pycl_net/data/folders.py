"""Folders of images: one for each class, or one whose files' names say the class."""

import logging
import os
import re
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
DRAWN = WITH_BOXES, HEAT_MAP = ".boxes.jpg", ".saliency.png"
"""How the names end of the pictures that we write, which are no examples."""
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
    if entry.name.endswith(DRAWN):
        return False
    return pictures.has_image_suffix(entry.name) or (
        entry.is_file() and pictures.is_image(entry.path)
    )


def some_image_files(folder: Path) -> list[str]:
    if not (files := image_files(folder)):
        raise DataError(
            f"{folder} is a folder with no images in it; give another, or a data file. "
            "A named set's folder goes with --dataset NAME --data-dir"
        )
    return files


def parts(folder: Path) -> dict[str, Path]:
    """The folders to train, validate and test on, if this holds those and not classes."""
    inside = subfolders(folder)
    # By the rest of their names, which seg_train and seg_test share.
    families: dict[tuple[str, ...], dict[str, Path]] = {}
    for each in inside:
        words = naming.parts(re.sub("(?<=[a-z])(?=[A-Z])", " ", each.name))
        if role := next((word for word in words if word in _ROLES), None):
            rest = tuple(word for word in words if word != role)
            families.setdefault(rest, {})[_ROLES[role]] = each
    # Beside cars and buses, trains are a class.
    if "train" in (plain := families.pop((), {})) and (len(plain) > 1 or len(inside) == 1):
        return plain
    if found := [each for each in families.values() if "train" in each and len(each) > 1]:
        if len(found) > 1:
            several = naming.listed([each["train"].name for each in found])
            raise DataError(f"{folder} has several sets to train on, {several}; give one of them")
        return found[0]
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
    wraps = len(filled) == 1 and (descend or filled[0].name == folder.name)
    if wraps and not loose and len(subfolders(filled[0])) > 1:
        return _by_class(filled[0], descend=descend)
    _refuse_sets_among(filled)
    if loose:
        logger.warning("%s: left out, since they are in no class: %s", folder, naming.listed(loose))
    if empty := [each.name for each in inside if not inside[each]]:
        logger.info("%s: left out, since they have no images: %s", folder, naming.listed(empty))
    files: dict[str, list[str]] = {}
    spellings: dict[str, str] = {}
    for each in filled:
        name = unicodedata.normalize("NFC", each.name).strip() or each.name
        # Letters and symbols, such as a and A or Co and CO, differ by their case.
        name = spellings.setdefault(name if len(name) <= 2 else naming.folded(name), name)
        if name in files:
            logger.info("%s: the folder %r joins the class %r", folder, each.name, name)
        files.setdefault(name, []).extend(inside[each])
    return files


def _refuse_sets_among(classes: list[Path]) -> None:
    """Taken for a class, a set that was held out would be trained on."""
    names = {naming.folded(each.name) for each in classes}
    for each in classes:
        below = {naming.folded(inner.name) for inner in subfolders(each)}
        if below and below <= names and naming.folded(each.name) not in below:
            raise DataError(
                f"{each} has folders named after the classes beside it, so it looks like a set "
                f"of its own; move it out of {each.parent}, and give it as --validate"
            )
