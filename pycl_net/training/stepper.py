"""One step: gradients, piece by piece; their sum over the team; and the update."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from pycl_net.compiler import Results
from pycl_net.layers import SCORE_FIELDS, Score
from pycl_net.net import EXAMPLES, Net, Scored
from pycl_net.net.runner import flattened
from pycl_net.team import Team
from pycl_net.training.exchange import Exchange
from pycl_net.training.gradients import Gradients, Piece
from pycl_net.training.updater import Updater

VOTES = 3
"""How many yes-or-no questions a team can settle in a step."""


class StepLoss:
    """A step's loss, which may still be on the device. `float` waits for it."""

    def __init__(self, runs: list[tuple[Piece, Results]], votes: Sequence[int]) -> None:
        self.votes, self._runs = votes, runs
        self.whole: Score | None = None
        """The team's score."""

    @property
    def score(self) -> Score:
        own = (Score(*x.numbers(SCORE_FIELDS)) for piece, x in self._runs if piece.counts)
        return self.whole or sum(own, Score())

    def scored(self, team: Team) -> Scored:
        """The whole batch, if the step made predictions."""
        own = [(x.rows, flattened(y[SCORE_FIELDS]), x.targets) for x, y in self._runs if x.counts]
        every = [piece for pieces in team.gather(own) for piece in pieces]
        rows, predictions, targets = map(np.concatenate, zip(*every, strict=True))
        return Scored(rows, predictions, targets, self.score)

    def __float__(self) -> float:
        return self.score.loss

    def __format__(self, specification: str) -> str:
        return format(float(self), specification)

    def __repr__(self) -> str:
        return repr(float(self))


class Stepper:
    def __init__(self, net: Net, gradients: Gradients, updaters: list[Updater], team: Team) -> None:
        self._net, self.gradients, self.updaters, self.steps = net, gradients, updaters, 0
        stores = [updater.whole for updater in updaters]
        self._exchange = Exchange(net, stores, team, VOTES) if team.size > 1 else None

    def __call__(
        self,
        xs: Iterator[Any],
        pieces: list[Piece],
        examples: int,
        rate: float,
        *,
        borrow: bool,
        predictions: bool = False,
        votes: Sequence[int] = (0,) * VOTES,
    ) -> StepLoss:
        """`xs` gives the examples of each piece in turn. `examples` counts the whole batch's."""
        with self._net.lock:
            plan, runs = self.gradients.plan(pieces[0].targets, predictions=predictions), []
            for updater in self.updaters:
                updater.release_average()
            for number, piece in enumerate(pieces):
                uploads = plan.upload({EXAMPLES: next(xs), **piece.feeds}, borrow=borrow)
                plan.run(len(piece.targets), piece.scalars)
                for updater in self.updaters:
                    updater.accumulate(first=number == 0)
                if self._exchange is None and piece is pieces[-1]:
                    self._update(rate, examples)
                runs.append((piece, plan.download(uploads)))
            loss = StepLoss(runs, votes)
            if self._exchange is not None:
                own = loss.score
                loss.whole, loss.votes = self._exchange(own, own.examples / examples, votes)
                self._update(rate, examples)
            return loss

    def _update(self, rate: float, examples: int) -> None:
        self.steps += 1
        for updater in self.updaters:
            updater.update(rate, self.steps, examples)
