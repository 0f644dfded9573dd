"""Winograd convolution, for all three passes: choose its tiles and blocking, and write it."""

import functools
import itertools
from collections.abc import Iterator
from dataclasses import dataclass

from pycl_net.compiler.convolution import Convolution, by_shape
from pycl_net.compiler.cpu.direct_gradient import TurnedTile, best_parts, turned_tile
from pycl_net.compiler.cpu.kernel import CpuKernel
from pycl_net.compiler.cpu.tiles import (
    MEMORY,
    Tile,
    makespan,
    output_unit,
    tiles_for,
)
from pycl_net.compiler.cuts import best_of_each, even_cut, even_cuts
from pycl_net.compiler.layout import pieces, round_up
from pycl_net.compiler.memory import Tensor
from pycl_net.compiler.target import Target
from pycl_net.compiler.transforms import LONGEST_SPAN, Tiling, product, tilings
from pycl_net.graph import Node


@dataclass(frozen=True)
class Blocking:
    """A job: `tile.columns` tiles, for a share of the outputs, taken `chunk` at a time."""

    cycles: float
    jobs: int
    tiling: Tiling
    tile: Tile
    outputs: int
    chunk: int
    shallow: bool
    """Whether the sums are too short to be worth a register tile."""


@dataclass(frozen=True)
class GradientBlocking:
    """A job: some channels and filters over one part of the tiles, taken `run` at a time."""

    cycles: float
    parts: int
    jobs: int
    tiling: Tiling
    turned: TurnedTile
    run: int
    inputs: int
    outputs: int


@functools.cache
def _transform_cycles(tiling: Tiling, kind: str) -> float:
    down, across = tiling.matrices(kind)
    arithmetic = product(down).operations * len(across[0]) + product(across).operations * len(down)
    loads, stores = len(down[0]) * len(across[0]), len(down) * len(across)
    return arithmetic / 2.5 + 2.5 * (loads + stores) + 10


@by_shape
def choose(convolution: Convolution, target: Target) -> list[Blocking]:
    return best_of_each(_blockings(convolution, target), lambda each: (each.tiling, each.tile))


