"""The operations that are not elementwise: sources, rearrangements, windows and reductions."""

from collections.abc import Callable, Sequence
from functools import reduce
from operator import add
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pycl_net.graph.functions import expand
from pycl_net.graph.node import BATCH, SCALAR, Node, Shape, elementwise
from pycl_net.graph.window import Slide, Window

PER_EXAMPLE = Shape(BATCH)


def feed(name: str, shape: Shape = PER_EXAMPLE) -> Node:
    """A batch that is uploaded before each run."""
    return Node("feed", (), shape, name)


def scalar(name: str) -> Node:
    """A number that is given at each run, and so compiles nothing when it changes."""
    return Node("scalar", (), SCALAR, name)


def examples() -> Node:
    """How many examples this run has."""
    return Node("examples", (), SCALAR)


def vector(values: ArrayLike) -> Node:
    """Fixed numbers. They are uploaded, not compiled, so other values reuse the same kernels."""
    array = np.asarray(values, np.float32).reshape(-1, 1, 1, 1)
    return Node("array", (), Shape(len(array)), array)


def position(axis: Literal["channels", "height", "width"], shape: Shape) -> Node:
    """Each element's index along one axis of `shape`."""
    return Node("position", (), SCALAR._replace(**{axis: getattr(shape, axis)}), axis)


def uniform(keys: Node, shape: Shape, stream: int) -> Node:
    """Numbers in [0, 1) that depend only on each example's key, the stream and the element."""
    return Node("uniform", (keys,), shape, stream)


def per_channel(values: Node, shape: Shape) -> Node:
    """Give each channel of `shape` its entry of a vector, or all of them its only entry."""
    if values.shape == SCALAR:
        return expand(values, shape)
    if values.shape != Shape(shape.channels):
        raise ValueError(f"{values.shape.entries} values do not fit {shape.channels} channels")
    return Node("per_channel", (values,), shape)


def split_bias(x: Node) -> tuple[Node, Node | None]:
    """Undo `x + per_channel(bias)`, for operations that can deal with the bias more cheaply."""
    if x.operation == "add":
        rest, bias = x.inputs
        if bias.operation in ("per_channel", "copy") and rest.shape == x.shape:
            values = bias.inputs[0]
            if bias.operation == "per_channel" or values.shape == SCALAR:
                return rest, values
    return x, None


def region(x: Node, shape: Shape, channel: int = 0, row: int = 0, column: int = 0) -> Node:
    """The part of `x` that starts at the given corner. What lies outside `x` is zero."""
    return Node("region", (x,), shape, (channel, row, column))


def reshape(x: Node, shape: Shape) -> Node:
    """Each example's values, in the order (channel, row, column), in another shape."""
    return x if x.shape == shape else Node("reshape", (x,), shape)


def concatenate(parts: Sequence[Node]) -> Node:
    """Join along the channels."""
    starts = np.cumsum([0, *(part.shape.channels for part in parts)]).tolist()
    shape = parts[0].shape._replace(channels=starts.pop())
    placed = (region(part, shape, -start) for part, start in zip(parts, starts, strict=True))
    return reduce(add, placed)


def resample(x: Node, rows: Node, columns: Node) -> Node:
    """The pixels of `x` at whole-numbered coordinates, and zero outside it. Has no gradient."""
    grid = elementwise("add", rows, columns).shape
    shape = x.shape._replace(height=grid.height, width=grid.width)
    return Node("resample", (x, rows, columns), shape)


def convolve(x: Node, filters: Node, window: Window) -> Node:
    """Cross-correlate. Filters with fewer channels than `x` divide it into groups."""
    shape = window.output_shape(x.shape)._replace(channels=filters.shape.entries)
    return Node("convolve", (x, filters), shape, window)


def max_pool(x: Node, window: Window) -> Node:
    # Rising functions commute with the maximum. Pooling first leaves them less to do, and the
    # backward pass then has no use for the unpooled tensor.
    if x.operation in ("relu", "tanh", "sigmoid"):
        return elementwise(x.operation, max_pool(x.inputs[0], window))
    rest, bias = split_bias(x)
    pooled = Node("max_pool", (rest,), window.output_shape(x.shape), window)
    return pooled if bias is None else pooled + per_channel(bias, pooled.shape)


def sum_pool(x: Node, window: Window) -> Node:
    return Node("sum_pool", (x,), window.output_shape(x.shape), window)


def upsample(x: Node, rows: int, columns: int) -> Node:
    shape = x.shape._replace(height=x.shape.height * rows, width=x.shape.width * columns)
    return Node("unpool", (x,), shape, Window(Slide(rows, rows), Slide(columns, columns)))


def sum_to(x: Node, shape: Shape = PER_EXAMPLE) -> Node:
    """Sum, within each example, along the axes where `shape` has size one."""
    return x if x.shape == shape else Node("sum_to", (x,), shape)


def max_channel(x: Node) -> Node:
    """The largest value over the channels. Has no gradient."""
    return Node("max_channel", (x,), x.shape._replace(channels=1))


def winner(largest: Node) -> Node:
    """Where `max_pool` or `max_channel` found its value; the first place, if there is a tie."""
    return Node("winner", (largest,), largest.shape)


def channel_sum(x: Node) -> Node:
    """A vector of each channel's sum over the batch and the image."""
    return Node("channel_sum", (x,), Shape(x.shape.channels))


def channel_moments(x: Node) -> tuple[Node, Node]:
    """Vectors of each channel's mean and biased variance over the batch and the image."""
    mean = Node("channel_mean", (x,), Shape(x.shape.channels))
    return mean, Node("channel_variance", (x, mean), mean.shape)


def values_per_channel(x: Node) -> Node:
    return examples() * (x.shape.height * x.shape.width)


def team_sum(values: Node, add_up: Callable[[NDArray[np.float32]], None]) -> Node:
    """A vector's sum over the processes that run this graph. The host does it with `add_up`."""
    return Node("team_sum", (values,), values.shape, add_up)
