"""Make a set match a net or a training set: the same preparation, classes and kind of target."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pycl_net.data import boxes, naming
from pycl_net.data.dataset import Dataset
from pycl_net.data.request import Trained
from pycl_net.data.sheet_targets import as_classes
from pycl_net.errors import DataError


def conform(data: Dataset, like: Trained) -> Dataset:
    if data.origin and like.preparation and data.preparation != like.preparation:
        data = data.origin.prepare(data, like.preparation)
    if data.y is None:
        return data
    data = for_task(data, like.task, like.classes)
    numerals = data.by_value and all(re.fullmatch(r"-?[0-9]+", x) for x in like.classes or ())
    comparable = data.named or (numerals and data.has_labels)
    if not like.classes or not comparable or data.classes == like.classes:
        return data
    return _renumbered(data, like.classes)


def for_task(data: Dataset, task: str | None, classes: tuple[str, ...] | None = None) -> Dataset:
    """Whole numbers become quantities for regression, and a yes or no per class for multi-label."""
    y = data.targets()
    if task is not None and (task == "detect") != (data.task == "detect"):
        have, need = ("no boxes", "them") if task == "detect" else ("boxes", "a detector")
        raise DataError(f"{data.name} has {have}, and that needs {need}; check the data and --task")
    counted = data.by_value and y.ndim == 1 and y.dtype.kind == "f" and not (y % 1).any()
    if task == "classify" and (counted or (data.task == "regress" and y[0].size == 1)):
        labels, found = as_classes(y.ravel())
        return data.relabelled(labels, classes=found, task=task)
    if task in (None, "classify", "detect") or not data.has_labels:
        return data
    if task == "regress":
        return data.relabelled(_quantities(data), task=task)
    names = data.classes if data.named else data.relabelled(y, classes=classes).classes
    return data.relabelled(y[:, None] == np.arange(len(names or ())), classes=names, task=task)


def _quantities(data: Dataset) -> NDArray[Any]:
    try:
        values = np.array(data.classes, np.float64)
    except ValueError:
        if data.origin is not None:
            raise DataError(
                f"{data.name}: its classes, {naming.listed(data.classes or ())}, are not numbers, "
                "so they cannot be regressed; leave out --task regress"
            ) from None
        return data.targets().astype(np.float64)
    return np.asarray(values[data.targets()])


def _renumbered(data: Dataset, known: tuple[str, ...]) -> Dataset:
    y, names = data.targets(), data.classes or ()
    places = naming.find_all(names, known)
    unnamed = known == tuple(map(str, range(len(known))))
    if (places < 0).all() and (unnamed or data.task == "regress"):
        return data
    if y.dtype.kind == "f":
        used = np.flatnonzero(y.reshape(len(y), -1).any(0))
        if (places[used] < 0).any() or (data.task == "regress" and len(names) != len(known)):
            raise DataError(
                f"{data.name} has the targets {naming.listed(names)}, but the known ones are "
                f"{naming.listed(known)}"
            )
        spread = np.zeros((len(y), len(known)), y.dtype)
        spread[:, places[used]] = y.reshape(len(y), -1)[:, used]
        return data.changed(y=spread, classes=known)

    owners, rows = boxes.flatten(y) if data.task == "detect" else (np.arange(len(y)), y[:, None])
    old = rows[:, 0].astype(np.intp)
    if (unknown := places[old] < 0).any():
        first = unknown.argmax()
        raise DataError(
            f"{data.inputs(owners[first : first + 1])[0]} has the label {names[old[first]]!r}, "
            f"which the training data lacks; the known labels are {naming.listed(known)}"
        )
    if data.task != "detect":
        return data.changed(y=places[old], classes=known)
    rows = np.column_stack([places[old], rows[:, 1:]])
    return data.changed(y=boxes.gather(owners, rows, len(y)), classes=known)
