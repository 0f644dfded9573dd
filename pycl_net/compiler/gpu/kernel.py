"""A kernel for a GPU: its work-groups, and how tasks are dealt out to their work-items."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, Self

from pycl_net.compiler.code import Code
from pycl_net.compiler.convolution import Image
from pycl_net.compiler.fusion import SUMS
from pycl_net.compiler.gpu import costs
from pycl_net.compiler.kernel import Entry, Kernel
from pycl_net.compiler.layout import Point, pieces
from pycl_net.compiler.templates import render
from pycl_net.graph import Node

_MOST_PARTS = 2048
"""More partial sums than this would make adding them up the slower half."""


class Tasks(NamedTuple):
    """A task is one column, at every `parts`-th place. A team of work-items may share it."""

    places: int
    columns: int
    parts: int
    team: int


class GpuEntry(Entry):
    body = ""
    """A block of C in which `group` and `item` say who runs it."""
    staged = 0
    """The vectors of local memory that the body uses."""
    light = False
    """Whether it may share a launch. Its body does nothing for a `group` out of range."""

    def frame(self) -> None:
        self.source = render("gpu/frame", kernel=self)


class GpuKernel(Kernel, GpuEntry):
    unroll = "#pragma unroll"

    def write(
        self, template: str, label: str, work: float, sum_parts: int, slots: int = 1, **values: Any
    ) -> Self:
        """Render the kernel. `work` counts in multiplications, and `slots` is how many channels a
        work-item keeps sums of."""
        self._prepare_sums(sum_parts)
        self.body = render(f"gpu/{template}", kernel=self, slots=slots, **values)
        self.slices = min(self.workers, math.ceil(work / self.target.work_per_launch))
        self.label = label
        self.frame()
        return self

    def deal(self, places: int, columns: int, *, summing: bool = False, terms: int = 0) -> Tasks:
        """Set the range for one of `columns` tasks at each of `places`.

        Tasks that keep sums visit several places each. Sums of many `terms` are shared by teams.
        """
        target, parts, team = self.target, places, 1
        wanted = target.cores * costs.BUSY
        if summing or self.group.sums:
            enough = min(pieces(wanted, columns), _MOST_PARTS)
            parts = pieces(places, min(pieces(places, enough), 1024))
        self.group_size = target.group_size
        if 16 * self.group_size <= target.local_memory:
            while self.group_size % (2 * team) == 0 and 8 * team <= terms:
                if parts * columns * team >= wanted and terms <= 1024 * team:
                    break
                team *= 2
        self.staged = self.group_size if team > 1 else 0
        self.workers = pieces(parts * columns * team, self.group_size)
        return Tasks(places, columns, parts, team)

    def long_sums(self) -> dict[Node, int]:
        """The members that are sums, and how many terms each has."""
        found = {}
        for node in self.group.members:
            if node.operation == "sum_to":
                found[node] = node.inputs[0].shape.entry_size // node.shape.entry_size
            elif node.operation in SUMS or (node in self.partials and not self.group.pool):
                found[node] = max(partials.parts for partials in self.partials[node])
        return found

    def finish_together(self, at: Point, team: int) -> str:
        """Like `finish`, but a whole team works out the long sums, and one member the rest."""
        code = _TeamCode(self)
        code.team = team
        for node in self.long_sums():
            code.value(node, at)
        code.team = 1
        with code.block("if (wanted && member == 0)"):
            self._epilogue(code, at)
        return str(code)

    def fetch(self, image: Image, at: Point, wanted: str, into: str, masked: bool = False) -> str:
        """Load a vector, or zero if it is padding or not `wanted`.

        There is no branch, so that the compiler can do other work while the vector is on its way.
        """
        safe = Point(*(f"safe_{axis}" for axis in Point._fields))
        indices = zip(safe, image.unfold(at), strict=True)
        return f"""{{
const bool found = {wanted} && {image.contains(*at[1:])};
const int {", ".join(f"{name} = found ? {index} : 0" for name, index in indices)};
floats loaded;
{self.load(image.node, safe, "loaded", masked=masked)}
{into} = found ? loaded : (floats)(0.0f);
}}"""

    def apart(self, number: str) -> str:
        # Always true, but a compiler cannot know that. It would otherwise start all of a tile's
        # loads at once, and run out of registers.
        return f"if (group != -1 - ({number}))"

    def _slot(self, at: Point) -> str:
        return "slot"


class _TeamCode(Code):
    team = 1

    def total(self, count: int, term: Callable[[str], str]) -> str:
        if (team := self.team) == 1:
            return super().total(count, term)
        total, self.team = self.variable("0.0f"), 1
        with self.block(f"for (int term = member; wanted && term < {count}; term += {team})"):
            self.assign(total, f"{total} + {term('term')}")
        self.team, apart, near = team, self.kernel.group_size // team, min(team, 16)
        for members, spacing in (near, apart), (team // near, apart * near):
            if members > 1:
                total = self.let(f"team_sum(staged, {total}, item, {members}, {spacing})")
        return total
