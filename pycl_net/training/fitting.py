"""A run of epochs: shuffling, validating, stopping early, and saving and resuming."""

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

from pycl_net.compiler import Floats
from pycl_net.data import Dataset
from pycl_net.data.loader import ahead
from pycl_net.errors import DivergedError, SaveError
from pycl_net.formats.model import Model, Position, Progress
from pycl_net.layers import Score
from pycl_net.training import recipe
from pycl_net.training.callbacks import Callback, Epoch, History, StopTraining
from pycl_net.training.checkpoints import Checkpoints
from pycl_net.training.interrupts import Interrupts
from pycl_net.training.measuring import Watch
from pycl_net.training.stepper import StepLoss

if TYPE_CHECKING:
    from pycl_net.training.trainer import Trainer

logger = logging.getLogger("pycl_net")

STEPS_AHEAD = 2
"""How far the host leads the device: enough to keep it busy, and little enough to stop soon."""
_SLOW_STEP = 0.25
"""Seconds, beyond which a lead gains nothing."""
_BEST = "best/"


@dataclass(kw_only=True)
class Fit:
    """`sets` has the validation sets by name, and the first is watched for stopping early."""

    trainer: Trainer
    train: Watch
    sets: Mapping[str, Watch]
    epochs: int
    shuffle: bool
    patience: int | None
    position: Position
    callbacks: list[Callback]
    checkpoints: Checkpoints | None

    history: History = field(default_factory=History)
    _queued: deque[StepLoss] = field(default_factory=deque)
    """The steps that the position does not count yet."""
    _interrupts: Interrupts = field(default_factory=Interrupts)
    _lowest: float = math.inf
    _best: Mapping[str, Floats] | None = None
    _seconds: float = 0.0
    """What the epoch had taken before it was resumed."""
    _began: float = 0.0
    _seconds_per_step: float = 0.0

    def __post_init__(self) -> None:
        trainer, stored = self.trainer, self.checkpoints and self.checkpoints.stored
        self._net, self._team = trainer.net, trainer.team
        self._earlier_epochs = max(0, trainer.epochs - self.position.epochs)
        if stored and stored.progress and not self._net.seeded:
            self._net.seed = stored.progress.notes["seed"]
        if self._team.size > 1:
            self._agree()
        if stored:
            self._resume(stored)
        # The net takes its memory first, and the data may have some of the rest.
        trainer.stepper.gradients.plan(
            self.train.data.targets(), predictions=bool(self.train.measurers)
        )

    def run(self) -> History:
        watches = [self.train, *self.sets.values()]
        measurers = [measurer for watch in watches for measurer in watch.measurers]
        for watch in watches:
            watch.stay()
        with self.checkpoints.held() if self.checkpoints else contextlib.nullcontext():
            for measurer in measurers:
                measurer.on_start()
            for callback in self.callbacks:
                callback.on_start(self.history)
            with self._interrupts, contextlib.suppress(StopTraining), self._team.failing_together():
                while self.position.epochs < self.epochs and not self._has_stalled():
                    self._epoch()
            self.trainer.use_average()
            if self._best is not None:
                self._net.set_weights(self._best)
            for measurer in measurers:
                measurer.on_finish()
            for callback in self.callbacks:
                callback.on_finish()
        return self.history

    def kept(self) -> Model:
        """The net that the run would leave if it ended after the latest epoch."""
        model = self._net.model()
        return model if self._best is None else replace(model, weights=self._best)

    def pause(self) -> Position:
        position = functools.reduce(_after, self._queued, self.position)
        self.trainer.use_average()
        if not (math.isfinite(position.score.total_loss) and _all_finite(self._net.weights())):
            _diverged(self.train.data, f"the net's values are not finite numbers {_at(position)}")
        return position

    def _has_stalled(self) -> bool:
        waited = self.position.epochs - self.trainer.kept_epoch
        return bool(self.patience and waited >= self.patience)

    def _epoch(self) -> None:
        self._began, epoch = time.perf_counter() - self._seconds, self.position.epochs + 1
        self.trainer.epochs = self._earlier_epochs + epoch
        try:
            self._train()
        except StopTraining:
            self._catch_up(0, tell=False)
            self._save()
            raise
        # A step's loss is from before its update, so it cannot tell that the last one went wrong.
        self.pause()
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
        if not self.patience:
            self.trainer.kept_epoch = epoch
        elif record["validation_loss"] < self._lowest:
            self._lowest, self._best = record["validation_loss"], self._net.weights()
            self.trainer.kept_epoch = epoch
        self.history.append(record)
        self.position, self._seconds, self._began = Position(epoch), 0.0, time.perf_counter()
        self._save()
        for callback in self.callbacks:
            callback.on_epoch(record)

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
            position = self.position = _after(self.position, step)
            if not math.isfinite(position.score.total_loss):
                _diverged(self.train.data, f"the loss is not a finite number {_at(position)}")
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

    @functools.cached_property
    def _recipe(self) -> dict[str, str]:
        sets = {"training": self.train, **self.sets}
        return {
            **(self.checkpoints.settings if self.checkpoints else {}),
            **{f"the {name} set": recipe.of_data(watch.data) for name, watch in sets.items()},
            **self.trainer.recipe(),
            "shuffle": str(self.shuffle),
            "patience": str(self.patience),
            "epochs": str(self.epochs),
        }

    def _measured(self) -> list[str]:
        return [type(measurer).__name__ for measurer in self.train.measurers]

    def _agree(self) -> None:
        sets = {"training": self.train, **self.sets}
        own = self._recipe | {
            f"the {name} set's measurers": str(len(x.measurers)) for name, x in sets.items()
        }
        recipe.agree(self._team, own)

    def _save(self) -> None:
        self.trainer.use_average()
        if self.checkpoints is None:
            return
        model, (arrays, notes) = self._net.model(), self.trainer.state()
        if not (_all_finite(model.weights) and _all_finite(arrays)):
            _diverged(
                self.train.data, f"the net's values are not finite numbers {_at(self.position)}"
            )
        arrays |= {_BEST + name: array for name, array in (self._best or {}).items()}
        notes |= {
            **self.checkpoints.notes,
            "recipe": self._recipe,
            "seed": self._net.seed,
            "history": self.history,
            "earlier_epochs": self._earlier_epochs,
            "lowest": self._lowest,
            "seconds": time.perf_counter() - self._began,
            "measurers": self._measured(),
            "totals": self.train.state(),
        }
        try:
            self.checkpoints.save(
                replace(model, position=self.position, progress=Progress(arrays, notes))
            )
        except SaveError as error:
            epoch = self.position.epochs + bool(self.position.batches)
            raise SaveError(f"epoch {epoch} was not saved: {error}") from error

    def _resume(self, stored: Model) -> None:
        assert self.checkpoints
        assert stored.progress
        assert stored.position
        arrays, notes = stored.progress.arrays, stored.progress.notes
        found, position = dict(notes["recipe"]), stored.position
        if extends := int(found["epochs"]) < self.epochs:
            # A schedule may depend on the number of epochs.
            found |= {name: self._recipe[name] for name in ("epochs", "the schedule's factors")}
        measurers = {"the training set's measurers": self._measured()} if position.batches else {}
        self.checkpoints.check(
            found | dict.fromkeys(measurers, str(notes["measurers"])),
            self._recipe | {name: str(each) for name, each in measurers.items()},
        )
        self._net.set_weights(stored.weights)
        self.trainer.restore(arrays, notes)
        self.train.restore(notes["totals"], round(position.score.examples))
        best = {x.removeprefix(_BEST): array for x, array in arrays.items() if x.startswith(_BEST)}
        self.position, self._lowest, self._best = position, notes["lowest"], best or None
        self._earlier_epochs, self._seconds = notes["earlier_epochs"], notes["seconds"]
        self.trainer.epochs = self._earlier_epochs + position.epochs
        self.history += notes["history"]
        self.checkpoints.stored = None
        logger.info("Resuming %s %s", self.checkpoints.path, _at(position))
        if extends:
            logger.info(
                "The run now has %d epochs in place of %s, and its schedule spans them all: "
                "the rate goes on from %.3g",
                self.epochs,
                notes["recipe"]["epochs"],
                self.trainer.rate(position.epochs / self.epochs),
            )


def _named(prefix: str, figures: Mapping[str, Any]) -> dict[str, Any]:
    return {f"{prefix}_{name}": value for name, value in figures.items()}


def _after(position: Position, step: StepLoss) -> Position:
    return Position(position.epochs, position.batches + 1, position.score + step.score)


def _at(position: Position) -> str:
    if position.batches:
        return f"at step {position.batches} of epoch {position.epochs + 1}"
    return f"after epoch {position.epochs}"


def _all_finite(arrays: Mapping[str, Floats]) -> bool:
    return all(np.isfinite(array).all() for array in arrays.values())


def _diverged(data: Dataset, problem: str) -> NoReturn:
    # Looking for bad input only now costs a healthy run nothing.
    data.check_finite()
    raise DivergedError(
        f"{problem}; lower the learning rate, normalise the inputs or clip the gradients"
    )
