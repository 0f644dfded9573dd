"""Layers that shrink or enlarge an image."""

from dataclasses import dataclass

from pycl_net import graph
from pycl_net.checks import pair, settle
from pycl_net.errors import NetError
from pycl_net.graph import Node, Window
from pycl_net.layers.base import Context, Layer
from pycl_net.layers.weighted import Pair, window


@dataclass(frozen=True, repr=False)
class _Pool(Layer):
    """The stride is the size unless given. Rows and columns that fill no window are dropped."""

    prefix = "pool"
    size: Pair
    stride: Pair | None = None
    padding: Pair = 0

    def check(self) -> None:
        size, padding = pair("size", self.size), pair("padding", self.padding, 0)
        settle(
            self, size=size, padding=padding, stride=None if self.strides == size else self.strides
        )
        if any(2 * margin > extent for margin, extent in zip(padding, size, strict=True)):
            raise NetError(
                f"a pool of size {size} cannot have padding {padding}; at most half fits"
            )

    @property
    def strides(self) -> tuple[int, int]:
        return pair("stride", self.size if self.stride is None else self.stride)

    @property
    def _window(self) -> Window:
        return window(self.size, self.strides, self.padding)


class MaxPool(_Pool):
    def apply(self, context: Context, x: Node) -> Node:
        return graph.max_pool(x, self._window)


class AveragePool(_Pool):
    """Padding counts as zeros."""

    def apply(self, context: Context, x: Node) -> Node:
        return graph.sum_pool(x, self._window) * (1 / self._window.taps)


class GlobalAveragePool(Layer):
    prefix = "pool"

    def apply(self, context: Context, x: Node) -> Node:
        total = graph.sum_to(x, x.shape._replace(height=1, width=1))
        return total * (1 / (x.shape.height * x.shape.width))


@dataclass(frozen=True, repr=False)
class Upsample(Layer):
    """Repeats each pixel."""

    prefix = "upsample"
    factor: Pair

    def check(self) -> None:
        settle(self, factor=pair("factor", self.factor))

    def apply(self, context: Context, x: Node) -> Node:
        return graph.upsample(x, *pair("factor", self.factor))
