"""The lines that DeepCL prints while it trains, as scripts expect them."""

import math
import time
from collections.abc import Iterator

from pycl_net.checks import reals
from pycl_net.formats.model import Position
from pycl_net.graph import Shape
from pycl_net.layers import (
    Activation,
    Convolution,
    Dense,
    Dropout,
    Input,
    MaxPool,
    Normalization,
    RandomPatch,
    RandomTranslation,
    Row,
    Score,
)
from pycl_net.recipes.deepcl import Console, Training
from pycl_net.training import Epoch


def _say(*lines: str) -> None:
    print(*lines, sep="\n", flush=True)


class Lines(Console):
    def __init__(self, training: Training) -> None:
        self._training, self._trained = training, time.perf_counter()

    def introduce(self) -> None:
        training = self._training
        (planes, size, _), start = training.train.shape, training.start
        _say(
            f"Ntrain {len(training.train)} numPlanes {planes} imageSize {size}",
            f"Ntest {len(training.test or ())} Ntest",
            *(f"layer {number}:{text}" for number, text in enumerate(self._layers())),
        )
        if training.options.loadweights and training.options.weightsfile:
            _say(
                f"reloaded epoch={start.epochs} batch={start.batches} "
                f"numRight={start.score.correct:.0f} loss={start.score.total_loss:g}"
            )

    def _layers(self) -> Iterator[str]:
        rows = self._training.net.stack.rows
        for row, before in zip(rows, [rows[0], *rows], strict=False):
            yield _describe(row, before.shape)
        yield f"SoftMaxLayer{{ perPlane=0 numPlanes={rows[-1].shape.channels} imageSize=1 }}"

    def on_batch(self, epoch: int, score: Score) -> None:
        self._trained = time.perf_counter()

    def on_epoch(self, record: Epoch) -> None:
        training, testing = self._training, time.perf_counter() - self._trained
        _say(
            "",
            f"after epoch {record['epoch']} {1e3 * max(0, record['seconds'] - testing):.0f} ms",
            f" training loss: {record['train_loss'] * len(training.train):g}",
            f" train accuracy: {_share(record['train_accuracy'], len(training.train))}",
        )
        if training.test:
            _say(
                f"test accuracy: {_share(record['validation_accuracy'], len(training.test))}",
                f"after tests {1e3 * testing:.0f} ms",
            )
        if training.options.dumptimings:
            profile = training.trainer.profile()
            _say("StatefulTimer readings:", *(f"   {x}: {1e3 * t:g}ms" for x, t in profile))

    def on_save(self, position: Position, size: int) -> None:
        line, score = f"record epoch={position.epochs}", position.score
        if position.batches:
            line += (
                f" batch={position.batches}"
                f"({100 * score.examples / len(self._training.train):g}% of epoch)"
                f" numRight={score.correct:.0f}({100 * score.correct / score.examples:g}%)"
                f" loss={score.total_loss:g}"
            )
        _say(line, f"wrote weights to file, filesize {math.ceil(size / 1024)}KB")


def _share(accuracy: float | None, count: int) -> str:
    right = round((accuracy or 0) * count)
    return f"{right}/{count} {100 * right / count:g}%"


def _describe(row: Row, source: Shape) -> str:
    reads = f"inputPlanes={source.channels} inputSize={source.height}"
    gives = f"outputPlanes={row.shape.channels} outputSize={row.shape.height}"
    match layer := row.layer:
        case Input():
            return f"InputLayer{{ {gives} }}"
        case Normalization():
            centre, scale = reals("centre", layer.centre)[0], reals("scale", layer.scale)[0]
            return f"NormalizationLayer{{ {gives} translate={0 - centre:g} scale={scale:g} }}"
        case Convolution(size=(size, _)):
            return (
                f"ConvolutionalLayer{{ LayerDimensions{{ {reads} numFilters={layer.filters} "
                f"filterSize={size} outputSize={row.shape.height} "
                f"padZeros={layer.padding != (0, 0):d} biased={layer.bias:d} skip=0}} }}"
            )
        case Dense():
            return f"FullyConnectedLayer{{ numPlanes={layer.outputs} imageSize=1 }}"
        case Activation():
            return f"ActivationLayer{{ {layer.function.upper()} }}"
        case MaxPool(size=(size, _)):
            return f"PoolingLayer{{ {reads} poolingSize={size} }}"
        case Dropout():
            return f"DropoutLayer{{ dropRatio={layer.rate:g} }}"
        case RandomTranslation():
            return f"RandomTranslations{{ {reads} translateSize={layer.distance} }}"
        case RandomPatch():
            return f"RandomPatches{{ {reads} patchSize={row.shape.height} }}"
    return repr(layer)
