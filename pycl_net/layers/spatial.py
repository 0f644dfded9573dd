"""Layers that shrink or enlarge an image."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from pycl_net import graph
from pycl_net.checks import entry, pair, settle
from pycl_net.errors import NetError
from pycl_net.graph import Node, Slide, Window
from pycl_net.layers.base import Context, Layer
from pycl_net.layers.moves import blend
from pycl_net.layers.shaping import ones_like, padded
from pycl_net.layers.weighted import Pair, window

LOWEST = float(np.finfo(np.float32).min)


@dataclass(frozen=True, repr=False)
class _Pool(Layer):
    """The stride is the size unless given. Rows and columns that fill no window are dropped,
    unless `ceil` gives them a smaller one."""

    prefix = "pool"
    size: Pair
    stride: Pair | None = None
    padding: Pair = 0
    ceil: bool = False

    def check(self) -> None:
        size, padding = pair("size", self.size), pair("padding", self.padding, 0)
        settle(
            self, size=size, padding=padding, stride=None if self.strides == size else self.strides
        )
        settle(self, ceil=bool(self.ceil))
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

    def _extended(self, x: Node, fill: float = 0.0) -> Node:
        """With the further rows and columns that `ceil` needs."""

        def more(slide: Slide, size: int) -> int:
            short = -(size + 2 * slide.padding - slide.size) % slide.stride
            # As in PyTorch, no window starts beyond the image.
            starts_inside = size + 2 * slide.padding + short - slide.size < size + slide.padding
            return short if self.ceil and starts_inside else 0

        rows, columns = self._window.rows, self._window.columns
        return padded(x, 0, more(rows, x.shape.height), 0, more(columns, x.shape.width), fill)


class MaxPool(_Pool):
    def apply(self, context: Context, x: Node) -> Node:
        return graph.max_pool(self._extended(x, LOWEST), self._window)


@dataclass(frozen=True, repr=False)
class AveragePool(_Pool):
    """Padding counts as zeros, unless `count_padding` is off."""

    count_padding: bool = True

    def apply(self, context: Context, x: Node) -> Node:
        extended, (rows, columns) = self._extended(x), pair("padding", self.padding, 0)
        total = graph.sum_pool(extended, self._window)
        if extended is x and (self.count_padding or not rows + columns):
            return total * (1 / self._window.taps)
        counted = padded(ones_like(x), rows, rows, columns, columns, float(self.count_padding))
        more = extended.shape.height - x.shape.height, extended.shape.width - x.shape.width
        counted = padded(counted, 0, more[0], 0, more[1])
        return total / graph.sum_pool(counted, window(self.size, self.strides, 0))


class GlobalAveragePool(Layer):
    prefix = "pool"

    def apply(self, context: Context, x: Node) -> Node:
        total = graph.sum_to(x, x.shape._replace(height=1, width=1))
        return total * (1 / (x.shape.height * x.shape.width))


@dataclass(frozen=True, repr=False)
class Upsample(Layer):
    """Repeats each pixel, or interpolates: "linear", or with the corners aligned "corners"."""

    prefix = "upsample"
    factor: Pair
    method: str = "nearest"

    def check(self) -> None:
        settle(self, factor=pair("factor", self.factor))
        entry("method", self.method, dict.fromkeys(("nearest", "linear", "corners")))

    def apply(self, context: Context, x: Node) -> Node:
        rows, columns = pair("factor", self.factor)
        x = graph.upsample(x, rows, columns)
        if self.method == "nearest":
            return x
        return self._smoothed(self._smoothed(x, "height", rows), "width", columns)

    def _smoothed(self, x: Node, axis: Literal["height", "width"], factor: int) -> Node:
        """Each repeat leans towards the pixel before its own, or the one after."""
        index, size = graph.position(axis, x.shape), getattr(x.shape, axis)
        if factor == 1 or size == factor:
            return x
        last, centre = size // factor - 1, (index + 0.5) * (1 / factor)
        source = index * (last / (size - 1)) if self.method == "corners" else centre - 0.5
        lean = graph.minimum(graph.maximum(source, 0), last) - graph.floor(centre)
        before, after = (
            graph.region(x, x.shape, 0, *((step, 0) if axis == "height" else (0, step)))
            for step in (-factor, factor)
        )
        return blend(x, graph.where_greater(lean, 0, after, before), graph.absolute(lean))
