"""Hold examples out: evenly across the classes, and never parting a group.

The choice depends on the data alone, so that runs with other seeds can be compared.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from pycl_net.checks import real, whole
from pycl_net.data.conforming import conform
from pycl_net.data.dataset import Dataset
from pycl_net.errors import DataError


class TooFewError(DataError):
    """There are not enough examples or groups to hold some out."""


def split(data: Dataset, fraction: float = 0.1) -> tuple[Dataset, Dataset]:
    """A training set, which keeps every class, and about that share to validate on."""
    fraction = real("the validation fraction", fraction, above=0, below=1)
    return _apart(data, _deal(data, [1 - fraction, fraction], first_keeps_all=True) == 1)


def folds(data: Dataset, count: int) -> Iterator[tuple[Dataset, Dataset]]:
    """`count` pairs of a training and a validation set. Each example is validated in one."""
    count = whole("the number of folds", count, 2, 1000)
    parts = _deal(data, [1 / count] * count, first_keeps_all=False)
    return (_apart(data, parts == number) for number in range(count))


def _apart(data: Dataset, held: NDArray[np.bool_]) -> tuple[Dataset, Dataset]:
    train, validate = data.subset(np.flatnonzero(~held)), data.subset(np.flatnonzero(held))
    if train.origin is not None:
        # What a table's preparation learns from the values, it learns from the training set alone.
        train = train.origin.prepare(train, None)
    return train, conform(validate, train)


def _deal(data: Dataset, shares: Sequence[float], *, first_keeps_all: bool) -> NDArray[np.intp]:
    """Each example's part. Class by class, each group goes to the part that is furthest behind."""
    count = len(data)
    units = (
        np.arange(count) if data.groups is None else np.unique(data.groups, return_inverse=True)[1]
    )
    sizes = np.bincount(units)
    labels = data.targets() if data.has_labels else np.zeros(count, np.intp)
    # A group counts for the rarest class in it.
    rarest_last = np.argsort(-np.bincount(labels)[labels], kind="stable")
    strata = np.zeros(len(sizes), np.intp)
    strata[units[rarest_last]] = labels[rarest_last]
    shuffled = np.random.default_rng(0).permutation(len(sizes))
    order = shuffled[np.argsort(strata[shuffled], kind="stable")]
    leads = (
        np.diff(strata[order], prepend=-1) != 0 if first_keeps_all else np.zeros(len(order), bool)
    )

    dealt, behind = [], [0.0] * len(shares)
    for size, stays in zip(sizes[order].tolist(), leads.tolist(), strict=True):
        behind = [debt + share * size for debt, share in zip(behind, shares, strict=True)]
        dealt.append(0 if stays else behind.index(max(behind)))
        behind[dealt[-1]] -= size
    parts = np.array(dealt, np.intp)
    for empty in np.flatnonzero(np.bincount(parts, minlength=len(shares)) == 0):
        spare = np.flatnonzero(~leads & (np.bincount(parts)[parts] > 1))
        if not spare.size:
            kind = "examples" if data.groups is None else "groups"
            raise TooFewError(
                f"{data.name} has too few {kind}, {len(sizes)}, to divide into {len(shares)} parts"
            )
        parts[spare[sizes[order[spare]].argmin()]] = empty
    return parts[np.argsort(order)][units]
