"""The second half of a step: from one set of weights' gradients to its new values."""

from pycl_net import graph
from pycl_net.compiler import Plan, Store
from pycl_net.graph import Node
from pycl_net.net import Member, Net
from pycl_net.training.optimizers import Optimizer, Step


class Updater:
    """Holds a member's gradients, optimizer state and moving average on the device."""

    def __init__(
        self,
        net: Net,
        member: Member,
        optimizer: Optimizer,
        clip_norm: float | None,
        average: float | None,
    ) -> None:
        self._member = member
        self.gradients = member.trained.zeros_like()
        self.states: dict[str, Store] = {}
        weight, gradient = member.trained.flat, self.gradients.flat
        if clip_norm is not None:
            norm = graph.sqrt(graph.channel_sum(gradient * gradient))
            gradient = gradient * graph.minimum(clip_norm / (norm + 1e-6), 1)

        self._step = Step(self._state)
        updates = {
            weight: graph.expand(optimizer.update(weight, gradient, self._step), weight.shape)
        }
        updates |= self._step.updates
        self._swap: Plan | None = None
        self._averaging = False
        self._held: int | None = None
        """While the net holds the average, the version of the weights that it became."""
        if average is not None or self._step.deployed is not None:
            # The first step starts the average off at the weights themselves.
            decay = self._step.scalar(lambda _: (average or 0) * self._averaging)
            live, fixed = member.trained.zeros_like().flat, member.fixed.zeros_like().flat
            updates[live] = decay * live + (1 - decay) * (self._step.deployed or updates[weight])
            updates[fixed] = decay * fixed + (1 - decay) * member.fixed.flat
            exchange = {
                weight: live,
                live: weight,
                member.fixed.flat: fixed,
                fixed: member.fixed.flat,
            }
            self._swap = Plan(net.device, net.target, 0, updates=exchange)
        self.plan = Plan(net.device, net.target, 0, updates=updates)

    def _state(self, name: str, initial: float) -> Node:
        if name not in self.states:
            self.states[name] = self._member.trained.zeros_like()
            if initial:
                self.states[name].fill(initial)
        return self.states[name].flat

    def update(self, rate: float, number: int, examples: int) -> None:
        scalars = {name: function(number) for name, function in self._step.scalars.items()}
        self.plan.run(examples, {"rate": rate, **scalars})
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

    def _version(self) -> int:
        return int(self._member.trained.flat.detail.version.number)
