"""A convolution's three passes as matrix products, whose operands are addressed as they load."""

import math

from pycl_net.compiler.convolution import Convolution
from pycl_net.compiler.gpu.kernel import GpuKernel
from pycl_net.compiler.gpu.tiles import Blocking, Sizes
from pycl_net.compiler.layout import pieces, round_up
from pycl_net.compiler.memory import Tensor
from pycl_net.graph import Node


def suits(convolution: Convolution) -> bool:
    """Whether no vector of the filters belongs to two groups."""
    filters = convolution.inputs if convolution.transposed else convolution.outputs
    return convolution.groups == 1 or filters % convolution.lanes == 0


def sizes_of(convolution: Convolution) -> Sizes:
    result, lanes, groups = convolution.result, convolution.lanes, convolution.groups
    if convolution.gradient:
        terms = convolution.blocks * result.height * result.width * lanes
        scalars = convolution.window.taps * convolution.inputs
        return Sizes(groups, pieces(convolution.outputs, lanes), scalars, terms, urgent=False)
    down, across = (len(axis.phases) for axis in convolution.axes)
    pixels = convolution.blocks * pieces(result.height, down) * pieces(result.width, across)
    taps = math.prod(axis.most_taps for axis in convolution.axes)
    depth = round_up(convolution.inputs, lanes) if convolution.transposed else convolution.inputs
    pooled = math.prod(convolution.pool)
    return Sizes(groups * down * across, pixels, convolution.outputs, taps * depth, pooled)


def write(
    kernel: GpuKernel,
    convolution: Convolution,
    anchor: Node,
    blocking: Blocking,
    parts: Tensor | None,
) -> GpuKernel:
    """With `parts`, the results go there and not to the epilogue."""
    sizes, tile = sizes_of(convolution), blocking.tile
    counts = blocking.counts(sizes)
    kernel.group_size, kernel.staged, kernel.workers = tile.items, tile.staged, math.prod(counts)
    phases = sizes.products // convolution.groups
    return kernel.write(
        "filter_gradient" if convolution.gradient else "convolution",
        f"product {4 * tile.vectors}x{tile.scalars} {convolution.name} {convolution}",
        work=4 * math.prod(sizes[:4]),
        sum_parts=counts[0] * phases * tile.finishers * math.prod(convolution.result.cell),
        slots=pieces(tile.scalars, tile.items),
        convolution=convolution,
        anchor=anchor,
        sizes=sizes,
        tile=tile,
        counts=counts,
        parts=parts,
    )
