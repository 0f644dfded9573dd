"""Measurers that keep the few examples, and the figures, which a report shows."""

from typing import Any

import numpy as np

from pycl_net.data import Dataset
from pycl_net.layers import detection
from pycl_net.net import Scored
from pycl_net.training.measurers import Confusion, Figures, Measurer

_MISTAKES, _POINTS, _IMAGES = 18, 600, 6
LARGEST_MATRIX = 30


class QuietConfusion(Confusion):
    """Adds nothing to the epoch's record."""

    def __init__(self, data: Dataset) -> None:
        super().__init__(data, LARGEST_MATRIX)
        self.latest: Figures = {}

    def on_epoch(self) -> Figures:
        self.latest = super().on_epoch()["confusion"]
        return {}


class Samples(Measurer):
    """`latest` has the epoch's lists.

    worst: (how bad, row, output, its prediction, its target). For classes, the output is the
        predicted class and the target the true one.
    points: (target, prediction) of a regression's first output.
    boxes: (row, the boxes found).
    """

    def __init__(self, data: Dataset) -> None:
        super().__init__(data)
        self.latest: dict[str, list[Any]] = {}

    def on_batch(self, batch: Scored) -> None:
        if self.net.task == "detect":
            if (shown := self._among(batch, _IMAGES)).any():
                grids, rows = batch.predictions[shown], batch.rows[shown].tolist()
                found = detection.decode(grids, detection.THRESHOLD, detection.OVERLAP)
                self.totals.setdefault("boxes", []).extend(
                    [row, each.tolist()] for row, each in zip(rows, found, strict=True)
                )
            return
        every = np.arange(len(batch.rows))
        predictions, targets = (
            each.reshape(len(every), -1) for each in (batch.predictions, batch.targets)
        )
        if self.net.task == "classify":
            outputs = predictions.argmax(1)
            truth = batch.targets if batch.targets.ndim == 1 else targets.argmax(1)
            badness = predictions[every, outputs] * (outputs != truth)
        else:
            outputs = np.abs(predictions - targets).argmax(1)
            truth = targets[every, outputs]
            badness = np.abs(predictions[every, outputs] - truth)
            points = np.column_stack([targets[:, 0], predictions[:, 0]])[
                self._among(batch, _POINTS)
            ]
            self.totals.setdefault("points", []).extend(points.tolist())
        rows = np.column_stack([badness, batch.rows, outputs, predictions[every, outputs], truth])
        wrong = rows[badness > (0.5 if self.net.task == "multilabel" else 0)].tolist()
        self.totals["worst"] = sorted([*self.totals.get("worst", []), *wrong], reverse=True)[
            :_MISTAKES
        ]

    def _among(self, batch: Scored, count: int) -> Any:
        """Which rows belong to about so many that are spread over the set."""
        return batch.rows % -(-len(self.data) // count) == 0

    def on_epoch(self) -> Figures:
        self.latest = dict(self.totals)
        return {}
