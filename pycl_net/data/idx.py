"""IDX, the format of MNIST and its relatives.

A file is two zero bytes, a type code, a rank, one uint32 per dimension, then the values, all
big-endian. Labels are a second file of rank 1, named like the first.
"""

import re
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

_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}

# As in train-images-idx3-ubyte.gz, t10k-labels.idx1-ubyte or emnist-letters-test-images-idx3-ubyte.
_NAME = re.compile(
    r"(?P<prefix>.*)(?P<role>images|labels)[-.]idx\d(-[a-z0-9]+)?(?P<suffix>.*?)(\.gz)?",
    re.IGNORECASE,
)


def recognises(start: bytes) -> bool:
    return len(start) >= 4 and start[:2] == b"\0\0" and start[2] in _TYPES and start[3] > 0


def read(path: Path, request: Request) -> Dataset:
    return with_labels(path, _read_values, _find_labels if request.labels else None)


def find(folder: Path, prefix: str, role: str, suffix: str = "") -> Path | None:
    """Find the "images" or "labels" file with this prefix, however the rest of it is spelled."""
    with reporting_errors(folder):
        if not folder.is_dir():
            return None
        found = [
            path
            for path in folder.iterdir()
            if (name := _NAME.fullmatch(path.name))
            and [part.lower() for part in name.group("prefix", "role", "suffix")]
            == [prefix.lower(), role, suffix.lower()]
            and path.is_file()
        ]
    # The same letter case wins, since A-images and a-images can be two sets. Then a plain file
    # sorts before its slower .gz.
    return min(found, key=lambda path: (not path.name.startswith(prefix), path.name), default=None)


def _find_labels(path: Path) -> Path:
    name = _NAME.fullmatch(path.name)
    if name is None or name["role"].lower() != "images":
        raise UnlabelledError(
            f"{path}: its name does not say where its labels are; call the two files "
            "NAME-images-idx3-ubyte and NAME-labels-idx1-ubyte, and keep them in one folder"
        )
    found = find(path.parent, name["prefix"], "labels", name["suffix"])
    if found is None:
        raise UnlabelledError(
            f"{path} has no label file; put {name['prefix']}labels-idx1-ubyte{name['suffix']}, "
            "gzipped or not, in the same folder"
        )
    return found


def _read_values(path: Path) -> Examples:
    with open_content(path) as content:
        magic = content.read(4)
        if not recognises(magic):
            raise DataError(f"{path} is not an IDX file; {COPY_AGAIN}")
        code, rank = magic[2:]
        if rank > 4:
            raise DataError(
                f"{path} has {rank} dimensions, but at most 4 can be used; "
                "store it as (examples, channels, height, width)"
            )
        sizes = read_header(content, f">{rank}I", path)
        return read_array(content, np.dtype(_TYPES[code]), sizes, path)
