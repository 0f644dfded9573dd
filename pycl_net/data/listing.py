"""The images and folders in a folder, without the clutter."""

import os
from pathlib import Path

from pycl_net.data import pictures
from pycl_net.data.files import reporting_errors
from pycl_net.errors import DataError

DEEPEST = 100
DRAWN = WITH_BOXES, HEAT_MAP = ".boxes.jpg", ".saliency.png"
"""How the names end of the pictures that we write, which are no examples."""
_CLUTTER = {"__macosx", "__pycache__", "@eadir", "$recycle.bin", "system volume information"}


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


def loose_images(folder: Path) -> list[str]:
    return [entry.name for entry in _entries(folder) if not entry.is_dir() and _is_image(entry)]