def _blockings(convolution: Convolution, target: Target) -> Iterator[Blocking]:
    inputs, outputs, cache = convolution.inputs, convolution.outputs, target.cache_vectors
    shallow = inputs <= 2 and not (convolution.transposed or convolution.channel_lanes)

    def multiplying(tile: Tile, share: int) -> float:
        if shallow:
            return share * inputs * 0.6
        return pieces(share, tile.rows) * (convolution.terms * tile.step + tile.flush)

    # The best register tile for each number of Winograd tiles at a time.
    worst_first = sorted(
        tiles_for(convolution, target), key=lambda tile: -multiplying(tile, outputs)
    )
    tiles = [Tile(1, 1)] if shallow else {tile.columns: tile for tile in worst_first}.values()
    for tiling, tile in itertools.product(tilings(convolution, LONGEST_SPAN, 3), tiles):
        area, count, unit = tiling.area, tile.columns, output_unit(convolution, tile)
        runs, staged = pieces(tiling.count(convolution), count), area * count * inputs
        filters = area * convolution.filter_vectors(outputs)
        # Filters are written and read, and if they are large their old contents are read first.
        preparing = filters * (3 if filters > 16 * cache else 2) * MEMORY / target.cores + 10_000
        if target.keeps:
            preparing = 0 if convolution.channel_lanes else filters * MEMORY / target.cores
        # Dividing the outputs repeats the source's transform, so it is only for want of jobs.
        for cut in even_cuts(outputs, unit)[: 1 if runs >= 8 * target.cores else 8]:
            share = min(cut, round_up(outputs, tile.rows))
            chunk = min(share, even_cut(share, cache // 4 // (area * count), unit))
            scratch = staged + area * count * chunk
            cycles = (
                100
                + count * inputs * _transform_cycles(tiling, "data")
                + count * share * _transform_cycles(tiling, "result")
                + area * multiplying(tile, share)
                + max(0, scratch - 0.4 * cache)
                + (scratch + filters > 0.8 * cache) * filters * share / outputs * MEMORY / 2
                + max(0, staged - cache / 2) * MEMORY / 2 * (1 + pieces(share, chunk))
            )
            jobs = runs * pieces(outputs, share)
            total = makespan(jobs, cycles, target) + preparing
            yield Blocking(total, jobs, tiling, tile, share, chunk, shallow)


@by_shape
def choose_gradient(convolution: Convolution, target: Target) -> list[GradientBlocking]:
    blockings = _gradient_blockings(convolution, target)
    return best_of_each(blockings, lambda each: (each.tiling, each.run))


def _gradient_blockings(convolution: Convolution, target: Target) -> Iterator[GradientBlocking]:
    inputs, outputs, lanes = convolution.inputs, convolution.outputs, target.lanes
    for tiling in tilings(convolution, LONGEST_SPAN, 3):
        turned = turned_tile((1, 1), inputs, outputs, 3, target)
        area, tile, steps = tiling.area, turned.tile, lanes // turned.fold
        channel_cuts = even_cuts(inputs, turned.channels, 128)[:4]
        filter_cuts = even_cuts(outputs, turned.unit(lanes), 128)[:3]
        for channels, cut, run in itertools.product(channel_cuts, filter_cuts, (1, 2, 3, 4)):
            filters = min(cut, outputs)
            vectors = turned.vectors(filters, lanes)
            sums = area * channels * vectors
            scratch = area * run * (channels + vectors * steps)
            moving = run * (
                channels * _transform_cycles(tiling, "data")
                + vectors * steps * _transform_cycles(tiling, "result")
                + tiling.height
                * tiling.width
                * (turned.turning(filters, lanes) + (channels + filters) * MEMORY / 2)
            )
            step = (
                100
                + moving
                + sums / tile.rows / tile.columns * (run * steps * tile.step + 2 * tile.flush)
                + max(0, scratch - 0.35 * target.cache_vectors) * MEMORY / 2
                + (scratch + sums > 0.75 * target.cache_vectors) * sums * MEMORY / 2
            )
            count = pieces(inputs, channels) * pieces(outputs, filters)
            runs = pieces(tiling.count(convolution), run)
            cycles, parts = best_parts(count, runs, step, sums * MEMORY, target)
            yield GradientBlocking(
                cycles, parts, count * parts, tiling, turned, run, channels, filters
            )


def write_filters(
    kernel: CpuKernel, convolution: Convolution, tiling: Tiling, filters: Node
) -> Tensor:
    """Write the kernel that transforms the filters, and return where it leaves them."""
    folded = convolution.filters(filters)
    jobs = pieces(filters.shape.entries, kernel.target.lanes) * folded.channels
    transformed = Tensor(jobs * tiling.area)
    kernel.share(jobs, transformed.vectors * MEMORY)
    kernel.write(
        "winograd_filters",
        f"winograd filters {filters.shape}",
        filters=folded,
        tiling=tiling,
        jobs=jobs,
        transformed=transformed,
    )
    return transformed


def write(
    kernel: CpuKernel, convolution: Convolution, blocking: Blocking, filters: Tensor
) -> CpuKernel:
    kernel.share(blocking.jobs, blocking.cycles * kernel.target.cores)
    return kernel.write(
        "winograd",
        f"winograd {blocking.tiling.size} {convolution.name} {convolution}",
        convolution=convolution,
        blocking=blocking,
        filters=kernel.pointer(filters),
    )


def write_gradient(
    kernel: CpuKernel, convolution: Convolution, blocking: GradientBlocking, parts: Tensor
) -> CpuKernel:
    kernel.share(blocking.jobs, blocking.cycles * kernel.target.cores)
    return kernel.write(
        "winograd_gradient",
        f"winograd {blocking.tiling.size} filter gradient {convolution}",
        convolution=convolution,
        blocking=blocking,
        filters=convolution.filters(kernel.group.stores[0]),
        parts=kernel.pointer(parts, write=True),
        part_size=parts.vectors // blocking.parts,
    )
