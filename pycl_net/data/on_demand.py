"""An array that stays where it is until some of its rows are asked for."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

Rows = NDArray[np.intp]


@dataclass(frozen=True)
class OnDemand:
    """Indexed along its first axis only, by a number, a slice or an array of numbers."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    read: Callable[[Rows], NDArray[Any]]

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

    def __getitem__(self, index: slice | ArrayLike) -> NDArray[Any]:
        count = len(self)
        rows = np.arange(*index.indices(count)) if isinstance(index, slice) else np.asarray(index)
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
        """Each row keeps its values, and rows may be dropped from the end."""
        return replace(self, shape=shape)


Examples = NDArray[Any] | OnDemand
