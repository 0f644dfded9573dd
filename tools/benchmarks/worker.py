"""What runs inside a contender's own process."""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.contenders import Contender
from benchmarks.machine import peak_bytes
from benchmarks.runner import Profile, Runner
from benchmarks.workloads import Job
from pycl_net.recipes.workloads import Weights

RATE = 0.001
_SAMPLES = 1000

_runner: Runner


@dataclass(frozen=True)
class Start:
    description: str
    peak_bytes: int | None
    numbers: dict[str, NDArray[Any]]
    """What must agree between contenders."""


def start(contender: Contender, job: Job) -> Start:
    """Build the net and warm it up."""
    global _runner
    _runner = contender.runner(job, *contender.arguments)
    _runner.run()
    result = np.asarray(_runner.run())
    # Taken now, because copying the weights for the check is no part of the work.
    peak = peak_bytes()
    if not job.training:
        return Start(_runner.description, peak, {"probabilities": result})
    # Only this step moves the weights, so the change holds three equal gradients and the momentum.
    _runner.set_rate(RATE)
    _runner.run()
    changes = _sample(_runner.weights()) - _sample(job.workload.weights())
    return Start(_runner.description, peak, {"loss": result, "weight changes": changes})


def take_turn(seconds: float) -> list[float]:
    """The time of each of as many runs as fill `seconds`."""
    times = [time.perf_counter()]
    while len(times) == 1 or times[-1] - times[0] < seconds:
        _runner.run()
        times.append(time.perf_counter())
    return list(np.diff(times).tolist())


def profile() -> Profile:
    return _runner.profile()


def _sample(weights: Weights) -> NDArray[Any]:
    trained = (array.ravel() for name, array in weights.items() if ".running_" not in name)
    return np.concatenate([array[:: 1 + array.size // _SAMPLES] for array in trained])
