"""Rewrite a forward graph so that channels fill the lanes, for when the examples are too few.

In the new graph a block is one example, and a "channel" is a vector of the old channels. The rest
of the compiler sees an ordinary graph, apart from a few more operations.
"""

import math
from collections.abc import Sequence

from pycl_net import graph
from pycl_net.compiler.formulas import ELEMENTWISE
from pycl_net.compiler.layout import pieces
from pycl_net.graph import Node, Shape


class _UnsupportedError(Exception):
    pass


def rewrite(outputs: Sequence[Node], lanes: int, batch_size: int) -> list[Node] | None:
    """The outputs in the new graph, or None if it has an operation that needs batch lanes."""
    if not all(node.shape.batched for node in outputs):
        return None
    rewriter = _Rewriter(lanes, batch_size)
    try:
        for node in graph.ancestry(outputs):
            rewriter.nodes[node] = rewriter.translate(node)
    except _UnsupportedError:
        return None
    return [rewriter.nodes[node] for node in outputs]


class _Rewriter:
    def __init__(self, lanes: int, batch_size: int) -> None:
        self._lanes, self._batch_size = lanes, batch_size
        self.nodes: dict[Node, Node] = {}

    def translate(self, node: Node) -> Node:
        operation, inputs = node.operation, tuple(self.nodes[source] for source in node.inputs)
        if not node.shape.batched:
            if operation in ("position", "examples") or inputs != node.inputs:
                raise _UnsupportedError
            return node
        shape = node.shape._replace(channels=pieces(node.shape.channels, self._lanes))
        if operation in ELEMENTWISE:
            inputs = tuple(self._repeated(source, node) for source in node.inputs)
        elif operation == "feed":
            upload = graph.feed(node.detail, Shape(self._batch_size * node.shape.entry_size))
            return Node("gather_channels", (upload,), shape, node.shape)
        elif operation == "per_channel":
            operation = "channel_vector"
        elif operation == "convolve":
            operation = self._convolution(node)
        elif operation == "region":
            return self._region(node, shape)
        elif operation in ("sum_to", "max_channel"):
            return self._reduce(node, shape)
        elif operation not in ("max_pool", "sum_pool", "unpool"):
            raise _UnsupportedError
        return Node(operation, inputs, shape, node.detail)

    def _repeated(self, source: Node, reader: Node) -> Node:
        """A single channel is only sure to be in lane 0."""
        if source.shape.batched and source.shape.channels == 1 < reader.shape.channels:
            return _apply("first_lane", self.nodes[source])
        return self.nodes[source]

    @staticmethod
    def _convolution(node: Node) -> str:
        channels, filters = node.inputs[0].shape.channels, node.inputs[1].shape
        if filters.channels == channels:
            return "convolve_channels"
        if (filters.channels, filters.entries) == (1, channels):
            return "convolve_each_channel"
        raise _UnsupportedError

    def _filled(self, old: Node, fill: float) -> Node:
        """The node with a known value in the lanes beyond its last channel."""
        new = self.nodes[old]
        if old.shape.channels % self._lanes == 0:
            return new
        channel = Node("lane_channel", (), new.shape)
        return graph.where_greater(old.shape.channels, channel, new, fill)

    def _region(self, node: Node, shape: Shape) -> Node:
        channel, row, column = node.detail
        if channel % self._lanes:
            raise _UnsupportedError
        return graph.region(
            self._filled(node.inputs[0], 0), shape, channel // self._lanes, row, column
        )

    def _reduce(self, node: Node, shape: Shape) -> Node:
        (source,), sums = node.inputs, node.operation == "sum_to"
        if node.shape.channels == source.shape.channels:
            return Node(node.operation, (self.nodes[source],), shape)
        vectors = self._filled(source, 0 if sums else -math.inf)
        if vectors.shape != shape:
            vectors = Node(node.operation, (vectors,), shape)
        return _apply("lane_sum" if sums else "lane_max", vectors)


def _apply(operation: str, node: Node) -> Node:
    return Node(operation, (node,), node.shape)
