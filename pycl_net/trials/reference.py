"""What each of a graph's operations means, in float64 NumPy and with no thought of speed."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pycl_net.graph import Node, Shape, Window, ancestry

Array = NDArray[Any]

_NUMPYS = "copy add subtract multiply divide floor sqrt exp expm1 log log1p tanh"
ELEMENTWISE: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in _NUMPYS.split()},
    "detach": np.copy,
    "negate": np.negative,
    "erf": np.vectorize(math.erf),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "relu": lambda x: np.maximum(x, 0),
    "where_greater": lambda a, b, then, otherwise: np.where(a > b, then, otherwise),
    "where_equal": lambda a, b, then, otherwise: np.where(a == b, then, otherwise),
}


def evaluate(outputs: Sequence[Node], given: Mapping[str, Any], examples: int) -> list[Array]:
    """`given` has the feeds and the scalars."""
    values = evaluate_all(outputs, given, examples, {})
    return [values[node] for node in outputs]


def evaluate_all(
    outputs: Sequence[Node], given: Mapping[str, Any], examples: int, known: Mapping[Node, Array]
) -> dict[Node, Array]:
    """Every node's value. `known` has the variables', and any others that need no working out."""
    values = dict(known)
    for node in (node for node in ancestry(outputs) if node not in known):
        shape = node.shape._replace(entries=examples) if node.shape.batched else node.shape
        inputs = [values[source] for source in node.inputs]
        if node.operation in ("feed", "scalar", "examples"):
            value = np.reshape(given.get(node.detail, examples), shape)
        elif node.operation == "winner":
            (largest,) = node.inputs
            value = _contenders(largest.detail, values[largest.inputs[0]], shape).argmax(0)
        elif node.operation in ELEMENTWISE:
            value = ELEMENTWISE[node.operation](*inputs)
        else:
            value = OTHERS[node.operation](node.detail, shape, *inputs)
        values[node] = np.broadcast_to(np.asarray(value, np.float64), shape)
    return values


def _taps(window: Window, small: Sequence[int]) -> Iterator[tuple[int, int, tuple[Any, ...]]]:
    """Each tap, and the pixels of the padded image that it reads to give one of shape `small`."""
    slides = window.rows, window.columns
    for row, column in itertools.product(*(range(slide.size) for slide in slides)):
        starts = row * slides[0].dilation, column * slides[1].dilation
        pixels = (
            slice(start, start + size * slide.stride, slide.stride)
            for start, size, slide in zip(starts, small[2:], slides, strict=True)
        )
        yield row, column, (..., *pixels)


def _padded(x: Array, window: Window, fill: float = 0) -> Array:
    rows, columns = window.rows.padding, window.columns.padding
    return np.pad(x, [(0, 0), (0, 0), (rows, rows), (columns, columns)], constant_values=fill)


def _scatter(window: Window, shape: Shape, small: Array, of_tap: Callable[..., Array]) -> Array:
    total = _padded(np.zeros(shape), window)
    for row, column, pixels in _taps(window, small.shape):
        total[pixels] += of_tap(row, column)
    return _region((0, window.rows.padding, window.columns.padding), shape, total)


def _grouped(x: Array, groups: int) -> Array:
    """An image as (examples, groups, channels, pixels)."""
    return x.reshape(len(x), groups, x.shape[1] // groups, -1)


def _matrices(filters: Array, groups: int, row: int, column: int) -> Array:
    return np.ascontiguousarray(filters[..., row, column]).reshape(groups, -1, filters.shape[1])


def _convolve(window: Window, shape: Shape, x: Array, filters: Array) -> Array:
    groups, padded = x.shape[1] // filters.shape[1], _padded(x, window)
    terms = (
        _matrices(filters, groups, row, column) @ _grouped(padded[pixels], groups)
        for row, column, pixels in _taps(window, shape)
    )
    return np.reshape(sum(terms), shape)


def _convolve_transposed(window: Window, shape: Shape, y: Array, filters: Array) -> Array:
    groups = shape.channels // filters.shape[1]

    def of_tap(row: int, column: int) -> Array:
        product = _matrices(filters, groups, row, column).swapaxes(1, 2) @ _grouped(y, groups)
        return np.reshape(product, (len(y), -1, *y.shape[2:]))

    return _scatter(window, shape, y, of_tap)


def _filter_gradient(window: Window, shape: Shape, x: Array, y: Array) -> Array:
    groups, padded = x.shape[1] // shape.channels, _padded(x, window)

    def by_channel(image: Array) -> Array:
        return image.swapaxes(0, 1).reshape(groups, image.shape[1] // groups, -1)

    gradient, taps = by_channel(y), _taps(window, y.shape)
    products = [gradient @ by_channel(padded[pixels]).swapaxes(1, 2) for _, _, pixels in taps]
    return np.stack(products, -1).reshape(shape)


def _contenders(window: Window | None, x: Array, shape: Shape, fill: float = -np.inf) -> Array:
    """Along a new first axis, the values in each window of a pool, or else in each channel."""
    if window is None:
        return x.swapaxes(0, 1)[:, :, None]
    padded = _padded(x, window, fill)
    return np.stack([padded[pixels] for _, _, pixels in _taps(window, shape)])


def _unpool(window: Window, shape: Shape, y: Array, winner: Array | None = None) -> Array:
    def of_tap(row: int, column: int) -> Array:
        return y if winner is None else np.where(winner == row * window.columns.size + column, y, 0)

    return _scatter(window, shape, y, of_tap)


def _pick(x: Array, *indices: Array) -> Array:
    """`x` at indices that broadcast together, and zero where one is out of range."""
    clipped = [np.clip(index, 0, size - 1) for index, size in zip(indices, x.shape, strict=True)]
    inside = functools.reduce(np.logical_and, map(np.equal, indices, clipped))
    return np.asarray(np.where(inside, x[tuple(clipped)], 0))


def _region(corner: Sequence[int], shape: Shape, x: Array) -> Array:
    return _pick(x, *map(np.add, np.indices(shape, sparse=True), (0, *corner)))


def _resample(_: None, shape: Shape, x: Array, rows: Array, columns: Array) -> Array:
    return _pick(x, *np.indices(shape, sparse=True)[:2], rows.astype(int), columns.astype(int))


def _uniform(stream: int, shape: Shape, keys: Array) -> Array:
    def scramble(bits: Array) -> Array:
        for shift, factor in (16, 0x7FEB352D), (15, 0x846CA68B):
            bits = (bits ^ bits >> shift) * np.uint32(factor)
        return np.asarray(bits ^ bits >> 16)

    elements = np.arange(shape.entry_size, dtype=np.uint32) + np.uint32(stream * 0x9E3779B9 % 2**32)
    places = scramble(elements).reshape(shape.height, shape.width, -1).transpose(2, 0, 1)
    bits = scramble(keys.astype(np.float32).view(np.uint32) + np.uint32(stream))
    return np.asarray((scramble(bits ^ places) >> 8) / 2**24)


def _team_sum(add_up: Callable[[Array], None], _: Shape, values: Array) -> Array:
    add_up(total := values.copy())
    return total


def _by_channel(statistic: Callable[..., Array]) -> Callable[..., Array]:
    return lambda _, shape, x, *__: statistic(x, (0, 2, 3)).reshape(shape)


OTHERS: dict[str, Callable[..., Any]] = {
    "constant": lambda value, shape: value,
    "array": lambda values, shape: values,
    "position": lambda axis, shape: np.arange(shape.entry_size).reshape(shape),
    "uniform": _uniform,
    "per_channel": lambda _, shape, values: values.reshape(1, -1, 1, 1),
    "region": _region,
    "reshape": lambda _, shape, x: x.reshape(shape),
    "resample": _resample,
    "team_sum": _team_sum,
    "max_pool": lambda window, shape, x: _contenders(window, x, shape).max(0),
    "max_channel": lambda _, shape, x: x.max(1, keepdims=True),
    "sum_pool": lambda window, shape, x: _contenders(window, x, shape, 0).sum(0),
    "unpool": _unpool,
    "sum_to": lambda _, shape, x: x.sum(
        tuple(axis for axis in (1, 2, 3) if shape[axis] == 1), keepdims=True
    ),
    "convolve": _convolve,
    "convolve_transposed": _convolve_transposed,
    "filter_gradient": _filter_gradient,
    "channel_sum": _by_channel(np.sum),
    "channel_mean": _by_channel(np.mean),
    "channel_variance": _by_channel(np.var),
}
"""Each takes the node's detail, the shape of its result, and its inputs."""
