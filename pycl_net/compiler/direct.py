"""Direct convolution, for any stride, dilation and groups: choose its blocking and write it."""

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from pycl_net.compiler.convolution import Convolution
from pycl_net.compiler.kernel import Kernel
from pycl_net.compiler.layout import pieces, round_up
from pycl_net.compiler.memory import Tensor
from pycl_net.compiler.target import Target
from pycl_net.compiler.tiles import MEMORY, Patch, Tile, copying, even_cut, even_cuts, makespan
from pycl_net.graph import Slide


class Taps(NamedTuple):
    """The taps of one phase: the first, how many, and where in the staged patch the first reads."""

    first: int
    number: int
    offset: int


@dataclass(frozen=True)
class Axis:
    """How results along one axis read the staged source.

    A transposed convolution has one phase for each step of its stride, with taps of its own.
    """

    phases: tuple[Taps, ...]
    start: int
    """The source index where the patch of result 0 starts."""
    reach: int
    step: int = 1
    """From one result of a phase to the next, in the patch."""
    skip: int = 1
    """From one staged index to the next, in the source."""
    tap_step: int = 1
    offset_step: int = 1

    @classmethod
    def of(cls, slide: Slide, transposed: bool) -> "Axis":
        size, stride, padding, dilation = slide
        if not transposed:
            step, skip = (1, stride) if size == 1 else (stride, 1)
            return cls((Taps(0, size, 0),), -padding, slide.reach, step, skip, 1, dilation)
        offsets = [
            {
                tap: (phase + padding - tap * dilation) // stride
                for tap in range(size)
                if (phase + padding - tap * dilation) % stride == 0
            }
            for phase in range(stride)
        ]
        every = [offset for taps in offsets for offset in taps.values()]
        low, common = min(every), math.gcd(stride, dilation)
        phases = tuple(
            Taps(min(taps), len(taps), taps[min(taps)] - low) if taps else Taps(0, 0, 0)
            for taps in offsets
        )
        return cls(phases, low, max(every) - low + 1, 1, 1, stride // common, -dilation // common)

    def staged(self, results: int) -> int:
        return (results // len(self.phases) - 1) * self.step + self.reach

    def origin(self, result: str) -> str:
        return f"{result} / {len(self.phases)} * {self.step * self.skip} + {self.start}"


@dataclass(frozen=True)
class Blocking:
    """A job: a patch of the result, for some outputs of one group or for several whole groups."""

    cycles: float
    jobs: int
    patch: Patch
    groups: int
    outputs: int
    inputs: int
    """The channels of each group that are staged at a time."""
    tile: Tile


def axes(convolution: Convolution) -> tuple[Axis, Axis]:
    window, transposed = convolution.window, convolution.transposed
    return Axis.of(window.rows, transposed), Axis.of(window.columns, transposed)


def patches(convolution: Convolution, units: tuple[int, int]) -> Iterator[Patch]:
    result = convolution.result
    whole = round_up(result.height, units[0]), round_up(result.width, units[1])
    for height in even_cuts(result.height, units[0], 32):
        for width in even_cuts(result.width, units[1], 64):
            for blocks in even_cuts(convolution.blocks, 1, 24) if (height, width) == whole else [1]:
                yield Patch(blocks, height, width)


def patch_count(convolution: Convolution, patch: Patch) -> int:
    result = convolution.result
    across = pieces(result.height, patch.height) * pieces(result.width, patch.width)
    return pieces(convolution.blocks, patch.blocks) * across


@functools.lru_cache(maxsize=1024)
def choose(convolution: Convolution, target: Target) -> Blocking:
    return min(_blockings(convolution, target), key=lambda blocking: blocking.cycles)


def _blockings(convolution: Convolution, target: Target) -> Iterator[Blocking]:
    down, across = axes(convolution)
    inputs, outputs, groups = convolution.inputs, convolution.outputs, convolution.groups
    phases, taps = len(down.phases) * len(across.phases), convolution.window.taps
    units = len(down.phases) * convolution.pool[0], len(across.phases) * convolution.pool[1]
    terms, room = convolution.terms * taps, target.cache_vectors // 4
    filters_spill = groups * taps * convolution.filter_vectors(outputs) > 2 * room

    @functools.cache
    def best_tile(positions: int) -> Tile:
        def cycles(tile: Tile) -> float:
            count = pieces(outputs, tile.rows) * pieces(positions, tile.columns)
            return count * (terms * tile.step + phases * tile.flush)

        return min(convolution.tiles(target), key=cycles)

    for patch in patches(convolution, units):
        pixels = patch.blocks * down.staged(patch.height) * across.staged(patch.width)
        tile = best_tile(patch.size // phases)
        passes = pieces(patch.size // phases, tile.columns)
        shares = [(count, outputs) for count in even_cuts(groups, 1, 64) if count > 1]
        shares += [(1, count) for count in even_cuts(outputs, convolution.output_unit(tile), 512)]
        for together, cut in shares:
            share = min(cut, round_up(outputs, tile.rows))
            staged = inputs if together > 1 else even_cut(inputs, room // pixels)
            rounds = pieces(inputs, staged)
            scratch = together * (pixels * staged + patch.size * share)
            filters = together * taps * convolution.filter_vectors(share)
            moving = together * (pixels * inputs + patch.size * share)
            products = together * pieces(share, tile.rows) * passes
            cycles = (
                100
                + 8 * (pixels * rounds + patch.size)
                + moving * copying(scratch, target)
                + together * patch.size * inputs * MEMORY / 2
                + products * (terms * tile.step + rounds * taps + rounds * phases * tile.flush)
                + filters_spill
                * filters
                * MEMORY
                / 2
                * (passes if filters > 2 * room * rounds else 1)
            )
            jobs = (
                patch_count(convolution, patch) * pieces(groups, together) * pieces(outputs, share)
            )
            yield Blocking(
                makespan(jobs, cycles, target), jobs, patch, together, share, staged, tile
            )


def write(kernel: Kernel, convolution: Convolution, blocking: Blocking, filters: Tensor) -> Kernel:
    kernel.share(blocking.jobs, blocking.cycles * kernel.target.cores)
    name = "input gradient" if convolution.transposed else "forward"
    return kernel.write(
        "direct",
        f"direct {name} {convolution}",
        convolution=convolution,
        blocking=blocking,
        axes=axes(convolution),
        filters=kernel.pointer(filters),
    )
