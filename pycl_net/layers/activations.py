"""Elementwise activations: one formula each, from which the gradient follows."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from pycl_net import graph
from pycl_net.checks import real, settle
from pycl_net.errors import NetError
from pycl_net.graph import Node, where_greater
from pycl_net.layers.base import Context, Layer
from pycl_net.layers.losses import softmax


def _clip(x: Node, low: float | None, high: float | None) -> Node:
    # As in PyTorch's ReLU6, the slope at exactly a limit is zero.
    if low is not None:
        x = graph.relu(x) if low == 0 else graph.where_equal(x, low, low, graph.maximum(x, low))
    return x if high is None else graph.where_equal(x, high, high, graph.minimum(x, high))


def _relu6(x: Node) -> Node:
    return _clip(x, 0, 6)


def _leaky(x: Node, slope: float) -> Node:
    return where_greater(x, 0, x, slope * x)


ACTIVATIONS: dict[str, Callable[[Node], Node]] = {
    "linear": lambda x: x,
    "relu": graph.relu,
    "tanh": graph.tanh,
    "sigmoid": graph.sigmoid,
    "scaledtanh": lambda x: 1.7159 * graph.tanh(0.66667 * x),
    "elu": lambda x: where_greater(x, 0, x, graph.expm1(graph.minimum(x, 0))),
    "leakyrelu": lambda x: _leaky(x, 0.01),
    "relu6": _relu6,
    "gelu": lambda x: 0.5 * x * (1 + graph.erf(x * math.sqrt(0.5))),
    "silu": lambda x: x * graph.sigmoid(x),
    "hardswish": lambda x: x * _relu6(x + 3) * (1 / 6),
    "erf": graph.erf,
}


@dataclass(frozen=True, repr=False)
class Activation(Layer):
    prefix = "activation"
    function: str

    def check(self) -> None:
        if not isinstance(self.function, str) or self.function not in ACTIVATIONS:
            raise NetError(
                f"there is no activation called {self.function!r}; choose from "
                f"{', '.join(ACTIVATIONS)}, or first call pycl_net.register_activation"
            )

    def apply(self, context: Context, x: Node) -> Node:
        return ACTIVATIONS[self.function](x)


@dataclass(frozen=True, repr=False)
class LeakyReLU(Layer):
    prefix = "activation"
    slope: float

    def check(self) -> None:
        settle(self, slope=real("slope", self.slope))

    def apply(self, context: Context, x: Node) -> Node:
        return _leaky(x, self.slope)


@dataclass(frozen=True, repr=False)
class Clip(Layer):
    prefix = "activation"
    low: float | None = None
    high: float | None = None

    def check(self) -> None:
        limits = {name: getattr(self, name) for name in ("low", "high")}
        settle(self, **{name: real(name, x) for name, x in limits.items() if x is not None})

    def apply(self, context: Context, x: Node) -> Node:
        return _clip(x, self.low, self.high)


class Softmax(Layer):
    """Over the channels, inside a net. A classifier's last one belongs to its loss."""

    prefix = "activation"

    def apply(self, context: Context, x: Node) -> Node:
        return softmax(x)
