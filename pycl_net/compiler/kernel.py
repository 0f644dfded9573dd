"""One kernel under construction: its arguments, its scratch, and the fused loads and stores.

Templates reach tensors only through `load` and `finish`, so they never know what was fused.
"""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from pycl_net.compiler.code import Code, Prefetching
from pycl_net.compiler.fusion import Group
from pycl_net.compiler.layout import Point, pieces, round_up
from pycl_net.compiler.memory import Tensor
from pycl_net.compiler.prefetch import Prefetcher
from pycl_net.compiler.target import Target
from pycl_net.compiler.templates import render
from pycl_net.graph import Node, Shape

EXAMPLES = "examples"
"""The setting that says how many of the batch's lanes are alive."""

_CYCLES_PER_WORKER = 20_000
"""Waking another core costs about as much as this much work."""


class Partials(NamedTuple):
    """Results that are still to be added up, one for each worker."""

    tensor: Tensor
    parts: int


@dataclass(frozen=True)
class Scratch:
    """A worker's own array of vectors."""

    name: str
    vectors: int
    space: str
    origin: str | None

    def __str__(self) -> str:
        return self.name


class Reduction(NamedTuple):
    """The running sums that an epilogue keeps of one node, by channel."""

    source: Node
    moments: bool
    running: Scratch
    result: str


