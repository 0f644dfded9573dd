"""Layers that are random while training, and fixed otherwise."""

from dataclasses import dataclass

from pycl_net import graph
from pycl_net.checks import pair, real, settle, whole
from pycl_net.errors import NetError
from pycl_net.graph import Node, Shape
from pycl_net.layers.base import Context, Layer, Randomness
from pycl_net.layers.weighted import Pair


@dataclass(frozen=True, repr=False)
class Dropout(Layer):
    """Zeroes a share of the values. Without `rescale`, evaluation scales them down instead."""

    prefix = "dropout"
    rate: float
    rescale: bool = True

    def check(self) -> None:
        settle(self, rate=real("rate", self.rate, least=0, below=1), rescale=bool(self.rescale))

    def apply(self, context: Context, x: Node) -> Node:
        if context.random is None:
            return x if self.rescale else x * (1 - self.rate)
        kept = x * (1 / (1 - self.rate)) if self.rescale else x
        return graph.where_greater(self.rate, context.random.uniform(x.shape), 0, kept)


def _moved(x: Node, shape: Shape, random: Randomness, low: int, high: tuple[int, int]) -> Node:
    rows = graph.position("height", shape) + random.integer(low, high[0])
    columns = graph.position("width", shape) + random.integer(low, high[1])
    return graph.resample(x, rows, columns)


@dataclass(frozen=True, repr=False)
class RandomTranslation(Layer):
    """Moves each example by up to `distance` along each axis, and fills with zeros."""

    prefix = "translation"
    distance: int

    def check(self) -> None:
        settle(self, distance=whole("distance", self.distance, 0))

    def apply(self, context: Context, x: Node) -> Node:
        if context.random is None:
            return x
        return _moved(x, x.shape, context.random, -self.distance, (self.distance, self.distance))


@dataclass(frozen=True, repr=False)
class RandomPatch(Layer):
    """Crops each example at a random place, or for evaluation in the centre."""

    prefix = "patch"
    size: Pair

    def check(self) -> None:
        settle(self, size=pair("size", self.size))

    def apply(self, context: Context, x: Node) -> Node:
        height, width = pair("size", self.size)
        shape = x.shape._replace(height=height, width=width)
        spare = x.shape.height - height, x.shape.width - width
        if min(spare) < 0:
            raise NetError(
                f"its {height}x{width} patch is larger than its "
                f"{x.shape.height}x{x.shape.width} input"
            )
        if context.random is None:
            return graph.region(x, shape, 0, spare[0] // 2, spare[1] // 2)
        return _moved(x, shape, context.random, 0, spare)
