"""Random changes to each training example, made on the device before the net's first layer."""

from dataclasses import dataclass

from pycl_net import graph
from pycl_net.checks import real, settle, whole
from pycl_net.graph import Node, where_greater
from pycl_net.layers import Randomness


@dataclass(frozen=True, kw_only=True)
class Augmentation:
    """Each example draws its own, anew in each epoch. They apply in this order.

    Attributes:
        shift: Move by up to this many pixels along each axis, repeating the edge.
        crop: Keep a random part with at least this share of each side, and enlarge it again.
        flip: Mirror left and right, half of the time.
        vertical_flip: Mirror top and bottom, half of the time.
        brightness: Multiply by a factor this far from 1 at most.
        contrast: Likewise the distance from the example's mean.
        cutout: Fill a square of this many pixels a side with the example's mean.
    """

    shift: int = 0
    crop: float = 1.0
    flip: bool = False
    vertical_flip: bool = False
    brightness: float = 0.0
    contrast: float = 0.0
    cutout: int = 0

    def __post_init__(self) -> None:
        settle(self, shift=whole("shift", self.shift, 0), cutout=whole("cutout", self.cutout, 0))
        settle(self, crop=real("crop", self.crop, above=0, most=1))
        settle(self, brightness=real("brightness", self.brightness, least=0, most=1))
        settle(self, contrast=real("contrast", self.contrast, least=0, most=1))

    def apply(self, x: Node, random: Randomness) -> Node:
        if self.shift or self.crop < 1 or self.flip or self.vertical_flip:
            x = self._move(x, random)
        if self.brightness:
            x = x * random.between(1 - self.brightness, 1 + self.brightness)
        mean = graph.sum_to(x) * (1 / x.shape.entry_size)
        if self.contrast:
            x = mean + (x - mean) * random.between(1 - self.contrast, 1 + self.contrast)
        if self.cutout:
            rows, columns = (
                graph.absolute(
                    graph.position(axis, x.shape)
                    - (random.integer(0, getattr(x.shape, axis) - 1) - (self.cutout + 1) % 2 / 2)
                )
                for axis in ("height", "width")
            )
            x = where_greater(self.cutout / 2, graph.maximum(rows, columns), mean, x)
        return x

    def _move(self, x: Node, random: Randomness) -> Node:
        share = random.between(self.crop, 1)

        def source(index: Node, size: int, flip: bool) -> Node:
            """Where each index along one axis takes its value from."""
            if flip:
                index = where_greater(random.uniform(), 0.5, size - 1 - index, index)
            if self.crop < 1:
                index = (index + 0.5) * share - 0.5 + random.uniform() * (1 - share) * size
            if self.shift:
                index = index + random.integer(-self.shift, self.shift)
            return graph.minimum(graph.maximum(index, 0), size - 1)

        rows = source(graph.position("height", x.shape), x.shape.height, self.vertical_flip)
        columns = source(graph.position("width", x.shape), x.shape.width, self.flip)
        if self.crop == 1:
            return graph.resample(x, rows, columns)
        top, left = graph.floor(rows), graph.floor(columns)
        upper, lower = (
            _blend(graph.resample(x, row, left), graph.resample(x, row, left + 1), columns - left)
            for row in (top, top + 1)
        )
        return _blend(upper, lower, rows - top)


def _blend(first: Node, second: Node, share: Node) -> Node:
    return first + (second - first) * share
