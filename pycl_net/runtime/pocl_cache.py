"""PoCL aborts on a damaged file in its cache, which it also lets grow without limit.

So each process gives it a folder of its own, and moves programs between that and our checked cache.
"""

import atexit
import contextlib
import functools
import io
import os
import shutil
import threading
import time
import uuid
import zipfile
from collections.abc import Iterator
from pathlib import Path

from pycl_net.runtime import cache, fork

_PREFIX = "pocl-process-"
_STALE_SECONDS = 30 * 24 * 3600
_SECONDS_TO_FIRST_LAUNCHES = 120
_RECENT = 8
"""Earlier programs have had their first launches."""

_programs: dict[str, tuple[Path, int]] = {}
"""By key: a program's folder, and how many of its files our cache has."""
_saving = threading.Lock()


@functools.cache
def _folder() -> Path:
    return cache.folder() / f"{_PREFIX}{uuid.uuid4().hex}"


def prepare() -> None:
    # A parent process's folder is no choice of the user's.
    if Path(os.environ.get("POCL_CACHE_DIR", _PREFIX)).name.startswith(_PREFIX):
        os.environ["POCL_CACHE_DIR"] = str(_folder())
        atexit.register(_finish)


@contextlib.contextmanager
def holding(key: str) -> Iterator[None]:
    """Build a program inside this, and no other at the same time."""
    _save()
    before = set(_folder().glob("*/*/program.bc"))
    files: list[str] = []
    if key not in _programs and (stored := cache.load(key)):
        with contextlib.suppress(OSError), zipfile.ZipFile(io.BytesIO(stored)) as archive:
            archive.extractall(_folder())
            files = archive.namelist()
    yield
    # If PoCL had no use for what was unpacked, its own is the newer.
    if new := sorted(set(_folder().glob("*/*/program.bc")) - before, key=os.path.getmtime):
        _programs[key] = new[-1].parent, len(files) if len(new) == 1 else 0
        # Most of the compiling comes at the first launches, and a kill should not lose it.
        if not files:
            later = threading.Timer(_SECONDS_TO_FIRST_LAUNCHES, _save)
            later.daemon = True
            later.start()


def _save() -> None:
    with _saving, contextlib.suppress(OSError):
        for key, (folder, saved) in list(_programs.items())[-_RECENT:]:
            if len(files := [folder / "program.bc", *folder.glob("*/*/*.so")]) > saved:
                with zipfile.ZipFile(
                    content := io.BytesIO(), "w", strict_timestamps=False
                ) as archive:
                    for file in files:
                        archive.write(file, file.relative_to(_folder()))
                cache.store(key, content.getvalue())
                _programs[key] = folder, len(files)


def _finish() -> None:
    if fork.is_inherited():
        return
    _save()
    shutil.rmtree(_folder(), ignore_errors=True)
    with contextlib.suppress(OSError):
        for other in cache.folder().glob(f"{_PREFIX}*"):
            if time.time() - other.stat().st_mtime > _STALE_SECONDS:  # left by a kill
                shutil.rmtree(other, ignore_errors=True)
