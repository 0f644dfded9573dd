"""The filter gradient of a direct convolution: choose its blocking and write it."""

import functools
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from pycl_net.compiler.convolution import Convolution, by_shape
from pycl_net.compiler.cpu.direct import patch_count, patches
from pycl_net.compiler.cpu.kernel import CpuKernel
from pycl_net.compiler.cpu.tiles import (
    FIRST_CACHE,
    MEMORY,
    Patch,
    Tile,
    copying,
    makespan,
)
from pycl_net.compiler.cuts import best_of_each, even_cuts
from pycl_net.compiler.layout import pieces, round_up
from pycl_net.compiler.memory import Tensor
from pycl_net.compiler.target import Target


class TurnedTile(NamedTuple):
    """A tile whose rows are a box of taps and channels, and whose columns are vectors of filters.

    A vector holds `fold` examples of each of `lanes / fold` filters. A fold of 1 needs the fewest
    accumulators; a larger one fills the lanes when the filters are few.
    """

    fold: int
    tap_rows: int
    tap_columns: int
    channels: int
    columns: int

    @property
    def tile(self) -> Tile:
        return Tile(self.tap_rows * self.tap_columns * self.channels, self.columns)

    def vectors(self, filters: int, lanes: int) -> int:
        return round_up(pieces(filters * self.fold, lanes), self.columns)

    def unit(self, lanes: int) -> int:
        """Filters are divided among jobs in whole tiles and whole blocks."""
        return math.lcm(self.columns * lanes // self.fold, lanes)

    def turning(self, filters: int, lanes: int) -> float:
        """Cycles to load one pixel's filters and turn them."""
        return filters * (2.5 + math.log2(lanes // self.fold) / 2)


@functools.lru_cache(maxsize=1024)
def turned_tile(
    size: tuple[int, int], channels: int, filters: int, run: int, target: Target
) -> TurnedTile:
    """The best tile for a filter of this size, if it sums over `run` vectors between flushes."""

    def cycles(turned: TurnedTile) -> float:
        tile = turned.tile
        boxes = size[0] * size[1] * round_up(channels, turned.channels) // tile.rows
        tiles = boxes * turned.vectors(filters, target.lanes) // tile.columns
        steps = target.lanes // turned.fold
        return tiles * (steps * tile.step + 2 * tile.flush / run) + turned.turning(
            filters, target.lanes
        )

    folds = [1 << power for power in range(target.lanes.bit_length())]
    rows, columns = ([d for d in range(1, min(n, 25) + 1) if n % d == 0] for n in size)
    options = itertools.product(folds, rows, columns, range(1, min(channels, 12) + 1), range(1, 5))
    tiles = itertools.starmap(TurnedTile, options)
    return min((turned for turned in tiles if turned.tile.fits(target)), key=cycles)


@dataclass(frozen=True)
class Blocking:
    """A job: some channels and filters of every group, over one part of the patches."""

    cycles: float
    parts: int
    jobs: int
    patch: Patch
    groups: int
    """How many are staged at a time."""
    inputs: int
    outputs: int
    turned: TurnedTile


def best_parts(
    shares: int, steps: int, step: float, ending: float, target: Target
) -> tuple[float, int]:
    """(cycles, parts): into how many parts to cut a sum of `steps`, so that all cores have work."""
    most = min(steps, target.cores // math.gcd(shares, target.cores))
    return min(
        (
            makespan(
                shares * parts, pieces(steps, parts) * step + ending * (1 + (parts > 1)), target
            ),
            parts,
        )
        for parts in {1, most, min(steps, max(1, target.cores // shares))}
    )


@by_shape
def choose(convolution: Convolution, target: Target) -> list[Blocking]:
    return best_of_each(_blockings(convolution, target), lambda blocking: blocking.patch)


def _blockings(convolution: Convolution, target: Target) -> Iterator[Blocking]:
    down, across = convolution.axes
    window, result, lanes = convolution.window, convolution.result, target.lanes
    inputs, outputs, groups = convolution.inputs, convolution.outputs, convolution.groups
    run = min(32, convolution.blocks * result.height * result.width)
    turned = turned_tile((window.rows.size, window.columns.size), inputs, outputs, run, target)
    tile, steps = turned.tile, lanes // turned.fold

    shares = [(count, inputs, outputs) for count in even_cuts(groups, 1, 64) if count > 1]
    filter_cuts = even_cuts(outputs, turned.unit(lanes), 256)[:4] if groups == 1 else [outputs]
    channel_cuts = even_cuts(inputs, turned.channels, 256)[:6]
    shares += [(1, *pair) for pair in itertools.product(channel_cuts, filter_cuts)]
    for together, channels, cut in shares:
        filters = min(cut, outputs)
        vectors = together * turned.vectors(filters, lanes)
        sums = window.taps * round_up(channels, turned.channels) * vectors
        count = pieces(inputs, channels) * pieces(outputs, filters)
        for patch in patches(convolution, (1, 1)):
            pixels = patch.blocks * down.staged(patch.height) * across.staged(patch.width)
            staged, gradients = pixels * together * channels, patch.size * vectors * steps
            # Each tile sweeps the same gradients again, which is quickest from the first cache.
            swept = patch.size * steps * tile.columns * 4 * lanes
            products = patch.size * steps * tile.step * (1.15 if swept > FIRST_CACHE else 1)
            step = (
                100
                + 8 * (pixels + patch.size)
                + (staged + gradients) * copying(staged + gradients + sums / 4, target)
                + together
                * patch.size
                * (turned.turning(filters, lanes) + (channels + filters) * MEMORY / 2)
                + sums
                / (tile.rows * tile.columns)
                * (products + 2 * tile.flush + 4 * patch.blocks * patch.height)
            )
            rounds = pieces(groups, together)
            cycles, parts = best_parts(
                count,
                patch_count(convolution, patch),
                rounds * step,
                rounds * sums * MEMORY,
                target,
            )
            yield Blocking(cycles, parts, count * parts, patch, together, channels, filters, turned)


def write(
    kernel: CpuKernel, convolution: Convolution, blocking: Blocking, parts: Tensor
) -> CpuKernel:
    kernel.share(blocking.jobs, blocking.cycles * kernel.target.cores)
    return kernel.write(
        "direct_gradient",
        f"direct filter gradient {convolution}",
        convolution=convolution,
        blocking=blocking,
        axes=convolution.axes,
        parts=kernel.pointer(parts, write=True),
        part_size=parts.vectors // blocking.parts,
    )
