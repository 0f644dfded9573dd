"""A kernel for a CPU: its workers, their scratch, and hints about memory."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from pycl_net.compiler.cpu.prefetch import Prefetcher, Prefetching
from pycl_net.compiler.kernel import Kernel
from pycl_net.compiler.layout import Point, pieces, round_up
from pycl_net.compiler.memory import Tensor
from pycl_net.compiler.templates import render
from pycl_net.graph import Node

_CYCLES_PER_WORKER = 20_000
"""Waking another core costs about as much as this much work."""


@dataclass(frozen=True)
class Scratch:
    """A worker's own array of vectors."""

    name: str
    vectors: int
    space: str
    origin: str | None

    def __str__(self) -> str:
        return self.name


class CpuKernel(Kernel):
    streamed = False

    @cached_property
    def scratches(self) -> list[Scratch]:
        return []

    @cached_property
    def prefetcher(self) -> Prefetcher:
        return Prefetcher()

    def share(self, jobs: int, cycles: float) -> None:
        """Choose the number of work-items. Several for each core even out a core that is busy."""
        worthwhile = max(1, int(cycles / _CYCLES_PER_WORKER))
        cores = self.target.cores
        self.workers = min(jobs, cores * 4, worthwhile)
        if cores < self.workers < jobs:
            self.workers -= self.workers % cores

    def write(self, template: str, label: str, **values: Any) -> Self:
        """Render the kernel. Its arguments are whatever the template turns out to ask for."""
        lanes = self.target.lanes
        channels = round_up(self.group.shape.channels, lanes)
        for reduction in self._prepare_sums(self.workers):
            self.scratch(reduction.running, channels * reduction.vectors)
        body = render(f"cpu/{template}", kernel=self, lanes=lanes, ahead=self.prefetcher, **values)
        if self.prefetcher.enabled:
            self.scratch("wanted", pieces(2 * self.prefetcher.capacity + 1, lanes))
        self.source = render("cpu/frame", kernel=self, lanes=lanes, body=body)
        self.label = label
        return self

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
        if not self.streams(tensor):
            return super().store(tensor, index, value)
        self.streamed = True
        return f"STREAM({value}, &{self.pointer(tensor, write=True)}[{index}]);"

    def prefetch(self, node: Node, at: Point) -> str:
        """Statements that list for the prefetcher what `load` will touch."""
        code = Prefetching(self)
        code.value(node, at)
        return str(code)

    def prefetch_finish(self, at: Point) -> str:
        """Likewise for `finish`."""
        assert self.group.anchor is not None
        code = Prefetching(self, {self.group.anchor: lambda *_: "(floats)(0.0f)"})
        for node in self.group.stores:
            code.value(node, at)
            if not self.streams(self.tensors[node]):
                code.load(node, at)
        for reduction in self.reductions:
            code.value(reduction.source, at)
        return str(code)

    def _slot(self, at: Point) -> str:
        return at.channel
