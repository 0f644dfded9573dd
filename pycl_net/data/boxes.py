"""Boxes: for each image, rows of (class, centre x, centre y, width, height), in its fractions."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pycl_net.errors import DataError

Boxes = NDArray[np.object_]
"""One array of shape (boxes, 5) for each example."""


def are_boxes(y: Any) -> bool:
    if not (isinstance(y, np.ndarray) and y.dtype == object and y.ndim == 1 and y.size):
        return False
    return isinstance(y[0], np.ndarray) and y[0].shape[1:] == (5,)


def as_boxes(given: Iterable[ArrayLike]) -> Boxes:
    arrays = []
    for number, each in enumerate(given):
        try:
            boxes = np.asarray(each, np.float64)
        except (TypeError, ValueError):
            boxes = np.zeros(1)
        boxes = boxes if boxes.size else np.empty((0, 5))
        fits = boxes.shape[1:] == (5,) and np.isfinite(boxes).all() and (boxes >= 0).all()
        if not (fits and (boxes[:, 0] % 1 == 0).all() and (boxes[:, 1:] <= 1 + 1e-6).all()):
            raise DataError(
                f"example {number} has wrong boxes; give rows of (class, centre x, centre y, "
                "width, height), in fractions of the image"
            )
        arrays.append(boxes)
    return np.fromiter(arrays, object, len(arrays))


def flatten(boxes: Boxes) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """All the boxes in one array, after the number of each one's example."""
    return np.repeat(np.arange(len(boxes)), [len(each) for each in boxes]), np.concatenate(boxes)


def gather(owners: NDArray[np.intp], rows: NDArray[np.float64], examples: int) -> Boxes:
    """The inverse of `flatten`."""
    ends = np.searchsorted(owners, np.arange(examples + 1)).tolist()
    return np.fromiter((rows[start:end] for start, end in pairwise(ends)), object, examples)


def corners(rows: NDArray[Any]) -> NDArray[np.float64]:
    """(left, top, right, bottom) from rows that end in centres and sizes."""
    centres, halves = rows[..., -4:-2], rows[..., -2:] / 2
    return np.concatenate([centres - halves, centres + halves], -1, dtype=np.float64)


def centred(classes: NDArray[Any], xyxy: NDArray[Any]) -> NDArray[np.float64]:
    """The inverse of `corners`, with the classes put first."""
    low, high = xyxy[:, :2], xyxy[:, 2:]
    return np.column_stack([classes, (low + high) / 2, high - low])


def areas(xyxy: NDArray[Any]) -> NDArray[Any]:
    return np.asarray((xyxy[..., 2] - xyxy[..., 0]) * (xyxy[..., 3] - xyxy[..., 1]))


def overlaps(first: NDArray[Any], second: NDArray[Any]) -> NDArray[Any]:
    """Intersection over union of corners, which are broadcast against each other."""
    width, height = (
        np.minimum(first[..., axis + 2], second[..., axis + 2])
        - np.maximum(first[..., axis], second[..., axis])
        for axis in (0, 1)
    )
    common = np.maximum(width, 0) * np.maximum(height, 0)
    return np.asarray(common / np.maximum(areas(first) + areas(second) - common, 1e-30))


def transform(
    boxes: Boxes, scales: NDArray[Any], offsets: NDArray[Any], least_left: float = 0.0
) -> Boxes:
    """Take each example's points to `point * scale + offset`, with (x, y) along the last axes.

    Boxes are clipped to the image, and dropped unless more than that share of their area is left.
    """
    owners, rows = flatten(boxes)
    centres = rows[:, 1:3] * scales[owners] + offsets[owners]
    whole = corners(np.column_stack([centres, rows[:, 3:] * np.abs(scales[owners])]))
    clipped = whole.clip(0, 1)
    kept = areas(clipped) > least_left * areas(whole)
    return gather(owners[kept], centred(rows[kept, 0], clipped[kept]), len(boxes))
