"""What is timed: the package's own workloads, and some further ones."""

from dataclasses import dataclass
from pathlib import Path

from pycl_net.recipes.workloads import Workload


@dataclass(frozen=True)
class Job:
    workload: Workload
    training: bool
    onnx_file: Path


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
        (
            "17c3z-res(bn-relu-51c3z-bn-relu-51c3z)-res(bn-relu-101c3zs2-bn-relu-101c3z)-"
            "res(bn-relu-151c3zs2-bn-relu-151c3z)-bn-relu-gap-10n"
        ),
    ),
    "xception": (
        (3, 56, 72),
        24,
        (
            "31c3zs2-bn-relu-63c3z-bn-relu-res(dw3z-91c1-bn-relu-dw3z-91c1-bn-mp3zs2)-"
            "res(relu-dw3z-181c1-bn-relu-dw3z-181c1-bn-mp3zs2)-gap-10n"
        ),
    ),
    "crnn": (
        (1, 32, 100),
        100,
        (
            "21c3z-relu-mp2-43c3z-relu-mp2-85c3z-bn-relu-85c3z-relu-mp2x1-121c3z-bn-relu-mp2x1-"
            "121c2-relu-37n"
        ),
    ),
}
FURTHER = {name: Workload(name, *details) for name, details in _FURTHER.items()}
"""Odd sizes, chosen after the kernels were tuned. To stay a fair test, never tune to them."""
