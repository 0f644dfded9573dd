"""Choose and write the CPU's kernels for each fused group."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from pycl_net.compiler.convolution import Convolution
from pycl_net.compiler.cpu import bands, direct, direct_gradient, winograd
from pycl_net.compiler.cpu.kernel import CpuKernel
from pycl_net.compiler.cpu.prefetch import RUN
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


class _Choice(NamedTuple):
    convolution: Convolution
    blocking: (
        direct.Blocking | direct_gradient.Blocking | winograd.Blocking | winograd.GradientBlocking
    )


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
        choices = self._choose(whole, anchor.operation == "filter_gradient")
        for convolution, blocking in choices:
            kernel = self._kernel(group)
            kernel.prefetcher.enabled = from_afar
            if isinstance(blocking, direct.Blocking):
                yield direct.write(kernel, convolution, blocking, self._tensors[anchor.inputs[1]])
            elif isinstance(blocking, winograd.Blocking):
                key = anchor.inputs[1], anchor.detail, blocking.tiling
                yield from self._winograd(kernel, convolution, blocking, key, images)
            else:
                alone = len(choices) == blocking.parts == 1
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

    def _choose(self, whole: Convolution, gradient: bool) -> list[_Choice]:
        """One kernel for all the blocks, or a second for the last block in bands."""
        target, forms = self._target, (whole, whole.without_strides())
        together = self._algorithm(forms, gradient)
        live = (self._batch_size - 1) % target.lanes + 1
        count = min(4, target.lanes // live, whole.result.height) // 2 * 2
        if count == 0 or target.bands is False:
            return [together]
        apart = [self._algorithm((bands.last_block(form, count) for form in forms), gradient)]
        if whole.blocks > 1:
            apart.insert(0, self._algorithm(map(bands.whole_blocks, forms), gradient))
        banding = _BANDING * (whole.source.shape.entry_size + whole.result.shape.entry_size)
        cycles = sum(choice.blocking.cycles for choice in apart) + banding / target.cores
        pays = cycles + _EXTRA_KERNEL < together.blocking.cycles
        return apart if pays or target.bands else [together]

    def _algorithm(self, forms: Iterable[Convolution], gradient: bool) -> _Choice:
        target, (strided, unstrided) = self._target, forms
        plain = (direct_gradient.choose if gradient else direct.choose)(strided, target)
        fast = (winograd.choose_gradient if gradient else winograd.choose)(unstrided, target)
        if fast and (fast.cycles < plain.cycles if target.winograd is None else target.winograd):
            return _Choice(unstrided, fast)
        return _Choice(strided, plain)
