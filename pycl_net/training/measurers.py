"""Figures that are worked out from a set's predictions, as its batches go by."""

import os
from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pycl_net.atomic import beside, writable
from pycl_net.checks import whole
from pycl_net.data import Dataset, numpy_files
from pycl_net.errors import SaveError, SettingError
from pycl_net.layers.detection import OVERLAP, decode
from pycl_net.net import Net, Scored
from pycl_net.training import precision

Figures = dict[str, Any]
_PAIRS_LISTED = 20


class Measurer:
    """Subclass this, add to `totals` in `on_batch`, and return figures from `on_epoch`.

    `totals` holds numbers, arrays and lists. It is cleared after each epoch, and checkpoints keep
    it. Before `on_start`, the attributes below are set.

    Attributes:
        net: The net that is measured.
        examples: How many there have been in this epoch.
        leads: Whether this process is the one that writes files.
    """

    tasks: tuple[str, ...] = ("classify", "multilabel", "regress", "detect")
    net: Net
    examples = 0
    leads = True

    def __init__(self, data: Dataset) -> None:
        self.data = data
        self.totals: dict[str, Any] = defaultdict(float)

    def on_start(self) -> None:
        pass

    def on_batch(self, batch: Scored) -> None:
        """The batch has its `rows` in the set, `predictions`, `targets` and `score`."""

    def on_epoch(self) -> Figures:
        return {}

    def on_finish(self) -> None:
        pass


def _labels(batch: Scored) -> NDArray[Any]:
    return np.asarray(batch.targets if batch.targets.ndim == 1 else batch.targets.argmax(1))


class Loss(Measurer):
    def on_batch(self, batch: Scored) -> None:
        self.totals["loss"] += batch.score.total_loss
        self.totals["weight"] += batch.score.weight

    def on_epoch(self) -> Figures:
        return {"loss": self.totals["loss"] / (self.totals["weight"] or 1)}


class Accuracy(Measurer):
    tasks = "classify", "multilabel"

    def on_batch(self, batch: Scored) -> None:
        self.totals["right"] += batch.score.correct

    def on_epoch(self) -> Figures:
        return {"accuracy": self.totals["right"] / self.examples}


class TopK(Measurer):
    """The share whose class is among the `k` likeliest. Of equals, the earlier class wins."""

    tasks = ("classify",)

    def __init__(self, data: Dataset, k: int = 5) -> None:
        super().__init__(data)
        self.k = whole("k", k)

    def on_batch(self, batch: Scored) -> None:
        labels, predictions = _labels(batch)[:, None], batch.predictions
        own, earlier = (
            np.take_along_axis(predictions, labels, 1),
            np.arange(len(predictions.T)) < labels,
        )
        better = np.where(earlier, predictions >= own, predictions > own).sum(1)
        self.totals["right"] += int((better < self.k).sum())

    def on_epoch(self) -> Figures:
        return {f"top{self.k}": self.totals["right"] / self.examples}


class _MeanError(Measurer):
    """In the targets' own units, or for classes between probabilities and 0 or 1."""

    tasks = "classify", "multilabel", "regress"
    name: str
    power: int

    def on_batch(self, batch: Scored) -> None:
        predictions, targets = batch.predictions.astype(np.float64), batch.targets
        if self.net.loss.takes_labels(targets):
            targets = targets[:, None] == np.arange(predictions.shape[1])
        errors = np.abs(predictions - targets.reshape(predictions.shape)) ** self.power
        self.totals["error"] += float(errors.mean()) * len(errors)

    def on_epoch(self) -> Figures:
        return {self.name: self.totals["error"] / self.examples}


class SquaredError(_MeanError):
    name, power = "mse", 2


class AbsoluteError(_MeanError):
    name, power = "mae", 1


