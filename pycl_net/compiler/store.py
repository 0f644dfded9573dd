"""Variables that last from run to run: weights, gradients and an optimizer's state."""

from collections.abc import Collection, Mapping

import numpy as np

from pycl_net.compiler.layout import Floats, from_lanes, to_lanes
from pycl_net.compiler.memory import Tensor, Version, place_together, vector_count
from pycl_net.graph import Node, Shape
from pycl_net.runtime import Device


class Store:
    """Named variables in one buffer, so that a single kernel can update them all."""

    def __init__(self, device: Device, lanes: int, shapes: Mapping[str, Shape]) -> None:
        self._device, self._lanes, self._shapes = device, lanes, shapes
        self._version, self._gaps = Version(), 0.0
        self._tensors = {
            name: Tensor(vector_count(shape, lanes), version=self._version)
            for name, shape in shapes.items()
        }
        vectors = max(1, sum(tensor.vectors for tensor in self._tensors.values()))
        whole = Shape(vectors * lanes)
        vector_count(whole, lanes)
        self._buffer = place_together(device, lanes, self._tensors.values())
        self.nodes = {
            name: Node("variable", (), shapes[name], tensor)
            for name, tensor in self._tensors.items()
        }
        self.flat = Node("variable", (), whole, Tensor(vectors, self._buffer, 0, self._version))
        """All the variables as one vector, with zeros between them."""

    def zeros_like(self) -> "Store":
        return Store(self._device, self._lanes, self._shapes)

    def fill(self, value: float) -> None:
        """The gaps too, and they keep that value when variables are written."""
        self._gaps = value
        self.write_start(np.full(self.flat.shape.entries, value, np.float32))

    def read(self) -> dict[str, Floats]:
        """New arrays. Reading them one by one lets each be rearranged while it is in the cache."""
        arrays = {}
        for name, tensor in self._tensors.items():
            stored = np.empty(tensor.vectors * self._lanes, np.float32)
            self._device.read(self._buffer, stored, tensor.offset * self._lanes * 4)
            arrays[name] = np.ascontiguousarray(from_lanes(stored, self._shapes[name], self._lanes))
        return arrays

    def floats(self, names: Collection[str]) -> int:
        """How many those variables take, with their gaps."""
        return sum(self._tensors[name].vectors for name in names) * self._lanes

    def read_start(self, into: Floats) -> None:
        """The first variables, as they are stored."""
        self._device.read(self._buffer, into)

    def write_start(self, stored: Floats) -> None:
        self._version.number += 1
        self._device.write(self._buffer, stored)

    def write(self, arrays: Mapping[str, Floats]) -> None:
        self._version.number += 1
        for name, array in arrays.items():
            stored = to_lanes(array.reshape(self._shapes[name]), self._lanes, self._gaps)
            self._device.write(self._buffer, stored, self._tensors[name].offset * self._lanes * 4)
