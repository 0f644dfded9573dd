"""The layers that a net starts with."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pycl_net import graph
from pycl_net.checks import entry, real, reals, settle, whole
from pycl_net.data import Dataset
from pycl_net.data.loader import read_ahead
from pycl_net.errors import NetError
from pycl_net.graph import Node, Shape
from pycl_net.layers.base import Context, Layer

_VALUES_AT_ONCE = 1 << 17
_ENOUGH_VALUES = 1 << 25


@dataclass(frozen=True, repr=False)
class Input(Layer):
    """The shape of one example. `Input(features)` is for rows of a table."""

    prefix = "input"
    channels: int
    height: int = 1
    width: int = 1

    def check(self) -> None:
        settle(self, **{axis: whole(axis, getattr(self, axis)) for axis in Shape._fields[1:]})

    @property
    def shape(self) -> Shape:
        return Shape(graph.BATCH, self.channels, self.height, self.width)

    def apply(self, context: Context, x: Node) -> Node:
        return x

    def __repr__(self) -> str:
        return f"Input({self.channels}, {self.height}, {self.width})"


def channel_constants(values: tuple[float, ...], shape: Shape, what: str) -> Node:
    """One number for all the channels of `shape`, or one for each."""
    if len(values) not in (1, shape.channels):
        raise NetError(f"there are {len(values)} {what} for {shape.channels} channels")
    return graph.per_channel(graph.vector(values), shape)


@dataclass(frozen=True, repr=False)
class Normalization(Layer):
    """`(x - centre) * scale`, with one pair of numbers for all channels or a pair for each."""

    prefix = "normalization"
    centre: float | tuple[float, ...]
    scale: float | tuple[float, ...]

    def check(self) -> None:
        settle(self, centre=reals("centre", self.centre), scale=reals("scale", self.scale))

    def apply(self, context: Context, x: Node) -> Node:
        centre = channel_constants(reals("centre", self.centre), x.shape, "centres")
        return (x - centre) * channel_constants(reals("scale", self.scale), x.shape, "scales")

    def __repr__(self) -> str:
        centre, scale = reals("centre", self.centre), reals("scale", self.scale)
        if len(centre) == len(scale) == 1:
            return f"Normalization({centre[0]:.4g}, {scale[0]:.4g})"
        return f"Normalization({max(len(centre), len(scale))} channels)"

    @classmethod
    def fit(
        cls,
        data: Dataset | ArrayLike,
        method: str = "stddev",
        *,
        deviations: float = 1.0,
        examples: int | None = None,
        per_channel: bool | None = None,
    ) -> Self:
        """Measure up to `examples` examples, spread over the data: by default 10,000, or fewer
        if they are large.

        "stddev" maps that many `deviations` about the mean to -1 and 1, and "maxmin" the extremes.
        By default bytes, which are pixels, share one scale, and other channels each get their own.
        """
        data = data if isinstance(data, Dataset) else Dataset(data)
        spread_of = entry(
            "normalization", method, {"stddev": _Sample.deviation, "maxmin": _Sample.range}
        )
        deviations = real("deviations", deviations, above=0)
        usual = min(10_000, max(500, _ENOUGH_VALUES // math.prod(data.shape)))
        sample = _Sample(
            data, usual if examples is None else whole("examples", examples), per_channel
        )
        centre, spread = spread_of(sample)
        spread = spread * deviations if method == "stddev" else spread
        # A channel that never changes is left unscaled.
        return cls(tuple(centre), tuple(1 / np.where(sample.low < sample.high, spread, 1)))


class _Sample:
    """Statistics in float64, gathered a few examples at a time."""

    def __init__(self, data: Dataset, examples: int, per_channel: bool | None) -> None:
        # Drawn at random, since files may be sorted or interleaved by class.
        chosen = np.sort(np.random.default_rng(0).permutation(len(data))[:examples])
        at_once = max(1, _VALUES_AT_ONCE // math.prod(data.shape))
        rows = []
        for x in read_ahead(data.x, np.split(chosen, range(at_once, len(chosen), at_once))):
            apart = x.dtype != np.uint8 if per_channel is None else per_channel
            values = x.swapaxes(0, 1).reshape(x.shape[1] if apart else 1, -1).astype(np.float64)
            low, high = values.min(1), values.max(1)
            if not (np.isfinite(low) & np.isfinite(high)).all():
                data.check_finite()
            mean = values.mean(1)
            values -= mean[:, None]
            squares = np.einsum("ij,ij->i", values, values)
            rows.append([np.full_like(mean, values.shape[1]), mean, squares, low, high])
        self._counts, self._means, self._squares, lows, highs = np.swapaxes(rows, 0, 1)
        self.low, self.high = lows.min(0), highs.max(0)

    def deviation(self) -> tuple[NDArray[Any], NDArray[Any]]:
        mean = np.average(self._means, 0, self._counts)
        squares = (self._squares + self._counts * (self._means - mean) ** 2).sum(0)
        return mean, np.sqrt(squares / np.maximum(1, self._counts.sum(0) - 1))

    def range(self) -> tuple[NDArray[Any], NDArray[Any]]:
        return (self.high + self.low) / 2, (self.high - self.low) / 2
