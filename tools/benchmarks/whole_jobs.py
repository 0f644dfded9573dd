"""Whole runs on image folders, beside the same recipe in PyTorch. Each has its own process."""

import itertools
import multiprocessing
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import pycl_net as pn
from benchmarks.machine import CORES
from benchmarks.photos import write_photos
from pycl_net.recipes import Job, Settings
from pycl_net.recipes.architecture import choose_netdef

SIDE, BATCH, EPOCHS = 128, 32, 3
RESNET = "timm/resnet18.a1_in1k"


def _apart(function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments, **keywords).result()


def _ours(folder: Path, **settings: Any) -> list[float]:
    """Each epoch's seconds. The first has the loading in it, and each has its checkpoint."""
    times = [time.perf_counter()]

    class Clock(pn.Callback):
        def on_epoch(self, record: pn.Epoch) -> None:
            times.append(time.perf_counter())

    with tempfile.TemporaryDirectory() as place:
        usual = {"epochs": EPOCHS, "validate_fraction": 0, "seed": 0}
        Job(
            Settings(train=folder, image_size=SIDE, output=Path(place, "model"), **usual | settings)
        ).run([Clock()])
    return [end - start for start, end in itertools.pairwise(times)]


class _Images:
    """As torchvision's ImageFolder with Resize, but leaving the floats to be made for the batch."""

    def __init__(self, folder: Path) -> None:
        self._files = sorted(folder.glob("*/*"))
        self.classes = sorted({file.parent for file in self._files})

    def __len__(self) -> int:
        return len(self._files)

    def __getitem__(self, row: int) -> tuple[np.ndarray, int]:
        image = Image.open(self._files[row]).convert("RGB")
        pixels = np.array(image.resize((SIDE, SIDE), Image.Resampling.BILINEAR))
        return pixels, self.classes.index(self._files[row].parent)


def _theirs(folder: Path, netdef: str | None, workers: int) -> list[float]:
    import torch
    from reference import Reference
    from resnet import ResNet

    torch.set_flush_denormal(True)
    layers = [pn.Input(3, SIDE, SIDE), *pn.netdef(netdef or "2n")]
    weights = (pn.Net(layers) if netdef else pn.pretrained(RESNET)).weights()
    times = [time.perf_counter()]
    data = _Images(folder)
    loader = torch.utils.data.DataLoader(
        data,
        BATCH,
        shuffle=True,
        num_workers=workers,
        persistent_workers=workers > 0,
        multiprocessing_context="fork" if workers else None,
    )
    if netdef:
        module = Reference(layers, weights, torch.float32)
    else:
        module = ResNet((2, 2, 2, 2), False, 1000)
        module.load_state_dict({name: torch.tensor(x) for name, x in weights.items()}, strict=False)
        module.fc = torch.nn.Linear(512, len(data.classes))
    module = module.to(memory_format=torch.channels_last).train()
    optimizer = torch.optim.AdamW(module.parameters(), 0.002, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.002, EPOCHS * len(loader))
    for _ in range(EPOCHS):
        for x, y in loader:
            optimizer.zero_grad()
            outputs = module((x.permute(0, 3, 1, 2) - 115.0) / 58).flatten(1)
            torch.nn.functional.cross_entropy(outputs, y, label_smoothing=0.1).backward()
            optimizer.step()
            schedule.step()
        times.append(time.perf_counter())
    return [end - start for start, end in itertools.pairwise(times)]


def _line(title: str, ours: float, theirs: float) -> None:
    print(
        f"{title:<14} pycl_net {ours:7.2f} s   PyTorch {theirs:7.2f} s   {theirs / ours:.2f}x",
        flush=True,
    )


def over_a_folder(images: int) -> None:
    netdef = choose_netdef((3, SIDE, SIDE), images, 4)
    with tempfile.TemporaryDirectory() as place:
        folder = write_photos(Path(place), images)
        _apart(_ours, folder, epochs=1, num_train=2 * BATCH)  # so that the kernels are compiled
        ours, streamed = _apart(_ours, folder), _apart(_ours, folder, memory=0)
        theirs = [_apart(_theirs, folder, netdef, workers) for workers in (0, CORES)]
    first, later = min(x[0] for x in theirs), min(statistics.mean(x[1:]) for x in theirs)
    _line("First epoch", ours[0], first)
    _line("Later epochs", statistics.mean(ours[1:]), later)
    _line("--memory 0", statistics.mean(streamed[1:]), later)


def fine_tune(folder: Path) -> None:
    _apart(_ours, folder, pretrained=RESNET, epochs=1, num_train=256)
    _line(
        "Three epochs",
        sum(_apart(_ours, folder, pretrained=RESNET)),
        sum(_apart(_theirs, folder, None, 0)),
    )
