"""Check a caller's arrays and give them the shapes that the rest of the package expects."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pycl_net.data.boxes import are_boxes
from pycl_net.data.on_demand import Examples, OnDemand
from pycl_net.errors import DataError


def as_examples(x: ArrayLike) -> Examples:
    """View `x` as (examples, channels, height, width), with its own type and strides.

    (examples, features) becomes (examples, features, 1, 1), and (examples, height, width) one
    channel. This runs on every training step, so it never reads or copies an array's values.
    """
    array = x if isinstance(x, OnDemand) else _as_real(x, "examples")
    if array.ndim == 4:
        return array
    if array.ndim == 3:
        return array.reshape((len(array), 1, *array.shape[1:]))
    if array.ndim == 2:
        return array.reshape((*array.shape, 1, 1))
    raise DataError(
        f"the examples have shape {array.shape}; reshape them to (examples, features), "
        "(examples, height, width) or (examples, channels, height, width)"
    )


def as_targets(y: ArrayLike) -> NDArray[Any]:
    """Return int64 labels shaped (examples,), or float targets: the type tells them apart.

    Boxes stay as they are.
    """
    if are_boxes(y):
        return np.asarray(y)
    array = _as_real(y, "labels")
    if array.ndim not in (1, 2) or 0 in array.shape[1:]:
        raise DataError(
            f"the labels have shape {array.shape}; reshape them to (examples,), "
            "or give targets shaped (examples, outputs)"
        )
    if array.ndim == 1 and array.dtype.kind != "f":
        # Narrow labels would wrap in a caller's arithmetic, such as indexing a confusion matrix.
        labels = array.astype(np.int64, copy=False)
        _require(array, labels >= 0, "label", "number the classes from 0")
        return labels
    targets = array.astype(np.promote_types(array.dtype, np.float32), copy=False)
    _require(targets, np.isfinite(targets), "target", "fill in or drop such examples")
    return targets


def _as_real(values: ArrayLike, what: str) -> NDArray[Any]:
    try:
        array = np.asarray(values)
    except (TypeError, ValueError, RuntimeError) as error:
        raise DataError(
            f"the {what} do not form one array; give numbers, with the same shape for every "
            f"example ({error})"
        ) from error
    if array.dtype.kind not in "biuf":
        found = "text" if array.dtype.kind in "SUT" else f"{array.dtype} values"
        raise DataError(f"the {what} are {found}; convert them to real numbers")
    return array


def _require(values: NDArray[Any], valid: NDArray[np.bool_], what: str, remedy: str) -> None:
    if not valid.all():
        first = np.unravel_index(valid.argmin(), valid.shape)
        raise DataError(f"example {first[0]} has the {what} {values[first]}; {remedy}")
