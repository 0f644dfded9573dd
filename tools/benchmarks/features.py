"""Readers and tools beside what one would otherwise use, at a usual size and at ten times it."""

import logging
import os
import subprocess
import sys
import sysconfig
import tempfile
import time
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
from PIL import Image

import pycl_net as pn
from benchmarks.photos import write_photos
from pycl_net.layers import detection
from pycl_net.recipes import write_features

Pair = tuple[Callable[[], object], Callable[[], object]]
RANDOM = np.random.default_rng(0)
NET = "2*(24c3z-bn-relu-mp2)-48c3z-bn-relu-gap-12n"


def _photos(size: tuple[int, int], count: int) -> Callable[[Path, int], Pair]:
    def feature(place: Path, scale: int) -> Pair:
        write_photos(place, count * scale, size)
        side = min(128, *size)

        def pillow() -> object:
            images = (Image.open(path).convert("RGB") for path in sorted(place.glob("*/*")))
            return np.stack([x.resize((side, side), Image.Resampling.BILINEAR) for x in images])

        return lambda: pn.load_dataset(place, image_size=side), pillow

    return feature


def _table(separator: str, decimal: str) -> Callable[[Path, int], Pair]:
    def feature(place: Path, scale: int) -> Pair:
        import pandas as pd

        rows, path = 30_000 * scale, place / "table.csv"
        frame = pd.DataFrame(
            RANDOM.normal(0, 99, (rows, 12)).round(2), columns=list("abcdefghijkl")
        )
        frame["town"] = RANDOM.choice([f"town {n}" for n in range(20)], rows)
        frame.to_csv(path, sep=separator, decimal=decimal, index=False)

        def theirs() -> object:
            read = pd.get_dummies(pd.read_csv(path, sep=separator, decimal=decimal))
            return read.fillna(read[list("abcdefghijkl")].median()).to_numpy(np.float32)

        return lambda: pn.load_dataset(path, target="a"), theirs

    return feature


def _arrays(place: Path, scale: int) -> Pair:
    x = RANDOM.integers(0, 256, (5000 * scale, 3, 40, 40), np.uint8)
    np.savez(path := place / "set.npz", x=x, y=np.arange(len(x)) % 9)
    return lambda: pn.load_dataset(path), lambda: dict(np.load(path))


def _normalization(_: Path, scale: int) -> Pair:
    x = RANDOM.integers(0, 256, (600 * scale, 3, 40, 40), np.uint8)
    return lambda: pn.Normalization.fit(x), lambda: (x.mean(), x.std())


def _net_and_data(scale: int) -> tuple[pn.Net, pn.Dataset, Callable[..., object]]:
    """And the same net in PyTorch, as a function of the examples and the number of layers."""
    import torch
    from reference import Reference

    layers = [pn.Input(3, 40, 40), *pn.netdef(NET)]
    net, x = pn.Net(layers, seed=0), RANDOM.standard_normal((256 * scale, 3, 40, 40), np.float32)
    module = (
        Reference(layers, net.weights(), torch.float32).to(memory_format=torch.channels_last).eval()
    )

    def forward(x: np.ndarray, count: int | None = None) -> object:
        with torch.inference_mode():
            part = torch.nn.Sequential(*list(module)[:count])
            batches = torch.from_numpy(x).split(128)
            return torch.cat(
                [part(b.to(memory_format=torch.channels_last)) for b in batches]
            ).flatten(1)

    return net, pn.Dataset(x, np.arange(len(x)) % 12), forward


def _evaluation(_: Path, scale: int) -> Pair:
    from sklearn.metrics import confusion_matrix

    net, data, forward = _net_and_data(scale)
    return (
        lambda: pn.measure(net, data, [pn.measurers.Confusion(data)]),
        lambda: confusion_matrix(data.y, forward(data.x).argmax(1)),
    )


def _views(_: Path, scale: int) -> Pair:
    net, data, forward = _net_and_data(scale)
    return (
        lambda: net.predict(data, views="mirror"),
        lambda: forward(data.x).softmax(1) + forward(data.x[..., ::-1].copy()).softmax(1),
    )


def _features(place: Path, scale: int) -> Pair:
    net, data, forward = _net_and_data(scale)
    np.save(place / "x.npy", data.x)
    return (
        lambda: write_features(net, [place / "x.npy"], [-2], tempfile.mkdtemp(dir=place)),
        lambda: np.save(place / "theirs.npy", forward(np.load(place / "x.npy"), -1)),
    )


def _augmentation(_: Path, scale: int) -> Pair:
    import torch
    from torch.nn import functional

    x = RANDOM.integers(0, 256, (256 * scale, 3, 40, 40), np.uint8)
    net = pn.Net([pn.Input(3, 40, 40), *pn.netdef("gap-2n")])
    trainer = pn.Trainer(net, pn.SGD(0), augmentation=pn.Augmentation(crop=0.7, flip=True))
    data = pn.Dataset(x, np.arange(len(x)) % 2)

    def theirs() -> None:
        for batch in torch.from_numpy(x).split(128):
            affine = torch.eye(2, 3) * (0.7 + 0.3 * torch.rand(len(batch), 1, 1))
            grid = functional.affine_grid(affine, batch.shape, align_corners=False)
            functional.grid_sample(batch.float(), grid, "bilinear", "border", False)

    return lambda: trainer.fit(data), theirs


