"""Elementwise activations: one formula each, from which the gradient follows."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from pycl_net import graph
from pycl_net.errors import NetError
from pycl_net.graph import Node, where_greater
from pycl_net.layers.base import Context, Layer


def _relu6(x: Node) -> Node:
    # As in PyTorch, the slope at exactly 6 is zero.
    return graph.where_equal(x, 6, 6, graph.minimum(graph.relu(x), 6))


ACTIVATIONS: dict[str, Callable[[Node], Node]] = {
    "linear": lambda x: x,
    "relu": graph.relu,
    "tanh": graph.tanh,
    "sigmoid": graph.sigmoid,
    "scaledtanh": lambda x: 1.7159 * graph.tanh(0.66667 * x),
    "elu": lambda x: where_greater(x, 0, x, graph.expm1(graph.minimum(x, 0))),
    "leakyrelu": lambda x: where_greater(x, 0, x, 0.01 * x),
    "relu6": _relu6,
    "gelu": lambda x: 0.5 * x * (1 + graph.erf(x * math.sqrt(0.5))),
    "silu": lambda x: x * graph.sigmoid(x),
    "hardswish": lambda x: x * _relu6(x + 3) * (1 / 6),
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
