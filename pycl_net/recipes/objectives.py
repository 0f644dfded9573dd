"""The loss for each task."""

from collections.abc import Callable

import numpy as np

from pycl_net.checks import entry
from pycl_net.data import Dataset
from pycl_net.layers import BinaryCrossEntropy, CrossEntropy, Detection, Huber, Loss, SquaredError
from pycl_net.recipes.notation import blaming, number
from pycl_net.recipes.settings import Settings

REGRESSION_LOSSES: dict[str, type[SquaredError | Huber]] = {"squared": SquaredError, "huber": Huber}


def _classification(settings: Settings, train: Dataset, outputs: int) -> Loss:
    text, weights = settings.class_weights, None
    if text == "balanced":
        y = train.targets()
        counts = np.bincount(y, minlength=outputs)[:outputs] if train.has_labels else y.sum(0)
        even = counts.sum() / max(1, int(np.count_nonzero(counts)))
        weights = tuple(even / np.where(counts > 0, counts, even))
    elif text is not None:
        with blaming("class_weights", text):
            weights = tuple(map(number, text.split(",")))
    return CrossEntropy(settings.label_smoothing or 0.0, weights)


def _regression(settings: Settings, train: Dataset, _outputs: int) -> Loss:
    kind = entry("loss", settings.loss or "squared", REGRESSION_LOSSES)
    if settings.huber_delta is None:
        return kind.fit(train)
    return kind.fit(train, delta=settings.huber_delta)


TASKS: dict[str, Callable[[Settings, Dataset, int], Loss]] = {
    "classify": _classification,
    "multilabel": lambda *_: BinaryCrossEntropy(),
    "regress": _regression,
    "detect": lambda _, train, __: Detection(len(train.classes or ())),
}


def output_count(train: Dataset, task: str | None) -> int:
    """For any task but detection."""
    count = len(train.classes or ()) if train.has_labels else train.targets()[0].size
    return max(count, 2) if task == "classify" else count


def make_loss(settings: Settings, train: Dataset, outputs: int) -> Loss:
    reason = f"with --task {settings.task}; leave it out"
    if settings.task != "classify":
        settings.refuse("label_smoothing", "class_weights", because=reason)
    if settings.task != "regress":
        settings.refuse("loss", because=f"{reason}, or give --task regress")
    if settings.task != "detect":
        settings.refuse("slots", because=reason)
    if settings.loss != "huber":
        settings.refuse("huber_delta", because="without --loss huber; give that too")
    return entry("task", settings.task, TASKS)(settings, train, outputs)
