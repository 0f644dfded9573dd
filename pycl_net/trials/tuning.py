"""Time the compiler's shortlist for one pass of a convolution, and find the fastest."""

import logging
import math
import time
from dataclasses import replace

from pycl_net import graph
from pycl_net.compiler import Pass, Plan, Target
from pycl_net.errors import DeviceError
from pycl_net.graph import Node
from pycl_net.runtime import Device
from pycl_net.trials import reference
from pycl_net.trials.cases import weights
from pycl_net.trials.selftest import TOLERANCE, compute, draw, largest_error

logger = logging.getLogger("pycl_net")

_CLEARLY = 0.95
"""A challenger wins only if it takes less than this share of the holder's time."""
_TURNS = 3
_TURN_SECONDS = 0.02


def can_tune(wanted: Pass) -> bool:
    """Those of a few examples on a CPU come from a rewritten graph, which NumPy cannot check."""
    return wanted.operation in reference.OTHERS


def fastest(device: Device, target: Target, wanted: Pass) -> str:
    """The name of the fastest choice that gives the right numbers."""
    outputs, examples = [_graph(wanted)], wanted.batch_size
    given = draw(outputs, examples)
    expected = reference.evaluate(outputs, given, examples)

    def checked(name: str) -> Plan:
        plan = Plan(device, replace(target, tuned={str(wanted): name}), examples, outputs)
        if not largest_error(compute(plan, given, examples), expected) < TOLERANCE:
            raise DeviceError(f"{name or wanted} gives wrong results; run `pycl-net selftest`")
        return plan

    holder = checked("")
    best, *others = holder.offers.get(wanted, [""])
    for name in others:
        try:
            challenger = checked(name)
        except DeviceError as error:
            logger.warning("Skipping a kernel: %s", error)
            continue
        # In alternation, since a device's clock changes with its load.
        turns = [(_seconds(challenger), _seconds(holder)) for _ in range(_TURNS)]
        theirs, held = map(min, zip(*turns, strict=True))
        if theirs < _CLEARLY * held:
            best, holder = name, challenger
    return best


def _graph(wanted: Pass) -> Node:
    operands = tuple(
        graph.feed(f"operand {number}", shape) if shape.batched else weights(*shape)
        for number, shape in enumerate(wanted.operands)
    )
    result = Node(wanted.operation, operands, wanted.shape, wanted.window)
    return graph.sum_pool(result, wanted.pool) if wanted.pool else result


def _seconds(plan: Plan) -> float:
    best, runs = math.inf, 1
    for _ in range(2):
        start = time.perf_counter()
        for _ in range(runs):
            plan.run(plan.batch_size)
        plan.device.finish()
        best = min(best, (time.perf_counter() - start) / runs)
        runs = math.ceil(_TURN_SECONDS / best)
    return best
