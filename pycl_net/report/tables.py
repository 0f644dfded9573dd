"""Layers, devices and checks as lines of text."""

from collections.abc import Iterator, Sequence

from pycl_net.layers import Stack
from pycl_net.recipes.checking import Check
from pycl_net.recipes.summary import Summary
from pycl_net.runtime import DeviceStatus
from pycl_net.text import aligned


def layer_table(stack: Stack) -> Iterator[str]:
    return aligned(stack.table(), right=(2, 3, 4))


def device_table(devices: Sequence[DeviceStatus]) -> Iterator[str]:
    table = [["Number", "GPU index", "Name", "Kind", "Platform", "Driver", "Memory", "Works"]]
    table += (
        [
            str(device.number),
            "-" if device.gpu_index is None else str(device.gpu_index),
            device.name,
            device.kind,
            device.platform,
            device.driver,
            f"{device.memory / 2**30:.1f} GiB",
            "yes" if device.working else "no",
        ]
        for device in devices
    )
    return aligned(table, right=(0, 1, 6))


def summary_lines(summary: Summary) -> Iterator[str]:
    yield f"Weights: {summary.weights / 2**20:,.2f} MB"
    yield f"Training with SGD, batch {summary.batch_size}: {summary.step / 2**20:,.1f} MB"
    if total := sum(seconds for _, seconds in summary.kernels):
        rows = [
            [f"{1e3 * x:.3f}", f"{x / total:.1%}", label]
            for label, x in [*summary.kernels, ("Total", total)]
        ]
        yield ""
        yield from aligned([["ms", "Share", "Kernel"], *rows], right=(0, 1))


def check_table(checks: Sequence[Check]) -> Iterator[str]:
    rows = [
        [x.name, f"{x.norm:.2e}", f"{x.error:.1e}", "pass" if x.passed else "FAIL"] for x in checks
    ]
    return aligned([["Tensor", "Gradient's norm", "Relative error", "Result"], *rows], right=(1, 2))
