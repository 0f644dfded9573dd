"""The method: a process for each contender, numbers checked, then timed turns in alternation."""

import multiprocessing
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack

import click

from benchmarks import worker
from benchmarks.contenders import GPU_PEERS, Contender, export
from benchmarks.machine import busy_cores
from benchmarks.results import Result, Timing
from benchmarks.workloads import Job

TURN_SECONDS = 0.25
PAUSE_SECONDS = 0.1
"""Lets the last contender's threads stop spinning."""
# In float32 a few ReLUs and pools rightly fall the other way, which shows in the gradients only.
TOLERANCES = {"probabilities": 1e-3, "loss": 1e-4, "weight changes": 2e-2}


def race(job: Job, contenders: list[Contender], rounds: int, profile: bool) -> Result:
    if not job.training:
        export(job)
    with ExitStack() as stack:
        spawn = multiprocessing.get_context("spawn")
        entered: list[tuple[Contender, ProcessPoolExecutor, worker.Start]] = []
        for contender in contenders:
            process = stack.enter_context(ProcessPoolExecutor(1, spawn))
            try:
                start = process.submit(worker.start, contender, job).result()
                _check(job, contender, start, entered[0][2] if entered else start)
            except Exception as error:
                if contender.library not in GPU_PEERS:
                    raise
                click.echo(f"Leaving out {contender.library}: {error!r:.300}", err=True)
                process.shutdown()
            else:
                entered.append((contender, process, start))
        times: list[list[float]] = [[] for _ in entered]
        for _ in range(rounds):
            for (_, process, _), own in zip(entered, times, strict=True):
                time.sleep(PAUSE_SECONDS)
                own.extend(process.submit(worker.take_turn, TURN_SECONDS).result())
        _warn_if_busy(job)
        timings = [
            Timing(
                contender.library,
                contender.setting,
                start.description,
                min(own),
                statistics.median(own),
                start.peak_bytes,
                process.submit(worker.profile).result() if profile else [],
            )
            for (contender, process, start), own in zip(entered, times, strict=True)
        ]
    return Result(job.workload, timings)


def _warn_if_busy(job: Job) -> None:
    # PyTorch's threads spin while they wait for each other, so a shared core can cost it 40 times.
    time.sleep(PAUSE_SECONDS)
    if (busy := busy_cores()) > 0.4:
        click.echo(
            f"{job.workload.name}: other work is using {busy:.1f} cores; do not trust these times",
            err=True,
        )


def _check(job: Job, contender: Contender, start: worker.Start, first: worker.Start) -> None:
    from reference import relative_error

    for name, values in start.numbers.items():
        error = relative_error(values, first.numbers[name])
        if not error < TOLERANCES[name]:
            raise click.ClickException(
                f"{job.workload.name}: {contender.library} ({contender.setting}) and PyTorch "
                f"differ by {error:.1e} in their {name}, and the limit is {TOLERANCES[name]:.0e}"
            )
