"""Choose and write the GPU's kernels for each fused group."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, cast

from pycl_net.compiler.convolution import Convolution
from pycl_net.compiler.fusion import Group
from pycl_net.compiler.gpu import costs, merging, product, sliding, winograd
from pycl_net.compiler.gpu.kernel import GpuEntry, GpuKernel
from pycl_net.compiler.gpu.tiles import Blocking, blockings
from pycl_net.compiler.kernel import Entry
from pycl_net.compiler.lowering import Lowering, bytes_setting, map_label, picks_setting
from pycl_net.compiler.memory import Tensor
from pycl_net.compiler.templates import render
from pycl_net.compiler.transforms import Tiling, tilings
from pycl_net.graph import PER_EXAMPLE, Node

_LIGHT = 1 << 18
"""A kernel that touches fewer vectors takes little longer than its launch."""


class _Choice(NamedTuple):
    cycles: float
    tiling: Tiling | None
    blocking: Blocking

    def __str__(self) -> str:
        return f"{self.tiling} {self.blocking.tile} in {self.blocking.parts}"


class GpuLowering(Lowering):
    def prelude(self) -> str:
        return render("gpu/prelude")

    def merge(self, kernels: Sequence[Entry]) -> list[Entry]:
        if not self._target.fuse:
            return list(kernels)
        return list(merging.merge(cast("Sequence[GpuEntry]", kernels)))

    def _kernel(self, group: Group) -> GpuKernel:
        return GpuKernel(self._target, group, self._tensors, self._partials)

    def _map(self, group: Group) -> Entry:
        kernel = self._write_map(self._kernel(group), map_label(group))
        touched = sum(tensor.vectors for tensor in kernel.pointers)
        kernel.light = touched <= _LIGHT and kernel.slices == 1
        return kernel

    def _pack(self, group: Group, feed: Node) -> Entry:
        kernel = self._kernel(group)
        rows = self.row_numbers[feed] = Tensor(self._vectors(PER_EXAMPLE))
        upload = (
            kernel.pointer(self.uploads[feed]),
            kernel.setting(bytes_setting(feed.detail), "int"),
            kernel.pointer(rows),
            kernel.setting(picks_setting(feed.detail), "int"),
        )
        return self._write_map(kernel, f"pack {feed.shape}", upload)

    def _write_map(self, kernel: GpuKernel, label: str, upload: Sequence[str] = ()) -> GpuKernel:
        shape, terms = kernel.group.shape, max(kernel.long_sums().values(), default=0)
        vectors = self._vectors(shape)
        tasks = kernel.deal(vectors // shape.channels, shape.channels, terms=terms)
        work = max(self._touched(kernel.group), vectors * terms) * costs.PRODUCTS_PER_VECTOR
        return kernel.write(
            "map", label, work, tasks.parts, shape=shape, tasks=tasks, upload=upload
        )

    def _convolve(self, group: Group, anchor: Node) -> Iterator[Entry]:
        convolution = self._convolution(group, anchor)
        if not product.suits(convolution):
            kernel = self._kernel(group)
            tasks = sliding.deal(kernel, convolution)
            parts = self._in_parts(anchor, tasks.parts) if convolution.gradient else None
            yield sliding.write(kernel, convolution, anchor, tasks, parts)
            yield from self._add_parts(group)
            return
        _, tiling, blocking = self._pick(group, anchor, self._choices(convolution, anchor))
        if tiling is None:
            yield from self._multiply(group, anchor, blocking)
            return
        sides = winograd.sides(convolution.without_strides(), anchor, tiling)
        for side in sides:
            self._tensors[side.twin] = Tensor(self._vectors(side.twin.shape))
        for side in sides[:2]:
            spreading = self._kernel(Group(group.number, side.twin.shape))
            yield winograd.write(spreading, side, tiling, gather=False)
        twin = sides[2].twin
        products = Group(group.number, twin.shape, twin, members=[twin], stores=[twin])
        yield from self._multiply(products, twin, blocking)
        yield winograd.write(self._kernel(group), sides[2], tiling, gather=True)

    def _multiply(self, group: Group, anchor: Node, blocking: Blocking) -> Iterator[Entry]:
        convolution = self._convolution(group, anchor)
        if not blocking.is_partial(product.sizes_of(convolution)):
            yield product.write(self._kernel(group), convolution, anchor, blocking, None)
            return
        kernel = self._kernel(Group(group.number, anchor.shape))
        parts = self._in_parts(anchor, blocking.parts)
        yield product.write(kernel, replace(convolution, pool=(1, 1)), anchor, blocking, parts)
        yield from self._add_parts(group)

    def _choices(self, convolution: Convolution, anchor: Node) -> list[_Choice]:
        target, unstrided = self._target, convolution.without_strides()
        sizes = product.sizes_of(convolution)
        plain = [_Choice(each.cycles, None, each) for each in blockings(sizes, target)]
        fast = []
        for tiling in tilings(unstrided, winograd.LONGEST_SPAN, 2):
            sides = winograd.sides(unstrided, anchor, tiling)
            twins = [side.tiles * tiling.area * side.pitch for side in sides]
            if 16 * max(twins) > target.workspace:
                continue
            images = sum(self._vectors(side.image.shape) for side in sides)
            moving = costs.from_memory(images + 2 * sum(twins), target) + 3 * costs.LAUNCH
            twin = sides[2].twin
            sizes = product.sizes_of(self._convolution(Group(0, twin.shape), twin))
            best = blockings(sizes._replace(urgent=True), target)[:3]
            fast += [_Choice(each.cycles + moving, tiling, each) for each in best]
        return self._rank(plain, fast)
