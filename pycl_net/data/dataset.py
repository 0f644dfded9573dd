"""A set of examples, with their labels or targets and the names of their classes."""

import copy
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pycl_net.checks import whole
from pycl_net.data.arrays import as_examples, as_targets
from pycl_net.data.boxes import are_boxes, as_boxes, flatten
from pycl_net.data.indexed import from_indexed, is_indexed
from pycl_net.data.loader import in_chunks
from pycl_net.data.on_demand import Rows, pick
from pycl_net.data.preparation import Preparation
from pycl_net.errors import DataError

# A label this large is an identifier or a measurement, and naming every class below it is slow.
MOST_UNNAMED_CLASSES = 1_000_000


class Origin(Protocol):
    """The files behind a set's examples, from which they can be prepared again."""

    @property
    def preparation(self) -> Preparation: ...

    def subset(self, rows: Rows) -> "Origin": ...

    def fingerprints(self) -> NDArray[np.uint64] | None:
        """A number for each example's content, whatever its name, place and preparation."""

    def prepare(self, data: "Dataset", preparation: Preparation | None) -> "Dataset":
        """`data` with another preparation, or else with one that is fitted to it alone."""


class Dataset:
    """Examples that have been checked against their labels. `x` is viewed, not copied.

    `x` may also be any object with a length and an index, whose items are examples or (example,
    label) pairs. `workers` threads read it.

    Attributes:
        x: (examples, channels, height, width), in the type it was given in. For what is not in
            memory it is an `OnDemand`, from which indexing reads examples.
        y: None, int64 labels shaped (examples,), float targets shaped (examples,) or
            (examples, outputs), or each example's `boxes`.
        classes: The names given; else, for labels, the numbers up to the largest; else None.
        named: Whether the names were given.
        by_value: Whether a label with no name stands for the class that is called by its number,
            where classes are, and not for the class in that place.
        groups: For each example, something that it shares with those it must not be parted from.
        task: What the targets are for, if their file says so.
        places: Each example's file, or its row in the one file.
        ids: What a table's `id` column calls each example.
        name: What messages call this set, such as its path.
    """

    def __init__(
        self,
        x: Any,
        y: ArrayLike | None = None,
        *,
        boxes: Iterable[ArrayLike] | None = None,
        classes: Iterable[object] | None = None,
        groups: ArrayLike | None = None,
        name: str | None = None,
        workers: int = 1,
    ) -> None:
        self.name = name or "the data set"
        self.origin: Origin | None = None
        self.places: NDArray[Any] | None = None
        self.by_value = False
        self.ids: NDArray[Any] | None = None
        self.groups = None if groups is None else np.asarray(groups)
        if self.groups is not None and self.groups.dtype == object:
            self.groups = self.groups.astype(str)  # so that they can be sorted
        try:
            if is_indexed(x):
                x, labels = from_indexed(x, whole("workers", workers, 0))
                y = labels if y is None and boxes is None else y
            self.x = as_examples(x)
            if self.x.size == 0:
                raise DataError(
                    f"it is empty, with shape {self.x.shape}; "
                    "give at least one example of at least one value"
                )
            if self.groups is not None and self.groups.shape != (len(self),):
                raise DataError(f"groups has shape {self.groups.shape}; give one for each example")
            if boxes is not None and y is not None:
                raise DataError("it has both labels and boxes; give one of them")
            self._label(y if boxes is None else as_boxes(boxes), classes, None)
        except DataError as error:
            raise DataError(f"{self.name}: {error}") from None

    def _label(self, y: Any, classes: Iterable[object] | None, task: str | None) -> None:
        self.y = None if y is None else as_targets(y)
        if self.y is not None and len(self.y) != len(self.x):
            raise DataError(
                f"there are {len(self.x)} examples but {len(self.y)} labels; "
                "give one label for each example"
            )
        self.task, self.named = "detect" if are_boxes(self.y) else task, classes is not None
        labels = self.y
        if self.y is not None and self.task == "detect":
            owners, rows = flatten(self.y)
            labels = np.zeros(len(self.y), np.int64)
            np.maximum.at(labels, owners, rows[:, 0].astype(np.int64))
        self.classes = _number_classes(labels) if classes is None else _names(classes, labels)

    @property
    def shape(self) -> tuple[int, int, int]:
        """One example's (channels, height, width)."""
        _, channels, height, width = self.x.shape
        return channels, height, width

    @property
    def preparation(self) -> Preparation | None:
        return None if self.origin is None else self.origin.preparation

    @property
    def has_labels(self) -> bool:
        """Whether the targets are class numbers."""
        return self.y is not None and self.y.dtype.kind == "i"

    @property
    def has_files(self) -> bool:
        """Whether each example is a file of its own."""
        return self.places is not None and self.places.dtype == object

    def __len__(self) -> int:
        return len(self.x)

    def __repr__(self) -> str:
        return f"<Dataset {self.name!r}: {len(self)} examples of shape {self.shape}>"

    def targets(self) -> NDArray[Any]:
        """`y`, for uses that cannot do without it."""
        if self.y is None:
            raise DataError(f"{self.name} has no labels; give some, as in Dataset(x, y)")
        return self.y

    def inputs(self, rows: slice | NDArray[Any] = slice(None)) -> list[str]:
        """What to call these examples: their ids, their files, or NAME:ROW counted from 0."""
        if self.ids is not None:
            return list(self.ids[rows])
        if self.places is None:
            places = range(len(self))[rows] if isinstance(rows, slice) else rows.tolist()
        else:
            places = self.places[rows].tolist()
        return list(places) if self.has_files else [f"{self.name}:{place}" for place in places]  # type: ignore[arg-type]

    def check_finite(self) -> None:
        """Refuse NaN and infinity, and numbers that would become infinite in float32."""
        if self.x.dtype.kind != "f" or self.has_files:
            return
        start = 0
        for chunk in in_chunks(self.x, np.arange(len(self))):
            with np.errstate(over="ignore"):
                finite = np.isfinite(chunk.astype(np.float32, copy=False)).all((1, 2, 3))
            if not finite.all():
                row = start + finite.argmin()
                raise DataError(
                    f"{self.name}: example {row if self.places is None else self.places[row]} has "
                    "a value that is not a finite number; fill it in or drop it"
                )
            start += len(chunk)

    def take(
        self, indices: Sequence[int] | NDArray[np.integer[Any]]
    ) -> tuple[NDArray[Any], NDArray[Any] | None]:
        """Return the examples at `indices` and their labels, as new C-contiguous arrays."""
        rows = np.asarray(indices) if len(indices) else np.empty(0, np.intp)
        # Not np.take, which first copies the whole of an array that is strided or unaligned.
        x = np.ascontiguousarray(self.x[rows])
        return x, None if self.y is None else np.ascontiguousarray(self.y[rows])

    def subset(self, indices: Sequence[int] | NDArray[np.integer[Any]]) -> Self:
        """A set of those examples, with all of this one's classes."""
        rows = np.arange(len(self))[np.asarray(indices)]
        return self.changed(
            x=pick(self.x, rows),
            y=None if self.y is None else self.y[rows],
            groups=None if self.groups is None else self.groups[rows],
            places=rows if self.places is None else self.places[rows],
            ids=None if self.ids is None else self.ids[rows],
            origin=self.origin and self.origin.subset(rows),
        )

    def head(self, count: int) -> Self:
        """The first `count` examples."""
        if not 1 <= count <= len(self):
            raise DataError(
                f"{self.name}: {count} examples were asked for, but it has {len(self)}; "
                f"ask for 1 to {len(self)}"
            )
        return self.subset(np.arange(count))

    def changed(self, **attributes: Any) -> Self:
        """A copy with other attributes, which are not checked."""
        other = copy.copy(self)
        vars(other).update(attributes)
        return other

    def relabelled(
        self, y: Any, *, classes: Iterable[object] | None = None, task: str | None = None
    ) -> Self:
        other = copy.copy(self)
        try:
            other._label(y, classes, task)
        except DataError as error:
            raise DataError(f"{self.name}: {error}") from None
        return other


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
