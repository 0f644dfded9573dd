"""A bounded cache of bytes on disk. It may be shared, damaged or read-only without harm."""

import atexit
import contextlib
import functools
import hashlib
import os
import shutil
import tempfile
from pathlib import Path

import platformdirs

from pycl_net.runtime import fork

MOST_ENTRIES = 1000
_CHECKSUM_SIZE = hashlib.sha256().digest_size


@functools.cache
def folder() -> Path:
    """The user's cache folder or, since PoCL cannot build without one, a temporary stand-in."""
    path = platformdirs.user_cache_path("pycl-net", appauthor=False) / "kernels"
    try:
        path.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path).close()
    except OSError:
        path = Path(tempfile.mkdtemp(prefix="pycl-net-"))
        atexit.register(_remove_stand_in, path)
    return path


def _remove_stand_in(path: Path) -> None:
    if not fork.is_inherited():  # else the parent is still using it
        shutil.rmtree(path, ignore_errors=True)


def load(key: str) -> bytes | None:
    try:
        entry = _path(key).read_bytes()
    except OSError:
        return None
    checksum, content = entry[:_CHECKSUM_SIZE], entry[_CHECKSUM_SIZE:]
    # Drivers crash on damaged binaries. This also rejects an entry that is still being written.
    return content if checksum == hashlib.sha256(content).digest() else None


def store(key: str, content: bytes) -> None:
    with contextlib.suppress(OSError):
        _path(key).write_bytes(hashlib.sha256(content).digest() + content)
        oldest_first = sorted(folder().glob("*.entry"), key=os.path.getmtime)
        for path in oldest_first[:-MOST_ENTRIES]:
            # An empty entry takes no room, and a device's proof is one.
            if path.stat().st_size > _CHECKSUM_SIZE:
                path.unlink()


def _path(key: str) -> Path:
    return folder() / f"{hashlib.sha256(key.encode()).hexdigest()}.entry"
