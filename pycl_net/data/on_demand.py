"""An array that stays where it is until some of its rows are asked for."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

Rows = NDArray[np.intp]

_LARGEST_COPY = 1 << 26


@dataclass(frozen=True)
class OnDemand:
    """Indexed along its first axis only, by a number, a slice or an array of numbers."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    read: Callable[[Rows], NDArray[Any]]
    workers: int = 1
    """How many threads read its batches ahead."""
    steady: bool = True
    """Whether a row is the same each time it is read."""
    frugal: bool = False
    """Whether reading all the rows at once takes little more memory than they do."""

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return int(np.prod(self.shape, dtype=object))

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    def __len__(self) -> int:
        return self.shape[0]

    def rows(self, index: slice | ArrayLike) -> NDArray[Any]:
        return (
            np.arange(*index.indices(len(self))) if isinstance(index, slice) else np.asarray(index)
        )

    def __getitem__(self, index: slice | ArrayLike) -> NDArray[Any]:
        count, rows = len(self), self.rows(index)
        shape = (*rows.shape, *self.shape[1:])
        if not rows.size:
            return np.empty(shape, self.dtype)
        if rows.dtype.kind not in "iu" or isinstance(index, tuple):
            raise IndexError("examples that are read on demand are chosen by their numbers only")
        if rows.min() < -count or rows.max() >= count:
            raise IndexError(f"an index is out of range for {count} examples")
        return self.read(rows.astype(np.intp).ravel() % count).reshape(shape)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self[:], dtype)

    def reshape(self, shape: tuple[int, ...]) -> "OnDemand":
        """Each row keeps its values."""
        return replace(self, shape=shape)


Examples = NDArray[Any] | OnDemand


def pick(x: Examples, rows: Rows) -> Examples:
    """Some of the rows, without a second copy of a large array."""
    shape = (len(rows), *x.shape[1:])
    if isinstance(x, OnDemand):
        return replace(x, shape=shape, read=lambda chosen: x.read(rows[chosen]))
    if len(rows) and (np.diff(rows) == 1).all():
        return x[rows[0] : rows[-1] + 1]
    if x[:1].nbytes * len(rows) <= _LARGEST_COPY:
        return x[rows]
    return OnDemand(shape, x.dtype, lambda chosen: x[rows[chosen]], workers=0)