class Kernel:
    def __init__(
        self,
        target: Target,
        group: Group,
        tensors: Mapping[Node, Tensor],
        partials: dict[Node, Partials],
    ) -> None:
        self.target: Target = target
        self.group, self.tensors, self.partials = group, tensors, partials
        self.pointers: dict[Tensor, str] = {}
        self.written: set[Tensor] = set()
        self.settings: dict[str, tuple[str, str]] = {}
        """The C type and name of each number that is given at run time."""
        self.scratches: list[Scratch] = []
        self.reductions: list[Reduction] = []
        self.prefetcher = Prefetcher()
        self.workers = 1
        self.streamed = False
        self.source = ""
        self.label = ""
        self._members = set(group.members)

    def share(self, jobs: int, cycles: float) -> None:
        """Choose the number of work-items. Several for each core even out a core that is busy."""
        worthwhile = max(1, int(cycles / _CYCLES_PER_WORKER))
        cores = self.target.cores
        self.workers = min(jobs, cores * 4, worthwhile)
        if cores < self.workers < jobs:
            self.workers -= self.workers % cores

    def write(self, template: str, label: str, **values: Any) -> "Kernel":
        """Render the kernel. Its arguments are whatever the template turns out to ask for."""
        self._prepare_sums()
        lanes = self.target.lanes
        body = render(template, kernel=self, lanes=lanes, ahead=self.prefetcher, **values)
        if self.prefetcher.enabled:
            self.scratch("wanted", pieces(2 * self.prefetcher.capacity + 1, lanes))
        self.source = render("frame", kernel=self, lanes=lanes, body=body)
        self.label = label
        return self

    def pointer(self, tensor: Tensor, *, write: bool = False) -> str:
        if write:
            self.written.add(tensor)
        return self.pointers.setdefault(tensor, f"m{len(self.pointers)}")

    def setting(self, name: str, kind: str) -> str:
        return self.settings.setdefault(name, (kind, f"setting{len(self.settings)}"))[1]

    @property
    def examples(self) -> str:
        return self.setting(EXAMPLES, "int")

    def blocks(self, shape: Shape) -> str:
        """How many of a tensor's blocks have a live lane. The others are never visited."""
        lanes = self.target.lanes
        if shape.batched:
            return f"(({self.examples} + {lanes - 1}) / {lanes})"
        return str(pieces(shape.entries, lanes))

    def alive(self, shape: Shape, block: str) -> str:
        entries = self.examples if shape.batched else shape.entries
        return f"(LANE < {entries} - ({block}) * {self.target.lanes})"

    def scratch(self, name: str, vectors: int) -> Scratch:
        """An array in local memory while that lasts, and after that in global memory."""
        local = sum(scratch.vectors for scratch in self.scratches if scratch.origin is None)
        if (local + vectors) * self.target.lanes * 4 <= self.target.local_memory:
            scratch = Scratch(name, vectors, "__local", None)
        else:
            origin = self.pointer(Tensor(vectors * self.workers), write=True)
            scratch = Scratch(name, vectors, "__global", origin)
        self.scratches.append(scratch)
        return scratch

    def streams(self, tensor: Tensor) -> bool:
        """Whether to store a tensor past the cache, which it would not stay in until it is read.

        That saves reading the old contents, but only if each store fills a whole cache line.
        """
        target = self.target
        large = tensor.vectors > 2 * target.cores * target.cache_vectors
        is_variable = tensor.version is not None
        return target.memory_hints and target.lanes == 16 and large and not is_variable

    def store(self, tensor: Tensor, index: str, value: str) -> str:
        place = f"{self.pointer(tensor, write=True)}[{index}]"
        if not self.streams(tensor):
            return f"{place} = {value};"
        self.streamed = True
        return f"STREAM({value}, &{place});"

    def loads(self, node: Node) -> bool:
        return node in self.tensors and node not in self._members

    def load(self, node: Node, at: Point, into: str, *, masked: bool = False) -> str:
        """Statements that put the node's vector in `into`; if `masked`, with dead lanes zero."""
        code = Code(self)
        value = code.value(node, at)
        if masked:
            value = f"{self.alive(node.shape, at.block)} ? {value} : (floats)(0.0f)"
        code.assign(into, value)
        return str(code)

    def finish(self, at: Point, result: Callable[[Point], str] | None = None) -> str:
        """The epilogue at one point of the group's shape, given the anchor's result."""
        group, shape = self.group, self.group.shape
        code = Code(self, {group.anchor: result} if group.anchor and result else None)
        # Everything is read before anything is written, since a variable may be both.
        stored = [code.value(node, at) for node in group.stores]
        summed = [code.value(reduction.source, at) for reduction in self.reductions]
        alive = functools.partial(self.alive, shape, at.block)
        # The gaps in a store stay zero, so that it can be treated as one flat vector.
        has_gaps = not shape.batched and shape.entries % self.target.lanes
        for node, value in zip(group.stores, stored, strict=True):
            masked = f"{alive()} ? {value} : (floats)(0.0f)" if has_gaps else value
            code.lines.append(self.store(self.tensors[node], at.index(shape), masked))
        for reduction, value in zip(self.reductions, summed, strict=True):
            add = "ADD_MOMENTS" if reduction.moments else "ADD_SUM"
            code.lines.append(f"{add}({reduction.running}, {at.channel}, {value}, {alive()});")
        return str(code)

    def prefetch(self, node: Node, at: Point) -> str:
        """Statements that list for the prefetcher what `load` will touch."""
        code = Prefetching(self)
        code.value(node, at)
        return str(code)

    def prefetch_finish(self, at: Point) -> str:
        """Likewise for `finish`."""
        assert self.group.anchor is not None
        code = Prefetching(self, {self.group.anchor: lambda _: "(floats)(0.0f)"})
        for node in self.group.stores:
            code.value(node, at)
            if not self.streams(self.tensors[node]):
                code.load(node, at)
        for reduction in self.reductions:
            code.value(reduction.source, at)
        return str(code)

    def _prepare_sums(self) -> None:
        channels, lanes = self.group.shape.channels, self.target.lanes
        shared: dict[tuple[Node, bool], Partials] = {}
        for node in self.group.sums:
            source, moments = key = node.inputs[0], node.operation != "channel_sum"
            if key not in shared:
                fields = 3 if moments else 1
                tensor = Tensor(self.workers * fields * pieces(channels, lanes))
                shared[key] = Partials(tensor, self.workers)
                size = round_up(channels, lanes) * (4 if moments else 1)
                running = self.scratch(f"sums{len(shared)}", size)
                result = self.pointer(tensor, write=True)
                self.reductions.append(Reduction(source, moments, running, result))
            self.partials[node] = shared[key]
