"""A grid detector: each cell has slots, each of which can hold one box whose centre is in it.

The net's last layer is the grid. Its channels are fields, and within each field the slots:
objectness, the centre's x and y within the cell, the logarithms of the width and height in cells,
and a score for each class. Inside, slots are stacked along the rows.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pycl_net import graph
from pycl_net.checks import real, settle, whole
from pycl_net.data import boxes
from pycl_net.errors import DataError, NetError
from pycl_net.graph import BATCH, Node, Shape, sum_to
from pycl_net.layers.losses import TARGETS, Loss, Terms, softmax, softplus

BOX_FIELDS = 5
MOST_SLOTS = 16
THRESHOLD, OVERLAP = 0.1, 0.45
_MOST_CANDIDATES = 3000
_LARGEST_LOGARITHM = 10.0


def _fields(x: Node, first: int, count: int = 1) -> Node:
    return graph.region(x, x.shape._replace(channels=count), first)


@dataclass(frozen=True)
class Detection(Loss):
    """For each image, the sum of the objectness's binary cross-entropy in every slot; and in slots
    with a box, of `box_weight` times its squared error and the class's cross-entropy."""

    task = "detect"
    classes: int = 1
    slots: int = 1
    box_weight: float = 5.0

    def __post_init__(self) -> None:
        settle(self, classes=whole("classes", self.classes))
        settle(self, slots=whole("slots", self.slots, 1, MOST_SLOTS))
        settle(self, box_weight=real("box_weight", self.box_weight, least=0))

    @property
    def channels(self) -> int:
        return (BOX_FIELDS + self.classes) * self.slots

    def class_count(self, shape: Shape) -> int:
        return self.classes

    def check_outputs(self, shape: Shape) -> None:
        if shape.channels != self.channels:
            raise NetError(
                f"the last layer gives {shape}, but {self.slots} slots for {self.classes} classes "
                f"need {self.channels} channels; end the net with {self.channels}c1"
            )

    def check_targets(self, y: NDArray[Any], shape: Shape) -> None:
        owners, rows = boxes.flatten(y)
        if (wrong := rows[:, 0] >= self.classes).any():
            raise DataError(
                f"example {owners[wrong.argmax()]} has a box of class {rows[wrong.argmax(), 0]:g}, "
                f"but the detector has {self.classes} classes"
            )

    def targets_feed(self, y: NDArray[Any], shape: Shape) -> Node:
        return graph.feed(
            TARGETS, Shape(BATCH, BOX_FIELDS + 1, self.slots * shape.height, shape.width)
        )

    def encode(self, y: NDArray[Any], shape: Shape) -> NDArray[Any]:
        """The truth grid, which has the class's number in place of the scores."""
        grid = np.zeros((len(y), BOX_FIELDS + 1, self.slots, *shape[2:]), np.float32)
        owners, rows, cells, slots = assign(y, shape)
        sides, kept = (shape.width, shape.height), slots < self.slots
        sizes = np.log(rows[:, 3:] * sides)
        values = np.column_stack(
            [np.ones(len(rows)), rows[:, 1:3] * sides - cells, sizes, rows[:, 0]]
        )
        grid[owners[kept], :, slots[kept], cells[kept, 1], cells[kept, 0]] = values[kept]
        return grid.reshape(len(y), BOX_FIELDS + 1, -1, shape.width)

    def _stacked(self, outputs: Node) -> Node:
        _, channels, height, width = outputs.shape
        return graph.reshape(
            outputs, Shape(BATCH, channels // self.slots, self.slots * height, width)
        )

    def terms(self, outputs: Node, targets: Node) -> Terms:
        grid, present = self._stacked(outputs), _fields(targets, 0)
        objectness, scores = _fields(grid, 0), _fields(grid, BOX_FIELDS, self.classes)
        centre = graph.sigmoid(_fields(grid, 1, 2)) - _fields(targets, 1, 2)
        size = _fields(grid, 3, 2) - _fields(targets, 3, 2)
        shifted = scores - graph.max_channel(scores)
        channel = graph.position("channels", scores.shape)
        wanted = graph.where_equal(channel, _fields(targets, BOX_FIELDS), shifted, 0)
        with_box = (
            self.box_weight * sum_to(centre * centre + size * size, present.shape)
            + graph.log(sum_to(graph.exp(shifted), present.shape))
            - sum_to(wanted, present.shape)
            - objectness
        )
        return Terms(sum_to(softplus(objectness) + graph.where_greater(present, 0, with_box, 0)))

    def predictions(self, outputs: Node) -> Node:
        """Objectness, centre x, centre y, width and height in fractions, and the classes' odds."""
        grid, (height, width) = self._stacked(outputs), outputs.shape[2:]
        stacked = graph.position("height", grid.shape)
        row = stacked - graph.floor((stacked + 0.5) * (1 / height)) * height
        objectness, x, y = (graph.sigmoid(_fields(grid, field)) for field in range(3))
        across, down = (
            graph.exp(graph.minimum(_fields(grid, n), _LARGEST_LOGARITHM)) for n in (3, 4)
        )
        return graph.concatenate(
            [
                objectness,
                (x + graph.position("width", grid.shape)) * (1 / width),
                (y + row) * (1 / height),
                across * (1 / width),
                down * (1 / height),
                softmax(_fields(grid, BOX_FIELDS, self.classes)),
            ]
        )


def assign(y: boxes.Boxes, shape: Shape) -> tuple[Any, Any, Any, Any]:
    """Each box's example, row, cell as (x, y), and slot. In a cell, smaller boxes come first."""
    owners, rows = boxes.flatten(y)
    real_ones = (rows[:, 3:] > 0).all(1)
    owners, rows, sides = owners[real_ones], rows[real_ones], np.array([shape.width, shape.height])
    cells = np.minimum((rows[:, 1:3] * sides).astype(np.intp), sides - 1)
    places = (owners * shape.height + cells[:, 1]) * shape.width + cells[:, 0]
    order = np.lexsort([rows[:, 3] * rows[:, 4], places])
    slots = np.arange(len(order)) - np.searchsorted(places[order], places[order])
    return owners[order], rows[order], cells[order], slots


def decode(predictions: NDArray[Any], threshold: float, overlap: float) -> boxes.Boxes:
    """Each image's boxes, best first, as rows of (class, score, left, top, right, bottom)."""
    fields = predictions.reshape(*predictions.shape[:2], -1)
    every = fields[:, 0] * fields[:, BOX_FIELDS:].max(1)
    owners, places = _candidates(every, threshold)
    chosen = fields[owners, :, places]
    labels = chosen[:, BOX_FIELDS:].argmax(1)
    corners = boxes.corners(chosen[:, 1:BOX_FIELDS]).clip(0, 1)
    kept = suppress(corners, owners * fields.shape[1] + labels, overlap)
    rows = np.column_stack([labels, every[owners, places], corners])
    return boxes.gather(owners[kept], rows[kept], len(predictions))


def _candidates(scores: NDArray[Any], least: float) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The images and places of the scores that are high enough, best first in each image."""
    # Positive floats order as their bits do, and sorting numbers is far quicker than ranking them.
    bits = scores.astype(np.float32, copy=False).view(np.int32).astype(np.int64)
    keys = np.sort((~bits * (scores >= least)) << 32 | np.arange(scores.shape[1]))
    wanted = (keys := keys[:, :_MOST_CANDIDATES]) < 0
    return np.nonzero(wanted)[0], keys[wanted] & 0xFFFFFFFF


def suppress(corners: NDArray[Any], groups: NDArray[Any], overlap: float) -> NDArray[np.bool_]:
    """Of boxes that are best first in their groups, those that no kept, better one there overlaps.

    In each round, every group keeps its best remaining box and drops that one's rivals.
    """
    narrow = groups.astype(np.min_scalar_type(groups.max(initial=0)))  # which sorts by radix
    kept, left = np.zeros(len(corners), bool), np.argsort(narrow, kind="stable")
    while len(left):
        own, theirs = corners.take(left, 0), narrow.take(left)
        leads = np.concatenate([[True], theirs[1:] != theirs[:-1]])
        firsts = np.flatnonzero(leads)
        kept[left[firsts]] = True
        best = own[firsts].repeat(np.concatenate([firsts[1:], [len(left)]]) - firsts, 0)
        left = left.compress(~leads & (boxes.overlaps(best, own) <= overlap))
    return kept
