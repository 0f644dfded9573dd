"""A set of examples, with their labels or targets and the names of their classes."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pycl_net.data.arrays import as_examples, as_targets
from pycl_net.data.on_demand import Examples, OnDemand
from pycl_net.errors import DataError

# A label this large is an identifier or a measurement, and naming every class below it is slow.
MOST_UNNAMED_CLASSES = 1_000_000
_VALUES_AT_ONCE = 1 << 20


class Dataset:
    """Examples that have been checked against their labels. `x` is viewed, not copied.

    Attributes:
        x: (examples, channels, height, width), in the type it was given in. For a large file it
            is an `OnDemand`, from which indexing reads examples.
        y: None, int64 labels shaped (examples,), or float targets shaped (examples,) or
            (examples, outputs).
        classes: The names given; else, for labels, the numbers up to the largest; else None.
        name: What messages call this set, such as its path.
    """

    def __init__(
        self,
        x: ArrayLike,
        y: ArrayLike | None = None,
        *,
        classes: Iterable[object] | None = None,
        name: str | None = None,
    ) -> None:
        self.name = name or "the data set"
        try:
            self.x = as_examples(x)
            self.y = None if y is None else as_targets(y)
            _check_sizes(self.x, self.y)
            self.classes = _number_classes(self.y) if classes is None else _names(classes, self.y)
        except DataError as error:
            raise DataError(f"{self.name}: {error}") from None

    @property
    def shape(self) -> tuple[int, int, int]:
        """One example's (channels, height, width)."""
        _, channels, height, width = self.x.shape
        return channels, height, width

    def __len__(self) -> int:
        return len(self.x)

    def __repr__(self) -> str:
        return f"<Dataset {self.name!r}: {len(self)} examples of shape {self.shape}>"

    def targets(self) -> NDArray[Any]:
        """`y`, for uses that cannot do without it."""
        if self.y is None:
            raise DataError(f"{self.name} has no labels; give some, as in Dataset(x, y)")
        return self.y

    def check_finite(self) -> None:
        """Refuse NaN and infinity, and numbers that would become infinite in float32."""
        if self.x.dtype.kind != "f":
            return
        at_once = max(1, _VALUES_AT_ONCE // self.x[0].size)
        for start in range(0, len(self), at_once):
            with np.errstate(over="ignore"):
                values = self.x[start : start + at_once].astype(np.float32, copy=False)
            finite = np.isfinite(values).all((1, 2, 3))
            if not finite.all():
                raise DataError(
                    f"{self.name}: example {start + finite.argmin()} has a value that is not a "
                    "finite number; fill it in or drop it"
                )

    def take(
        self, indices: Sequence[int] | NDArray[np.integer[Any]]
    ) -> tuple[NDArray[Any], NDArray[Any] | None]:
        """Return the examples at `indices` and their labels, as new C-contiguous arrays."""
        rows = np.asarray(indices) if len(indices) else np.empty(0, np.intp)
        # Not np.take, which first copies the whole of an array that is strided or unaligned.
        x = np.ascontiguousarray(self.x[rows])
        return x, None if self.y is None else np.ascontiguousarray(self.y[rows])

    def head(self, count: int) -> "Dataset":
        """Return the first `count` examples, with all of this set's classes."""
        if not 1 <= count <= len(self):
            raise DataError(
                f"{self.name}: {count} examples were asked for, but it has {len(self)}; "
                f"ask for 1 to {len(self)}"
            )
        y = None if self.y is None else self.y[:count]
        x = self.x.reshape((count, *self.shape)) if isinstance(self.x, OnDemand) else self.x[:count]
        return Dataset(x, y, classes=self.classes, name=self.name)


def _check_sizes(x: Examples, y: NDArray[Any] | None) -> None:
    if x.size == 0:
        raise DataError(
            f"it is empty, with shape {x.shape}; give at least one example of at least one value"
        )
    if y is not None and len(y) != len(x):
        raise DataError(
            f"there are {len(x)} examples but {len(y)} labels; give one label for each example"
        )


def _number_classes(y: NDArray[Any] | None) -> tuple[str, ...] | None:
    if y is None or y.dtype.kind == "f":
        return None
    if y.max() >= MOST_UNNAMED_CLASSES:
        raise DataError(
            f"example {y.argmax()} has the label {y.max()}, but labels without class names must "
            f"be below {MOST_UNNAMED_CLASSES}; number the classes from 0, or give floats for "
            "regression"
        )
    return tuple(map(str, range(y.max() + 1)))


def _names(classes: Iterable[object], y: NDArray[Any] | None) -> tuple[str, ...]:
    if isinstance(classes, str) or not isinstance(classes, Iterable):
        raise DataError(f"classes is {classes!r}; give a list with one name for each class")
    names = tuple(map(str, classes))
    for name, count in Counter(names).items():
        if count > 1:
            raise DataError(f"{count} classes are called {name!r}; give each its own name")
    if y is None:
        return names
    if y.dtype.kind == "f":
        if y[0].size != len(names):
            raise DataError(
                f"there are {len(names)} classes but the float targets have shape {y.shape}; "
                "give one target for each class, or integer labels"
            )
    elif y.max() >= len(names):
        raise DataError(
            f"example {y.argmax()} has the label {y.max()}, but there are {len(names)} classes; "
            "number the classes from 0, and name them all"
        )
    return names
