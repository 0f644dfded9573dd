"""Check a net's gradients, on random examples."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pycl_net import graph
from pycl_net.checks import whole
from pycl_net.data.boxes import as_boxes
from pycl_net.layers import Normalization
from pycl_net.net import EXAMPLES, Net
from pycl_net.training import SGD, Trainer
from pycl_net.trials import reference

TOLERANCE = 0.01
_STEP = 1e-7
"""In float64 this is far above rounding, and too short to cross a ReLU's or a pool's kink."""
_RANDOM_DIRECTIONS = 2
_FLOOR = 1e-4
"""Of the largest tensor's gradient. Below it, a gradient is float32's rounding."""


@dataclass(frozen=True)
class Check:
    name: str
    norm: float
    error: float

    @property
    def passed(self) -> bool:
        return self.error < TOLERANCE


def random_batch(
    net: Net, count: int, random: np.random.Generator
) -> tuple[NDArray[np.float32], Any]:
    """Examples that come out of any normalisation with a deviation of 1, and targets."""
    x = random.standard_normal((count, *net.shape))
    if isinstance(first := net.layers[min(1, len(net.layers) - 1)], Normalization):
        scale = np.reshape(first.scale, (-1, 1, 1))
        x = x / np.where(scale == 0, 1, scale) + np.reshape(first.centre, (-1, 1, 1))
    y: Any = random.integers(net.loss.class_count(net.output_shape), size=count)
    if net.task == "detect":
        y = as_boxes(np.column_stack([y, random.uniform(0.2, 0.4, (count, 4))])[:, None])
    elif net.task != "classify":
        y = random.random((count, net.output_shape.entry_size))
    return x.astype(np.float32), y


def gradcheck(net: Net, examples: int = 4, seed: int = 0) -> list[Check]:
    """Each trained tensor's gradient from the device, against finite differences of the loss.

    Those are taken in float64, along the gradient itself and along random directions. The net is
    left as it is; of an ensemble, the first member is checked.
    """
    random, model, prefix = np.random.default_rng(seed), net.model(), net.members[0].prefix
    weights = {name: model.weights[prefix + name] for name in net.stack.parameters}
    for name in net.members[0].trained.nodes:
        # Zero biases would leave values exactly on a kink, where there is no slope to find.
        weights[name] = weights[name] + 0.01 * (weights[name].std() or 1) * random.standard_normal(
            weights[name].shape, np.float32
        )
    net = Net.of(replace(model, ensemble=1, weights=weights), device=net.device, target=net.target)
    stepper = Trainer(net, SGD(0), whole("examples", examples)).stepper
    (x, y), gradients = random_batch(net, examples, random), stepper.gradients
    (piece,) = gradients.pieces(
        np.arange(examples), y, gradients.draw(random, random.random(examples, np.float32))
    )
    variables = net.members[0].variables
    known = {
        variables[name]: x.astype(np.float64).reshape(variables[name].shape)
        for name, x in net.weights().items()
    }
    float(stepper(iter([x]), [piece], examples, 0, borrow=False))
    found = stepper.updaters[0].gradients.read()

    loss, given = gradients.graph(y)[0][0], {EXAMPLES: x, **piece.feeds}
    values = reference.evaluate_all([loss], given, examples, known)

    def slope(variable: graph.Node, direction: NDArray[Any]) -> float:
        changed = {variable}
        for node in graph.ancestry([loss]):
            changed |= {node} if changed.intersection(node.inputs) else set()
        moved = {node: value for node, value in values.items() if node not in changed}
        moved[variable] = values[variable] + _STEP * direction
        difference = reference.evaluate_all([loss], given, examples, moved)[loss] - values[loss]
        return float(difference.item() / _STEP / net.loss.total_weight(y))

    norms = {name: float(np.linalg.norm(gradient)) for name, gradient in found.items()}
    checks = []
    for name, gradient in found.items():
        directions = [
            gradient / (norms[name] or 1),
            *random.standard_normal((_RANDOM_DIRECTIONS, *gradient.shape)),
        ]
        errors = [
            abs(slope(variables[name], each) - float((each * gradient).sum()))
            for each in directions
        ]
        checks.append(
            Check(
                name,
                norms[name],
                float(np.max(errors)) / (max(norms[name], _FLOOR * max(norms.values())) or _FLOOR),
            )
        )
    return checks