class Confusion(Measurer):
    """Rows are true classes, and columns predicted ones. Means skip classes with no examples.

    The matrix is left out for more than `largest` classes; `mistakes` has its largest entries.
    """

    tasks = ("classify",)

    def __init__(self, data: Dataset, largest: int = 100) -> None:
        super().__init__(data)
        self._largest = largest

    def on_batch(self, batch: Scored) -> None:
        # Only the pairs that occur are kept, since there may be many thousands of classes.
        pairs = _labels(batch) * batch.predictions.shape[1] + batch.predictions.argmax(1)
        for pair in pairs.tolist():
            self.totals[str(pair)] += 1

    def on_epoch(self) -> Figures:
        size = len(self.net.class_names)
        pairs, counts = np.array(sorted((int(x), n) for x, n in self.totals.items()), np.int64).T
        true, predicted = np.divmod(pairs, size)
        examples, claimed, right = (
            np.bincount(classes, weights, size)
            for classes, weights in (
                (true, counts),
                (predicted, counts),
                (true, counts * (true == predicted)),
            )
        )
        shares = {
            name: right / np.maximum(1, among)
            for name, among in (
                ("precision", claimed),
                ("recall", examples),
                ("iou", examples + claimed - right),
            )
        }
        wrong = np.column_stack([true, predicted, counts])[true != predicted]
        figures = {
            **{f"mean_{name}": float(each[examples > 0].mean()) for name, each in shares.items()},
            **{name: each.tolist() for name, each in shares.items()},
            "examples": examples.astype(int).tolist(),
            "mistakes": wrong[np.argsort(-wrong[:, 2], kind="stable")[:_PAIRS_LISTED]].tolist(),
        }
        if size <= self._largest:
            matrix = np.zeros((size, size), np.int64)
            matrix[true, predicted] = counts
            figures["matrix"] = matrix.tolist()
        return {"confusion": figures}


class Outputs(Measurer):
    """Writes the latest epoch's predictions to a .npy file, in the order of the set."""

    def __init__(self, data: Dataset, path: str | os.PathLike[str]) -> None:
        super().__init__(data)
        self.path = writable("the outputs' file", path)
        self._partial = beside(self.path, "partial")

    def on_batch(self, batch: Scored) -> None:
        if not self.leads:
            return
        predictions = np.ascontiguousarray(batch.predictions, "<f4")
        try:
            self._partial.touch()
            with self._partial.open("r+b") as file:
                numpy_files.write_header(file, len(self.data), predictions)
                start, each = file.tell(), predictions[0].nbytes
                file.truncate(start + each * len(self.data))
                for row, values in zip(batch.rows.tolist(), predictions, strict=True):
                    file.seek(start + row * each)
                    file.write(values.data)
        except OSError as error:
            raise SaveError(f"{self.path} cannot be written: {error.strerror}") from error

    def on_epoch(self) -> Figures:
        if self.leads and self._partial.exists():
            self._partial.replace(self.path)
        return {}


class AveragePrecision(Measurer):
    """COCO's mAP at an overlap of 0.5, and over 0.5 to 0.95, for boxes above `threshold`."""

    tasks = ("detect",)

    def __init__(self, data: Dataset, threshold: float = 0.01, overlap: float = OVERLAP) -> None:
        super().__init__(data)
        self._limits = threshold, overlap

    def on_batch(self, batch: Scored) -> None:
        classes = len(self.net.class_names)
        for found, truth in zip(
            decode(batch.predictions, *self._limits), batch.targets, strict=True
        ):
            self.totals.setdefault("found", []).append(precision.match(found, truth))
            self.totals["boxes"] += np.bincount(truth[:, 0].astype(np.intp), minlength=classes)

    def on_epoch(self) -> Figures:
        return precision.figures(self.totals["found"], self.totals["boxes"])


def check_task(measurer: Measurer, net: Net) -> None:
    if net.task not in measurer.tasks:
        raise SettingError(
            f"{type(measurer).__name__} measures nets that {' or '.join(measurer.tasks)}, "
            f"and this one is to {net.task}; leave it out"
        )
