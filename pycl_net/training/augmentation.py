"""Random changes to each training example, made on the device before the net's first layer."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pycl_net import graph
from pycl_net.checks import real, settle, whole
from pycl_net.graph import Node, Shape, where_greater
from pycl_net.layers import Randomness
from pycl_net.layers.moves import along, move


@dataclass(frozen=True, kw_only=True)
class Augmentation:
    """Each example draws its own, anew in each epoch. Boxes move with their pixels.

    Attributes:
        shift: Move by up to this many pixels along each axis.
        crop: Keep a random part with at least this share of each side, and enlarge it again.
        scale: Enlarge or shrink by a factor this far from 1 at most.
        flip: Mirror left and right, half of the time.
        vertical_flip: Mirror top and bottom, half of the time.
        brightness: Multiply by a factor this far from 1 at most.
        contrast: Likewise the distance from the example's mean.
        cutout: Fill a square of this many pixels a side with the example's mean.
    """

    shift: int = 0
    crop: float = 1.0
    scale: float = 0.0
    flip: bool = False
    vertical_flip: bool = False
    brightness: float = 0.0
    contrast: float = 0.0
    cutout: int = 0

    def __post_init__(self) -> None:
        settle(self, shift=whole("shift", self.shift, 0), cutout=whole("cutout", self.cutout, 0))
        settle(self, crop=real("crop", self.crop, above=0, most=1))
        settle(self, scale=real("scale", self.scale, least=0, below=1))
        settle(self, brightness=real("brightness", self.brightness, least=0, most=1))
        settle(self, contrast=real("contrast", self.contrast, least=0, most=1))

    @property
    def moves(self) -> bool:
        return bool(self.shift or self._resizes or self.flip or self.vertical_flip)

    @property
    def _resizes(self) -> bool:
        return self.crop < 1 or self.scale > 0

    def draw(self, random: np.random.Generator, count: int, shape: Shape) -> NDArray[np.float32]:
        """A move for each of so many examples. The host draws these, since boxes need them too."""
        share = random.uniform(self.crop, 1, count) / (
            1 + self.scale * random.uniform(-1, 1, count)
        )
        axes = []
        for size, flip in (shape.height, self.vertical_flip), (shape.width, self.flip):
            start = random.random(count) * (1 - share) * size
            start += random.integers(-self.shift, self.shift + 1, count)
            axes.append(along(size, share, start, random.random(count) < flip / 2))
        return np.concatenate(axes, 1)

    def apply(
        self, x: Node, random: Randomness, moves: Node, member: int = 0, *, blank: bool = False
    ) -> Node:
        """What a move uncovers repeats the edge, or is `blank`, as it must be around boxes."""
        if self.moves:
            x = move(x, moves, member, smooth=self._resizes, fill=_mean(x) if blank else None)
        if self.brightness:
            x = x * random.between(1 - self.brightness, 1 + self.brightness)
        mean = _mean(x)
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


def _mean(x: Node) -> Node:
    return graph.sum_to(x) * (1 / x.shape.entry_size)
