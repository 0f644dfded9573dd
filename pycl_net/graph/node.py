"""The node of a graph: one operation, its inputs and the shape of its result."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

BATCH = -1
"""The `entries` of a tensor with one entry per example. The batch size is the compiler's affair."""


class Shape(NamedTuple):
    """Every tensor has four axes. The first counts examples, or the filters of a weight."""

    entries: int
    channels: int = 1
    height: int = 1
    width: int = 1

    @property
    def batched(self) -> bool:
        return self.entries == BATCH

    @property
    def entry_size(self) -> int:
        return self.channels * self.height * self.width

    def __str__(self) -> str:
        return "x".join(map(str, self[1:] if self.batched else self))


SCALAR = Shape(1)
_serials = itertools.count()


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    """A float32 tensor that is yet to be computed. Arithmetic on nodes makes further nodes."""

    operation: str
    inputs: tuple[Node, ...]
    shape: Shape
    detail: Any = None
    serial: int = field(default_factory=_serials.__next__)

    # Makes NumPy's scalars defer to the reflected operators below.
    __array_ufunc__ = None

    def __repr__(self) -> str:
        return f"<{self.operation} {self.shape}>"

    def __add__(self, other: Value) -> Node:
        return elementwise("add", self, other)

    def __sub__(self, other: Value) -> Node:
        return elementwise("subtract", self, other)

    def __rsub__(self, other: Value) -> Node:
        return elementwise("subtract", other, self)

    def __mul__(self, other: Value) -> Node:
        return elementwise("multiply", self, other)

    def __truediv__(self, other: Value) -> Node:
        return elementwise("divide", self, other)

    def __rtruediv__(self, other: Value) -> Node:
        return elementwise("divide", other, self)

    def __neg__(self) -> Node:
        return elementwise("negate", self)

    __radd__ = __add__
    __rmul__ = __mul__


Value = Node | float


def as_node(value: Value) -> Node:
    return value if isinstance(value, Node) else Node("constant", (), SCALAR, float(value))


def elementwise(operation: str, *values: Value) -> Node:
    """Apply a formula to each element. Axes of size one are repeated to fit the others."""
    inputs = tuple(map(as_node, values))
    sizes = [set(axis) - {1} for axis in zip(*(node.shape for node in inputs), strict=True)]
    if any(len(axis) > 1 for axis in sizes):
        shapes = " and ".join(str(node.shape) for node in inputs)
        raise ValueError(f"cannot {operation} shapes {shapes}")
    return Node(operation, inputs, Shape(*(max(axis, default=1) for axis in sizes)))


def ancestry(roots: Iterable[Node]) -> list[Node]:
    """The roots and all they depend on, in the order they were made, so inputs come first."""
    found = set(roots)
    waiting = list(found)
    while waiting:
        new = set(waiting.pop().inputs) - found
        found |= new
        waiting += new
    return sorted(found, key=lambda node: node.serial)
