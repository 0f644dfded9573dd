"""Positions from games of Go, in version 2 of the format of kgsgo-dataset-preprocessor.

A header of 1,024 bytes gives the sizes as text. Each record is "GO", a little-endian int32 label,
and the planes as one run of bits, high bit first. A set bit is read as 255. "END" may follow.
"""

import math
import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pycl_net.data.dataset import Dataset
from pycl_net.data.files import COPY_AGAIN, open_content, read_array, read_header
from pycl_net.data.on_demand import Examples, OnDemand, Rows
from pycl_net.data.request import Request
from pycl_net.errors import DataError

_SIZES = "n", "numplanes", "imageheight", "imagewidth"
_BITS_START = 6
_BYTES_AT_ONCE = 1 << 22


def recognises(start: bytes) -> bool:
    return start.startswith(b"mlv2-")


def read(path: Path, request: Request) -> Dataset:
    with open_content(path) as content:
        (header,) = read_header(content, "1024s", path)
        fields = dict(re.findall(r"-(\w+)=(\d{1,18})\b", header.split(b"\0")[0].decode("latin-1")))
        if missing := [name for name in _SIZES if name not in fields]:
            raise DataError(f"{path}: its header gives no number for {missing[0]}; {COPY_AGAIN}")
        shape = tuple(int(fields[name]) for name in _SIZES)
        bits = math.prod(shape[1:])
        sizes = shape[0], _BITS_START + (bits + 7) // 8
        records = read_array(content, np.dtype(np.uint8), sizes, path, ending=b"END")

    def unpack(rows: Rows) -> NDArray[np.uint8]:
        values = np.unpackbits(_checked(records, rows, path)[:, _BITS_START:], 1, bits)
        return np.negative(values, values)  # 1 wraps around to 255

    x = OnDemand(shape, np.dtype(np.uint8), unpack, frugal=True)
    return Dataset(x, _labels(records, path) if request.labels else None, name=str(path))


def _checked(records: Examples, rows: Rows, path: Path) -> NDArray[np.uint8]:
    chosen = records[rows]
    if (wrong := (chosen[:, 0] != ord("G")) | (chosen[:, 1] != ord("O"))).any():
        raise DataError(f"{path} is damaged at example {rows[wrong.argmax()]}; {COPY_AGAIN}")
    return chosen


def _labels(records: Examples, path: Path) -> NDArray[Any]:
    labels, at_once = np.empty(len(records), np.int64), max(1, _BYTES_AT_ONCE // records.shape[1])
    for first in range(0, len(labels), at_once):
        rows = np.arange(first, min(first + at_once, len(labels)))
        labels[rows] = _checked(records, rows, path)[:, 2:_BITS_START].copy().view("<i4")[:, 0]
    return labels
