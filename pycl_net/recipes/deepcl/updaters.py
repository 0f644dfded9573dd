"""DeepCL's trainers. Below, g is the gradient of the loss summed over the batch, not averaged."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from pycl_net.graph import Node, sqrt
from pycl_net.training import Optimizer, Step


@dataclass(frozen=True)
class _Summed(Optimizer):
    def update(self, weight: Node, gradient: Node, step: Step) -> Node:
        return self._apply(weight, gradient * step.examples, step)

    def _apply(self, weight: Node, gradient: Node, step: Step) -> Node:
        raise NotImplementedError


@dataclass(frozen=True)
class _SGD(_Summed):
    """v = m v - r g; w = (w + v)(1 - d)."""

    momentum: float = 0.0
    decay: float = 0.0

    def _apply(self, weight: Node, gradient: Node, step: Step) -> Node:
        return (weight + self._velocity(gradient, step)) * (1 - self.decay)

    def _velocity(self, gradient: Node, step: Step) -> Node:
        if not self.momentum:
            return -step.rate * gradient
        velocity = step.state("velocity")
        return step.keep(velocity, self.momentum * velocity - step.rate * gradient)


class _Nesterov(_SGD):
    """g is taken at w + m v; v = m v - r g; w += v. The net trains at w + m v, and keeps w."""

    def _apply(self, weight: Node, gradient: Node, step: Step) -> Node:
        kept = step.deploy(weight - step.rate * gradient)
        return kept + self.momentum * self._velocity(gradient, step)


class _Adagrad(_Summed):
    """q += g², from 1e-6; w -= r g / √q."""

    def _apply(self, weight: Node, gradient: Node, step: Step) -> Node:
        squares = step.state("squares", 1e-6)
        return weight - step.rate * gradient / sqrt(
            step.keep(squares, squares + gradient * gradient)
        )


class _RMSprop(_Summed):
    """q = 0.9 q + 0.1 g², from 1e-7; w -= r g / √q."""

    def _apply(self, weight: Node, gradient: Node, step: Step) -> Node:
        squares = step.average("squares", 0.9, gradient * gradient, 1e-7)
        # Where there is never a gradient, q falls to zero.
        return weight - step.rate * gradient / sqrt(squares + 1e-37)


@dataclass(frozen=True)
class _Adadelta(_Summed):
    """q = rho q + (1 - rho) g²; s = -g √(u / (q + 1e-7)); w += s; u = rho u + (1 - rho) s².
    q and u start from 1e-7.
    """

    rho: float = 0.9

    def _apply(self, weight: Node, gradient: Node, step: Step) -> Node:
        squares = step.average("squares", self.rho, gradient * gradient, 1e-7)
        change = -gradient * sqrt(step.state("changes", 1e-7) / (squares + 1e-7))
        step.average("changes", self.rho, change * change)
        return weight + change


class Updater(NamedTuple):
    make: Callable[..., Optimizer]
    keys: tuple[str, ...]
    """The options that it takes, in order."""


UPDATERS = {
    "sgd": Updater(_SGD, ("learningrate", "momentum", "weightdecay")),
    "anneal": Updater(lambda rate, _: _SGD(rate), ("learningrate", "anneal")),
    "nesterov": Updater(_Nesterov, ("learningrate", "momentum")),
    "adagrad": Updater(_Adagrad, ("learningrate",)),
    "rmsprop": Updater(_RMSprop, ("learningrate",)),
    "adadelta": Updater(lambda rho: _Adadelta(1, rho), ("rho",)),
}
