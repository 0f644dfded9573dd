"""DeepCL's list of image files: a header with their size, then a path and a label on each line."""

import io
import os
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from pycl_net.data.dataset import Dataset
from pycl_net.data.files import open_content
from pycl_net.data.images import PIXELS_FOR_THREADS
from pycl_net.data.on_demand import OnDemand, Rows
from pycl_net.data.request import Request
from pycl_net.errors import DataError

_FORMAT = r"format\s*=\s*deepcl-jpeg-list-v1"
_HEADER = "# format=deepcl-jpeg-list-v1 planes=3 width=64 height=64"
_JPEG = re.compile(r"\.jpe?g\b", re.IGNORECASE)
"""Above the header, a line without this is a title."""
_MODES = {1: "L", 3: "RGB"}
_SEPARATORS = " \t,;\xa0\r\n"
_LONGEST_LINE = 10_000


class _Entry(NamedTuple):
    line: int
    file: str
    label: int | None


def recognises(start: bytes) -> bool:
    return bool(re.search(_FORMAT.encode(), start, re.IGNORECASE))


def read(path: Path, request: Request) -> Dataset:
    shape, entries = _parse(path, str(path.absolute().parent))

    def decode(entry: _Entry) -> NDArray[np.uint8]:
        return _decode(entry.file, shape, f"{path}, line {entry.line}")

    def decode_rows(rows: Rows) -> NDArray[np.uint8]:
        return np.fromiter((decode(entries[row]) for row in rows), (np.uint8, shape), len(rows))

    for line, file, label in entries:
        if not os.path.isfile(file):  # noqa: PTH113 (a Path costs as much as a small image)
            raise DataError(
                f"{path}, line {line}: there is no file {file}; each line is a path, "
                "from the list's own folder, and a class number"
            )
        if request.labels and label is None:
            raise DataError(f"{path}, line {line}: {file} has no label; add its class number")
    for first in entries[:1]:
        decode(first)  # The header's size is now known to be real, before memory is taken for it.
    workers = request.threads if shape[1] * shape[2] >= PIXELS_FOR_THREADS else 1
    x = OnDemand((len(entries), *shape), np.dtype(np.uint8), decode_rows, workers)
    y = np.array([entry.label for entry in entries], np.int64) if request.labels else None
    return Dataset(x, y, name=str(path))


def _parse(path: Path, folder: str) -> tuple[tuple[int, int, int], list[_Entry]]:
    shape, entries = None, []
    with open_content(path) as content:
        text = io.TextIOWrapper(content, "utf-8-sig", "surrogateescape")  # type: ignore[type-var]
        for number, whole in enumerate(iter(lambda: text.readline(_LONGEST_LINE), ""), 1):
            line = whole.strip(_SEPARATORS)
            if len(whole) == _LONGEST_LINE:
                raise DataError(f"{path}, line {number}: it has over {_LONGEST_LINE:,} characters")
            if re.search(_FORMAT, line, re.IGNORECASE):
                shape = shape or _shape(line, path)
            elif line and not line.startswith("# ") and (shape or _JPEG.search(line)):
                entries.append(_entry(number, line, folder))
    if shape is None:
        raise DataError(f"{path} has no header; make its first line like `{_HEADER}`")
    return shape, entries


def _shape(header: str, path: Path) -> tuple[int, int, int]:
    fields = dict(re.findall(r"\b([a-z]+)\s*=\s*(\d{1,9})\b", header.lower()))
    planes, height, width = (int(fields.get(name, 0)) for name in ("planes", "height", "width"))
    if planes not in _MODES or not height * width:
        raise DataError(
            f"{path}: its header must give 1 or 3 planes, a width and a height, as in `{_HEADER}`"
        )
    return planes, height, width


def _entry(number: int, line: str, folder: str) -> _Entry:
    label = re.search(rf'[{_SEPARATORS}]"?([+-]?\d{{1,18}})(\.0*)?"?$', line)
    file = line[: label.start()].rstrip(_SEPARATORS) if label else line
    file = os.path.join(folder, file.strip('"').replace("\\", "/"))  # noqa: PTH118
    return _Entry(number, file, int(label[1]) if label else None)


def _decode(file: str, shape: tuple[int, int, int], place: str) -> NDArray[np.uint8]:
    planes, height, width = shape
    try:
        with Image.open(file, formats=["JPEG"]) as image:
            if image.size != (width, height):
                raise DataError(
                    f"{place}: {file} is {image.width} wide and {image.height} high, but the "
                    f"header says {width} and {height}; resize it"
                )
            mode = _MODES[planes]
            pixels = np.asarray(image if image.mode == mode else image.convert(mode))
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise DataError(
            f"{place}: {file} cannot be read as a JPEG ({error}); replace it"
        ) from error
    return pixels.reshape(height, width, planes).transpose(2, 0, 1)
