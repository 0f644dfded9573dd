"""Register tiles, and the estimates in processor cycles by which kernels are chosen."""

import itertools
from typing import NamedTuple

from pycl_net.compiler.convolution import Convolution
from pycl_net.compiler.layout import pieces
from pycl_net.compiler.target import Target

FIRST_CACHE = 32 * 1024

MEMORY = 5.0
"""Cycles to bring one vector from beyond the core's own cache, or to send it there."""


class Tile(NamedTuple):
    """Accumulators. Each row takes a broadcast number and each column a whole vector, or if
    `crosswise` the other way about."""

    rows: int
    columns: int
    crosswise: bool = False

    @property
    def vectors(self) -> int:
        return self.rows if self.crosswise else self.columns

    def fits(self, target: Target) -> bool:
        return self.rows * self.columns + self.vectors + 1 <= target.registers

    @property
    def step(self) -> float:
        """Cycles for one outer product: bound by multiplying, loading or the adder's latency."""
        rows, columns = self.rows, self.columns
        return max(rows * columns / 2, 4, (rows + columns) * 0.6, self.vectors * 2.5) + 0.4

    @property
    def flush(self) -> float:
        """Cycles to start a tile and to put it away."""
        return self.rows * self.columns + 12


def tiles_for(convolution: Convolution, target: Target) -> list[Tile]:
    """Tiles of outputs by pixels, whose filters lie in one vector or fill whole ones."""
    outputs, crosswise = convolution.outputs, convolution.channel_lanes
    if crosswise:
        rows = [count for count in range(1, 9) if outputs % count == 0]
    else:
        powers = (1 << power for power in range(target.lanes.bit_length()))
        rows = [count for count in powers if convolution.groups == 1 or outputs % count == 0]
    columns = range(1, 15 if crosswise else 9)
    tiles = (Tile(*size, crosswise) for size in itertools.product(rows, columns))
    return [tile for tile in tiles if tile.fits(target)]


def output_unit(convolution: Convolution, tile: Tile) -> int:
    """The outputs are divided among jobs in multiples of this."""
    return tile.rows if convolution.channel_lanes else convolution.lanes


class Patch(NamedTuple):
    blocks: int
    height: int
    width: int

    @property
    def size(self) -> int:
        return self.blocks * self.height * self.width


def copying(scratch: float, target: Target) -> float:
    """Cycles to pass one vector through scratch of that many vectors: least while it fits the
    first-level cache with room to spare, and steeply more once it crowds the second."""
    first = max(0, min(1, scratch / (FIRST_CACHE / 2 / (4 * target.lanes)) / 2 - 0.5))
    return 1.5 + 2.5 * first + 4 * max(0, scratch / target.cache_vectors - 0.25)


def makespan(jobs: int, cycles: float, target: Target) -> float:
    return pieces(jobs, target.cores) * cycles
