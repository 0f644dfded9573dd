"""Run graphs in evaluation mode over any number of examples, a batch at a time."""

import functools
import threading
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pycl_net import graph
from pycl_net.compiler import Feeder, Floats, Plan, Results, Target
from pycl_net.data import Examples
from pycl_net.data.loader import read_ahead
from pycl_net.graph import Node
from pycl_net.layers import Score, Stack
from pycl_net.layers.moves import MOVES, move, moves_feed
from pycl_net.net.views import Views
from pycl_net.runtime import Device

EXAMPLES = "x"
_LARGEST_BATCH = 128
_LARGEST_TENSOR = 1 << 25
"""How many values one layer may have for a batch."""

Feeds = Callable[[slice], Mapping[str, Any]]
"""What a graph needs for some rows, besides the examples."""


class Scored(NamedTuple):
    """A batch after its forward pass. `predictions` is None unless they were asked for."""

    rows: Any
    predictions: Any
    targets: Any
    score: Score


def flattened(result: Floats) -> Floats:
    return result[:, :, 0, 0] if result.shape[2:] == (1, 1) else result


class Runner:
    """Keeps a plan for each key and size of batch."""

    def __init__(self, device: Device, target: Target, stack: Stack) -> None:
        self._device, self._target, self._stack = device, target, stack
        self.lock = threading.RLock()
        """Held while work is queued, since a plan's buffers serve one batch at a time."""
        fitting = _LARGEST_TENSOR // max(row.shape.entry_size for row in stack.rows)
        self.largest_batch = min(_LARGEST_BATCH, 1 << (fitting // 2).bit_length())
        self.plans: dict[Hashable, Plan] = {}

    def feeder(self, x: Examples, *, stay: bool = False) -> Feeder:
        stay = stay and getattr(x, "steady", True)
        return Feeder(self._device, self._target, x, functools.partial(read_ahead, x), stay=stay)

    def batches(self, count: int) -> list[slice]:
        size = self._size(count)
        return [slice(start, min(start + size, count)) for start in range(0, count, size)]

    def run(
        self,
        key: Hashable,
        build: Callable[[Node], Sequence[Node]],
        feeder: Feeder,
        batches: Sequence[slice],
        feeds: Feeds = lambda rows: {},
    ) -> Iterator[Results]:
        """`build` gives the outputs from the examples."""
        plan = self.plan(key, len(feeder.x), lambda: build(self._examples()))
        queued: list[Results] = []
        for rows, x in zip(batches, feeder.batches(batches), strict=True):
            with self.lock:
                batch, count = {EXAMPLES: x, **feeds(rows)}, rows.stop - rows.start
                queued.append(plan(batch, count, wait=rows is batches[-1]))
            # The device has the next batch to work on while the caller waits for this one.
            if len(queued) > 1:
                yield queued.pop(0)
        yield from queued

    def run_views(
        self,
        key: Hashable,
        forward: Callable[[Node], Node],
        combine: Callable[[Sequence[Node]], Sequence[Node]],
        views: Views,
        feeder: Feeder,
        batches: Sequence[slice],
        feeds: Feeds,
    ) -> Iterator[Results]:
        """`combine` gives the outputs from what `forward` makes of each view."""
        names, total = [f"view{number}" for number in range(len(views.moves))], len(feeder.x)
        one = self.plan(
            ("view", views.smooth),
            total,
            lambda: [forward(move(self._examples(), moves_feed(), smooth=views.smooth))],
        )
        shape = self._stack.rows[-1].shape
        every = self.plan(
            (key, len(names)), total, lambda: combine([graph.feed(x, shape) for x in names])
        )
        for rows, x in zip(batches, feeder.batches(batches), strict=True):
            count = rows.stop - rows.start
            with self.lock:
                seen = [
                    one({EXAMPLES: x, MOVES: np.tile(each, (count, 1))}, count, wait=False)
                    for each in views.moves
                ]
                batch = {name: results[0] for name, results in zip(names, seen, strict=True)}
                results = every(batch | dict(feeds(rows)), count)
            yield results

    def plan(self, key: Hashable, examples: int, outputs: Callable[[], Sequence[Node]]) -> Plan:
        size = self._size(examples)
        with self.lock:
            if (key, size) not in self.plans:
                self.plans[key, size] = Plan(self._device, self._target, size, outputs(), keep=True)
            return self.plans[key, size]

    def _examples(self) -> Node:
        return graph.feed(EXAMPLES, self._stack.input_shape)

    def _size(self, examples: int) -> int:
        """A power of two, so that a few plans serve any number of examples."""
        return min(1 << (examples - 1).bit_length(), self.largest_batch)
