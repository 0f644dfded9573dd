"""What is done with nets and their files, beside what one would otherwise use."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

import pycl_net as pn
from benchmarks.cases import RANDOM, Case, Feature
from pycl_net.layers import detection
from pycl_net.recipes import convert, write_features

NET = "2*(24c3z-bn-relu-mp2)-48c3z-bn-relu-gap-12n"


def _normalization(_: Path, scale: int) -> Case:
    x = RANDOM.integers(0, 256, (600 * scale, 3, 40, 40), np.uint8)
    return Case(lambda: pn.Normalization.fit(x), lambda: (x.mean(), x.std()))


def _net_and_data(place: Path, scale: int) -> tuple[pn.Net, pn.Dataset, Callable[..., object]]:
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

    data = pn.Dataset(x, np.arange(len(x)) % 12)
    net.save(place / "net")
    np.save(place / "x.npy", x)
    np.save(place / "y.npy", data.y)
    return net, data, forward


def _evaluation(place: Path, scale: int) -> Case:
    from sklearn.metrics import confusion_matrix

    net, data, forward = _net_and_data(place, scale)
    return Case(
        lambda: pn.measure(net, data, [pn.measurers.Confusion(data)]),
        lambda: confusion_matrix(data.y, forward(data.x).argmax(1)),
        "pycl-net evaluate net x.npy",
    )


def _views(place: Path, scale: int) -> Case:
    net, data, forward = _net_and_data(place, scale)
    return Case(
        lambda: net.predict(data, views="mirror"),
        lambda: forward(data.x).softmax(1) + forward(data.x[..., ::-1].copy()).softmax(1),
        "pycl-predict net x.npy --views mirror",
    )


def _features(place: Path, scale: int) -> Case:
    net, _, forward = _net_and_data(place, scale)
    return Case(
        lambda: write_features(net, [place / "x.npy"], [-2], tempfile.mkdtemp(dir=place)),
        lambda: np.save(place / "theirs.npy", forward(np.load(place / "x.npy"), -1)),
        "pycl-net features net x.npy --layer -2",
    )


def _augmentation(place: Path, scale: int) -> Case:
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

    np.savez(place / "set.npz", x=x, y=data.y)
    command = "pycl-train --train set.npz --netdef gap-2n --epochs 1 --augment crop=0.7,flip"
    return Case(lambda: trainer.fit(data), theirs, command)


def _boxes(_: Path, scale: int) -> Case:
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

    return Case(
        lambda: [
            detection.decode(grids[n : n + 128], 0.1, 0.45) for n in range(0, len(grids), 128)
        ],
        theirs,
    )


def _stored(scale: int) -> tuple[pn.Net, object]:
    import torch
    from reference import Reference

    layers = [pn.Input(128, 4, 4), *pn.netdef(f"{8 * scale}*(128c3z-bn-relu)-10n")]
    net = pn.Net(layers)
    return net, Reference(layers, net.weights(), torch.float32).eval()


def _saving(place: Path, scale: int) -> Case:
    import torch

    net, module = _stored(scale)

    def theirs() -> None:
        with (place / "theirs").open("wb") as file:
            torch.save(module.state_dict(), file)
            file.flush()
            os.fsync(file.fileno())

    return Case(lambda: net.save(place / "ours"), theirs)


def _loading(place: Path, scale: int) -> Case:
    import torch

    net, module = _stored(scale)
    net.save(place / "ours")
    torch.save(module, place / "theirs")
    return Case(
        lambda: pn.load(place / "ours"), lambda: torch.load(place / "theirs", weights_only=False)
    )


def _exporting(place: Path, scale: int) -> Case:
    import torch

    net, module = _stored(scale)
    x = torch.zeros(2, 128, 4, 4)
    return Case(
        lambda: net.save(place / "ours.onnx"),
        lambda: torch.onnx.export(module, (x,), place / "theirs.onnx", dynamo=False),
    )


def _converting(place: Path, scale: int) -> Case:
    import torch

    exporting = _exporting(place, scale)
    _loading(place, scale)

    def theirs() -> None:
        torch.load(place / "theirs", weights_only=False)
        exporting.theirs()

    def ours() -> None:
        (place / "new.onnx").unlink(missing_ok=True)
        convert(place / "ours", place / "new.onnx")

    return Case(ours, theirs, "pycl-net convert ours new.onnx")


def _report(place: Path, scale: int) -> Case:
    from matplotlib.figure import Figure

    net, data, forward = _net_and_data(place, scale)
    history = pn.History(
        {
            "epoch": n,
            "seconds": 1.0,
            "learning_rate": 0.1,
            "train_loss": 1 / n,
            "validation_loss": 2 / n,
        }
        for n in range(1, 30 * scale)
    )
    trainer, sets = pn.Trainer(net, pn.SGD(0)), "--train x.npy --num-train 32 --validate x.npy"

    def ours() -> None:
        report = pn.Report(place / "run.html", trainer, data, data)
        report.on_start(history)
        report.on_finish()

    def theirs() -> None:
        said, figure = forward(data.x).argmax(1).numpy(), Figure()
        curves, matrix, mistakes = figure.subplots(1, 3)
        curves.plot([(x["train_loss"], x["validation_loss"]) for x in history])
        matrix.imshow(np.bincount(12 * data.y + said, minlength=144).reshape(12, 12))
        mistakes.imshow(np.hstack(data.x[said != data.y][:18, 0]))
        figure.savefig(place / "run.png")

    return Case(
        ours,
        theirs,
        f"pycl-train {sets} --pretrained net --freeze --epochs 1 --report run.html",
    )


USES = {
    "normalization": Feature(_normalization, "NumPy", "torch"),
    "augmentation": Feature(_augmentation, "PyTorch", "torch"),
    "evaluation": Feature(_evaluation, "PyTorch, scikit-learn", "torch, sklearn.metrics"),
    "views": Feature(_views, "PyTorch", "torch"),
    "features": Feature(_features, "PyTorch", "torch"),
    "boxes": Feature(_boxes, "ONNX Runtime", "onnxruntime"),
    "save": Feature(_saving, "PyTorch, synced", "torch"),
    "load": Feature(_loading, "PyTorch", "torch"),
    "onnx": Feature(_exporting, "PyTorch", "torch"),
    "convert": Feature(_converting, "PyTorch", "torch, onnx"),
    "report": Feature(_report, "PyTorch, Matplotlib", "torch, matplotlib.figure"),
}
