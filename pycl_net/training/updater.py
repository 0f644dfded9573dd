"""The second half of a step: from one set of weights' gradients to its new values."""

from collections.abc import Mapping

import numpy as np

from pycl_net import graph
from pycl_net.compiler import Floats, Plan, Store
from pycl_net.graph import Node
from pycl_net.net import Member, Net
from pycl_net.training.optimizers import Optimizer, Step

_FIRST = "first"


class Updater:
    """Holds a member's gradients, optimizer state and moving average on the device."""

    def __init__(
        self,
        net: Net,
        member: Member,
        optimizer: Optimizer,
        clip_norm: float | None,
        average: float | None,
        *,
        accumulates: bool,
        first_rate: float,
    ) -> None:
        self._member = member
        self.gradients = self.whole = member.trained.zeros_like()
        """Those of the latest piece of a batch, and their sum over its pieces."""
        self._adding: Plan | None = None
        if accumulates:
            self.whole = member.trained.zeros_like()
            before = graph.where_greater(graph.scalar(_FIRST), 0, 0, self.whole.flat)
            total = {self.whole.flat: before + self.gradients.flat}
            self._adding = Plan(net.device, net.target, 0, updates=total)
        weight, gradient = member.trained.flat, self.whole.flat
        if clip_norm is not None:
            norm = graph.sqrt(graph.channel_sum(gradient * gradient))
            gradient = gradient * graph.minimum(clip_norm / (norm + 1e-6), 1)

        stores: dict[str, Store] = {}

        def state(name: str, initial: float) -> Node:
            if name not in stores:
                stores[name] = member.trained.zeros_like()
                if initial:
                    stores[name].fill(initial)
            return stores[name].flat

        step, self._stores = Step(state), stores
        if first_rate != 1:
            step.rate *= _rate_factors(member.trained, first_rate).flat
        updates = {weight: graph.expand(optimizer.update(weight, gradient, step), weight.shape)}
        updates |= step.updates
        self._scalars, self._average = step.scalars, average or 0.0
        self._swap: Plan | None = None
        self._averaging = False
        self._held: int | None = None
        """While the net holds the average, the version of the weights that it became."""
        if average is not None or step.deployed is not None:
            stores["other statistics"] = member.fixed.zeros_like()
            decay, fixed = graph.scalar("decay"), stores["other statistics"].flat
            live = state("other weights", 0)
            updates[live] = decay * live + (1 - decay) * (step.deployed or updates[weight])
            updates[fixed] = decay * fixed + (1 - decay) * member.fixed.flat
            exchange = {
                weight: live,
                live: weight,
                member.fixed.flat: fixed,
                fixed: member.fixed.flat,
            }
            self._swap = Plan(net.device, net.target, 0, updates=exchange)
        self.plan = Plan(net.device, net.target, 0, updates=updates)

    def accumulate(self, *, first: bool) -> None:
        if self._adding is not None:
            self._adding.run(0, {_FIRST: first})

    def update(self, rate: float, number: int, examples: int) -> None:
        scalars = {name: function(number) for name, function in self._scalars.items()}
        # The first step starts the average off at the weights themselves.
        self.plan.run(examples, {"rate": rate, "decay": self._average * self._averaging, **scalars})
        self._averaging = True

    def hold_average(self) -> None:
        """Exchange the weights and their moving average, if there is one."""
        if self._swap is not None and self._averaging and self._held is None:
            self._swap.run()
            self._held = self._version()

    def release_average(self) -> None:
        """Undo `hold_average`. Weights that were set meanwhile stay, and start a new average."""
        if self._swap is not None and self._held is not None:
            if self._held == self._version():
                self._swap.run()
            else:
                self._averaging = False
            self._held = None

    def state(self) -> dict[str, Floats]:
        """All that it keeps, as it is while the net holds the average."""
        return {
            f"{kind}/{self._member.prefix}{name}": array
            for kind, store in self._stores.items()
            for name, array in store.read().items()
        }

    def restore(self, state: Mapping[str, Floats], *, stepped: bool) -> None:
        """The inverse of `state`, once the net has the weights that went with it."""
        for kind, store in self._stores.items():
            store.write(
                {name: state[f"{kind}/{self._member.prefix}{name}"] for name in store.nodes}
            )
        self._averaging = stepped
        self._held = self._version() if stepped and self._swap is not None else None

    def _version(self) -> int:
        return int(self._member.trained.flat.detail.version.number)


def _rate_factors(weights: Store, first: float) -> Store:
    """They rise by one ratio at each convolution or dense layer, from `first` to 1."""
    shapes = {name: node.shape for name, node in weights.nodes.items()}
    depths = np.cumsum([shape.entry_size > 1 for shape in shapes.values()]).clip(1)
    factors, store = first ** ((depths[-1] - depths) / max(1, depths[-1] - 1)), weights.zeros_like()
    store.write(
        {
            name: np.full(shapes[name], x, np.float32)
            for name, x in zip(shapes, factors, strict=True)
        }
    )
    return store
