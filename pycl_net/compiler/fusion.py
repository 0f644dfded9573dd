"""Divide a graph into kernels, and decide which tensors reach memory.

A convolution or an upload anchors a kernel, and elementwise work on its result joins it as the
epilogue. Other elementwise work is recomputed wherever it is read, unless storing it is cheaper.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from pycl_net.compiler.formulas import COSTLY, ELEMENTWISE
from pycl_net.graph import Node, Shape, Window, ancestry

_FORWARD = frozenset({"convolve", "convolve_channels", "convolve_each_channel"})
CONVOLUTIONS = _FORWARD | {"convolve_transposed"}
SUMS = frozenset({"channel_sum", "channel_mean", "channel_variance"})
POOLS = frozenset({"max_pool", "sum_pool"})
_LOOPS = POOLS | SUMS | {"sum_to", "max_channel", "resample", "reshape", "winner"}
_BY_ADDRESS = frozenset({"per_channel", "channel_vector", "resample", "reshape", "team_sum"})
_ANCHORS = CONVOLUTIONS | {"feed", "filter_gradient", "team_sum"}
_LONGEST_CHAIN = 64


@dataclass(eq=False)
class Group:
    """The work of one kernel. It visits each point of `shape` once and evaluates its members."""

    number: int
    shape: Shape
    anchor: Node | None = None
    pool: Window | None = None
    """Set if the anchor's result is pooled before anything is stored."""
    members: list[Node] = field(default_factory=list)
    stores: list[Node] = field(default_factory=list)
    sums: list[Node] = field(default_factory=list)
    """Reductions over the batch, left as one partial result per worker for a later kernel."""


def in_memory(node: Node) -> bool:
    """Whether the node is there to be read before any kernel runs."""
    if node.operation == "feed":
        return node.shape.entry_size == 1
    return node.operation in ("variable", "array")


def fuse(results: Sequence[Node], assigned: Collection[Node], *, enabled: bool) -> list[Group]:
    """Kernels in the order to run them. `assigned` results overwrite a variable, so come last."""
    return _Fusion(results, assigned, _LONGEST_CHAIN if enabled else 0).groups


