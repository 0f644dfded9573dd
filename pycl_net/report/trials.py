"""The self-test's and the benchmark's lines. They are printed one by one, so widths are fixed."""

import platform
from collections.abc import Iterator
from importlib.metadata import version

from pycl_net.compiler import Target
from pycl_net.recipes.benchmark import Speed
from pycl_net.recipes.workloads import Workload
from pycl_net.runtime import Device
from pycl_net.text import plain
from pycl_net.trials.selftest import TOLERANCE, Outcome

_SPEED = "{:<9}{:>6}{:>12}{:>13}{:>10}{:>13}{:>13}".format
SPEED_HEADING = _SPEED(
    "Net", "Batch", "Step ms", "Examples/s", "Launches", "Predict ms", "Examples/s"
)


def speed_line(workload: Workload, speed: Speed) -> str:
    step, prediction = (
        (f"{seconds * 1e3:.3f}", f"{workload.batch_size / seconds:,.0f}")
        for seconds in (speed.step, speed.prediction)
    )
    return _SPEED(workload.name, workload.batch_size, *step, speed.launches, *prediction)


def setting_lines(device: Device, target: Target) -> Iterator[str]:
    packages = (f"{name} {version(name)}" for name in ("pycl-net", "pyopencl", "numpy", "mako"))
    limits = (f"{name.replace('_', ' ')} {value}" for name, value in vars(device.limits).items())
    lines = [
        f"Software: {', '.join(packages)}, Python {platform.python_version()}",
        f"System: {platform.platform()}",
        f"Device: {device}",
        f"Identity: {device.fingerprint}",
        f"Limits: {', '.join(limits)}",
        f"Schedule: {'GPU' if target.gpu else 'CPU'}, with {target.lanes} lanes",
        f"Errors are relative to float64 NumPy, and must be below {TOLERANCE:.0e}.",
    ]
    return map(plain, lines)


def outcome_lines(outcome: Outcome) -> Iterator[str]:
    verdict = "ok" if outcome.passed else "FAILED"
    yield f"{verdict:<8}{outcome.name:<24}{outcome.error:>9.1e}{outcome.seconds:>7.1f} s"
    if outcome.problem:
        details = [*outcome.problem.splitlines(), *(f"kernel: {x}" for x in outcome.kernels)]
        yield from (f"        {plain(line)}" for line in details)
