"""The nets that are timed, with the weights and the batch that every contender is given."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import pycl_net as pn
from pycl_net.layers import Stack, initial_weights

Weights = dict[str, NDArray[np.float32]]


@dataclass(frozen=True)
class Workload:
    name: str
    shape: tuple[int, ...]
    batch_size: int
    netdef: str

    @property
    def layers(self) -> list[pn.Layer]:
        return [pn.Input(*self.shape), *pn.netdef(self.netdef)]

    @property
    def convolutional(self) -> bool:
        kinds = pn.Convolution, pn.DepthwiseConvolution
        return any(isinstance(layer, kinds) for layer in Stack(self.layers).layers)

    def weights(self) -> Weights:
        parameters = Stack(self.layers).parameters.values()
        return initial_weights(parameters, "he", np.random.default_rng(0))

    def batch(self) -> tuple[NDArray[np.float32], NDArray[Any]]:
        random, classes = np.random.default_rng(1), Stack(self.layers).rows[-1].shape.channels
        x = random.standard_normal((self.batch_size, *self.shape), np.float32)
        return x, random.integers(classes, size=self.batch_size)


@dataclass(frozen=True)
class Job:
    workload: Workload
    training: bool
    onnx_file: Path


def _stage(channels: int, stride: int) -> str:
    blocks = (f"res({channels}c3zs{first}-bn-relu-{channels}c3z-bn)-relu" for first in (stride, 1))
    return "-".join(blocks)


_RESNET = f"{_stage(64, 1)}-{_stage(128, 2)}-{_stage(256, 2)}-{_stage(512, 2)}"
_VGG = "2*(32c3z-bn-relu)-mp2-2*(64c3z-bn-relu)-mp2-2*(128c3z-bn-relu)-mp2-10n"
_MOBILE = (
    "32c3zs2-bn-relu-dw3z-bn-relu-64c1-bn-relu-dw3zs2-bn-relu-128c1-bn-relu-"
    "dw3z-bn-relu-128c1-bn-relu-dw3zs2-bn-relu-256c1-bn-relu-gap-100n"
)
WORKLOADS = {
    workload.name: workload
    for workload in (
        Workload("lenet", (1, 28, 28), 128, "8c5z-relu-mp2-16c5z-relu-mp3-150n-tanh-10n"),
        Workload("norb", (2, 96, 96), 128, "8c5-relu-mp4-24c6-relu-mp3-80c6-relu-5n"),
        Workload("go", (7, 19, 19), 128, "12*(32c5z-relu)-500n-tanh-361n"),
        Workload("vgg", (3, 32, 32), 128, _VGG),
        Workload("resnet18", (3, 224, 224), 32, f"64c7zs2-bn-relu-mp3zs2-{_RESNET}-gap-1000n"),
        Workload("mobile", (3, 96, 96), 64, _MOBILE),
        Workload("mlp", (1, 28, 28), 128, "512n-relu-256n-relu-10n"),
    )
}

_FURTHER = {
    "vgg8": (
        (3, 44, 36),
        50,
        "2*(27c3z-relu)-mp2-2*(55c3z-relu)-mp2-2*(109c3z-relu)-mp2-201n-relu-10n",
    ),
    "zf": (
        (3, 100, 132),
        24,
        "49c7s2-relu-mp3s2-125c5z-relu-mp3s2-2*(189c3z-relu)-125c3z-relu-mp3s2-301n-relu-40n",
    ),
    "dcgan": ((3, 48, 64), 100, "33c4s2-leakyrelu-65c4s2-bn-leakyrelu-129c4s2-bn-leakyrelu-2n"),
    "wrn": (
        (3, 28, 36),
        50,
        "17c3z-res(bn-relu-51c3z-bn-relu-51c3z)-res(bn-relu-101c3zs2-bn-relu-101c3z)-"
        "res(bn-relu-151c3zs2-bn-relu-151c3z)-bn-relu-gap-10n",
    ),
    "xception": (
        (3, 56, 72),
        24,
        "31c3zs2-bn-relu-63c3z-bn-relu-res(dw3z-91c1-bn-relu-dw3z-91c1-bn-mp3zs2)-"
        "res(relu-dw3z-181c1-bn-relu-dw3z-181c1-bn-mp3zs2)-gap-10n",
    ),
    "crnn": (
        (1, 32, 100),
        100,
        "21c3z-relu-mp2-43c3z-relu-mp2-85c3z-bn-relu-85c3z-relu-mp2x1-121c3z-bn-relu-mp2x1-"
        "121c2-relu-37n",
    ),
}
FURTHER = {name: Workload(name, *details) for name, details in _FURTHER.items()}
"""Odd sizes, chosen after the kernels were tuned. To stay a fair test, never tune to them."""
