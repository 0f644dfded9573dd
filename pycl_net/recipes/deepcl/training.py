"""deepcl_train."""

import logging
import time
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from pycl_net.atomic import exclusively
from pycl_net.checks import reals
from pycl_net.data import Dataset, load_dataset
from pycl_net.errors import SettingError
from pycl_net.formats import deepcl_netdef
from pycl_net.formats.model import Position
from pycl_net.layers import Input, Normalization, Score
from pycl_net.net import Net
from pycl_net.recipes.deepcl.native import native_settings
from pycl_net.recipes.deepcl.options import TrainOptions, data_file, defaults
from pycl_net.recipes.deepcl.updaters import UPDATERS
from pycl_net.recipes.deepcl.weights_file import WeightsFile
from pycl_net.training import Callback, Epoch, Trainer, schedules

logger = logging.getLogger("pycl_net")


class Console(Callback):
    def on_save(self, position: Position, size: int) -> None:
        """The weights file has been written, with so many bytes."""


class Training(Callback):
    """Making one loads the data and any weights, and refuses whatever cannot work."""

    def __init__(self, options: TrainOptions) -> None:
        self.options, body = options, deepcl_netdef.parse(options.netdef)
        self._file = WeightsFile(options) if options.weightsfile else None
        if options.numtrain == 0:
            raise SettingError("numtrain=0 leaves nothing to train on; give more, or -1 for all")
        train = self._locate(options.trainfile)
        test = (
            self._locate(options.validatefile) if options.validatefile and options.numtest else None
        )
        self.train = self._load(train, options.numtrain)
        self.test = self._load(test, options.numtest) if test else None
        self.native = native_settings(options, train, test)

        layers, members = [Input(*self.train.shape), self._normalization(), *body], options.multinet
        model = self._file.load(layers, max(1, members)) if self._file else None
        self.net = Net(
            model.layers if model else layers,
            device=options.device(),
            seed=self.native.seed,
            init=options.weightsinitializer,
            classes=model.classes if model else None,
            ensemble=max(1, members),
            weights=model.weights if model else None,
        )
        if not model and options.weightsinitializer == "uniform":
            self._scale_first_weights()
        self.start = self._completed(model.position if model and model.position else Position())
        self.train = self.net.adopt(self.train)
        if self.test:
            self.net.check_data(self.test)
        self.trainer = self._make_trainer()

    def _locate(self, file: str) -> Path:
        return data_file(f"{self.options.datadir}/{file}" if self.options.datadir else file)

    def _load(self, path: Path, count: int) -> Dataset:
        data = load_dataset(path, on_demand=True if self.options.loadondemand else None)
        data = data if count < 0 else data.head(count)
        data.check_finite()
        return data

    def _normalization(self) -> Normalization:
        options = self.options
        leading = self.train.head(min(options.normalizationexamples, len(self.train)))
        fitted = Normalization.fit(
            leading,
            options.normalization,
            deviations=options.normalizationnumstds,
            examples=len(leading),
            per_channel=False,
        )
        if options.normalization == "stddev":
            return fitted
        # DeepCL takes the least value to be 0.
        half = (reals("centre", fitted.centre)[0] + 1 / reals("scale", fitted.scale)[0]) / 2
        return Normalization(half, 1 / (half or 1))

    def _scale_first_weights(self) -> None:
        drawn = tuple(name for name, x in self.net.stack.parameters.items() if x.fan_in)
        factor, weights = self.options.initialweights, self.net.weights()
        self.net.set_weights(
            {k: x * factor if k.endswith(drawn) else x for k, x in weights.items()}
        )

    def _completed(self, position: Position) -> Position:
        seen = min(position.batches * self.options.batchsize, len(self.train))
        return replace(position, score=replace(position.score, weight=seen, examples=seen))

    def _make_trainer(self) -> Trainer:
        options, (make, keys) = self.options, UPDATERS[self.options.trainer]
        for key in sorted({key for updater in UPDATERS.values() for key in updater.keys} - {*keys}):
            if getattr(options, key) != defaults(TrainOptions)[key]:
                logger.warning("As in DeepCL, trainer=%s ignores %s", options.trainer, key)
        annealing = schedules.anneal(options.anneal, max(1, options.numepochs))
        return Trainer(
            self.net,
            make(*(getattr(options, key) for key in keys)),
            min(options.batchsize, len(self.train)),
            schedule=annealing if options.trainer == "anneal" else None,
        )

    def run(self, console: Console, callbacks: Iterable[Callback] = ()) -> list[Epoch]:
        self._console, self._saved_at = console, time.monotonic()
        if self.start.epochs >= self.options.numepochs:
            logger.info("%d epochs are done; raise numepochs to train on", self.start.epochs)
            return []
        with exclusively(self._file.path) if self._file else nullcontext():
            return self.trainer.fit(
                self.train,
                self.test,
                self.options.numepochs,
                shuffle=False,
                start=self.start,
                callbacks=[self, *callbacks],
            )

    def on_batch(self, epoch: int, score: Score) -> None:
        self._console.on_batch(epoch, score)
        if 0 < 60 * self.options.writeweightsinterval <= time.monotonic() - self._saved_at:
            position = self.trainer.pause()
            # After the last batch, the epoch's own save follows.
            if position.score.examples < len(self.train):
                self._save(position)

    def on_epoch(self, record: Epoch) -> None:
        # Saved even if nobody is reading the console any more.
        try:
            self._console.on_epoch(record)
        finally:
            self._save(Position(record["epoch"]))

    def _save(self, position: Position) -> None:
        if self._file:
            size = self._file.save(replace(self.net.model(), position=position))
            self._console.on_save(position, size)
        self._saved_at = time.monotonic()
