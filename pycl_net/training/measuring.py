"""A data set with its measurers, all of which share one forward pass."""

import itertools
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from pycl_net.data import Dataset
from pycl_net.errors import SettingError
from pycl_net.layers import Score
from pycl_net.net import Net, Scored
from pycl_net.team import Team
from pycl_net.training.measurers import AveragePrecision, Figures, Measurer, check_task


class Watch:
    """`data` has been checked against the net."""

    def __init__(self, net: Net, data: Dataset, measurers: Iterable[Measurer], team: Team) -> None:
        self.data, self.measurers, self._net, self._team = data, list(measurers), net, team
        self.feeder = net.runner.feeder(data.x)
        for measurer in self.measurers:
            check_task(measurer, net)
            measurer.net, measurer.leads = net, team.leads
        self.clear()

    def stay(self) -> None:
        """Keep the set on the device, if there is room and one process uses it all."""
        self.feeder = self._net.runner.feeder(self.data.x, stay=self._team.size == 1)

    def clear(self) -> None:
        for measurer in self.measurers:
            measurer.totals.clear()
            measurer.examples = 0

    def see(self, batch: Scored) -> None:
        for measurer in self.measurers:
            measurer.examples += len(batch.rows)
            measurer.on_batch(batch)

    def figures(self, score: Score) -> Figures:
        """The epoch's, after which the measurers start again."""
        figures = {"loss": score.loss, "accuracy": score.accuracy}
        for measurer in self.measurers:
            figures |= measurer.on_epoch() or {}
        self.clear()
        return figures

    def evaluate(
        self, views: str | None = None, between: Callable[[], None] = lambda: None
    ) -> Score:
        """Members of a team take turns at the batches, and each one's measurers see them all."""
        team, score, batches = self._team, Score(), self._net.runner.batches(len(self.data))
        mine = self._net.scored(
            self.feeder,
            self.data.targets(),
            batches[team.rank :: team.size],
            predictions=bool(self.measurers),
            views=views,
        )
        for _, own in itertools.zip_longest(batches[:: team.size], mine):
            for batch in filter(None, team.gather(own)):
                score += batch.score
                if np.isfinite(score.total_loss):
                    self.see(batch)
            between()
        return score

    def state(self) -> list[dict[str, Any]]:
        """The totals so far, for JSON."""
        return [
            {
                name: {"array": x} if isinstance(x, np.ndarray) else x
                for name, x in each.totals.items()
            }
            for each in self.measurers
        ]

    def restore(self, state: Iterable[Mapping[str, Any]], examples: int) -> None:
        for measurer, totals in zip(self.measurers, state, strict=False):
            measurer.examples = examples
            for name, x in totals.items():
                is_array = isinstance(x, dict) and x.keys() == {"array"}
                measurer.totals[name] = np.array(x["array"]) if is_array else x


def by_name(validate: Any, measured: Iterable[Dataset] = ()) -> dict[str, Dataset]:
    """The validation sets, and after them any others that have measurers."""
    named, listed = {}, [validate]
    if validate is None or isinstance(validate, Mapping):
        named, listed = dict(validate or {}), []
    elif isinstance(validate, list | tuple) and all(isinstance(x, Dataset) for x in validate):
        listed = list(validate)
    if "train" in named or "validation" in list(named)[1:]:
        raise SettingError("no validation set can be called train, nor a later one validation")
    for data in [*listed, *measured]:
        if not any(data is known for known in named.values()):
            named[f"validation{len(named) + 1}" if named else "validation"] = data
    return named


def with_usual(net: Net, data: Dataset, measurers: Iterable[Measurer]) -> list[Measurer]:
    """A detector has no accuracy, so its validation always has the average precision."""
    given = list(measurers)
    lacks = net.task == "detect" and not any(isinstance(x, AveragePrecision) for x in given)
    return [AveragePrecision(data), *given] if lacks else given


def as_measurers(given: Iterable[Measurer]) -> list[Measurer]:
    measurers = list(given)
    for measurer in measurers:
        if not isinstance(measurer, Measurer):
            raise SettingError(
                f"{measurer!r} is no measurer; give one such as pycl_net.measurers.Confusion(data)"
            )
    return measurers


def measure(
    net: Net,
    data: Dataset,
    measurers: Iterable[Measurer] = (),
    *,
    views: str | None = None,
    communicator: Any = None,
) -> Figures:
    """The loss, the accuracy and these measurers' figures, from one pass over a set."""
    every = with_usual(net, data, as_measurers(measurers))
    watch = Watch(net, net.check_data(data), every, Team.of(communicator))
    for measurer in every:
        measurer.on_start()
    if not np.isfinite((score := watch.evaluate(views)).total_loss):
        watch.data.check_finite()
        raise SettingError(
            f"the net's loss on {data.name} is not a finite number; check its weights"
        )
    figures = watch.figures(score)
    for measurer in every:
        measurer.on_finish()
    return figures
