"""Shifting, scaling and mirroring examples, for augmentation and for testing on several views.

A move is (row scale, row offset, column scale, column offset). Along each axis, the pixel at
`index` takes its value from `index * scale + offset`.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pycl_net import graph
from pycl_net.data import boxes
from pycl_net.graph import BATCH, Node, Shape, where_greater

MOVES = "moves"
_LEAST_LEFT_OF_A_BOX = 0.4


def moves_feed(members: int = 1) -> Node:
    return graph.feed(MOVES, Shape(BATCH, 4 * members))


def along(size: int, share: Any, start: Any, mirrored: Any) -> NDArray[np.float32]:
    """(scale, offset) that shows a share of an axis, from `start` pixels in, perhaps reversed."""
    scale, offset = np.broadcast_arrays(share, start + (share - 1) / 2, mirrored)[:2]
    pairs = np.where(mirrored, -scale, scale), offset + mirrored * scale * (size - 1)
    return np.stack(pairs, -1, dtype=np.float32)


def move(x: Node, moves: Node, member: int = 0, *, smooth: bool, fill: Node | None = None) -> Node:
    """Beyond the edge is `fill`, or else the edge. Unless `smooth`, moves are whole pixels."""
    numbers = [graph.region(moves, graph.PER_EXAMPLE, 4 * member + n) for n in range(4)]
    height, width = x.shape[2:]
    down = graph.position("height", x.shape) * numbers[0] + numbers[1]
    across = graph.position("width", x.shape) * numbers[2] + numbers[3]
    rows = graph.minimum(graph.maximum(down, 0), height - 1)
    columns = graph.minimum(graph.maximum(across, 0), width - 1)
    moved = _interpolated(x, rows, columns) if smooth else graph.resample(x, rows, columns)
    if fill is None:
        return moved
    beyond = graph.maximum(graph.absolute(down - rows), graph.absolute(across - columns))
    return where_greater(beyond, 0.5, fill, moved)


def _interpolated(x: Node, rows: Node, columns: Node) -> Node:
    top, left = graph.floor(rows), graph.floor(columns)
    upper, lower = (
        blend(graph.resample(x, row, left), graph.resample(x, row, left + 1), columns - left)
        for row in (top, top + 1)
    )
    return blend(upper, lower, rows - top)


def blend(first: Node, second: Node, share: Node) -> Node:
    return first + (second - first) * share


def move_boxes(given: boxes.Boxes, moves: NDArray[Any], shape: Shape) -> boxes.Boxes:
    """Where the boxes are after `move`. They are clipped, and dropped if little is left."""
    scales, offsets = moves[:, [2, 0]].astype(np.float64), moves[:, [3, 1]]
    # A pixel's index is its centre's distance from the edge, less a half.
    shifts = (0.5 - (0.5 + offsets) / scales) / (shape.width, shape.height)
    return boxes.transform(given, 1 / scales, shifts, _LEAST_LEFT_OF_A_BOX)
