"""The nets that are timed, with the weights and the batch that they are timed on."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pycl_net.errors import SettingError
from pycl_net.layers import Input, Layer, Stack, initial_weights, netdef
from pycl_net.recipes.notation import parse_shape

Weights = dict[str, NDArray[np.float32]]


@dataclass(frozen=True)
class Workload:
    name: str
    shape: tuple[int, ...]
    batch_size: int
    netdef: str

    @property
    def layers(self) -> list[Layer]:
        return [Input(*self.shape), *netdef(self.netdef)]

    def weights(self) -> Weights:
        parameters = Stack(self.layers).parameters.values()
        return initial_weights(parameters, np.random.default_rng(0))

    def batch(self) -> tuple[NDArray[np.float32], NDArray[Any]]:
        random, classes = np.random.default_rng(1), Stack(self.layers).rows[-1].shape.channels
        x = random.standard_normal((self.batch_size, *self.shape), np.float32)
        return x, random.integers(classes, size=self.batch_size)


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


def choose_workloads(
    names: Iterable[str],
    layers: str | None,
    shape: str | None,
    batch_size: int | None,
    known: Mapping[str, Workload] = WORKLOADS,
) -> list[Workload]:
    """The named ones and the user's own, or if there are none, all the standard ones."""
    chosen = [known[name] for name in names]
    if layers is not None or shape is not None:
        if not layers or not shape:
            raise SettingError("give both a net and its input: --netdef 8c3-10n --input 3x32x32")
        chosen.append(Workload("custom", parse_shape(shape), 128, layers))
    return [
        replace(workload, batch_size=batch_size or workload.batch_size)
        for workload in chosen or WORKLOADS.values()
    ]
