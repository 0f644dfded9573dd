"""Run a case on a device, and compare it with NumPy."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pycl_net import graph
from pycl_net.compiler import Plan, Target
from pycl_net.errors import DeviceError
from pycl_net.graph import Node
from pycl_net.runtime import Device
from pycl_net.trials import reference
from pycl_net.trials.cases import BYTES, CASES, KEYS, LARGE, SCALAR, Case

TOLERANCE = 5e-5


@dataclass(frozen=True)
class Outcome:
    name: str
    problem: str | None
    error: float = np.nan
    """The largest relative error of any output."""
    seconds: float = 0
    kernels: Sequence[str] = ()

    @property
    def passed(self) -> bool:
        return self.problem is None


def selftest(device: Device, target: Target, *, large: bool = True) -> Iterator[Outcome]:
    return (run_case(device, target, case) for case in CASES + LARGE * large)


def run_case(device: Device, target: Target, case: Case) -> Outcome:
    start, outputs = time.perf_counter(), case.outputs()
    given = draw(outputs, case.examples)
    expected = reference.evaluate(outputs, given, case.examples)
    try:
        plan = Plan(device, replace(target, **case.forced), case.examples + case.spare, outputs)
        if case.spare:
            # Whatever reads a dead lane will find these.
            full = draw(outputs, plan.batch_size)
            compute(plan, {name: value * np.nan for name, value in full.items()}, plan.batch_size)
        first, second = (compute(plan, given, case.examples) for _ in range(2))
    except DeviceError as failure:
        return Outcome(case.name, str(failure))
    error, problem = largest_error(first, expected), None
    if not error < TOLERANCE:
        problem = f"its results are wrong: the relative error is {error:.1e}"
    elif not all(map(np.array_equal, first, second)):
        problem = "its results differ from one run to the next"
    return Outcome(case.name, problem, error, time.perf_counter() - start, plan.labels)


def draw(outputs: Sequence[Node], examples: int) -> dict[str, Any]:
    random = np.random.default_rng(0)
    given: dict[str, Any] = {SCALAR: 0.25}
    for node in graph.ancestry(outputs):
        if node.operation == "feed":
            shape = node.shape._replace(entries=examples)
            if node.detail == BYTES:
                given[BYTES] = random.integers(256, size=shape, dtype=np.uint8)
            else:
                kind = random.random if node.detail == KEYS else random.standard_normal
                given[node.detail] = kind(shape, np.float32)
    return given


def compute(plan: Plan, given: dict[str, Any], examples: int) -> list[reference.Array]:
    plan.upload(given, borrow=False)
    plan.run(examples, {SCALAR: given[SCALAR]})
    results = plan.download(wait=True)
    return [results[number] for number in range(len(plan.outputs))]


def largest_error(found: Sequence[reference.Array], expected: Sequence[reference.Array]) -> float:
    pairs = zip(found, expected, strict=True)
    return float(np.max([np.linalg.norm(x - right) / np.linalg.norm(right) for x, right in pairs]))
