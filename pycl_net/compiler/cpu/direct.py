"""Direct convolution, for any stride, dilation and groups: choose its blocking and write it."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass

from pycl_net.compiler.convolution import Convolution, by_shape
from pycl_net.compiler.cpu.kernel import CpuKernel
from pycl_net.compiler.cpu.tiles import (
    MEMORY,
    Patch,
    Tile,
    copying,
    makespan,
    output_unit,
    tiles_for,
)
from pycl_net.compiler.cuts import best_of_each, even_cut, even_cuts
from pycl_net.compiler.layout import pieces, round_up
from pycl_net.compiler.memory import Tensor
from pycl_net.compiler.target import Target

_ROW = 10
"""Cycles lost where a patch's next row starts, far away in memory."""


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


@by_shape
def choose(convolution: Convolution, target: Target) -> list[Blocking]:
    return best_of_each(_blockings(convolution, target), lambda blocking: blocking.patch)


def _blockings(convolution: Convolution, target: Target) -> Iterator[Blocking]:
    down, across = convolution.axes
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

        return min(tiles_for(convolution, target), key=cycles)

    for patch in patches(convolution, units):
        pixels = patch.blocks * down.staged(patch.height) * across.staged(patch.width)
        tile = best_tile(patch.size // phases)
        passes = pieces(patch.size // phases, tile.columns)
        shares = [(count, outputs) for count in even_cuts(groups, 1, 64) if count > 1]
        shares += [(1, count) for count in even_cuts(outputs, output_unit(convolution, tile), 512)]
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
                + _ROW * patch.blocks * (down.staged(patch.height) * rounds + patch.height)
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


def write(
    kernel: CpuKernel, convolution: Convolution, blocking: Blocking, filters: Tensor
) -> CpuKernel:
    kernel.share(blocking.jobs, blocking.cycles * kernel.target.cores)
    return kernel.write(
        "direct",
        f"direct {convolution.name} {convolution}",
        convolution=convolution,
        blocking=blocking,
        axes=convolution.axes,
        filters=kernel.pointer(filters),
    )
