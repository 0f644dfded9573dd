"""Choose the reader for a file from its content. A new format is a module and a row of READERS."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from pycl_net.data import idx, kgsgo, manifest, norb
from pycl_net.data.dataset import Dataset
from pycl_net.data.files import COPY_AGAIN, as_path, open_content
from pycl_net.errors import DataError

_START_BYTES = 1024
LARGEST_IN_MEMORY = 1 << 29
"""Bytes of examples. A larger set is read on demand."""


class Reader(NamedTuple):
    name: str
    recognises: Callable[[bytes], bool]  # Given the start of the content, after any gunzip.
    read: Callable[[Path, bool], Dataset]  # Given the path, and whether labels are wanted.


READERS = (
    Reader("IDX", idx.recognises, idx.read),
    Reader("NORB", norb.recognises, norb.read),
    Reader("kgsgo v2", kgsgo.recognises, kgsgo.read),
    Reader("DeepCL's JPEG list", manifest.recognises, manifest.read),
)


def load_dataset(
    path: str | os.PathLike[str], *, labels: bool = True, on_demand: bool | None = None
) -> Dataset:
    """Load a data file of any known format. With `labels=False`, none are looked for.

    `on_demand` says whether the examples stay in the file until they are used. By default those of
    a large one do.
    """
    path = as_path(path)
    with open_content(path) as content:
        start = content.read(_START_BYTES)
    if not start:
        raise DataError(f"{path} is empty; {COPY_AGAIN}")
    for reader in READERS:
        if reader.recognises(start):
            data = reader.read(path, labels)
            if not (data.x.nbytes > LARGEST_IN_MEMORY if on_demand is None else on_demand):
                data.x = data.x[:]
            return data
    raise DataError(
        f"{path} is not in a known format: it starts with {start[:16]!r}; give a file in one of "
        f"these, gzipped or not: {', '.join(reader.name for reader in READERS)}"
    )
