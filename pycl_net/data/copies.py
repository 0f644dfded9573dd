"""Find the examples that are copies of one another, by 64-bit fingerprints of their content."""

import zlib
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pycl_net.data import naming
from pycl_net.data.dataset import Dataset

Prints = NDArray[np.uint64]
_FEW_ROWS = 20


def scrambled(values: NDArray[Any]) -> Prints:
    """SplitMix64's last step: every bit of the result depends on every bit given."""
    bits = values.astype(np.uint64)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    return bits


def of_words(words: Iterable[object]) -> NDArray[np.float64]:
    """However each is spelled."""
    return np.array(
        [zlib.crc32(naming.value(str(x)).encode(errors="replace")) for x in words], float
    )


def of_rows(columns: Iterable[NDArray[Any]]) -> Prints:
    total = np.zeros(1, np.uint64)
    for column in columns:
        # Zero has two forms, and NaN has many.
        values = np.where(np.isnan(column), np.inf, column + 0.0).astype(np.float64, copy=False)
        total = scrambled(total + values.view(np.uint64))
    return total


def fingerprints(data: Dataset) -> Prints | None:
    """Only images' files and tables have them."""
    return None if data.origin is None else data.origin.fingerprints()


def originals(prints: Prints, *sets: Dataset) -> NDArray[np.intp]:
    """For the examples of these sets, end to end, the place of the first that is the same.

    A table with few columns repeats itself by nature, as do rows whose targets differ.
    """
    own = np.arange(len(prints))
    _, firsts, kinds = np.unique(prints, return_index=True, return_inverse=True)
    first: NDArray[np.intp] = firsts[kinds]
    if sets[0].has_files:
        return first
    if len(firsts) <= max(_FEW_ROWS, len(prints) / 10):
        return own
    if sets[0].y is None:
        return first
    y = np.concatenate([data.targets().reshape(len(data), -1) for data in sets])
    differing = np.bincount(kinds, (y != y[first]).any(1)) > 0
    return np.where(differing[kinds], own, first)


def count_shared(train: Dataset, other: Dataset) -> int:
    """How many of the other set's examples are in the training set too."""
    ours, theirs = fingerprints(train), fingerprints(other)
    if ours is None or theirs is None or train.targets().shape[1:] != other.targets().shape[1:]:
        return 0
    first = originals(np.concatenate([ours, theirs]), train, other)
    return int((first[len(train) :] < len(train)).sum())
