"""What a layer is, and what it may ask for while it adds its operations to a graph."""

import itertools
from collections.abc import Callable
from dataclasses import KW_ONLY, MISSING, dataclass, fields
from typing import ClassVar, NamedTuple

from pycl_net import graph
from pycl_net.checks import settle
from pycl_net.errors import NetError
from pycl_net.graph import Node, Shape

KEYS = "keys"
"""The feed that gives each example a number from which all its random draws follow."""


@dataclass(frozen=True)
class Parameter:
    """A tensor of a layer. Without a `fan_in` for the initialiser, it starts at `fill`."""

    name: str
    shape: tuple[int, ...]
    """As users see it, which is as PyTorch has it."""
    graph_shape: Shape
    trained: bool = True
    fan_in: int | None = None
    has_bias: bool = False
    fill: float = 0.0
    moving: bool = False
    """Whether training changes it without a gradient, as it does running statistics."""

    @classmethod
    def vector(cls, name: str, size: int, fill: float, *, trained: bool = True) -> "Parameter":
        return cls(name, (size,), Shape(size), trained, fill=fill)


class Randomness:
    """Hands out independent streams of random numbers within one graph."""

    def __init__(self) -> None:
        self._keys = graph.feed(KEYS)
        self._streams = itertools.count(1)

    def uniform(self, shape: Shape = graph.PER_EXAMPLE) -> Node:
        return graph.uniform(self._keys, shape, next(self._streams))

    def between(self, low: float, high: float) -> Node:
        """One number for each example."""
        return self.uniform() * (high - low) + low

    def integer(self, low: int, high: int) -> Node:
        """One whole number for each example, with both ends included."""
        return graph.floor(self.uniform() * (high - low + 1)) + low


class Peers(NamedTuple):
    """The processes that share a batch."""

    mean: Callable[[Node], Node]
    """Of each one's vector, weighted by its examples."""
    examples: Node


@dataclass(frozen=True)
class Context:
    parameter: Callable[[Parameter], Node]
    random: Randomness | None
    """Given while training, and only then."""
    updates: dict[Node, Node]
    """New values for parameters that are not trained, taken after the step."""
    peers: Peers | None = None
    """Given if a batch's statistics are to be those of all its shares."""


@dataclass(frozen=True, repr=False)
class Layer:
    """Settings, and the operations that they stand for. The weights belong to the net.

    A layer reads the one before it, unless `inputs` names others. A `frozen` one keeps its weights
    and statistics.
    """

    prefix: ClassVar[str] = "layer"
    """With the layer's index, its name if it is given none."""

    _: KW_ONLY
    name: str | None = None
    inputs: tuple[str, ...] = ()
    frozen: bool = False

    def __post_init__(self) -> None:
        inputs = (self.inputs,) if isinstance(self.inputs, str) else tuple(self.inputs)
        for name in inputs if self.name is None else (self.name, *inputs):
            if not (isinstance(name, str) and name):
                raise NetError(f"a layer's name is {name!r}; give some text")
        settle(self, inputs=inputs, frozen=bool(self.frozen))
        self.check()

    def check(self) -> None:
        """Refuse wrong settings, and put the others in their standard form."""

    def apply(self, context: Context, x: Node, /) -> Node:
        raise NotImplementedError

    def join(self, context: Context, sources: list[Node]) -> Node:
        """What a layer with several inputs has in place of `apply`."""
        if len(sources) != 1:
            raise NetError(f"it takes one input, not {len(sources)}")
        return self.apply(context, sources[0])

    @property
    def strides(self) -> tuple[int, int]:
        """How far apart the inputs of neighbouring outputs are."""
        return 1, 1

    def __repr__(self) -> str:
        shown = []
        for field in fields(self):
            value = getattr(self, field.name)
            if isinstance(value, tuple) and isinstance(next(iter(value), None), int):
                value = value[0] if len(set(value)) == 1 else value
            if field.default is MISSING:
                shown.append(repr(value))
            elif value != field.default and field.name != "name":
                shown.append(f"{field.name}={value!r}")
        return f"{type(self).__name__}({', '.join(sorted(shown, key=lambda text: '=' in text))})"
