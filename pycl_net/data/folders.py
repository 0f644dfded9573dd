"""Folders of images: one for each class, or one whose files' names say the class."""

import logging
import unicodedata
from pathlib import Path

import numpy as np

from pycl_net.atomic import as_path
from pycl_net.data import naming, set_folders
from pycl_net.data.dataset import Dataset
from pycl_net.data.images import labelled, read_images
from pycl_net.data.listing import image_files, loose_images, some_image_files, subfolders
from pycl_net.data.request import Request, Trained
from pycl_net.errors import UnlabelledError

logger = logging.getLogger("pycl_net")


def read(folder: Path, request: Request) -> Dataset:
    if not request.labels:
        return read_images(some_image_files(folder), str(folder), request)
    if request.label_file is not None:
        return by_name(some_image_files(folder), folder, request)
    files = _by_class(folder, request.like)
    y, classes = naming.numbered([name for name in files for _ in files[name]])
    images = read_images([file for each in files.values() for file in each], str(folder), request)
    return labelled(images, y, classes=classes)


def by_name(files: list[str], source: Path, request: Request) -> Dataset:
    """Darknet's way: a file lists the classes, and each image has one in its name."""
    path = as_path(request.label_file or "")
    classes = naming.read_names(path, request.encoding)
    y = np.array(naming.match_in_names(files, classes, path), np.int64)
    return labelled(read_images(files, str(source), request), y, classes=classes)


def _wraps(only: Path, like: Trained | None) -> bool:
    """A set that is to match another may have just one class."""
    if like is None:
        return len(subfolders(only)) > 1
    is_known = naming.find_all([only.name], like.classes or ())[0] >= 0
    return not is_known and (set_folders.is_wrapper(only.name) or len(subfolders(only)) > 1)


def _by_class(folder: Path, like: Trained | None) -> dict[str, list[str]]:
    inside = {each: image_files(each, (folder.resolve(),)) for each in subfolders(folder)}
    loose = loose_images(folder)
    filled = [each for each in inside if inside[each]]
    if not filled:
        some_image_files(folder)
        raise UnlabelledError(
            f"{folder} has images but no folder for each class; make those, or list the classes "
            "that the files' names contain in --labels FILE, or for boxes give --task detect"
        )
    # An unpacked archive often has one folder around all the others.
    if len(filled) == 1 and not loose and _wraps(filled[0], like):
        return _by_class(filled[0], like)
    set_folders.refuse_among(filled)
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
