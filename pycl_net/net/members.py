"""A net's weights on its device."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from pycl_net.compiler import Floats, Store
from pycl_net.errors import NetError
from pycl_net.graph import Node
from pycl_net.layers import Stack
from pycl_net.runtime import Device


@dataclass(frozen=True)
class Member:
    """One set of weights for the layers. An ensemble has several."""

    prefix: str
    trained: Store
    fixed: Store

    @property
    def variables(self) -> dict[str, Node]:
        return self.trained.nodes | self.fixed.nodes


def make_member(prefix: str, stack: Stack, device: Device, lanes: int) -> Member:
    # Running statistics come first, so that a team can exchange them in one piece.
    parameters = sorted(stack.parameters.values(), key=lambda each: not each.moving)
    trained, fixed = (
        Store(device, lanes, {x.name: x.graph_shape for x in parameters if x.trained is wanted})
        for wanted in (True, False)
    )
    return Member(prefix, trained, fixed)


def read_weights(members: Sequence[Member], stack: Stack) -> dict[str, Floats]:
    weights = {}
    for member in members:
        stored = member.trained.read() | member.fixed.read()
        for name, parameter in stack.parameters.items():
            weights[member.prefix + name] = stored[name].reshape(parameter.shape)
    return weights


def write_weights(
    members: Sequence[Member], stack: Stack, weights: Mapping[str, ArrayLike]
) -> None:
    shapes = {
        member.prefix + name: parameter.shape
        for member in members
        for name, parameter in stack.parameters.items()
    }
    if shapes.keys() != weights.keys():
        missing = ", ".join(name for name in shapes if name not in weights) or "none"
        unknown = ", ".join(str(name) for name in weights if name not in shapes) or "none"
        raise NetError(f"the weights do not fit the net; missing: {missing}; unknown: {unknown}")
    arrays = {}
    for name, shape in shapes.items():
        try:
            arrays[name] = np.asarray(weights[name], np.float32)
        except (TypeError, ValueError) as error:
            raise NetError(f"{name} is not an array of numbers ({error})") from error
        if arrays[name].shape != shape:
            raise NetError(f"{name} has shape {arrays[name].shape}, but the net needs {shape}")
    for member in members:
        for store in member.trained, member.fixed:
            store.write({name: arrays[member.prefix + name] for name in store.nodes})
