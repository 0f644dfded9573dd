"""Writing files so that no crash, full disk or second run costs what was there before."""

import glob
import itertools
import logging
import os
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from pycl_net.errors import SaveError, SettingError

logger = logging.getLogger("pycl_net")

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
Piece = bytes | memoryview
"""Part of a file's content. Joining a large model's would cost more than writing them."""

CHECKPOINT = ".checkpoint"
_LONGEST_STEM = 200


def as_path(path: str | os.PathLike[str]) -> Path:
    """Expand a leading ~, which neither Python nor a shell's --option=~/folder does."""
    if not isinstance(path, str | os.PathLike):
        raise SettingError(f"a path is needed, not a {type(path).__name__}")
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path's raises for a file called ~name)


def as_paths(given: Paths) -> list[Path]:
    return list(map(as_path, [given] if isinstance(given, str | os.PathLike) else given))


def beside(path: Path, ending: str) -> Path:
    """A hidden file that goes with this one."""
    return path.with_name(f".{path.name[:_LONGEST_STEM]}.{ending}")


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is whole and on the disk."""
    # Renaming over a link would replace the link, not the file it stands for.
    target = path.resolve()
    temporary = beside(target, f"{uuid.uuid4().hex}.partial")
    try:
        with temporary.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
    except OSError as error:
        raise SaveError(f"{path} cannot be written: {error.strerror}") from error
    finally:
        with suppress(OSError):
            temporary.unlink()
    # The new name lasts through a power cut once its folder is synced, which Windows cannot do.
    with suppress(OSError):
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def write_atomically(path: Path, *pieces: Piece) -> None:
    with replacing(path) as file:
        file.writelines(pieces)


def writable(role: str, given: str | os.PathLike[str]) -> Path:
    """The whole path of a file that can be made or replaced."""
    try:
        path = as_path(given).resolve()
        if path.exists() and not path.is_file():
            problem = "is a folder or a device"
        else:
            tempfile.TemporaryFile(dir=path.parent).close()
            return path
    except (OSError, RuntimeError) as error:  # the latter is a loop of links
        problem = f"cannot be written ({getattr(error, 'strerror', error)})"
    raise SettingError(f"{role} {given} {problem}; name a file in a folder that you can write to")


@contextmanager
def exclusively(*paths: Path) -> Iterator[None]:
    """Keep other runs from the first of these files, and clear what a killed one left of them."""
    import filelock

    place = paths[0].with_name(f".{paths[0].name}.lock")
    lock = filelock.FileLock(place, timeout=0)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise SettingError(
            f"another run is writing {paths[0]}; wait for it to end, or name another file"
        ) from None
    except OSError as error:
        raise SaveError(f"{paths[0]} cannot be written: {error.strerror}") from error
    try:
        for path in paths:
            for stale in path.parent.glob(
                f".{glob.escape(path.name[:_LONGEST_STEM])}.{'?' * 32}.partial"
            ):
                stale.unlink(missing_ok=True)
        yield
    finally:
        with suppress(OSError):
            place.unlink()
        lock.release()


def numbered(path: Path, number: int | str) -> Path:
    """model.1.safetensors for model.safetensors, and likewise for its checkpoint."""
    if path.suffix == CHECKPOINT and Path(path.stem).suffix:
        return Path(f"{numbered(path.with_suffix(''), number)}{CHECKPOINT}")
    return path.with_name(f"{path.stem}.{number}{path.suffix}")


def set_aside(paths: list[Path]) -> None:
    """One number for them all, so that a model and its log still match."""
    paths = [path for path in paths if path.exists()]
    for number in itertools.count(1):
        targets = [numbered(path, number) for path in paths]
        if not any(target.exists() or target.is_symlink() for target in targets):
            break
    for path, target in zip(paths, targets, strict=True):
        try:
            path.rename(target)
        except OSError as error:
            raise SaveError(f"the earlier {path} cannot be moved: {error.strerror}") from error
        logger.info("Moved the earlier %s to %s", path.name, target)
