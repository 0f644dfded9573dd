"""Read the content of a file, gzipped or not, and turn what goes wrong into a DataError."""

import functools
import gzip
import io
import itertools
import math
import struct
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pycl_net.data.dataset import Dataset
from pycl_net.data.on_demand import Examples, OnDemand, Rows
from pycl_net.errors import DataError

COPY_AGAIN = "download or copy it again"

_GZIP_MAGIC = b"\x1f\x8b"
_CHUNK_BYTES = 1 << 18  # Small enough to be copied while still in the cache.
_GROWTH = 8


@contextmanager
def reporting_errors(path: Path) -> Iterator[None]:
    """Blame `path` for any failure to read or decompress inside the block."""
    try:
        yield
    except FileNotFoundError as error:
        raise DataError(f"{path} does not exist; check the path") from error
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise DataError(f"{path} is a cut or damaged gzip file ({error}); {COPY_AGAIN}") from error
    except OSError as error:
        raise DataError(
            f"{path} cannot be read ({error.strerror}); check the path and its permissions"
        ) from error


@contextmanager
def open_content(path: Path) -> Iterator[io.BufferedIOBase]:
    """Open a file, decompressing it if its first bytes, not its name, say that it is gzipped."""
    with reporting_errors(path):
        if path.is_dir():
            raise DataError(f"{path} is a folder; give the path of a data file")
        if path.exists() and not path.is_file():
            # Files are opened more than once, so a pipe would lose its start or block for ever.
            raise DataError(f"{path} is a pipe or a device; save its content to a file first")
        with path.open("rb") as file:
            if file.peek(2).startswith(_GZIP_MAGIC):
                with gzip.GzipFile(fileobj=file) as content:
                    yield content
            else:
                yield file


@contextmanager
def open_text(path: Path, encoding: str | None) -> Iterator[io.TextIOWrapper]:
    with open_content(path) as content:
        try:
            yield io.TextIOWrapper(content, encoding or "utf-8-sig", newline="")  # type: ignore[arg-type]
        except UnicodeError:
            raise DataError(
                f"{path} is not {encoding or 'UTF-8'} text; save it as UTF-8, or name its "
                "--encoding, such as cp1252 or utf-16"
            ) from None


def read_lines(path: Path, encoding: str | None) -> list[tuple[int, str]]:
    """The lines that are not empty, each after its number, without the spaces around them."""
    with open_text(path, encoding) as text:
        return [(number, kept) for number, line in enumerate(text, 1) if (kept := line.strip())]


def read_header(content: io.BufferedIOBase, layout: str, path: Path) -> tuple[Any, ...]:
    try:
        return struct.unpack(layout, content.read(struct.calcsize(layout)))
    except struct.error:
        raise DataError(f"{path} is cut short inside its header; {COPY_AGAIN}") from None


def read_array(
    content: io.BufferedIOBase,
    dtype: np.dtype[Any],
    shape: tuple[int, ...],
    path: Path,
    ending: bytes = b"",
) -> Examples:
    """The rest of `content`, in native byte order. It must be this array, and perhaps `ending`.

    The shape comes from a header, so memory is only taken for bytes that prove to be there. Unless
    the file is gzipped, it is read on demand.
    """
    claimed = math.prod(shape) * dtype.itemsize
    if claimed == 0:
        raise DataError(f"{path} holds no values: its header gives the shape {shape}; {COPY_AGAIN}")
    start = content.tell()
    # A gzip file's length is only known once it has been decompressed, which also checks its CRC.
    unzipped = read_up_to(content, claimed, path) if isinstance(content, gzip.GzipFile) else None
    held = content.seek(0, io.SEEK_END) - start
    if held != claimed + len(ending):
        check_size(path, held, dtype, shape)
    if unzipped is not None:
        return in_native_order(unzipped, dtype).reshape(shape)
    return rows_in_file(path, start, dtype, shape)


def check_size(path: Path, held: int, dtype: np.dtype[Any], shape: tuple[int, ...]) -> None:
    if held != (claimed := math.prod(shape) * dtype.itemsize):
        raise DataError(
            f"{path} is {'cut short' if held < claimed else 'too long'}: its header promises "
            f"{claimed} bytes, for {dtype.name} values of shape {shape}, but {held} follow; "
            f"{COPY_AGAIN}"
        )


def in_native_order(stored: Any, dtype: np.dtype[Any]) -> NDArray[Any]:
    array = np.frombuffer(stored, dtype)
    return array if dtype.isnative else array.byteswap(True).view(dtype.newbyteorder())


def rows_in_file(path: Path, start: int, dtype: np.dtype[Any], shape: tuple[int, ...]) -> OnDemand:
    # The working folder may change before the rows are read.
    size = math.prod(shape[1:]) * dtype.itemsize
    read = functools.partial(_read_rows, path.absolute(), start, size)
    return OnDemand(
        shape, dtype.newbyteorder("="), lambda rows: in_native_order(read(rows), dtype), frugal=True
    )


def _read_rows(path: Path, start: int, size: int, rows: Rows) -> NDArray[np.uint8]:
    """Not a memory map, which ends the process if the file shrinks or its disk goes away."""
    result = np.empty(len(rows) * size, np.uint8)
    runs = [0, *(np.flatnonzero(np.diff(rows) != 1) + 1).tolist(), len(rows)]
    with reporting_errors(path), path.open("rb", buffering=0) as file:
        for first, end in itertools.pairwise(runs):
            file.seek(start + int(rows[first]) * size)
            fill_from(file, result.data[first * size : end * size], path)
    return result


def fill_from(file: io.RawIOBase, room: memoryview, path: Path) -> None:
    """For a file whose size has been checked."""
    while room:
        if not (count := file.readinto(room)):
            raise DataError(f"{path} has become shorter since it was opened")
        room = room[count:]


def with_labels(
    path: Path, read: Callable[[Path], Examples], find_labels: Callable[[Path], Path] | None
) -> Dataset:
    """For formats that keep the labels in a second file of the same kind."""
    x = read(path)
    if x.ndim == 1:
        raise DataError(
            f"{path} is a label file; give the file of images, and its labels are found beside it"
        )
    if find_labels is None:
        return Dataset(x, name=str(path))
    y = read(label_path := find_labels(path))
    if y.shape != (len(x),):
        found = f"{len(y)} labels" if y.ndim == 1 else f"an array of shape {y.shape}"
        raise DataError(
            f"{path} holds {len(x)} examples, but its label file {label_path} holds {found}; "
            "use the label file that came with these examples"
        )
    return Dataset(x, y[:], name=str(path))


def read_up_to(content: Any, size: int, path: Path) -> NDArray[np.uint8]:
    """`size` is only a claim, so the room grows with what has proved to be there."""
    rooms = [size]
    while rooms[-1] > _GROWTH * path.stat().st_size:
        rooms.append(rooms[-1] // _GROWTH)
    buffer, filled = np.empty(rooms.pop(), np.uint8), 0
    while count := content.readinto(buffer.data[filled : filled + _CHUNK_BYTES]):
        filled += count
        if filled == len(buffer) and rooms:
            buffer, before = np.empty(rooms.pop(), np.uint8), buffer
            buffer[:filled] = before
    return buffer[:filled]
