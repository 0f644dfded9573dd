"""NumPy's .npy and .npz. Headers are checked before memory is taken, and nothing is unpickled."""

import io
import logging
import math
import re
import struct
import tokenize
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from pycl_net.atomic import as_path
from pycl_net.data import files, naming
from pycl_net.data.dataset import Dataset
from pycl_net.data.on_demand import Examples, OnDemand
from pycl_net.data.request import Request
from pycl_net.data.sheet_targets import as_classes
from pycl_net.errors import DataError, UnlabelledError

logger = logging.getLogger("pycl_net")

_EXAMPLES = "x", "images", "data", "features", "inputs"
_LABELS = "y", "labels", "label", "targets", "target"
_ROLES = {"train": "train|training", "validate": "val|valid|validation", "test": "test"}
_LOCAL_HEADER = struct.Struct("<26x2H")


def is_array(start: bytes) -> bool:
    return start.startswith(b"\x93NUMPY")


def is_archive(start: bytes) -> bool:
    return start.startswith(b"PK\x03\x04")


def read_array(path: Path, request: Request) -> Dataset:
    x = _from_file(path)
    y = _from_file(_label_path(path, request))[:] if request.labels else None
    return _dataset(x, y, str(path))


def read_archive(path: Path, request: Request, role: str = "train") -> Dataset:
    with _opened(path) as archive:
        members = {name.removesuffix(".npy"): name for name in archive.namelist()}
        x, y = _pairs(list(members)).get(role, (None, None))
        if x is None or (y is None and request.labels):
            raise DataError(
                f"{path} holds {naming.listed(list(members))}; call the examples x and the labels "
                "y, or x_train and y_train"
            )
        labels = _from_member(archive, members[y], path, None)[:] if y and request.labels else None
        examples = _from_member(archive, members[x], path, request.budget.left)
    return _dataset(examples, labels, str(path) if x.lower() in _EXAMPLES else f"{path} ({x})")


def roles(path: Path) -> list[str]:
    """Which of train, validate and test an archive holds."""
    with _opened(path) as archive:
        return list(_pairs([name.removesuffix(".npy") for name in archive.namelist()]))


def _pairs(names: list[str]) -> dict[str, tuple[str, str | None]]:
    def find(words: tuple[str, ...], role: str) -> str | None:
        word = f"({'|'.join(words)})"
        pattern = f"{word}_?({role})|({role})_?{word}" if role else word
        return next((name for name in names if re.fullmatch(pattern, name, re.IGNORECASE)), None)

    found = {role: (find(_EXAMPLES, x), find(_LABELS, x)) for role, x in _ROLES.items()}
    if found["train"][0] is None:
        alone = names[0] if len(names) == 1 else None
        found["train"] = find((*_EXAMPLES, "arr_0"), "") or alone, find((*_LABELS, "arr_1"), "")
    return {role: (x, y) for role, (x, y) in found.items() if x}


def write_header(file: BinaryIO, count: int, batch: NDArray[Any]) -> None:
    """Start a .npy of so many rows like this batch's, in little-endian float32."""
    header = {"descr": "<f4", "fortran_order": False, "shape": (count, *batch.shape[1:])}
    np.lib.format.write_array_header_1_0(file, header)


@contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with files.reporting_errors(path), zipfile.ZipFile(path) as archive:
            if not all(name.endswith(".npy") for name in archive.namelist()):
                raise DataError(
                    f"{path} is a zip archive or a spreadsheet, not NumPy's .npz; "
                    "unpack it, or save it as CSV"
                )
            yield archive
    except (zipfile.BadZipFile, zlib.error, RuntimeError, ValueError, struct.error) as error:
        raise DataError(f"{path} is cut short or damaged ({error}); {files.COPY_AGAIN}") from None


