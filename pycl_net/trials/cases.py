"""Small graphs that between them use every operation and every family of kernels."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pycl_net import graph
from pycl_net.graph import BATCH, Node, Shape, Slide, Window, per_channel

BYTES, KEYS, SCALAR = "bytes", "keys", "scalar"
"""Feeds and a scalar with values of their own kind. Other feeds are normal."""


@dataclass(frozen=True)
class Case:
    name: str
    outputs: Callable[[], list[Node]]
    forced: Mapping[str, Any] = field(default_factory=dict)
    """Changes to the target that lead the compiler to the kernels in question."""
    examples: int = 7
    spare: int = 4
    """The plan has room for so many more examples, whose lanes are dead."""


def weights(*sizes: int) -> Node:
    shape = Shape(*sizes)
    values = np.random.default_rng(sizes).standard_normal(shape) / np.sqrt(shape.entry_size)
    return Node("array", (), shape, values.astype(np.float32))


def _image(*sizes: int, name: str = "x") -> Node:
    return graph.feed(name, Shape(BATCH, *sizes))


def _square(*slide: int) -> Window:
    return Window(Slide(*slide), Slide(*slide))


def _with_gradients(y: Node, *sources: Node) -> list[Node]:
    """The result, and its gradients towards `sources` and all the weights."""
    every = [*sources, *(node for node in graph.ancestry([y]) if node.operation == "array")]
    return [y, *graph.gradients(y, every, graph.feed("gradient", y.shape)).values()]


def _normalized(x: Node) -> Node:
    mean, variance = graph.channel_moments(x)
    return (x - per_channel(mean, x.shape)) * per_channel(1 / graph.sqrt(variance), x.shape)


def _pooled(x: Node) -> Node:
    biased = x + per_channel(weights(x.shape.channels), x.shape)
    return graph.max_pool(graph.tanh(biased), _square(2, 2))


def _convolution(
    image: tuple[int, int, int],
    filters: int,
    window: Window,
    groups: int = 1,
    then: Callable[[Node], Node] = graph.tanh,
) -> Callable[[], list[Node]]:
    def outputs() -> list[Node]:
        x, size = _image(*image), (window.rows.size, window.columns.size)
        y = graph.convolve(x, weights(filters, image[0] // groups, *size), window)
        return _with_gradients(then(y), x)

    return outputs


def _functions() -> list[Node]:
    x, levels = _image(3, 2, 3), _image(3, 2, 3, name=BYTES)
    plain = graph.exp, graph.expm1, graph.erf, graph.sigmoid, graph.relu, graph.floor, graph.detach
    return [
        *(function(x) for function in plain),
        *(function(levels + 1) for function in (graph.log, graph.log1p, graph.sqrt)),
        graph.tanh(x * 60),
        graph.where_equal(graph.floor(x), 0, -x, x / graph.examples()),
        graph.maximum(x, graph.scalar(SCALAR)) - graph.position("width", x.shape),
        graph.uniform(graph.feed(KEYS), x.shape, 3),
    ]


def _windows() -> list[Node]:
    x = _image(3, 7, 6)
    pools = [pool(x, _square(3, 2, 1)) for pool in (graph.max_pool, graph.sum_pool)]
    rows = graph.position("height", x.shape) + graph.floor(graph.feed(KEYS) * 3)
    moved = graph.resample(x, rows, 4 - graph.position("width", x.shape))
    joined = graph.reshape(graph.concatenate(pools), Shape(BATCH, 4, 3, 6))
    return [*_with_gradients(graph.upsample(joined, 2, 1), x), moved]


def _sums() -> list[Node]:
    x = _image(3, 9, 11)
    means = graph.sum_to(graph.tanh(_normalized(x + 30)), Shape(BATCH, 3)) * 0.1
    largest = graph.max_channel(means)
    loss = graph.log(graph.sum_to(graph.exp(means - largest))) + graph.detach(largest)
    return [*_with_gradients(loss, x), graph.winner(largest), graph.channel_sum(loss)]


def _shared() -> list[Node]:
    def as_if_two_were_alike(values: Any) -> None:
        values *= 2

    x = _image(5, 2, 3)
    mean = graph.team_sum(graph.channel_moments(x)[0] * 0.3, as_if_two_were_alike)
    return _with_gradients(graph.tanh(x - per_channel(mean, x.shape)), x)


def _prediction() -> list[Node]:
    x = _pooled(graph.convolve(_image(3, 6, 6), weights(16, 3, 3, 3), _square(3, 1, 1)))
    x = graph.convolve(x, weights(16, 1, 3, 3), _square(3, 1, 1))
    x = graph.convolve(x, weights(5, 16, 3, 3), _square(3))
    odds = graph.exp(x - graph.max_channel(x))
    return [odds / graph.sum_to(odds)]


def _short() -> list[Node]:
    x = graph.convolve(_image(2, 4, 4, name=BYTES) * 0.01, weights(3, 2, 3, 3), _square(3))
    y = graph.convolve(graph.tanh(x), dense := weights(5, 3, 2, 2), _square(2))
    return [y, graph.gradients(y, [dense], y)[dense], *graph.channel_moments(x)]


_PLAIN, _WINOGRAD = {"winograd": False, "bands": False}, {"winograd": True, "bands": False}
_THREE, _LOPSIDED = _square(3, 1, 1), Window(Slide(3, 2, 1), Slide(2, 1, 2, 2))

SHORT = Case("the short form", _short, _WINOGRAD)
CASES = [
    Case("elementwise functions", _functions),
    Case("pools and moves", _windows),
    Case("sums and batch norm", _sums, {"cores": 64}),
    Case("sums on the host", _shared),
    Case("dense", _convolution((3, 2, 3), 10, Window(Slide(2), Slide(3)))),
    Case("dense, large tiles", _convolution((64, 1, 1), 64, _square(1)), {"cores": 1}, 125, 3),
    Case("dense, long sums", _convolution((2000, 1, 1), 3, _square(1)), {"cores": 64}, 3, 1),
    Case("convolution and pool", _convolution((2, 5, 6), 5, _THREE, then=_pooled), _PLAIN),
    Case("strides and dilation", _convolution((3, 6, 4), 6, _LOPSIDED, then=_normalized), _PLAIN),
    Case("groups", _convolution((4, 4, 3), 8, _THREE, 2), {"bands": True}, 3, 0),
    Case("depthwise", _convolution((5, 5, 9), 5, _square(3, 2, 1), 5, _normalized)),
    Case("Winograd 3x3", _convolution((3, 5, 8), 5, _THREE, then=_normalized), _WINOGRAD),
    Case("Winograd, one channel", _convolution((1, 6, 5), 3, _THREE), _WINOGRAD, 3, 1),
    Case("Winograd, strided", _convolution((2, 8, 7), 3, _square(5, 2, 2), 1, _pooled), _WINOGRAD),
    Case("one example", _prediction, examples=1, spare=0),
]
LARGE = [
    Case(f"large, {name}", _convolution((48, 20, 20), 64, _THREE, groups, _normalized), forced, 61)
    for name, groups, forced in (
        ("direct", 1, _PLAIN),
        ("Winograd", 1, _WINOGRAD),
        ("narrow groups", 16, {}),
    )
]
"""Enough to fill a GPU, as some faults need."""
