"""Layers that join branches, and the blocks that are shorthand for common branchings."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from math import prod
from operator import add, mul

from pycl_net import graph
from pycl_net.checks import settle
from pycl_net.errors import NetError
from pycl_net.graph import Node
from pycl_net.layers.base import Context, Layer


def _shapes(sources: list[Node]) -> str:
    return " and ".join(str(source.shape) for source in sources)


def _check_repeatable(sources: list[Node]) -> None:
    if any(len({*axis} - {1}) > 1 for axis in zip(*(x.shape for x in sources), strict=True)):
        raise NetError(f"its inputs have shapes {_shapes(sources)}, which do not fit together")


@dataclass(frozen=True, repr=False)
class Add(Layer):
    """With `repeat`, an input's axes of size one are repeated to fit the others."""

    prefix = "add"
    repeat: bool = False

    def join(self, context: Context, sources: list[Node]) -> Node:
        if not self.repeat and len({source.shape for source in sources}) > 1:
            raise NetError(
                f"it adds shapes {_shapes(sources)}, which differ; pad the filters with z"
            )
        _check_repeatable(sources)
        return reduce(add, sources)


class Multiply(Layer):
    """An input's axes of size one are repeated to fit the others."""

    prefix = "multiply"

    def join(self, context: Context, sources: list[Node]) -> Node:
        _check_repeatable(sources)
        return reduce(mul, sources)


class Concatenate(Layer):
    """Joins its inputs along the channels."""

    prefix = "concatenate"

    def join(self, context: Context, sources: list[Node]) -> Node:
        if len({source.shape._replace(channels=1) for source in sources}) > 1:
            raise NetError(f"it joins shapes {_shapes(sources)}, whose heights or widths differ")
        return graph.concatenate(sources)


def as_layers(layers: Iterable[Layer]) -> tuple[Layer, ...]:
    listed = tuple(layers) if isinstance(layers, Iterable) and not isinstance(layers, str) else None
    for layer in listed or ():
        if not isinstance(layer, Layer):
            raise NetError(
                f"{layer!r} is not a layer; unpack a netdef, as in *pycl_net.netdef(text)"
            )
    if listed is None:
        raise NetError(f"{layers!r} is not a list of layers")
    return listed


def _strides(layers: Iterable[Layer]) -> tuple[int, int]:
    strides = [layer.strides for layer in layers]
    return prod(rows for rows, _ in strides), prod(columns for _, columns in strides)


@dataclass(frozen=True, repr=False)
class Residual(Layer):
    """The input plus the body's result.

    If the shape changes, the input first passes a 1x1 convolution and batch normalisation.
    """

    body: Iterable[Layer]

    def check(self) -> None:
        settle(self, body=as_layers(self.body))

    @property
    def strides(self) -> tuple[int, int]:
        return _strides(self.body)


@dataclass(frozen=True, repr=False)
class Branches(Layer):
    """Runs each list of layers on the input, and concatenates the results."""

    branches: Iterable[Iterable[Layer]]

    def check(self) -> None:
        settle(self, branches=tuple(map(as_layers, self.branches)))
        if not self.branches:
            raise NetError("Branches needs at least one list of layers")

    @property
    def strides(self) -> tuple[int, int]:
        return _strides(next(iter(self.branches)))