def _header(content: Any, path: Path) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """The shape as it is stored, whether that is the reverse of the array's, and the type."""
    try:
        with warnings.catch_warnings(action="ignore"):
            older = np.lib.format.read_magic(content) == (1, 0)
            read = (
                np.lib.format.read_array_header_1_0
                if older
                else np.lib.format.read_array_header_2_0
            )
            shape, reversed_, dtype = read(content)
    except (ValueError, TypeError, SyntaxError, tokenize.TokenError) as error:
        raise DataError(f"{path} has a damaged header ({error}); {files.COPY_AGAIN}") from None
    if dtype.kind not in "biufUS":
        raise DataError(
            f"{path} holds {dtype} values, and Python's objects are never unpickled; "
            "save plain numbers"
        )
    if not 1 <= len(shape) <= 4 or min(shape) < 1 or not dtype.itemsize:
        raise DataError(f"{path} holds an array of shape {shape}; give one of 1 to 4 dimensions")
    return shape[::-1] if reversed_ else shape, reversed_, dtype


def _from_file(path: Path) -> Examples:
    with files.open_content(path) as content:
        shape, reversed_, dtype = _header(content, path)
        array = files.read_array(content, dtype, shape, path)
    return array[:].T if reversed_ else array


def _from_member(archive: zipfile.ZipFile, name: str, path: Path, room: int | None) -> Examples:
    entry = archive.getinfo(name)
    with archive.open(name) as content:
        shape, reversed_, dtype = _header(content, path)
        claimed, start = math.prod(shape) * dtype.itemsize, content.tell()
        files.check_size(path, entry.file_size - start, dtype, shape)
        if (
            room is None
            or claimed <= room
            or reversed_
            or entry.compress_type != zipfile.ZIP_STORED
        ):
            stored = files.read_up_to(content, claimed, path)
            files.check_size(path, len(stored), dtype, shape)
            array = files.in_native_order(stored, dtype).reshape(shape)
            return array.T if reversed_ else array
    with path.open("rb") as file:
        file.seek(entry.header_offset)
        start += file.seek(sum(_LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))), io.SEEK_CUR)
        files.check_size(path, min(claimed, file.seek(0, io.SEEK_END) - start), dtype, shape)
    return files.rows_in_file(path, start, dtype, shape)


def _label_path(path: Path, request: Request) -> Path:
    if request.label_file is not None:
        return as_path(request.label_file)
    word = re.compile(rf"(?<![a-z])({'|'.join(_EXAMPLES)})(?![a-z])", re.IGNORECASE)
    wanted = {word.sub(other, path.name, 1).lower() for other in _LABELS} - {path.name.lower()}
    with files.reporting_errors(path.parent):
        found = sorted(other for other in path.parent.iterdir() if other.name.lower() in wanted)
    if not found:
        raise UnlabelledError(
            f"{path} has no labels beside it; name the two files like x_train.npy and "
            "y_train.npy, or give --labels FILE"
        )
    return found[0]


def _dataset(x: Examples, y: NDArray[Any] | None, name: str) -> Dataset:
    if x.ndim == 4 and x.shape[3] <= 4 < min(x.shape[1:3]):
        logger.info("%s: the last axis, of %d, is taken for the channels", name, x.shape[3])
        x = _channels_first(x)
    classes = None
    if y is not None and y.shape[1:] == (1,) and y.dtype.kind != "f":
        y = y[:, 0]
    if y is not None and y.ndim == 1 and y.dtype.kind in "US":
        texts = np.char.decode(y, errors="replace") if y.dtype.kind == "S" else y
        y, classes = naming.numbered(texts.tolist())
    elif y is not None and y.ndim == 1 and y.dtype.kind == "i" and y.min() < 0:
        y, classes = as_classes(y)
    return Dataset(x, y, classes=classes, name=name).changed(by_value=True)


def _channels_first(x: Examples) -> Examples:
    if not isinstance(x, OnDemand):
        return x.transpose(0, 3, 1, 2)
    count, height, width, channels = x.shape
    shape = count, channels, height, width
    return OnDemand(shape, x.dtype, lambda rows: x[rows].transpose(0, 3, 1, 2))
