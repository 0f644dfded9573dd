"""NORB's matrices, in which DeepCL also keeps CIFAR-10.

A file is int32s for its type, its rank and at least three dimensions, then the values, all
little-endian. Images in NAME-dat.mat have their labels in NAME-cat.mat.
"""

import re
import struct
from pathlib import Path

import numpy as np

from pycl_net.data.dataset import Dataset
from pycl_net.data.files import (
    COPY_AGAIN,
    open_content,
    read_array,
    read_header,
    reporting_errors,
    with_labels,
)
from pycl_net.data.on_demand import Examples
from pycl_net.data.request import Request
from pycl_net.errors import DataError, UnlabelledError

_TYPES = {struct.pack("<I", 0x1E3D4C55): "u1", struct.pack("<I", 0x1E3D4C54): "<i4"}


def recognises(start: bytes) -> bool:
    return start[:4] in _TYPES


def read(path: Path, request: Request) -> Dataset:
    return with_labels(path, _read_values, _find_labels if request.labels else None)


def _find_labels(path: Path) -> Path:
    name = re.fullmatch(r"(.*)-dat\.mat(\.gz)?", path.name, re.IGNORECASE)
    if name is None:
        raise UnlabelledError(
            f"{path}: its name does not say where its labels are; call the two files "
            "NAME-dat.mat and NAME-cat.mat, and keep them in one folder"
        )
    wanted = re.compile(rf"{re.escape(name[1])}-cat\.mat(\.gz)?", re.IGNORECASE)
    with reporting_errors(path.parent):
        found = [other for other in path.parent.iterdir() if wanted.fullmatch(other.name)]
    if not found:
        raise UnlabelledError(f"{path} has no label file; put {name[1]}-cat.mat in the same folder")
    return min(found, key=lambda other: (not other.name.startswith(name[1]), other.name))


def _read_values(path: Path) -> Examples:
    with open_content(path) as content:
        magic, rank = read_header(content, "<4sI", path)
        if magic not in _TYPES or not 1 <= rank <= 4:
            raise DataError(f"{path} is not a NORB file of 1 to 4 dimensions; {COPY_AGAIN}")
        sizes = read_header(content, f"<{max(rank, 3)}I", path)
        return read_array(content, np.dtype(_TYPES[magic]), sizes[:rank], path)
