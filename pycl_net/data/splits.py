"""Hold examples out: evenly across the classes, and never parting a group or copies.

The choice depends on the data alone, so that runs with other seeds can be compared. It goes by the
examples' content where it can, so that a set which has grown holds out what it did before.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pycl_net.checks import real, whole
from pycl_net.data import copies
from pycl_net.data.conforming import conform
from pycl_net.data.dataset import Dataset
from pycl_net.errors import DataError


class TooFewError(DataError):
    """There are not enough examples or groups to hold some out."""


class _Units(NamedTuple):
    """What may not be parted, numbered class by class, and within a class as if by lot."""

    of_example: NDArray[np.intp]
    sizes: NDArray[np.intp]
    classes: NDArray[np.intp]
    lots: copies.Prints


def split(data: Dataset, fraction: float = 0.1) -> tuple[Dataset, Dataset]:
    """A training set, which keeps every class, and about that share to validate on."""
    fraction = real("the validation fraction", fraction, above=0, below=1)
    wanted = fraction * len(data)
    of_example, sizes, classes, lots = _units(data, last_above=wanted)
    spare = np.flatnonzero(np.diff(classes, append=-1) == 0)  # the last of each class stays
    if not spare.size:
        raise _too_few(data, len(sizes), 2)
    # Those that come earliest within their class go first, so each class gives the same share.
    totals = np.bincount(classes, sizes)
    before = (np.cumsum(totals) - totals)[classes]
    shares = (np.cumsum(sizes) - sizes / 2 - before) / totals[classes]
    spare = spare[np.lexsort([lots[spare], shares[spare]])]
    taken = spare[np.cumsum(sizes[spare]) - sizes[spare] / 2 <= wanted]
    return _apart(data, np.isin(of_example, taken if taken.size else spare[sizes[spare].argmin()]))


def folds(data: Dataset, count: int) -> Iterator[tuple[Dataset, Dataset]]:
    """`count` pairs of a training and a validation set. Each example is validated in one."""
    count = whole("the number of folds", count, 2, 1000)
    units = _units(data, last_above=len(data))
    if len(units.sizes) < count:
        raise _too_few(data, len(units.sizes), count)
    dealt, filled = [], [0] * count
    for size in units.sizes.tolist():
        dealt.append(filled.index(min(filled)))
        filled[dealt[-1]] += size
    parts = np.array(dealt)[units.of_example]
    return (_apart(data, parts == number) for number in range(count))


def _too_few(data: Dataset, units: int, parts: int) -> TooFewError:
    kind = "different examples" if data.groups is None else "groups"
    return TooFewError(f"{data.name} has too few {kind}, {units}, to divide into {parts} parts")


def _apart(data: Dataset, held: NDArray[np.bool_]) -> tuple[Dataset, Dataset]:
    train, validate = data.subset(np.flatnonzero(~held)), data.subset(np.flatnonzero(held))
    if train.origin is not None:
        # What a table's preparation learns from the values, it learns from the training set alone.
        train = train.origin.prepare(train, None)
    return train, conform(validate, train)


def _units(data: Dataset, *, last_above: float) -> _Units:
    """Any that is larger than `last_above` comes at the end of its class."""
    if data.groups is not None:
        names, units = np.unique(data.groups, return_inverse=True)
        prints = copies.of_rows([copies.of_words(names.tolist())])
    elif (found := copies.fingerprints(data)) is not None:
        firsts, units = np.unique(copies.originals(found, data), return_inverse=True)
        prints = found[firsts]
    else:
        units, prints = np.arange(len(data)), np.arange(len(data), dtype=np.uint64)
    sizes, lots = np.bincount(units), _lots(prints)

    labels = data.targets() if data.has_labels else np.zeros(len(data), np.intp)
    # A group counts for the rarest class in it.
    rarest_last = np.argsort(-np.bincount(labels)[labels], kind="stable")
    classes = np.zeros(len(sizes), np.intp)
    classes[units[rarest_last]] = labels[rarest_last]
    order = np.lexsort([lots, sizes > last_above, classes])
    return _Units(np.argsort(order)[units], sizes[order], classes[order], lots[order])


def _lots(prints: copies.Prints) -> copies.Prints:
    """Each repeat of a fingerprint draws another lot, and is then as likely to be held out."""
    order = np.argsort(prints, kind="stable")
    repeats = np.empty(len(prints), np.uint64)
    repeats[order] = np.arange(len(prints)) - np.searchsorted(prints[order], prints[order])
    return copies.scrambled(copies.scrambled(prints) + repeats + np.uint64(1))
