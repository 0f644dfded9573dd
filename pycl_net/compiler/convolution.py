"""The geometry of a convolution's three passes, as the kernels see it.

A dense layer is a convolution too: its filters are as large as its input.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TypeVar

from pycl_net.compiler.axes import Axis
from pycl_net.compiler.code import Result
from pycl_net.compiler.formulas import inside
from pycl_net.compiler.kernel import Kernel
from pycl_net.compiler.layout import Point, pieces
from pycl_net.compiler.target import Target
from pycl_net.graph import Node, Shape, Slide, Window

Choices = TypeVar("Choices")
Cell = tuple[int, int]
"""So many rows by so many columns of pixels."""


@dataclass(frozen=True)
class Image:
    """A tensor on one side of a convolution, perhaps with cells of pixels folded into channels."""

    node: Node = field(compare=False)
    shape: Shape
    """The part of the tensor that matters. The rest is zero, or is not wanted."""
    cell: Cell = (1, 1)
    margin: tuple[int, int] = (0, 0)
    """How far before the tensor's corner the first cell starts."""

    @property
    def channels(self) -> int:
        return self.shape.channels * self.cell[0] * self.cell[1]

    @property
    def height(self) -> int:
        return pieces(self.shape.height + self.margin[0], self.cell[0])

    @property
    def width(self) -> int:
        return pieces(self.shape.width + self.margin[1], self.cell[1])

    def unfold(self, at: Point) -> Point:
        if self.cell == (1, 1):
            return at
        (height, width), (top, left), channels = self.cell, self.margin, self.shape.channels
        pixel = f"(uint)({at.channel}) / {channels}"
        return Point(
            at.block,
            f"({at.row}) * {height} + (int)({pixel} / {width}) - {top}",
            f"({at.column}) * {width} + (int)({pixel} % {width}) - {left}",
            f"(int)((uint)({at.channel}) % {channels})",
        )

    def contains(self, row: str, column: str, channel: str = "0") -> str:
        at = self.unfold(Point("0", row, column, channel))
        return inside(self.shape, at.row, at.column)

    def load(self, kernel: Kernel, at: Point, into: str, masked: bool = False) -> str:
        return kernel.load(self.node, self.unfold(at), into, masked=masked)

    def finish(self, kernel: Kernel, at: Point, result: Result, pool: Cell = (1, 1)) -> str:
        """The epilogue. `at` counts in windows of the pool."""
        return kernel.finish(self.unfold(at), result)

    def each(self, at: Point, statements: Callable[[Point], str], pool: Cell = (1, 1)) -> str:
        """The statements for whatever a point of this image stands for in the tensor."""
        return statements(self.unfold(at))


def filters_of(anchor: Node) -> Node:
    return anchor if anchor.operation == "filter_gradient" else anchor.inputs[1]