class _Fusion:
    def __init__(self, results: Sequence[Node], assigned: Collection[Node], longest: int) -> None:
        order = ancestry(results)
        self.readers: dict[Node, set[Node]] = defaultdict(set)
        changing: set[Node] = set()
        for node in order:
            for source in node.inputs:
                self.readers[source].add(node)
            if node.operation in ("feed", "examples") or changing.intersection(node.inputs):
                changing.add(node)
        # What depends on weights alone goes first, and so never splits an anchor from its epilogue.
        order.sort(key=lambda node: (node in assigned, node in changing))

        self.groups: list[Group] = []
        self.required = set(results)
        self.home: dict[Node, Group] = {}
        self.ready: dict[Node, int] = {}
        """The last group that must have run before the node can be read."""
        self.cost: dict[Node, float] = {}
        self.chain: dict[Node, int] = {}
        self.longest = longest
        for node in order:
            self._place(node, last=node in assigned)
        for node in order:
            self._choose_storage(node)
        self.groups = [group for group in self.groups if group.stores or group.sums]

    def _place(self, node: Node, *, last: bool) -> None:
        ready = self.ready[node] = max((self.ready[x] for x in node.inputs), default=-1)
        self.chain[node] = 1 + max((self.chain[x] for x in node.inputs), default=-1)
        self.cost[node] = self._recomputing_cost(node)
        if in_memory(node):
            return
        if self.chain[node] > self.longest or self._needs_address(node):
            self.required.add(node)

        group: Group | None
        if node.operation in _ANCHORS:
            group = self._open(node.shape, node)
        elif node.operation in SUMS:
            source = node.inputs[0]
            summing = self._joinable(source) or self._map(source.shape, self.ready[source])
            summing.sums.append(node)
            group = self._map(node.shape, max(summing.number, ready - 1))
        elif node.operation == "winner":
            group = self.home[node.inputs[0]]
        elif last:
            latest = len(self.groups) - 1
            group = self._epilogue(node) if ready == latest else None
            group = group or self._map(node.shape, max(ready, latest - 1))
        else:
            group = self._epilogue(node)
            if group is None and (node in self.required or self._worth_storing(node)):
                group = self._map(node.shape, ready)
        if group is not None:
            group.members.append(node)
            self.home[node], self.ready[node], self.cost[node] = group, group.number, 1
            if node.operation not in ELEMENTWISE or self.chain[node] > self.longest:
                self.chain[node] = 0

    def _needs_address(self, node: Node) -> bool:
        """Whether some reader cannot evaluate the node in place, or would do so many times over."""
        for reader in self.readers[node]:
            if reader.operation in _BY_ADDRESS and reader.inputs[0] is node:
                return True
            if reader.operation in CONVOLUTIONS and reader.inputs[1] is node:
                return True
            repeats = reader.operation in ELEMENTWISE and reader.shape != node.shape
            if repeats and self.cost[node] > 1.5:
                return True
        return False

    def _joinable(self, node: Node) -> Group | None:
        """The group in which further work can use the node without loading it."""
        ends_chain = node.operation in ELEMENTWISE and self.chain[node] == 0
        if ends_chain or not self.longest or node.operation in ("filter_gradient", "team_sum"):
            return None
        return self.home.get(node)

    def _epilogue(self, node: Node) -> Group | None:
        """The group that produces the node's latest inputs, if the node can join it."""
        if self.ready[node] < 0:
            return None
        group = self.groups[self.ready[node]]
        latest = [source for source in node.inputs if self.ready[source] == group.number]
        if not all(self._joinable(source) is group for source in latest):
            return None
        if node.operation in ELEMENTWISE:
            return group if node.shape == group.shape else None
        if node.operation in POOLS and self._only_feeds(group, node):
            group.pool, group.shape = node.detail, node.shape
            return group
        return None

    def _only_feeds(self, group: Group, pool: Node) -> bool:
        inside = {*group.members, pool}
        return (
            group.anchor is not None
            and group.anchor.operation in _FORWARD
            and group.pool is None
            and not group.sums
            and pool.detail.tiles
            and pool.detail.taps <= 16
            and self.required.isdisjoint(group.members)
            and all(self.readers[member] <= inside for member in group.members)
        )

    def _open(self, shape: Shape, anchor: Node | None = None) -> Group:
        self.groups.append(Group(len(self.groups), shape, anchor))
        return self.groups[-1]

    def _map(self, shape: Shape, after: int) -> Group:
        """A group with no anchor that runs after group `after`: a recent one, else a new one."""
        if self.longest:
            for group in reversed(self.groups[after + 1 :][-3:]):
                if group.anchor is None and group.shape == shape:
                    return group
        return self._open(shape)

    def _recomputing_cost(self, node: Node) -> float:
        """The cost of evaluating one vector of the node, where loading one costs 1."""
        operation = node.operation
        if in_memory(node):
            return 1
        if operation in _ANCHORS | _LOOPS:
            return math.inf
        if operation == "unpool" and not node.detail.tiles:
            return math.inf
        if operation in ("per_channel", "channel_vector"):
            return 0.05
        # Smaller inputs are mostly in the cache.
        loads = sum(
            self.cost[x] * (1 if x.shape == node.shape else 0.3 if x.shape.batched else 0.02)
            for x in dict.fromkeys(node.inputs)
        )
        return loads + (1 if operation in COSTLY else 0.08 if node.inputs else 0)

    def _worth_storing(self, node: Node) -> bool:
        reads, cost = len(self.readers[node]), self.cost[node]
        return cost == math.inf or (reads - 1) * cost > reads + 1.5

    def _choose_storage(self, node: Node) -> None:
        group = self.home.get(node)
        self.cost[node] = self._recomputing_cost(node)
        if group is None:
            return
        leaves = any(
            self.home.get(reader) is not group and reader not in group.sums
            for reader in self.readers[node]
        )
        if node in self.required or (leaves and self._worth_storing(node)):
            group.stores.append(node)
            self.cost[node] = 1
