"""Read the content of a file, gzipped or not, and turn what goes wrong into a DataError."""

import gzip
import io
import math
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pycl_net.errors import DataError

COPY_AGAIN = "download or copy it again"

_GZIP_MAGIC = b"\x1f\x8b"
_CHUNK_BYTES = 1 << 18  # Small enough to be appended while still in the cache.


def as_path(path: str | os.PathLike[str]) -> Path:
    """Expand a leading ~, which neither Python nor a shell's --option=~/folder does."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path's raises for a file called ~name)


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


def read_array(
    content: io.BufferedIOBase, dtype: np.dtype[Any], shape: tuple[int, ...], path: Path
) -> NDArray[Any]:
    """Read the rest of `content`, which must be exactly this array, into native byte order.

    The shape comes from a header, so memory is only taken for bytes that prove to be there.
    """
    claimed = math.prod(shape) * dtype.itemsize
    if claimed == 0:
        raise DataError(f"{path} holds no values: its header gives the shape {shape}; {COPY_AGAIN}")
    start = content.tell()
    # A gzip file's length is only known once it has been decompressed, which also checks its CRC.
    unzipped = _read_up_to(content, claimed) if isinstance(content, gzip.GzipFile) else None
    held = content.seek(0, io.SEEK_END) - start
    if held != claimed:
        raise DataError(
            f"{path} is {'cut short' if held < claimed else 'too long'}: its header promises "
            f"{claimed} bytes, for {dtype.name} values of shape {shape}, but {held} follow; "
            f"{COPY_AGAIN}"
        )
    if unzipped is None:
        array = np.fromfile(path, dtype, offset=start)
    else:
        array = np.frombuffer(unzipped, dtype)
    if not dtype.isnative:
        array = array.byteswap(inplace=True).view(dtype.newbyteorder())
    return array.reshape(shape)


def _read_up_to(content: io.BufferedIOBase, size: int) -> bytearray:
    buffer = bytearray()
    while chunk := content.read(min(_CHUNK_BYTES, size - len(buffer))):
        buffer += chunk
    return buffer