@dataclass(frozen=True)
class Convolution:
    """`source` is what the window slides over. For a filter gradient `result` is read too."""

    source: Image
    result: Image
    window: Window
    groups: int
    transposed: bool
    gradient: bool
    """Whether it is the filter gradient."""
    pool: Cell
    """The cells of the result that the epilogue takes at once."""
    blocks: int
    lanes: int
    depth: int
    """The real channels of one filter, before any folding."""
    channel_lanes: bool
    """Whether a vector of either image holds channels, not examples."""
    depthwise: bool
    """Whether, with channels in the lanes, each of them has a filter to itself."""
    first_block: int = 0

    @classmethod
    def of(cls, anchor: Node, pool: Window | None, blocks: int, lanes: int) -> "Convolution":
        first, second = anchor.inputs
        cell = (pool.rows.size, pool.columns.size) if pool else (1, 1)
        transposed = anchor.operation == "convolve_transposed"
        if gradient := anchor.operation == "filter_gradient":
            result = _nonzero_part(second)
        else:
            result = _whole_cells(anchor, cell)
        source, filters = _nonzero_part(first), filters_of(anchor)
        channels, depth = (anchor if transposed else first).shape.channels, filters.shape.channels
        depthwise = anchor.operation == "convolve_each_channel"
        channel_lanes = depthwise or anchor.operation == "convolve_channels"
        groups = channels // depth if depthwise or not channel_lanes else 1
        convolution = cls(
            source,
            result,
            anchor.detail,
            groups,
            transposed,
            gradient,
            cell,
            blocks,
            lanes,
            depth,
            channel_lanes,
            depthwise,
        )
        image = (result if transposed else source).node.shape
        dense = Window(Slide(image.height), Slide(image.width))
        if anchor.detail == dense and groups == 1:
            whole = (Slide(size, size) for size in (image.height, image.width))
            return replace(convolution, window=Window(*whole)).without_strides()
        return convolution

    def without_strides(self) -> "Convolution":
        """The same sum as a smaller filter with stride 1, over cells folded into channels."""
        slides = self.window.rows, self.window.columns
        gaps = self.channel_lanes and self.depth % self.lanes
        if gaps or self.groups > 1 or any(slide.dilation > 1 for slide in slides):
            return self
        rows, columns = (
            slide if slide.stride == 1 else Slide(pieces(slide.size, slide.stride))
            for slide in slides
        )
        top, left = (0 if slide.stride == 1 else slide.padding for slide in slides)
        side = self.result if self.transposed else self.source
        folded = replace(side, cell=(slides[0].stride, slides[1].stride), margin=(top, left))
        if self.transposed:
            return replace(self, result=folded, window=Window(rows, columns))
        return replace(self, source=folded, window=Window(rows, columns))

    def filters(self, node: Node) -> Image:
        """The filters, folded like the image that they slide over."""
        return Image(node, node.shape, (self.result if self.transposed else self.source).cell)

    @property
    def name(self) -> str:
        if self.gradient:
            return "filter gradient"
        return "input gradient" if self.transposed else "forward"

    @property
    def inputs(self) -> int:
        """The channels of the source in each group."""
        return self.source.channels // self.groups

    @property
    def outputs(self) -> int:
        return self.result.channels // self.groups

    @property
    def terms(self) -> int:
        """The products that one tap adds to one vector of the result."""
        cell = self.source.cell
        return self.depth * cell[0] * cell[1] if self.channel_lanes else self.inputs

    @property
    def margins(self) -> tuple[int, int]:
        """With stride 1, how far above and before a result its window on the source starts."""
        rows, columns = (
            slide.size - 1 - slide.padding if self.transposed else slide.padding
            for slide in (self.window.rows, self.window.columns)
        )
        return rows, columns

    @property
    def axes(self) -> tuple[Axis, Axis]:
        rows, columns = self.window.rows, self.window.columns
        return Axis.of(rows, self.transposed), Axis.of(columns, self.transposed)

    @property
    def suits_winograd(self) -> bool:
        slides = self.window.rows, self.window.columns
        plain = all(slide.stride == slide.dilation == 1 for slide in slides)
        return plain and self.groups == 1 and not self.depthwise and self.window.taps > 1

    def live_blocks(self, kernel: Kernel) -> str:
        """How many of its blocks have a live lane."""
        live = f"{kernel.blocks(self.result.shape)} - {self.first_block}"
        return f"clamp({live}, 0, {self.blocks})"

    def filter_vectors(self, outputs: int) -> float:
        """The size of one tap of the filters for so many outputs."""
        return outputs * self.terms / (1 if self.channel_lanes else self.lanes)

    def __str__(self) -> str:
        rows, columns = self.window.rows, self.window.columns
        stride = f" stride {rows.stride}" if rows.stride > 1 else ""
        groups = f" groups {self.groups}" if self.groups > 1 else ""
        return (
            f"{self.source.channels} to {self.result.channels}x{self.result.height}"
            f"x{self.result.width} filter {rows.size}x{columns.size}{stride}{groups}"
        )


def _whole_cells(node: Node, cell: Cell) -> Image:
    """A pool discards the rows and columns that do not fill a window."""
    height, width = node.shape.height // cell[0] * cell[0], node.shape.width // cell[1] * cell[1]
    return Image(node, node.shape._replace(height=height, width=width))


def _nonzero_part(node: Node) -> Image:
    if node.operation == "unpool" and node.detail.tiles:
        return _whole_cells(node, (node.detail.rows.size, node.detail.columns.size))
    return Image(node, node.shape)


def by_shape(
    choose: Callable[[Convolution, Target], Choices],
) -> Callable[[Convolution, Target], Choices]:
    """Remember a choice, but not the graph that it was made for, which holds a net's memory."""
    remembering = functools.lru_cache(maxsize=1024)(choose)

    def bare(image: Image) -> Image:
        return replace(image, node=Node("feed", (), image.node.shape))

    def chosen(whole: Convolution, target: Target) -> Choices:
        return remembering(
            replace(whole, source=bare(whole.source), result=bare(whole.result)), target
        )

    return chosen
