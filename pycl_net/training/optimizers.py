"""Updaters, each a formula over all the weights at once. They and their defaults are PyTorch's."""

from collections.abc import Callable
from dataclasses import dataclass

from pycl_net import graph
from pycl_net.checks import real, reals, settle
from pycl_net.errors import SettingError
from pycl_net.graph import Node, sqrt


class Step:
    """What a formula can use besides the weights and their gradient."""

    def __init__(self, new_state: Callable[[str, float], Node]) -> None:
        self.rate = graph.scalar("rate")
        """The learning rate, after the schedule."""
        self.examples = graph.examples()
        """How many the batch had. The gradient is that of their mean loss."""
        self.deployed: Node | None = None
        self.scalars: dict[str, Callable[[int], float]] = {}
        self.updates: dict[Node, Node] = {}
        self._new_state = new_state

    def state(self, name: str, initial: float = 0.0) -> Node:
        """One number for each weight, as the last step left it."""
        return self._new_state(name, initial)

    def keep(self, state: Node, value: Node) -> Node:
        """Give a state its value for the next step, and return that value."""
        self.updates[state] = value
        return value

    def average(self, name: str, decay: float, value: Node, initial: float = 0.0) -> Node:
        """Keep and return `decay * state + (1 - decay) * value`."""
        state = self.state(name, initial)
        return self.keep(state, decay * state + (1 - decay) * value)

    def deploy(self, weight: Node) -> Node:
        """Name the weights to validate and save, if they are not those at which it trains."""
        self.deployed = weight
        return weight

    def scalar(self, function: Callable[[int], float]) -> Node:
        """A number that Python works out from the step's number, which counts from 1."""
        name = f"scalar{len(self.scalars)}"
        self.scalars[name] = function
        return graph.scalar(name)


_LIMITS: dict[str, dict[str, float]] = {
    "learning_rate": {"least": 0},
    "weight_decay": {"least": 0},
    "eps": {"least": 0},
    "momentum": {"least": 0, "below": 1},
    "alpha": {"least": 0, "most": 1},
    "rho": {"least": 0, "most": 1},
}


@dataclass(frozen=True)
class Optimizer:
    """Subclass this and write `update` to add an optimizer. Below, w is a weight, g its gradient
    and r the rate. Unless said otherwise, weight decay d first makes g into g + d w.
    """

    learning_rate: float = 0.001

    def __post_init__(self) -> None:
        for name, limits in _LIMITS.items():
            if name in vars(self):
                settle(self, **{name: real(name, getattr(self, name), **limits)})

    def update(self, weight: Node, gradient: Node, step: Step) -> Node:
        """The new weights, in operations of `pycl_net.graph`."""
        raise NotImplementedError


def _decayed(gradient: Node, weight: Node, decay: float) -> Node:
    return gradient + decay * weight if decay else gradient


def _with_momentum(direction: Node, momentum: float, step: Step) -> Node:
    if not momentum:
        return direction
    velocity = step.state("velocity")
    return step.keep(velocity, momentum * velocity + direction)


@dataclass(frozen=True)
class SGD(Optimizer):
    """v = m v + g; w -= r v. With `nesterov`, w -= r (g + m v)."""

    momentum: float = 0.0
    weight_decay: float = 0.0
    nesterov: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.nesterov and not self.momentum:
            raise SettingError("Nesterov's look-ahead needs momentum; give some, such as 0.9")

    def update(self, weight: Node, gradient: Node, step: Step) -> Node:
        gradient = _decayed(gradient, weight, self.weight_decay)
        velocity = _with_momentum(gradient, self.momentum, step)
        return weight - step.rate * (
            gradient + self.momentum * velocity if self.nesterov else velocity
        )


@dataclass(frozen=True)
class Adagrad(Optimizer):
    """q += g²; w -= r g / (√q + eps)."""

    learning_rate: float = 0.01
    weight_decay: float = 0.0
    eps: float = 1e-10

    def update(self, weight: Node, gradient: Node, step: Step) -> Node:
        gradient = _decayed(gradient, weight, self.weight_decay)
        squares = step.state("squares")
        squares = step.keep(squares, squares + gradient * gradient)
        return weight - step.rate * gradient / (sqrt(squares) + self.eps)


@dataclass(frozen=True)
class RMSprop(Optimizer):
    """q = alpha q + (1 - alpha) g²; v = m v + g / (√q + eps); w -= r v."""

    learning_rate: float = 0.01
    alpha: float = 0.99
    eps: float = 1e-8
    weight_decay: float = 0.0
    momentum: float = 0.0

    def update(self, weight: Node, gradient: Node, step: Step) -> Node:
        gradient = _decayed(gradient, weight, self.weight_decay)
        squares = step.average("squares", self.alpha, gradient * gradient)
        return weight - step.rate * _with_momentum(
            gradient / (sqrt(squares) + self.eps), self.momentum, step
        )


@dataclass(frozen=True)
class Adadelta(Optimizer):
    """q = rho q + (1 - rho) g²; s = g √(u + eps) / √(q + eps); w -= r s;
    u = rho u + (1 - rho) s².
    """

    learning_rate: float = 1.0
    rho: float = 0.9
    eps: float = 1e-6
    weight_decay: float = 0.0

    def update(self, weight: Node, gradient: Node, step: Step) -> Node:
        gradient = _decayed(gradient, weight, self.weight_decay)
        squares = step.average("squares", self.rho, gradient * gradient)
        change = gradient * sqrt((step.state("changes") + self.eps) / (squares + self.eps))
        step.average("changes", self.rho, change * change)
        return weight - step.rate * change


@dataclass(frozen=True)
class Adam(Optimizer):
    """v and q average g and g² with the betas; w -= r v̂ / (√q̂ + eps), where x̂ = x / (1 - βᵗ)."""

    betas: tuple[float, float] = (0.9, 0.999)
    eps: float = 1e-8
    weight_decay: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        settle(self, betas=reals("a beta", self.betas, least=0, below=1))
        if len(self.betas) != 2:
            raise SettingError(f"betas is {self.betas}; give two numbers")

    def update(self, weight: Node, gradient: Node, step: Step) -> Node:
        return weight - self._change(_decayed(gradient, weight, self.weight_decay), step)

    def _change(self, gradient: Node, step: Step) -> Node:
        first, second = self.betas
        velocity = step.average("velocity", first, gradient) * step.scalar(
            lambda t: 1 / (1 - first**t)
        )
        squares = step.average("squares", second, gradient * gradient) * step.scalar(
            lambda t: 1 / (1 - second**t)
        )
        return step.rate * velocity / (sqrt(squares) + self.eps)


@dataclass(frozen=True)
class AdamW(Adam):
    """Adam, with the decay kept out of the gradient: w -= r d w."""

    weight_decay: float = 0.01

    def update(self, weight: Node, gradient: Node, step: Step) -> Node:
        return weight * (1 - step.rate * self.weight_decay) - self._change(gradient, step)
