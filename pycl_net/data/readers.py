"""Choose the reader for a file from its content. A new format is a module and a row of READERS."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from pycl_net.data import idx
from pycl_net.data.dataset import Dataset
from pycl_net.data.files import COPY_AGAIN, as_path, open_content
from pycl_net.errors import DataError

_START_BYTES = 1024


class Reader(NamedTuple):
    name: str
    recognises: Callable[[bytes], bool]  # Given the start of the content, after any gunzip.
    read: Callable[[Path, bool], Dataset]  # Given the path, and whether labels are wanted.


READERS = (Reader("IDX", idx.recognises, idx.read),)


def load_dataset(path: str | os.PathLike[str], *, labels: bool = True) -> Dataset:
    """Load a data file of any known format. With `labels=False`, none are looked for."""
    path = as_path(path)
    with open_content(path) as content:
        start = content.read(_START_BYTES)
    if not start:
        raise DataError(f"{path} is empty; {COPY_AGAIN}")
    for reader in READERS:
        if reader.recognises(start):
            return reader.read(path, labels)
    raise DataError(
        f"{path} is not in a known format: it starts with {start[:16]!r}; give a file in one of "
        f"these, gzipped or not: {', '.join(reader.name for reader in READERS)}"
    )
