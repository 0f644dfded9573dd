"""Time features beside their peers: from Python and a shell, at a usual size and ten times it."""

import functools
import logging
import shlex
import subprocess
import sys
import sysconfig
import tempfile
import time
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path

from benchmarks.readers import READERS
from benchmarks.uses import USES

FEATURES = READERS | USES


def _best(*runs: Callable[[], object]) -> list[float]:
    """In milliseconds, in turns, after one run of each to warm up."""
    times: list[list[float]] = [[] for _ in runs]
    while len(times[0]) < 3 or (len(times[0]) < 8 and sum(map(sum, times)) < 2):
        for run, own in zip(runs, times, strict=True):
            time.sleep(0.03)  # for the other's threads to stop spinning
            start = time.perf_counter()
            run()
            own.append(time.perf_counter() - start)
    return [1e3 * min(own[1:]) for own in times]


def _command(line: str, place: str | None = None) -> float:
    program, *words = shlex.split(line)
    command = [Path(sysconfig.get_path("scripts"), program), *words]
    return _best(lambda: subprocess.run(command, cwd=place, capture_output=True, check=True))[0]


@functools.cache
def _importing(modules: str) -> float:
    return _command(shlex.join([sys.executable, "-c", f"import {modules}"]))


def compare(names: Iterable[str]) -> None:
    """A command is set against the peer's time and its imports, the least that a script takes."""
    logging.disable()
    warnings.simplefilter("ignore")
    print("| Feature | Peer | ms | Ratio | 10x | Ratio | Growth | Command | Ratio | 10x | Ratio |")
    print("|---|---|" + "--:|" * 9)
    for name in names:
        make, peer, imports = FEATURES[name]
        calls, commands = [], []
        for scale in 1, 10:
            with tempfile.TemporaryDirectory() as place:
                case = make(Path(place), scale)
                calls.append(_best(case.ours, case.theirs))
                if case.command:
                    script = calls[-1][1] + _importing(imports)
                    commands.append([_command(case.command, place), script])
        growth = f"{calls[1][0] / calls[0][0]:.1f}"
        cells = [name, peer, *map(_cells, calls), growth, *map(_cells, commands or [None] * 2)]
        print(f"| {' | '.join(cells)} |", flush=True)
    print(f"\npycl-train --help: {_command('pycl-train --help'):,.0f} ms")
    print(f"import torch: {_importing('torch'):,.0f} ms")


def _cells(times: list[float] | None) -> str:
    return "|" if times is None else f"{times[0]:,.0f} | {times[1] / times[0]:.2f}x"
