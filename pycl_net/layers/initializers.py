"""The weights that training starts from."""

import math
from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import NDArray

from pycl_net.checks import entry
from pycl_net.layers.base import Parameter

Initializer = Callable[[Parameter, int, np.random.Generator], NDArray[np.float32]]


def _he(parameter: Parameter, fan_in: int, random: np.random.Generator) -> NDArray[np.float32]:
    """Normal weights of variance 2 / fan-in, and zero biases."""
    if parameter.name.endswith(".bias"):
        return np.zeros(parameter.shape, np.float32)
    return random.standard_normal(parameter.shape, np.float32) * np.float32(math.sqrt(2 / fan_in))


def _within(limit: Callable[[int], float]) -> Initializer:
    """DeepCL's: weights and biases uniform within a limit, for which a bias counts as an input."""

    def draw(parameter: Parameter, fan_in: int, random: np.random.Generator) -> NDArray[np.float32]:
        bound = limit(fan_in + parameter.has_bias)
        return random.uniform(-bound, bound, parameter.shape).astype(np.float32)

    return draw


USUAL_INITIALIZER = "he"
INITIALIZERS: dict[str, Initializer] = {
    "he": _he,
    "original": _within(lambda inputs: math.sqrt(3 / inputs)),
    "uniform": _within(lambda inputs: 1 / inputs),
}


def initial_weights(
    parameters: Iterable[Parameter], random: np.random.Generator, method: str = USUAL_INITIALIZER
) -> dict[str, NDArray[np.float32]]:
    draw = entry("initializer", method, INITIALIZERS)
    return {
        parameter.name: np.full(parameter.shape, parameter.fill, np.float32)
        if parameter.fan_in is None
        else draw(parameter, parameter.fan_in, random)
        for parameter in parameters
    }
