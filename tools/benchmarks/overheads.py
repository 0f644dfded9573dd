"""What a run costs besides its steps: starting, compiling, feeding, measuring and saving."""

import json
import os
import shlex
import statistics
import subprocess
import sysconfig
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import pycl_net as pn
from pycl_net.recipes.workloads import WORKLOADS

LENET, RESNET = WORKLOADS["lenet"], WORKLOADS["resnet18"]
_STEPS = 469
"""Of MNIST's epoch."""


def _seconds(run: Callable[[], object]) -> float:
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def _train(place: Path, options: str, *, cold: bool = False) -> float:
    command = [Path(sysconfig.get_path("scripts"), "pycl-train"), *shlex.split(options)]
    environment = os.environ | ({"XDG_CACHE_HOME": tempfile.mkdtemp(dir=place)} if cold else {})
    return _seconds(
        lambda: subprocess.run(command, cwd=place, env=environment, capture_output=True, check=True)
    )


def _epoch(place: Path, options: str) -> float:
    _train(place, f"{options} --epochs 4 --log run.jsonl")
    lines = (place / "run.jsonl").read_text().splitlines()[1:]
    return statistics.median(json.loads(line)["seconds"] for line in lines)


def _checkpoint(place: Path, device: pn.Device) -> str:
    """The time between an epoch's last batch and its callbacks, when there is no validation."""
    times: list[float] = []

    class Clock(pn.Callback):
        def on_batch(self, epoch: int, score: pn.Score) -> None:
            self.trained = time.perf_counter()

        def on_epoch(self, record: pn.Epoch) -> None:
            times.append(time.perf_counter() - self.trained)

    # Small images leave the weights as they are, and compile sooner.
    net = pn.Net([pn.Input(3, 32, 32), *RESNET.layers[1:]], device=device)
    data, path = pn.Dataset(np.ones((8, 3, 32, 32)), np.arange(8)), place / "resnet.checkpoint"
    pn.Trainer(net, pn.AdamW(), 8).fit(data, epochs=5, callbacks=[Clock()], checkpoint=path)
    return f"{statistics.median(times):.2f} s for {path.stat().st_size / 1e6:.0f} MB"


def compare(selector: str | None) -> None:
    device, random = pn.Device(selector), np.random.default_rng(0)
    print(f"Device: {device}")
    with tempfile.TemporaryDirectory() as folder:
        place, options = Path(folder), {}
        for workload, count in (LENET, _STEPS * LENET.batch_size), (RESNET, RESNET.batch_size):
            x = random.integers(0, 256, (count, *workload.shape), np.uint8)
            np.savez(place / workload.name, x=x, y=np.arange(count) % 10)
            options[workload] = (
                f"--train {workload.name}.npz --netdef '{workload.netdef}' "
                f"--batch-size {workload.batch_size} --device {device.record.number}"
            )
            once = f"{options[workload]} --epochs 1 --num-train {workload.batch_size}"
            print(f"One step of {workload.name}, cold: {_train(place, once, cold=True):.1f} s")
        short = f"{options[LENET]} --epochs 1 --num-train 256"
        print(f"A short run of lenet: {min(_train(place, short) for _ in range(4)):.2f} s")

        trainer = pn.Trainer(pn.Net(LENET.layers, device=device), pn.SGD(0, 0.9), LENET.batch_size)
        batch = LENET.batch()
        turns = [
            (
                _seconds(lambda: [float(trainer.step(*batch)) for _ in range(_STEPS)]),
                _epoch(place, options[LENET]),
                _epoch(place, f"{options[LENET]} --measure confusion,top5"),
            )
            for _ in range(3)
        ]
        steps, epoch, measured = np.median(turns, 0)
        print(f"An epoch of lenet, over its steps alone: {epoch / steps:.2f}")
        print(f"The same with --measure confusion,top5: {measured / steps:.2f}")
        print(f"A checkpoint of resnet18 with AdamW: {_checkpoint(place, device)}")
