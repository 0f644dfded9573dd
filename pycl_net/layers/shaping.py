"""Layers that put values in other places."""

from dataclasses import dataclass

from pycl_net import graph
from pycl_net.checks import real, settle, whole
from pycl_net.errors import NetError
from pycl_net.graph import Node, Shape
from pycl_net.layers.base import Context, Layer

_FURTHEST = 1 << 20


def padded(x: Node, top: int, bottom: int, left: int, right: int, fill: float = 0.0) -> Node:
    shape = x.shape._replace(
        height=x.shape.height + top + bottom, width=x.shape.width + left + right
    )
    if min(shape[1:]) < 1:
        raise NetError(f"nothing would be left of its {x.shape.height}x{x.shape.width} input")
    if not (top or bottom or left or right):
        return x
    zeroed = graph.region(x, shape, 0, -top, -left)
    if not fill:
        return zeroed
    return graph.where_greater(padded(ones_like(x), top, bottom, left, right), 0, zeroed, fill)


def ones_like(x: Node) -> Node:
    """One channel of them."""
    return graph.expand(1, x.shape._replace(channels=1))


@dataclass(frozen=True, repr=False)
class Pad(Layer):
    """Adds rows and columns of `fill`. A negative number of them crops."""

    prefix = "pad"
    top: int = 0
    bottom: int = 0
    left: int = 0
    right: int = 0
    fill: float = 0.0

    def check(self) -> None:
        for side in "top", "bottom", "left", "right":
            settle(self, **{side: whole(side, getattr(self, side), -_FURTHEST, _FURTHEST)})
        settle(self, fill=real("fill", self.fill))

    def apply(self, context: Context, x: Node) -> Node:
        return padded(x, self.top, self.bottom, self.left, self.right, self.fill)


@dataclass(frozen=True, repr=False)
class Reshape(Layer):
    """Keeps the values in the order (channel, row, column)."""

    prefix = "reshape"
    channels: int
    height: int = 1
    width: int = 1

    def check(self) -> None:
        settle(self, **{axis: whole(axis, getattr(self, axis)) for axis in Shape._fields[1:]})

    def apply(self, context: Context, x: Node) -> Node:
        shape = Shape(graph.BATCH, self.channels, self.height, self.width)
        if shape.entry_size != x.shape.entry_size:
            raise NetError(f"its input, of {x.shape}, has another number of values")
        return graph.reshape(x, shape)