def _boxes(_: Path, scale: int) -> Pair:
    import onnx.parser
    import onnxruntime

    grids = RANDOM.random((100 * scale, 10, 15, 20), np.float32)
    grids[:, 0] **= 12
    grids[:, 3:5] *= 0.3
    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["": 17]>
        suppress (float[1, n, 4] boxes, float[1, c, n] scores) => (int64[m, 3] kept)
        <int64[1] most = {1000}, float[1] overlap = {0.45}, float[1] least = {0.1}> {
            kept = NonMaxSuppression<center_point_box = 1>(boxes, scores, most, overlap, least)
        }""")
    session = onnxruntime.InferenceSession(model.SerializeToString())

    def theirs() -> None:
        for fields in grids.reshape(len(grids), 10, -1):
            scores = fields[5:] * fields[0] * (fields[5:] == fields[5:].max(0))
            session.run(None, {"boxes": fields[1:5].T[None], "scores": scores[None]})

    return lambda: [
        detection.decode(grids[n : n + 128], 0.1, 0.45) for n in range(0, len(grids), 128)
    ], theirs


def _stored(scale: int) -> tuple[pn.Net, object]:
    import torch
    from reference import Reference

    layers = [pn.Input(128, 4, 4), *pn.netdef(f"{8 * scale}*(128c3z-bn-relu)-10n")]
    net = pn.Net(layers)
    return net, Reference(layers, net.weights(), torch.float32).eval()


def _saving(place: Path, scale: int) -> Pair:
    import torch

    net, module = _stored(scale)

    def theirs() -> None:
        with (place / "theirs").open("wb") as file:
            torch.save(module.state_dict(), file)
            file.flush()
            os.fsync(file.fileno())

    return lambda: net.save(place / "ours"), theirs


def _loading(place: Path, scale: int) -> Pair:
    import torch

    net, module = _stored(scale)
    net.save(place / "ours")
    torch.save(module, place / "theirs")
    return lambda: pn.load(place / "ours"), lambda: torch.load(place / "theirs", weights_only=False)


def _exporting(place: Path, scale: int) -> Pair:
    import torch

    net, module = _stored(scale)
    x = torch.zeros(2, 128, 4, 4)
    return (
        lambda: net.save(place / "ours.onnx"),
        lambda: torch.onnx.export(module, (x,), place / "theirs.onnx", dynamo=False),
    )


def _help(*_: object) -> Pair:
    ours = [Path(sysconfig.get_path("scripts"), "pycl-train"), "--help"]
    theirs = [sys.executable, "-c", "import torch"]
    return lambda: subprocess.check_output(ours), lambda: subprocess.check_output(theirs)


FEATURES: dict[str, tuple[Callable[[Path, int], Pair], str]] = {
    "photos": (_photos((1024, 768), 60), "Pillow"),
    "thumbnails": (_photos((40, 40), 1500), "Pillow"),
    "csv": (_table(",", "."), "pandas"),
    "decimal-commas": (_table(";", ","), "pandas"),
    "npz": (_arrays, "NumPy"),
    "normalization": (_normalization, "NumPy"),
    "augmentation": (_augmentation, "PyTorch"),
    "evaluation": (_evaluation, "PyTorch, scikit-learn"),
    "views": (_views, "PyTorch"),
    "features": (_features, "PyTorch"),
    "boxes": (_boxes, "ONNX Runtime"),
    "save": (_saving, "PyTorch, synced"),
    "load": (_loading, "PyTorch"),
    "onnx": (_exporting, "PyTorch"),
    "help": (_help, "import torch"),
}


def _best(pair: Pair) -> list[float]:
    """In turns, after one run of each to warm up."""
    times: list[list[float]] = [[], []]
    while len(times[0]) < 3 or (len(times[0]) < 8 and sum(times[0] + times[1]) < 2):
        for run, own in zip(pair, times, strict=True):
            time.sleep(0.03)  # for the other's threads to stop spinning
            start = time.perf_counter()
            run()
            own.append(time.perf_counter() - start)
    return [1e3 * min(own[1:]) for own in times]


def compare(names: Iterable[str]) -> None:
    logging.disable()
    warnings.simplefilter("ignore")
    print("| Feature | Peer | ms | Ratio | ms at 10x | Ratio | Growth |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for name in names:
        feature, peer = FEATURES[name]
        cells, ours = [name, peer], []
        for scale in 1, 10:
            with tempfile.TemporaryDirectory() as place:
                own, theirs = _best(feature(Path(place), scale))
            cells += f"{own:,.0f}", f"{theirs / own:.2f}x"
            ours.append(own)
        print(f"| {' | '.join(cells)} | {ours[1] / ours[0]:.1f} |", flush=True)
