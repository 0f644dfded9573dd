import gzip
import struct

import numpy as np
import pytest

TYPE_CODES = {"uint8": 8, "int8": 9, "int16": 11, "int32": 12, "float32": 13, "float64": 14}


@pytest.fixture(scope="session")
def write_idx():
    """Write an array as IDX, gzipped if the name or `zipped` says so, and return the path."""

    def write(path, array, zipped=None):
        code = TYPE_CODES[array.dtype.name]
        content = struct.pack(f">2xBB{array.ndim}I", code, array.ndim, *array.shape)
        content += array.astype(array.dtype.newbyteorder(">")).tobytes()
        if zipped is None:
            zipped = path.suffix.lower() == ".gz"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(gzip.compress(content, mtime=0) if zipped else content)
        return path

    return write


@pytest.fixture(scope="session")
def images():
    return np.random.default_rng(0).integers(0, 256, (5, 3, 4), dtype=np.uint8)


@pytest.fixture(scope="session")
def labels():
    return np.array([3, 0, 2, 2, 1], dtype=np.uint8)
