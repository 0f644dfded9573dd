"""The first half of a step: from a batch, or this process's pieces of it, to the gradients."""

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pycl_net import graph
from pycl_net.compiler import Plan, Store, buffer_sizes
from pycl_net.errors import SettingError, TooLargeError
from pycl_net.graph import Node
from pycl_net.layers import KEYS, TARGETS, Peers, Randomness, RandomPatch, RandomTranslation
from pycl_net.layers.moves import MOVES, move_boxes, moves_feed
from pycl_net.net import EXAMPLES, Net
from pycl_net.team import Team
from pycl_net.training.augmentation import Augmentation

_SHARE, _PORTION, _TOGETHER = "share", "portion", "together"


class Draws(NamedTuple):
    """What chance decides for each example."""

    keys: NDArray[np.float32]
    moves: NDArray[np.float32] | None


class Piece(NamedTuple):
    """What one run of the plan needs, besides the examples themselves."""

    rows: Any
    targets: NDArray[Any]
    feeds: dict[str, Any]
    scalars: dict[str, float]
    counts: bool
    """False for a stand-in, which a member with no share runs so as to keep in step."""


class Gradients:
    """A batch is divided into `parts` that run in turn, and each of those among the team."""

    def __init__(
        self,
        net: Net,
        stores: Sequence[Store],
        augmentation: Augmentation,
        batch_size: int,
        parts: int,
        team: Team,
        *,
        synchronise: bool,
    ) -> None:
        self._net, self._stores, self._augmentation, self._team = net, stores, augmentation, team
        self._batch_size, self._part_size = batch_size, math.ceil(batch_size / parts)
        self._synchronise = synchronise and team.size > 1
        self.size = math.ceil(self._part_size / team.size)
        self.plans: dict[tuple[bool, bool], Plan] = {}
        if net.task == "detect" and len(net.members) > 1:
            raise SettingError("detectors' slots do not correspond, so they cannot be an ensemble")
        moving = (isinstance(layer, RandomPatch | RandomTranslation) for layer in net.layers)
        if net.task == "detect" and any(moving):
            raise SettingError("rt and rp would leave the boxes behind; use --augment shift=PIXELS")

    def draw(self, random: np.random.Generator, keys: NDArray[np.float32]) -> Draws:
        if not self._augmentation.moves:
            return Draws(keys, None)
        count, shape = len(keys) * len(self._net.members), self._net.stack.input_shape
        return Draws(keys, self._augmentation.draw(random, count, shape).reshape(len(keys), -1))

    def shares(self, count: int) -> list[tuple[slice, int]]:
        """This process's places in each part of a batch, and the size of that part."""
        if self._team.size == 1 and count <= self._part_size:
            return [(slice(0, count), count)]
        parts, shares = math.ceil(count / self._part_size), []
        for start, end in itertools.pairwise(count * part // parts for part in range(parts + 1)):
            own = self._team.share(end - start)
            shares.append((slice(start + own.start, start + own.stop), end - start))
        return shares

    def rows(self, batch: NDArray[np.intp]) -> list[NDArray[np.intp]]:
        """Those of each piece."""
        return [batch[x] if x.stop > x.start else batch[:1] for x, _ in self.shares(len(batch))]

    def pieces(self, batch: NDArray[np.intp], y: NDArray[Any], draws: Draws) -> list[Piece]:
        weight, pieces = self._net.loss.total_weight(y[batch]), []
        for rows, (own, together) in zip(self.rows(batch), self.shares(len(batch)), strict=True):
            count = own.stop - own.start
            scalars = {_SHARE: 1 / weight if weight and count else 0.0}
            if self._synchronise:
                scalars |= {_PORTION: count / together, _TOGETHER: together}
            pieces.append(Piece(rows, *self.feeds(rows, y, draws), scalars, count > 0))
        return pieces

    def feeds(
        self, rows: NDArray[np.intp], y: NDArray[Any], draws: Draws
    ) -> tuple[NDArray[Any], dict[str, Any]]:
        """Some examples' targets, after their moves, and the feeds that go with them."""
        net, targets, feeds = self._net, y[rows], {KEYS: draws.keys[rows]}
        if draws.moves is not None:
            feeds[MOVES] = draws.moves[rows]
            if net.task == "detect":
                targets = move_boxes(targets, feeds[MOVES], net.stack.input_shape)
        return targets, feeds | {TARGETS: net.loss.encode(targets, net.output_shape)}

    def plan(self, y: NDArray[Any], *, predictions: bool = False) -> Plan:
        """Its outputs are the fields of a `Score`, and then any predictions."""
        net, key = self._net, (self._net.loss.takes_labels(y), predictions)
        if key not in self.plans:
            outputs, updates = self.graph(y, predictions=predictions)
            try:
                self.plans[key] = Plan(net.device, net.target, self.size, outputs, updates)
            except TooLargeError as error:
                problem = str(error)
            else:
                return self.plans[key]
            raise TooLargeError(self._advice(outputs, updates, problem))
        return self.plans[key]

    def augmented(self, x: Node, random: Randomness, moves: Node, member: int = 0) -> Node:
        return self._augmentation.apply(x, random, moves, member, blank=self._net.task == "detect")

    def graph(
        self, y: NDArray[Any], *, predictions: bool = False
    ) -> tuple[list[Node], dict[Node, Node]]:
        net, random, outputs = self._net, Randomness(), []
        x, moves = graph.feed(EXAMPLES, net.stack.input_shape), moves_feed(len(net.members))
        targets, peers = net.loss.targets_feed(y, net.output_shape), self._peers()
        updates: dict[Node, Node] = {}
        for number, (member, store) in enumerate(zip(net.members, self._stores, strict=True)):
            seen = self.augmented(x, random, moves, number)
            traced = net.stack.trace(seen, member.variables, random, updates, peers)
            outputs.append(traced[net.stack.rows[-1].name])
            terms = net.loss.terms(outputs[-1], targets)
            totals, weights = terms.totals(), member.trained.nodes
            found = graph.gradients(terms.loss, list(weights.values()), graph.scalar(_SHARE))
            updates |= {
                store.nodes[name]: found[node] for name, node in weights.items() if node in found
            }
        if len(outputs) > 1:
            outputs = [net.loss.agree(outputs)]
            totals = net.loss.terms(outputs[0], targets).totals()
        return [*totals, net.loss.predictions(outputs[0])] if predictions else totals, updates

    def _peers(self) -> Peers | None:
        if not self._synchronise:
            return None
        portion, add_up = graph.scalar(_PORTION), self._team.add_up
        return Peers(lambda own: graph.team_sum(own * portion, add_up), graph.scalar(_TOGETHER))

    def _advice(self, outputs: list[Node], updates: dict[Node, Node], problem: str) -> str:
        device, needed = self._net.device, None
        free, size = device.free_memory, self.size
        while size:
            try:
                sizes = buffer_sizes(device, self._net.target, size, outputs, updates)
            except TooLargeError:
                sizes = [2 * free]
            else:
                needed = needed or sum(sizes) * self.size / size
            fits = sum(sizes) < 0.8 * free and max(sizes) <= device.limits.largest_buffer
            if fits and size < self.size:
                break
            size = (1 << (size - 1).bit_length()) // 2
        if needed:
            problem = (
                f"a batch of {self.size:,} needs {needed / 2**20:,.0f} MB beyond the weights, and "
                f"{device.record.name} has {free / 2**20:,.0f} MB left, in buffers of up to "
                f"{device.limits.largest_buffer / 2**20:,.0f} MB"
            )
        if not size:
            return f"{problem}; not even one example fits, so use a smaller image or net"
        size *= self._team.size
        parts = math.ceil(self._batch_size / size)
        return f"{problem}; --batch-size {size} fits, or keep the batch with --accumulate {parts}"
