"""Between layers and the part of the netdef language that DeepCL knows."""

import re
from collections.abc import Sequence
from dataclasses import replace

from pycl_net.errors import NetError
from pycl_net.layers import (
    Activation,
    Convolution,
    Dense,
    Dropout,
    Layer,
    MaxPool,
    RandomPatch,
    RandomTranslation,
    netdef,
)

_ACTIVATIONS = "relu", "tanh", "sigmoid", "linear", "elu"


def without_skips(text: str) -> str:
    """DeepCL takes `skip=N` in braces, and then ignores it."""
    return re.sub(r"(?i)(?<={)skip=\d+,?|,skip=\d+", "", text)


def parse(text: str) -> list[Layer]:
    return netdef(without_skips(text))


def plain(layers: Sequence[Layer]) -> list[Layer]:
    """Without names, so that two spellings of one net are equal."""
    return [replace(layer, name=None, frozen=False) for layer in layers]


def spell(layers: Sequence[Layer]) -> str:
    """A netdef from which DeepCL builds these layers."""
    tokens: list[str] = []
    for index, (layer, bare) in enumerate(zip(layers, plain(layers), strict=True)):
        before, is_last = layers[index - 1] if index else None, index == len(layers) - 1
        # It has no token of its own, and a last dense layer takes no activation in braces.
        takes_option = isinstance(before, Convolution if is_last else Convolution | Dense)
        if bare == Activation("scaledtanh") and takes_option:
            start, braces = tokens[-1].removesuffix("}"), tokens[-1].endswith("}")
            tokens[-1] = start + ("," if braces else "{") + "scaledtanh}"
        # Whatever the token leaves out, such as a stride, shows when it is read back.
        elif (token := _token(layer)) and netdef(token) == [bare]:
            tokens.append(token)
        else:
            raise NetError(f"DeepCL's format cannot hold the layer {layer.name}, {layer!r}")
    return "-".join(tokens)


def _token(layer: Layer) -> str | None:
    match layer:
        case Convolution(filters=filters, size=(size, _), padding=(padding, _)):
            return f"{filters}c{size}{'z' if padding and size % 2 else ''}"
        case Dense():
            return f"{layer.outputs}n{'' if layer.bias else '{nobias}'}"
        case MaxPool(size=(size, _)):
            return f"mp{size}"
        case RandomPatch(size=(size, _)):
            return f"rp{size}"
        case RandomTranslation():
            return f"rt{layer.distance}"
        case Dropout():
            return "drop"
        case Activation() if layer.function in _ACTIVATIONS:
            return layer.function
    return None
