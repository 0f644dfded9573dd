"""Depthwise convolution, and any other whose groups are too narrow for a matrix product."""

import math

from pycl_net.compiler.convolution import Convolution
from pycl_net.compiler.cuts import even_cut
from pycl_net.compiler.gpu import costs
from pycl_net.compiler.gpu.kernel import GpuKernel, Tasks
from pycl_net.compiler.layout import pieces
from pycl_net.compiler.memory import Tensor
from pycl_net.graph import Node

_RUN = 4
"""Neighbouring results that a work-item takes together, to share their loads."""


def deal(kernel: GpuKernel, convolution: Convolution) -> Tasks:
    result, rows = convolution.result, convolution.result.height // convolution.pool[0]
    places = convolution.blocks * rows * pieces(result.width, _run(convolution))
    if not convolution.gradient:
        return kernel.deal(places, result.channels)
    columns = convolution.window.rows.size * convolution.inputs * result.channels
    return kernel.deal(places, columns, summing=True)


def _run(convolution: Convolution) -> int:
    unit = len(convolution.axes[1].phases) * convolution.pool[1]
    return even_cut(convolution.result.width, _RUN // convolution.pool[0], unit)


def write(
    kernel: GpuKernel, convolution: Convolution, anchor: Node, tasks: Tasks, parts: Tensor | None
) -> GpuKernel:
    """A filter gradient goes to `parts`."""
    result, across, run = convolution.result, convolution.axes[1], _run(convolution)
    # For each column of the source that a run reads: which results it reaches, by which tap.
    uses: dict[int, list[tuple[int, int]]] = {}
    for column in range(run):
        for tap, offset in across.reads(column):
            uses.setdefault(offset, []).append((column, tap))
    pixels = convolution.blocks * result.height * result.width
    products = math.prod((pixels, result.channels, convolution.window.taps, convolution.inputs))
    return kernel.write(
        "sliding_gradient" if convolution.gradient else "sliding",
        f"sliding {convolution.name} {convolution}",
        work=products * costs.PRODUCTS_PER_VECTOR / run,
        sum_parts=tasks.parts,
        convolution=convolution,
        anchor=anchor,
        tasks=tasks,
        run=run,
        uses=dict(sorted(uses.items())),
        parts=parts,
    )
