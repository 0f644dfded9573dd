"""Bring a set's batches to a device."""

from collections.abc import Iterator, Sequence
from typing import Any

from numpy.typing import NDArray

from pycl_net.data import Dataset
from pycl_net.net import Net


class Feeder:
    def __init__(self, net: Net, data: Dataset) -> None:
        self._net, self._data = net, data

    def batches(self, indices: Sequence[NDArray[Any]]) -> Iterator[tuple[Any, NDArray[Any]]]:
        """Examples in a form that `Plan.upload` takes, and their targets."""
        for x, y in map(self._data.take, indices):
            assert y is not None
            yield x, y
