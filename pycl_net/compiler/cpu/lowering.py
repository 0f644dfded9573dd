"""Choose and write the CPU's kernels for each fused group."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from pycl_net.compiler.convolution import Convolution
from pycl_net.compiler.cpu import bands, direct, direct_gradient, winograd
from pycl_net.compiler.cpu.kernel import CpuKernel
from pycl_net.compiler.cpu.prefetch import RUN
from pycl_net.compiler.cuts import fastest_first
from pycl_net.compiler.fusion import Group
from pycl_net.compiler.kernel import Entry
from pycl_net.compiler.layout import pieces
from pycl_net.compiler.lowering import Lowering, bytes_setting, map_label
from pycl_net.compiler.memory import Tensor
from pycl_net.compiler.target import Target
from pycl_net.compiler.templates import render
from pycl_net.compiler.transforms import Tiling
from pycl_net.graph import Node, Window

_BANDING = 3.0
"""Cycles to take one vector of an image into bands or out of them."""
_EXTRA_KERNEL = 40_000
"""Cycles that a kernel must save to be worth its launch and its compiling."""


class _Stage(NamedTuple):
    convolution: Convolution
    blocking: (
        direct.Blocking | direct_gradient.Blocking | winograd.Blocking | winograd.GradientBlocking
    )

    @property
    def cycles(self) -> float:
        return self.blocking.cycles


class _Choice(NamedTuple):
    """One kernel for all the blocks, or a second for the last block in bands."""

    cycles: float
    stages: list[_Stage]

    def __str__(self) -> str:
        return " and ".join(str(replace(stage.blocking, cycles=0)) for stage in self.stages)


class CpuLowering(Lowering):
    def __init__(self, target: Target, batch_size: int, tensors: dict[Node, Tensor]) -> None:
        super().__init__(target, batch_size, tensors)
        self._transformed: dict[tuple[Node, Window, Tiling], Tensor] = {}

    def prelude(self) -> str:
        return render("cpu/prelude", target=self._target, RUN=RUN)

    def _kernel(self, group: Group) -> CpuKernel:
        return CpuKernel(self._target, group, self._tensors, self._partials)

    def _map(self, group: Group) -> Entry:
        shape, kernel = group.shape, self._kernel(group)
        pixels = self._vectors(shape) // shape.channels
        # With few pixels, only dividing the channels gives every core some work.
        run = pieces(shape.channels, pieces(8 * self._target.cores, pixels))
        kernel.share(pixels * pieces(shape.channels, run), 8 * self._touched(group))
        return kernel.write("map", map_label(group), shape=shape, run=run)

    def _pack(self, group: Group, feed: Node) -> Entry:
        kernel, vectors = self._kernel(group), self._vectors(feed.shape)
        kernel.share(pieces(vectors, self._target.lanes), 10 * vectors)
        return kernel.write(
            "pack",
            f"pack {feed.shape}",
            shape=feed.shape,
            upload=kernel.pointer(self.uploads[feed]),
            is_bytes=kernel.setting(bytes_setting(feed.detail), "int"),
        )

    def _convolve(self, group: Group, anchor: Node) -> Iterator[Entry]:
        target, whole = self._target, self._convolution(group, anchor)
        images = whole.blocks * (whole.source.shape.entry_size + whole.result.shape.entry_size)
        from_afar = target.memory_hints and images > 2 * target.cores * target.cache_vectors
        stages = self._pick(group, anchor, self._choices(whole)).stages
        for convolution, blocking in stages:
            kernel = self._kernel(group)
            kernel.prefetcher.enabled = from_afar
            if isinstance(blocking, direct.Blocking):
                yield direct.write(kernel, convolution, blocking, self._tensors[anchor.inputs[1]])
            elif isinstance(blocking, winograd.Blocking):
                key = anchor.inputs[1], anchor.detail, blocking.tiling
                yield from self._winograd(kernel, convolution, blocking, key, images)
            else:
                alone = len(stages) == blocking.parts == 1
                parts = self._tensors[anchor] if alone else self._in_parts(anchor, blocking.parts)
                if isinstance(blocking, direct_gradient.Blocking):
                    yield direct_gradient.write(kernel, convolution, blocking, parts)
                else:
                    yield winograd.write_gradient(kernel, convolution, blocking, parts)
        yield from self._add_parts(group)

    def _winograd(
        self,
        kernel: CpuKernel,
        convolution: Convolution,
        blocking: winograd.Blocking,
        key: tuple[Node, Window, Tiling],
        images: int,
    ) -> Iterator[Entry]:
        if (transformed := self._transformed.get(key)) is None:
            filters = key[0]
            preparing = self._kernel(Group(kernel.group.number, filters.shape))
            transformed = winograd.write_filters(preparing, convolution, blocking.tiling, filters)
            # The input gradient can use them too, unless keeping them would dominate the memory.
            if transformed.vectors <= max(images, self._target.cache_vectors):
                self._transformed[key] = transformed
            yield preparing
        yield winograd.write(kernel, convolution, blocking, transformed)

    def _choices(self, whole: Convolution) -> list[_Choice]:
        target, forms = self._target, (whole, whole.without_strides())
        together = [_Choice(stage.cycles, [stage]) for stage in self._stages(forms)]
        live = (self._batch_size - 1) % target.lanes + 1
        count = min(4, target.lanes // live, whole.result.height) // 2 * 2
        if count == 0 or target.bands is False:
            return together
        apart = [self._stages(bands.last_block(form, count) for form in forms)[0]]
        if whole.blocks > 1:
            apart.insert(0, self._stages(map(bands.whole_blocks, forms))[0])
        banding = _BANDING * (whole.source.shape.entry_size + whole.result.shape.entry_size)
        cycles = sum(stage.cycles for stage in apart) + banding / target.cores + _EXTRA_KERNEL
        banded = _Choice(cycles, apart)
        return [banded] if target.bands else fastest_first([*together, banded])

    def _stages(self, forms: Iterable[Convolution]) -> list[_Stage]:
        target, (strided, unstrided) = self._target, forms
        plain = (direct_gradient.choose if strided.gradient else direct.choose)(strided, target)
        fast = winograd.choose_gradient if strided.gradient else winograd.choose
        return self._rank(
            [_Stage(strided, blocking) for blocking in plain],
            [_Stage(unstrided, blocking) for blocking in fast(unstrided, target)],
        )
