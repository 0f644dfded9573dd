"""Winograd convolution in three stages: spread both operands into the elements of their tiles,
multiply element by element as one grouped 1x1 convolution, and gather the products."""

import math
from typing import NamedTuple

from pycl_net.compiler.convolution import Convolution, Image, filters_of
from pycl_net.compiler.gpu import costs
from pycl_net.compiler.gpu.kernel import GpuKernel
from pycl_net.compiler.layout import Point, pieces, round_up
from pycl_net.compiler.transforms import Matrix, Tiling
from pycl_net.graph import BATCH, Node, Shape, Slide, Window

LONGEST_SPAN = 6
"""A work-item holds a whole tile of vectors in registers."""


class Side(NamedTuple):
    """One of a convolution's three tensors, and its transformed twin.

    An image's twin has a pixel for each tile, and `pitch` channels for each element. The twin of
    the filters has all of them once for each element.
    """

    image: Image
    twin: Node
    matrices: tuple[Matrix, Matrix]
    blocks: int
    pitch: int
    margins: tuple[int, int] = (0, 0)

    @property
    def tiles(self) -> int:
        return self.blocks * self.twin.shape.height * self.twin.shape.width

    def element(self, number: str) -> Point:
        """Where the twin has that element of the tile and channel that a template has located."""
        if self.twin.shape.batched:
            return Point("block", "tile_row", "tile_column", f"({number}) * {self.pitch} + channel")
        return Point(f"({number}) * {self.blocks} + block", "0", "0", "channel")


def sides(convolution: Convolution, anchor: Node, tiling: Tiling) -> tuple[Side, Side, Side]:
    """The two that are spread, then the one that is gathered, whose twin is their product."""
    source, result, lanes = convolution.source, convolution.result, convolution.lanes
    flipped, blocks, area = convolution.transposed, convolution.blocks, tiling.area
    filters = convolution.filters(filters_of(anchor))
    count = round_up(filters.shape.entries, lanes)
    pitches = (count, filters.channels) if flipped else (filters.channels, count)
    grid = pieces(result.height, tiling.height), pieces(result.width, tiling.width)
    source_shape, result_shape = (Shape(BATCH, area * pitch, *grid) for pitch in pitches)
    filter_shape = Shape(area * count, filters.channels)

    other, own = (
        (result_shape, filter_shape) if convolution.gradient else (filter_shape, result_shape)
    )
    operands = Node("spread", (), source_shape), Node("spread", (), other)
    product = Node(anchor.operation, operands, own, Window(Slide(1), Slide(1)))
    data = tiling.matrices("data", flipped)
    first = Side(source, operands[0], data, blocks, pitches[0], convolution.margins)
    if convolution.gradient:
        return (
            first,
            Side(result, operands[1], tiling.adjoints("result"), blocks, count),
            Side(filters, product, tiling.adjoints("filter"), count // lanes, filters.channels),
        )
    return (
        first,
        Side(filters, operands[1], tiling.matrices("filter"), count // lanes, filters.channels),
        Side(result, product, tiling.matrices("result", flipped), blocks, pitches[1]),
    )


def write(kernel: GpuKernel, side: Side, tiling: Tiling, *, gather: bool) -> GpuKernel:
    tasks = kernel.deal(side.tiles, side.image.channels if gather else side.pitch)
    name = "gather" if gather else "spread"
    return kernel.write(
        name,
        f"winograd {tiling.size} {name} {side.image.shape}",
        work=2 * side.tiles * side.pitch * tiling.area * costs.PRODUCTS_PER_VECTOR,
        sum_parts=tasks.parts * math.prod(side.image.cell),
        side=side,
        tiling=tiling,
        tasks=tasks,
    )
