"""Time a net on a device, and tune its kernels."""

import logging
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from pycl_net.compiler import Pass, Target
from pycl_net.net import Net
from pycl_net.recipes.workloads import Workload
from pycl_net.runtime import Device
from pycl_net.training import SGD, Trainer
from pycl_net.trials import tuned_target, tuning, winners

logger = logging.getLogger("pycl_net")

_SECONDS = 0.5
_LEAST_RUNS = 3


@dataclass(frozen=True)
class Speed:
    """Median seconds for a batch that starts in NumPy arrays, with waiting for the result."""

    step: float
    prediction: float
    launches: int
    """In a step."""
    passes: tuple[Pass, ...]


def measure(device: Device, workload: Workload, target: Target | None = None) -> Speed:
    net = Net(workload.layers, device=device, weights=workload.weights(), target=target)
    # The weights stay as they are, so that no net diverges on random labels.
    trainer, (x, y) = Trainer(net, SGD(0, 0.9), workload.batch_size), workload.batch()
    step, prediction = _median(lambda: float(trainer.step(x, y))), _median(lambda: net.predict(x))
    plans = trainer.plans(y)
    passes = dict.fromkeys(each for plan in plans + net.plans() for each in plan.offers)
    return Speed(step, prediction, sum(len(plan.labels) for plan in plans), tuple(passes))


def tune(device: Device, workload: Workload) -> tuple[Speed, Speed]:
    """The speeds without tuning and with it. The winners are kept only if the whole net gains."""
    plain = Target.of(device.limits)
    before, found = measure(device, workload, plain), {}
    passes = list(filter(tuning.can_tune, before.passes))
    for number, wanted in enumerate(passes, 1):
        logger.info("Tuning %s: pass %d of %d", workload.name, number, len(passes))
        found[str(wanted)] = tuning.fastest(device, plain, wanted)
    after = measure(device, workload, replace(plain, tuned=found))
    if after.step + after.prediction < before.step + before.prediction:
        winners.store(device, found)
        return before, after
    return before, measure(device, workload, tuned_target(device))


def _median(run: Callable[[], object]) -> float:
    run()
    times: list[float] = []
    while len(times) < _LEAST_RUNS or sum(times) < _SECONDS:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times)
