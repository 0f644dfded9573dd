"""Average precision of boxes, as COCO defines it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pycl_net.data import boxes

_OVERLAPS = np.linspace(0.5, 0.95, 10)
_RECALLS = np.linspace(0, 1, 101)
_MOST_OF_A_CLASS = 100


def match(found: NDArray[Any], truth: NDArray[Any]) -> NDArray[np.float64]:
    """For one image's boxes, best first: class, score, and a hit or miss at each overlap."""
    results = [np.empty((0, 2 + len(_OVERLAPS)))]
    for label in np.unique(found[:, 0]):
        own = found[found[:, 0] == label][:_MOST_OF_A_CLASS]
        overlaps = boxes.overlaps(own[:, None, 2:], boxes.corners(truth[truth[:, 0] == label]))
        hits = np.zeros((len(own), len(_OVERLAPS)), bool)
        free = np.ones((len(_OVERLAPS), overlaps.shape[1]))
        for number in np.flatnonzero((overlaps >= _OVERLAPS[0]).any(1)):
            offered = overlaps[number] * free
            hit = hits[number] = offered.max(1) >= _OVERLAPS
            free[hit, offered[hit].argmax(1)] = 0
        results.append(np.column_stack([own[:, :2], hits]))
    return np.concatenate(results)


def figures(matched: Sequence[Any], counts: NDArray[Any]) -> dict[str, Any]:
    """From each image's matches, and the number of true boxes of each class."""
    rows = np.concatenate([np.reshape(each, (-1, 2 + len(_OVERLAPS))) for each in matched])
    rows = rows[np.argsort(-rows[:, 1], kind="stable")]
    found = {n: _averages(rows[rows[:, 0] == n, 2:], x) for n, x in enumerate(counts) if x}
    every = np.array(list(found.values()) or [np.zeros(len(_OVERLAPS))])
    return {
        "map50": float(every[:, 0].mean()),
        "map": float(every.mean()),
        "classes": {
            "boxes": [int(count) for count in counts],
            "ap50": [float(found[n][0]) if n in found else None for n in range(len(counts))],
            "ap": [float(found[n].mean()) if n in found else None for n in range(len(counts))],
        },
    }


def _averages(hits: NDArray[Any], count: float) -> NDArray[np.float64]:
    """At each overlap: the best precision at each recall or above, averaged over the recalls."""
    right = hits.cumsum(0).T
    best = np.maximum.accumulate((right / np.arange(1, len(hits) + 1))[:, ::-1], 1)[:, ::-1]
    return np.array(
        [
            np.append(precisions, 0)[np.searchsorted(recalls, _RECALLS)].mean()
            for precisions, recalls in zip(best, right / count, strict=True)
        ]
    )
