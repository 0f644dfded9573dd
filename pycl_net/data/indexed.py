"""Examples from any object with a length and an index, such as one of PyTorch's data sets."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pycl_net.data.on_demand import OnDemand, Rows
from pycl_net.data.request import Budget
from pycl_net.errors import DataError


def is_indexed(x: Any) -> bool:
    """Whether `x` is best read an example at a time."""
    if isinstance(x, list | tuple):
        return bool(x) and isinstance(x[0], tuple) and len(x[0]) == 2 and np.ndim(x[0][0]) > 0
    if isinstance(x, np.ndarray | np.generic | OnDemand | str | bytes | dict) or not hasattr(
        x, "__getitem__"
    ):
        return False
    # An array of another library's, such as HDF5's, is converted whole if it fits.
    is_small = hasattr(x, "__array__") and getattr(x, "nbytes", 0) <= Budget().left
    return hasattr(x, "__len__") and not is_small


def from_indexed(source: Any, workers: int) -> tuple[OnDemand, list[Any] | None]:
    """The examples, and if the items are (example, label) pairs the labels."""
    if not len(source):
        raise DataError("it is empty; give at least one example")
    paired = isinstance(source[0], tuple) and len(source[0]) == 2

    def example(row: int) -> NDArray[Any]:
        item = source[row][0] if paired else source[row]
        array = np.asarray(item)
        # Pillow's images have their channels last.
        return array.transpose(2, 0, 1) if hasattr(item, "getbands") and array.ndim == 3 else array

    first = example(0)
    if first.dtype.kind not in "biuf":
        raise DataError(f"example 0 holds {first.dtype} values; convert them to real numbers")

    def read(rows: Rows) -> NDArray[Any]:
        result = np.empty((len(rows), *first.shape), first.dtype)
        for place, row in enumerate(rows.tolist()):
            array = example(row)
            if array.shape != first.shape or not np.can_cast(array.dtype, first.dtype, "same_kind"):
                raise DataError(
                    f"example {row} has shape {array.shape} and type {array.dtype}, but example 0 "
                    f"has {first.shape} and {first.dtype}; make them alike"
                )
            result[place] = array
        return result

    x = OnDemand((len(source), *first.shape), first.dtype, read, workers, steady=False)
    return x, [np.asarray(source[row][1]) for row in range(len(source))] if paired else None
