"""A run of C statements that evaluate nodes, each at most once."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

from pycl_net.compiler.formulas import evaluate
from pycl_net.compiler.layout import Point
from pycl_net.graph import Node

if TYPE_CHECKING:
    from pycl_net.compiler.kernel import Kernel


Result = Callable[[str, str], str]
"""An anchor's value, from the row and column within the pool's window; 0 and 0 with no pool."""


class Code:
    def __init__(self, kernel: Kernel, given: Mapping[Node, Result] | None = None) -> None:
        """`given` holds the nodes that the template has computed."""
        self.kernel: Kernel = kernel
        self.lines: list[str] = []
        self.tap = "0", "0"
        self._given = given or {}
        self._names = (f"v{number}" for number in itertools.count())
        self._known: dict[object, str] = {}

    def __str__(self) -> str:
        return "\n".join(["{", *self.lines, "}"])

    def value(self, node: Node, at: Point) -> str:
        """The name of a variable that holds the node's vector at a point."""
        at = at.within(node.shape)
        if (node, at) not in self._known:
            self._known[node, at] = self._fetch(node, at)
        return self._known[node, at]

    def load(self, node: Node, at: Point) -> str:
        index = at.index(node.shape)
        if node.shape.entries == 1:
            return self.repeat(self.scalar(node, f"{index} * {self.kernel.target.lanes}"))
        return self.let(f"{self.kernel.pointer(self.kernel.tensors[node])}[{index}]")

    def _fetch(self, node: Node, at: Point) -> str:
        if node in self._given:
            return self.let(self._given[node](*self.tap))
        return self.load(node, at) if self.kernel.loads(node) else evaluate(self, node, at)

    def scalar(self, node: Node, index: str) -> str:
        """One float of a stored node."""
        return (
            f"((__global const float *){self.kernel.pointer(self.kernel.tensors[node])})[{index}]"
        )

    def let(self, expression: str, kind: str = "floats") -> str:
        name = next(self._names)
        self.lines.append(f"const {kind} {name} = {expression};")
        return name

    def repeat(self, number: str) -> str:
        return self.let(f"(floats)({number})")

    def variable(self, initial: str) -> str:
        name = next(self._names)
        self.lines.append(f"floats {name} = {initial};")
        return name

    def assign(self, name: str, expression: str) -> None:
        self.lines.append(f"{name} = {expression};")

    @contextmanager
    def block(self, header: str) -> Iterator[None]:
        known = self._known.copy()
        self.lines.append(header + " {")
        yield
        self.lines.append("}")
        self._known = known

    @contextmanager
    def loop(self, count: int) -> Iterator[str]:
        if count == 1:
            yield "0"
            return
        index = next(self._names)
        if count <= 4:
            # PoCL unrolls nothing by itself, and a pool's loops then take longer than its work.
            self.lines.append("#pragma unroll")
        with self.block(f"for (int {index} = 0; {index} < {count}; {index}++)"):
            yield index

    def total(self, count: int, term: Callable[[str], str]) -> str:
        """The sum, in a fixed order, of `term(index)` for each index below `count`."""
        total = self.variable("0.0f")
        with self.loop(count) as index:
            self.assign(total, f"{total} + {term(index)}")
        return total
