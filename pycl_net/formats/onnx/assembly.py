"""The layers and weights that an ONNX graph becomes, and the tensors that flow between them."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pycl_net import layers
from pycl_net.layers import Layer, Stack


class UnsupportedError(Exception):
    """Its text says what about an operator cannot be done exactly."""


class Flow(NamedTuple):
    """A layer's output, and the sizes that ONNX gives it after the batch's axis."""

    layer: str
    sizes: tuple[int, ...]


def require(condition: Any, otherwise: str) -> None:
    if not condition:
        raise UnsupportedError(otherwise)


def image_shape(sizes: tuple[int, ...]) -> tuple[int, ...]:
    """A signal is an image of one row."""
    require(1 <= len(sizes) <= 3, f"on a tensor of {len(sizes) + 1} axes")
    return sizes[0], *(1, 1, *sizes[1:])[-2:]


class Assembly:
    def __init__(self, batch: int, sizes: tuple[int, ...], opset: int) -> None:
        self.batch, self.opset = batch, opset
        self.stack = Stack([layers.Input(*image_shape(sizes))])
        self.input = Flow(self.stack.rows[0].name, sizes)
        self.weights: dict[str, NDArray[np.float32]] = {}

    def add(
        self,
        layer: Layer,
        flows: Iterable[Flow],
        weights: Mapping[str, Any] | None = None,
        rank: int | None = None,
    ) -> Flow:
        """Its result has `rank` axes after the batch's: by default as many as its first input."""
        flows = list(flows)
        # A dense layer flattens its input by itself.
        names = (x.layer if isinstance(layer, layers.Dense) else self.settled(x) for x in flows)
        row = self.stack.add(replace(layer, inputs=tuple(names)))
        for name, array in (weights or {}).items():
            wanted = self.stack.parameters[f"{row.name}.{name}"]
            fits = (
                np.size(array) == np.prod(wanted.shape) and np.shape(array)[:2] == wanted.shape[:2]
            )
            require(fits, f"with a {name} that does not fit its input")
            self.weights[wanted.name] = np.asarray(array, np.float32).reshape(wanted.shape)
        _, channels, *sides = row.shape
        return Flow(row.name, (channels, *sides[3 - (rank or len(flows[0].sizes)) :]))

    def settled(self, flow: Flow) -> str:
        """The name of a layer with the flow's shape. Reshaping is put off until it is needed."""
        shape = image_shape(flow.sizes)
        if self.stack.row(flow.layer).shape[1:] == shape:
            return flow.layer
        return self.stack.add(layers.Reshape(*shape, inputs=(flow.layer,))).name
