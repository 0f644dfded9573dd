"""Cut a matrix product into tiles for work-groups and their work-items."""

import functools
import itertools
from collections.abc import Iterator
from typing import NamedTuple

from pycl_net.compiler.cuts import best_of_each
from pycl_net.compiler.gpu import costs
from pycl_net.compiler.layout import pieces, round_up
from pycl_net.compiler.target import Target

_MOST_TERMS = 1 << 15
"""For one work-group. It bounds the rounding error, the time and the turns of a loop."""


class Sizes(NamedTuple):
    """So many products, each with `vectors` by `scalars` results that are sums of `terms`."""

    products: int
    vectors: int
    scalars: int
    terms: int
    pooled: int = 1
    """The epilogue takes so many consecutive vectors at once."""
    urgent: bool = True
    """Whether adding up parts needs a launch of its own, because the next kernel waits for it."""


class Tile(NamedTuple):
    """A work-group is `slices` by `vector_items` by `scalar_items` work-items. Each of those holds
    `columns` vectors for `rows` scalars, and takes `depth` of the terms that are staged."""

    slices: int
    vector_items: int
    scalar_items: int
    columns: int
    rows: int
    depth: int
    crosswise: bool = False

    @property
    def items(self) -> int:
        return self.slices * self.vector_items * self.scalar_items

    @property
    def vectors(self) -> int:
        return self.vector_items * self.columns

    @property
    def scalars(self) -> int:
        return self.scalar_items * self.rows

    @property
    def terms(self) -> int:
        return self.slices * self.depth

    @property
    def widths(self) -> tuple[int, int]:
        """The vectors that each side stages for one term."""
        return self.vectors, self.scalars // 4

    @property
    def loads(self) -> int:
        """By one work-item, in one step."""
        return sum(pieces(self.terms * width, self.items) for width in self.widths)

    @property
    def plane(self) -> int:
        """The results pass through local memory in four planes, spaced to use all of its banks."""
        return round_up(self.items * self.rows // 4, 8) + 2

    @property
    def staged(self) -> int:
        """The vectors of local memory that it takes. Odd pitches spread them over the banks."""
        return max(self.terms * sum(width | 1 for width in self.widths), 4 * self.plane)

    @property
    def finishers(self) -> int:
        """How many work-items run the epilogue for each scalar."""
        return max(1, min(self.items // self.scalars, self.vector_items))


class Blocking(NamedTuple):
    cycles: float
    tile: Tile
    parts: int
    """The terms are divided among so many work-groups."""

    def is_partial(self, sizes: Sizes) -> bool:
        """Whether the epilogue is left to another kernel."""
        return self.parts > 1 or self.tile.vector_items % sizes.pooled > 0

    def counts(self, sizes: Sizes) -> tuple[int, int, int, int]:
        """The digits of a work-group's number."""
        vectors, scalars = self.tile.vectors, self.tile.scalars
        tiles = pieces(sizes.vectors, vectors), pieces(sizes.scalars, scalars)
        return tiles[0], self.parts, sizes.products, tiles[1]


@functools.cache
def _tiles(pooled: int, group_size: int, local_memory: int) -> list[Tile]:
    powers = [1, 2, 4, 8, 16, 32, 64]
    heights = sorted({*powers, *(pooled * power for power in powers)})
    every = itertools.product(powers[:5], heights, powers[:5], (1, 2), (4, 8), (4, 8, 16))
    return [
        tile
        for tile in itertools.starmap(Tile, every)
        # These bounds keep a work-item within its registers.
        if tile.items <= min(group_size, 128 if tile.rows * tile.columns > 8 else 256)
        and tile.loads <= (6 if tile.rows * tile.columns > 8 else 8)
        and tile.depth * tile.rows * tile.columns <= 128
        # A lone work-item stages in private memory.
        and (tile.items == 1 or 16 * tile.staged <= local_memory)
    ]


@functools.lru_cache(maxsize=1024)
def blockings(sizes: Sizes, target: Target) -> list[Blocking]:
    """A few unlike ways to compute a product, the most promising first."""
    return best_of_each(_blockings(sizes, target), lambda blocking: blocking.tile[1:5])


def _blockings(sizes: Sizes, target: Target) -> Iterator[Blocking]:
    for tile in _tiles(sizes.pooled, target.group_size, target.local_memory):
        down, _, products, across = Blocking(0, tile, 1).counts(sizes)
        whole, steps = down * products * across, pieces(sizes.terms, tile.terms)
        fewest = pieces(sizes.terms, _MOST_TERMS)
        for wanted in {max(fewest, target.cores * each // whole) for each in (0, 1, 2, 4)}:
            own_steps = pieces(steps, wanted)
            blocking = Blocking(0, tile, pieces(steps, own_steps))
            cycles = _cycles(tile, whole * blocking.parts, own_steps, target)
            if blocking.is_partial(sizes):
                results = blocking.parts * products * sizes.vectors * sizes.scalars
                cycles += costs.from_memory(2 * results, target) + costs.LAUNCH * sizes.urgent
            yield blocking._replace(cycles=cycles)


def _cycles(tile: Tile, groups: int, steps: int, target: Target) -> float:
    """Whichever is worst of issuing instructions, waiting for loads and moving them."""
    held = tile.rows * tile.columns
    step = tile.depth * (4 * held + 4 * tile.columns + tile.rows) + 25 * tile.loads + 20
    ending = 100 + 10 * held + 30 * held / tile.slices
    warps, each_core = pieces(tile.items, costs.WARP), pieces(groups, target.cores)
    issuing = each_core * warps * (steps * step + ending) / costs.WARPS_AT_ONCE
    registers = 40 + 4 * held + 8 * tile.loads
    resident = max(1, min(16, 1024 // (registers * warps), 4096 // tile.staged))
    alone = steps * (1.5 * step + costs.LATENCY / 2) + ending + 2 * costs.LATENCY
    waiting = pieces(each_core, resident) * alone
    moving = costs.from_cache(groups * steps * tile.terms * sum(tile.widths), target)
    return 0.8 * max(issuing, waiting, moving) + 0.2 * (issuing + waiting + moving)
