"""A team's one sum in each step: of the gradients, the running statistics and the score."""

import itertools
from collections.abc import Sequence
from dataclasses import astuple

import numpy as np

from pycl_net.compiler import Store
from pycl_net.layers import SCORE_FIELDS, Score
from pycl_net.net import Net
from pycl_net.team import Team


class Exchange:
    def __init__(self, net: Net, gradients: Sequence[Store], team: Team, votes: int) -> None:
        moving = [name for name, parameter in net.stack.parameters.items() if parameter.moving]
        self._team, self._stores = team, [*gradients, *(member.fixed for member in net.members)]
        sizes = [store.floats(store.nodes) for store in gradients]
        sizes += [member.fixed.floats(moving) for member in net.members]
        self._all = np.empty(sum(sizes) + SCORE_FIELDS + votes, np.float32)
        *self._parts, self._rest = np.split(self._all, list(itertools.accumulate(sizes)))
        self._statistics = self._parts[len(gradients) :]

    def __call__(
        self, score: Score, portion: float, votes: Sequence[int]
    ) -> tuple[Score, list[int]]:
        """`portion` is this member's share of the examples. Votes are added up too."""
        for store, part in zip(self._stores, self._parts, strict=True):
            store.read_start(part)
        for part in self._statistics:
            part[:] *= portion
        self._rest[:] = [*astuple(score), *votes]
        self._team.add_up(self._all)
        for store, part in zip(self._stores, self._parts, strict=True):
            store.write_start(part)
        rest = self._rest.tolist()
        return Score(*rest[:SCORE_FIELDS]), [round(vote) for vote in rest[SCORE_FIELDS:]]
