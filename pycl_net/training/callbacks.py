"""What `fit` tells its caller."""

from collections.abc import Iterable, Sequence
from typing import Any

from pycl_net import markup
from pycl_net.checks import instance
from pycl_net.layers import Score
from pycl_net.training.measurers import Measurer

Epoch = dict[str, Any]
"""`epoch`, `seconds`, `learning_rate`, and each set's figures, such as `validation_accuracy`."""


class History(list[Epoch]):
    def _repr_html_(self) -> str:
        return markup.curves(self)


class StopTraining(Exception):  # noqa: N818 (it is no error)
    """A callback raises this to end `fit`, which then returns as usual."""


class Callback:
    """Subclass this to watch `fit`."""

    measurers: Sequence[Measurer] = ()
    """Any that it needs."""

    def on_start(self, history: History) -> None:
        """`history` has the epochs of any checkpoint that was resumed, and grows with the run."""

    def on_batch(self, epoch: int, score: Score) -> None:
        """`score` covers the epoch's finished batches."""

    def on_epoch(self, record: Epoch) -> None:
        """The net holds the weights that were validated."""

    def on_finish(self) -> None:
        """The net holds the weights that it will keep."""


def as_callbacks(given: Callback | Iterable[Callback]) -> list[Callback]:
    listed = given if isinstance(given, Iterable) else [given]
    return [instance("a callback", x, Callback, "a subclass of pycl_net.Callback") for x in listed]
