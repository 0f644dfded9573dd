"""CIFAR's binary batches: records of a label, or a coarse and a fine one, and 3x32x32 bytes."""

import re
import tarfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pycl_net.data import naming
from pycl_net.data.dataset import Dataset
from pycl_net.data.files import COPY_AGAIN, fill_from, reporting_errors
from pycl_net.errors import DataError

Bytes = NDArray[np.uint8]

CLASSES = "airplane automobile bird cat deer dog frog horse ship truck".split()  # noqa: SIM905
ARCHIVE = "cifar-10-binary.tar.gz"
_PIXELS = 3 * 32 * 32
_LABEL_LIMITS = (10,), (20, 100)
_NAME_FILES = {1: "batches.meta.txt", 2: "fine_label_names.txt"}
_ROLES = {"train": r"data_batch_\d+\.bin|train\.bin", "test": r"test_batch\.bin|test\.bin"}


def _label_bytes(start: bytes | memoryview, size: int) -> int:
    """How many labels each record has, or 0 if these are no such records. There is no header."""
    for limits in _LABEL_LIMITS:
        record = len(limits) + _PIXELS
        labels = (
            max(start[place::record], default=0) < limit for place, limit in enumerate(limits)
        )
        if size and size % record == 0 and all(labels):
            return len(limits)
    return 0


def recognises(start: bytes, path: Path) -> bool:
    return _label_bytes(start, path.stat().st_size) > 0


def batches(folder: Path) -> dict[str, list[Path]]:
    """The files to train and to test on, in this folder or in the one that the archive makes."""
    inner = folder / "cifar-10-batches-bin"
    with reporting_errors(folder):
        inside = sorted((inner if inner.is_dir() else folder).glob("*.bin"))
    found = {
        role: [x for x in inside if re.fullmatch(names, x.name)] for role, names in _ROLES.items()
    }
    return {role: paths for role, paths in found.items() if paths and found["train"]}


def read_all(paths: list[Path], name: str) -> Dataset:
    """Straight into one array, so that the set is held only once."""
    with reporting_errors(paths[0].parent):
        sizes = {str(path): path.stat().st_size for path in paths}
    joined = np.empty(sum(sizes.values()), np.uint8)
    for path, part in zip(paths, _parts(joined, sizes), strict=True):
        with reporting_errors(path), path.open("rb", buffering=0) as file:
            fill_from(file, part.data, path)
    x, y, kind = _records(joined, sizes)
    names = paths[0].with_name(_NAME_FILES[kind])
    return Dataset(
        x, y, classes=naming.read_names(names, None) if names.is_file() else None, name=name
    )


def read_archive(path: Path) -> dict[str, Dataset]:
    """CIFAR-10 as it is published. Nothing is unpacked to disk."""
    contents: dict[str, dict[str, bytes]] = {role: {} for role in _ROLES}
    try:
        with reporting_errors(path), tarfile.open(path) as archive:
            for member in archive:
                for role, names in _ROLES.items():
                    if re.fullmatch(names, Path(member.name).name) and member.isfile():
                        file = archive.extractfile(member)
                        contents[role][member.name] = file.read() if file else b""
    except tarfile.TarError as error:
        raise DataError(f"{path} is damaged ({error}); {COPY_AGAIN}") from None
    if not all(contents.values()):
        raise DataError(f"{path} lacks CIFAR-10's batches; {COPY_AGAIN}")
    sets = {}
    for role, files in contents.items():
        sizes = {name: len(files[name]) for name in sorted(files)}
        joined = np.frombuffer(bytearray().join(map(files.pop, sizes)), np.uint8)
        sets[role] = Dataset(*_records(joined, sizes)[:2], classes=CLASSES)
    return sets


def _parts(joined: Bytes, sizes: Mapping[str, int]) -> list[Bytes]:
    return np.split(joined, np.cumsum(list(sizes.values()))[:-1])


def _records(joined: Bytes, sizes: Mapping[str, int]) -> tuple[Bytes, Bytes, int]:
    """`joined` holds files of those names and sizes, end to end."""
    kinds = [_label_bytes(part.data, len(part)) for part in _parts(joined, sizes)]
    kind = max(kinds)
    for name, own in zip(sizes, kinds, strict=True):
        if not kind or own != kind:
            raise DataError(f"{name} is cut short, or is not one of CIFAR's batches; {COPY_AGAIN}")
    records = joined.reshape(-1, kind + _PIXELS)
    return records[:, kind:].reshape(-1, 3, 32, 32), records[:, kind - 1], kind
