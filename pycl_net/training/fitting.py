"""A run of epochs: shuffling, validating, stopping early, and when to save."""

from __future__ import annotations

import contextlib
import functools
import logging
import math
import signal
import time
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from pycl_net.data import Dataset
from pycl_net.data.loader import ahead
from pycl_net.errors import DivergedError
from pycl_net.formats.model import Model, Position
from pycl_net.layers import Score
from pycl_net.training import recipe
from pycl_net.training.callbacks import Callback, Epoch, History, StopTraining
from pycl_net.training.checkpoints import Checkpoints
from pycl_net.training.interrupts import Interrupts
from pycl_net.training.measuring import Watch
from pycl_net.training.resuming import Keeper, Standing
from pycl_net.training.stepper import StepLoss

if TYPE_CHECKING:
    from pycl_net.training.trainer import Trainer

logger = logging.getLogger("pycl_net")

STEPS_AHEAD = 2
"""How far the host leads the device: enough to keep it busy, and little enough to stop soon."""
_SLOW_STEP = 0.25
"""Seconds, beyond which a lead gains nothing."""
_BLOWN_UP = 100
"""An epoch's loss over the first step's, beyond what a healthy run reaches."""
_REMEDY = "lower the learning rate, normalise the inputs or clip the gradients"


@dataclass(kw_only=True)
class Fit:
    """`sets` has the validation sets by name, and the first is watched for stopping early."""

    trainer: Trainer
    train: Watch
    sets: Mapping[str, Watch]
    epochs: int
    shuffle: bool
    patience: int | None
    start: Position
    callbacks: list[Callback]
    checkpoints: Checkpoints | None

    _queued: deque[StepLoss] = field(default_factory=deque)
    """The steps that the position does not count yet."""
    _interrupts: Interrupts = field(default_factory=Interrupts)
    _latest: Model | None = None
    """The net after an epoch, while callbacks hear of it."""
    _first_loss: float = 0.0
    _began: float = 0.0
    _seconds_per_step: float = 0.0

    def __post_init__(self) -> None:
        trainer, checkpoints = self.trainer, self.checkpoints
        self._net, self._team = trainer.net, trainer.team
        self._standing = Standing(self.start, max(0, trainer.epochs - self.start.epochs))
        stored = checkpoints and checkpoints.stored
        if stored and stored.progress and not self._net.seeded:
            self._net.seed = stored.progress.notes["seed"]
        watches = {"training": self.train, **self.sets}
        own = self._recipe(watches) if checkpoints or self._team.size > 1 else {}
        counts = {
            f"the {name} set's measurers": str(len(x.measurers)) for name, x in watches.items()
        }
        recipe.agree(self._team, own | counts)
        self._keeper = Keeper(checkpoints, trainer, self.train, own) if checkpoints else None
        if self._keeper and stored:
            self._standing = self._keeper.resume(stored)
        # The net takes its memory first, and the data may have some of the rest.
        trainer.stepper.gradients.plan(
            self.train.data.targets(), predictions=bool(self.train.measurers)
        )

    def _recipe(self, watches: Mapping[str, Watch]) -> dict[str, str]:
        return {
            **(self.checkpoints.settings if self.checkpoints else {}),
            **{f"the {name} set": recipe.of_data(watch.data) for name, watch in watches.items()},
            **self.trainer.recipe(),
            **{name: str(getattr(self, name)) for name in ("shuffle", "patience", "epochs")},
        }

    @property
    def position(self) -> Position:
        return self._standing.position

    def run(self) -> History:
        watches = [self.train, *self.sets.values()]
        measurers = [measurer for watch in watches for measurer in watch.measurers]
        for watch in watches:
            watch.stay()
        with self.checkpoints.held() if self.checkpoints else contextlib.nullcontext():
            for measurer in measurers:
                measurer.on_start()
            for callback in self.callbacks:
                callback.on_start(self._standing.history)
            with self._interrupts, contextlib.suppress(StopTraining), self._team.failing_together():
                while self.position.epochs < self.epochs and not self._has_stalled():
                    self._epoch()
            self.trainer.use_average()
            if self._standing.best is not None:
                self._net.set_weights(self._standing.best)
            for measurer in measurers:
                measurer.on_finish()
            for callback in self.callbacks:
                callback.on_finish()
        return self._standing.history

    def kept(self) -> Model:
        """The net that the run would leave if it ended after the latest epoch."""
        model, best = self._latest or self._net.model(), self._standing.best
        return model if best is None else replace(model, weights=best)

    def pause(self) -> Position:
        position = functools.reduce(_after, self._queued, self.position)
        self._finite(position)
        return position

    def _has_stalled(self) -> bool:
        waited = self.position.epochs - self.trainer.kept_epoch
        return bool(self.patience and waited >= self.patience)

    def _epoch(self) -> None:
        standing, epoch = self._standing, self.position.epochs + 1
        self._began = time.perf_counter() - standing.seconds
        self.trainer.epochs = standing.earlier_epochs + epoch
        try:
            self._train()
        except StopTraining:
            self._catch_up(0, tell=False)
            self._save()
            raise
        # A step's loss is from before its update, so it cannot tell that the last one went wrong.
        model = self._finite(self.position)
        record = self._measured(epoch)
        if self._first_loss and record["train_loss"] > _BLOWN_UP * max(1, self._first_loss):
            logger.warning(
                "The loss has grown from %.3g to %.3g, so the net is not learning; %s",
                self._first_loss,
                record["train_loss"],
                _REMEDY,
            )
        if not self.patience:
            self.trainer.kept_epoch = epoch
        elif record["validation_loss"] < standing.lowest:
            standing.lowest, standing.best = record["validation_loss"], model.weights
            self.trainer.kept_epoch = epoch
        standing.history.append(record)
        standing.position, self._began = Position(epoch), time.perf_counter()
        self._save(model)
        standing.seconds, self._latest = 0.0, model
        try:
            for callback in self.callbacks:
                callback.on_epoch(record)
        finally:
            self._latest = None

    def _measured(self, epoch: int) -> Epoch:
        scores = {name: self._validate(watch) for name, watch in self.sets.items()}
        record: Epoch = {
            "epoch": epoch,
            "seconds": time.perf_counter() - self._began,
            "learning_rate": self.trainer.rate((epoch - 1) / self.epochs),
            **_named("train", self.train.figures(self.position.score)),
            "validation_loss": None,
            "validation_accuracy": None,
        }
        for number, (name, watch) in enumerate(self.sets.items()):
            figures = watch.figures(scores[name])
            if number == 0:
                record |= _named("validation", {x: figures[x] for x in ("loss", "accuracy")})
            record |= _named(name, figures)
        return record

    def _train(self) -> None:
        """The rest of the epoch that the position is in."""
        trainer, data, size = self.trainer, self.train.data, self.trainer.batch_size
        gradients, y = trainer.stepper.gradients, data.targets()
        random = np.random.default_rng([self._net.seed, 1, trainer.epochs])
        keys = random.random(len(data), np.float32)
        order = random.permutation(len(data)) if self.shuffle else np.arange(len(data))
        draws, count = gradients.draw(random, keys), math.ceil(len(data) / size)
        numbers = range(self.position.batches, count)

        def batch(number: int) -> Any:
            return order[number * size : (number + 1) * size]

        xs = self.train.feeder.batches(x for n in numbers for x in gradients.rows(batch(n)))
        # Only boxes need enough work to be worth a thread.
        prepared = ahead(
            lambda n: gradients.pieces(batch(n), y, draws), numbers, data.task == "detect"
        )
        last = time.perf_counter()
        for number, pieces in zip(numbers, prepared, strict=True):
            rate = trainer.rate((self.position.epochs + number / count) / self.epochs)
            step = trainer.stepper(
                xs,
                pieces,
                len(batch(number)),
                rate,
                borrow=True,
                predictions=bool(self.train.measurers),
                votes=self._votes(),
            )
            self._queued.append(step)
            # A team has waited for the step already, and its members must not differ in their lead.
            leads = self._team.size == 1 and self._seconds_per_step < _SLOW_STEP
            self._catch_up(STEPS_AHEAD if leads else 0)
            self._seconds_per_step, last = time.perf_counter() - last, time.perf_counter()
            self._obey(step.votes if self._team.size > 1 else self._votes())
        self._catch_up(0)

    def _votes(self) -> list[int]:
        """Whether to save, and whether to end with either signal."""
        pending = self._interrupts.pending
        due = self.checkpoints is not None and self.checkpoints.due
        return [due, pending == signal.SIGINT, pending == signal.SIGTERM]

    def _obey(self, votes: Any) -> None:
        if any(votes):
            self._catch_up(0)
            self._save()
            if any(votes[1:]):
                self._interrupts.deliver(signal.SIGINT if votes[1] else signal.SIGTERM)

    def _catch_up(self, lead: int, *, tell: bool = True) -> None:
        while len(self._queued) > lead:
            step = self._queued.popleft()
            position = self._standing.position = _after(self.position, step)
            self._first_loss = self._first_loss or position.score.loss
            if not math.isfinite(position.score.total_loss):
                _diverged(self.train.data, f"the loss is not a finite number {position}")
            if self.train.measurers:
                self.train.see(step.scored(self._team))
            for callback in self.callbacks if tell else ():
                callback.on_batch(position.epochs + 1, position.score)

    def _validate(self, watch: Watch) -> Score:
        def between() -> None:
            votes = self._team.gather([0, *self._votes()[1:]])
            self._obey([any(each) for each in zip(*votes, strict=True)])

        score = watch.evaluate(between=between)
        if not math.isfinite(score.loss):
            epoch = self.position.epochs + 1
            _diverged(watch.data, f"the net's values are not finite numbers after epoch {epoch}")
        return score

    def _save(self, model: Model | None = None) -> None:
        """`model` is the net as it stands, if that has been read already."""
        self.trainer.use_average()
        if self._keeper is None:
            return
        self._standing.seconds = time.perf_counter() - self._began
        checkpoint = self._keeper.pack(model or self._finite(self.position), self._standing)
        assert checkpoint.progress
        self._require_finite(checkpoint.progress.arrays, self.position)
        self._keeper.save(checkpoint)

    def _finite(self, position: Position) -> Model:
        self.trainer.use_average()
        model = self._net.model()
        self._require_finite({**model.weights, "": np.array(position.score.total_loss)}, position)
        return model

    def _require_finite(self, arrays: Mapping[str, Any], position: Position) -> None:
        if not all(np.isfinite(array).all() for array in arrays.values()):
            _diverged(self.train.data, f"the net's values are not finite numbers {position}")


def _named(prefix: str, figures: Mapping[str, Any]) -> dict[str, Any]:
    return {f"{prefix}_{name}": value for name, value in figures.items()}


def _after(position: Position, step: StepLoss) -> Position:
    return Position(position.epochs, position.batches + 1, position.score + step.score)


def _diverged(data: Dataset, problem: str) -> NoReturn:
    # Looking for bad input only now costs a healthy run nothing.
    data.check_finite()
    raise DivergedError(f"{problem}; {_REMEDY}")
