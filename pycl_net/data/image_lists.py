"""A sheet with a column of paths to images."""

import os

import numpy as np

from pycl_net.data import annotations, folders, pictures
from pycl_net.data.dataset import Dataset
from pycl_net.data.images import labelled, read_images
from pycl_net.data.request import TABLE_OPTIONS, Request
from pycl_net.data.sheet_targets import Targets, read_targets, usual_column
from pycl_net.data.sheets import Sheet
from pycl_net.data.tables import read_groups
from pycl_net.errors import UnlabelledError

USUAL_NAMES = "path", "file", "filename", "image", "group"


def path_column(sheet: Sheet, request: Request) -> int | None:
    """The first column that names images, unless the user says that it is not to be used."""
    ignored = sheet.select(request.ignore, "--ignore") if request.like is None else []
    for number, column in enumerate(sheet.columns):
        first = column[:5].to_pylist()
        if number not in ignored and 2 * sum(map(pictures.has_image_suffix, first)) > len(first):
            return number
    first_file = sheet.path.parent / sheet.columns[0][0].as_py()
    return 0 if os.path.isfile(first_file) and pictures.is_image(str(first_file)) else None  # noqa: PTH113


def read_list(sheet: Sheet, column: int, request: Request) -> Dataset:
    request.refuse(TABLE_OPTIONS[1:], f"the list of images {sheet.path}")
    files = _files(sheet, column)
    if not request.labels:
        return read_images(files, str(sheet.path), request)
    if request.task == "detect":
        return annotations.read(files, sheet.path, request)
    if request.label_file is not None:
        return folders.by_name(files, sheet.path, request)

    named = sheet.find("group")
    group = sheet.select(request.group if request.like is None else None, "--group")
    group = group or ([] if named is None else [named])
    taken = {column, *group, *sheet.select(request.ignore, "--ignore")}
    found = read_targets(sheet, _target_columns(sheet, taken, request), request.task)
    found = _by_image(found, files) if found.task == "multilabel" else found
    images = read_images([files[row] for row in found.rows], str(sheet.path), request)
    groups = read_groups(sheet, group, found.rows)
    return labelled(images, found.y, classes=found.classes, task=found.task, groups=groups)


def _by_image(found: Targets, files: list[str]) -> Targets:
    """A list may have a row for each of an image's labels."""
    firsts: dict[str, int] = {}
    owners = [firsts.setdefault(files[row], place) for place, row in enumerate(found.rows.tolist())]
    y, kept = found.y.copy(), list(firsts.values())
    np.maximum.at(y, owners, found.y)
    return found._replace(rows=found.rows[kept], y=y[kept])


def _target_columns(sheet: Sheet, taken: set[int], request: Request) -> list[int]:
    if request.target is not None:
        return sheet.select(request.target, "--target")
    others = [number for number in range(len(sheet.names)) if number not in taken]
    if not others:
        raise UnlabelledError(
            f"{sheet.path} lists images but no labels; add a column of them, or list the classes "
            "that the files' names contain in --labels FILE, or for boxes give --task detect"
        )
    numeric = not any(sheet.numbers(column)[1].any() for column in others)
    if len(others) == 1 or (numeric and request.task in ("regress", "multilabel")):
        return others
    return usual_column(sheet)


def _files(sheet: Sheet, column: int) -> list[str]:
    """Paths are from the list's own folder or else, as in Darknet, from the working folder."""
    names = [name.replace("\\", "/") for name in sheet.columns[column].to_pylist()]
    if "" in names:
        raise sheet.error(names.index(""), column, "names no image; fill it in")
    sample = [names[row] for row in np.linspace(0, len(names) - 1, 9).astype(int)]
    beside = os.path.dirname(sheet.path)  # noqa: PTH120

    def found(folder: str) -> int:
        return sum(os.path.isfile(os.path.join(folder, name)) for name in sample)  # noqa: PTH113, PTH118

    folder = max([beside, "", os.path.join(beside, "images")], key=found)  # noqa: PTH118
    return [os.path.join(folder, name) for name in names]  # noqa: PTH118
