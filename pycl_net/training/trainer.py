"""Steps and epochs."""

import math
import os
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pycl_net.checks import real, whole
from pycl_net.compiler import Floats, Plan
from pycl_net.data import Dataset
from pycl_net.errors import DataError, DivergedError, SettingError
from pycl_net.formats.model import Position
from pycl_net.layers import Randomness
from pycl_net.layers.moves import moves_feed
from pycl_net.net import Net, matching
from pycl_net.team import Team
from pycl_net.training import recipe
from pycl_net.training.augmentation import Augmentation
from pycl_net.training.callbacks import Callback, History, as_callbacks
from pycl_net.training.checkpoints import USUAL_SECONDS, Checkpoints
from pycl_net.training.fitting import STEPS_AHEAD, Fit
from pycl_net.training.gradients import Gradients
from pycl_net.training.measurers import Measurer
from pycl_net.training.measuring import Watch, as_measurers, by_name, with_usual
from pycl_net.training.optimizers import Optimizer
from pycl_net.training.schedules import Schedule
from pycl_net.training.stepper import StepLoss, Stepper
from pycl_net.training.updater import Updater

Validation = Dataset | Sequence[Dataset] | Mapping[str, Dataset] | None


class Trainer:
    """Trains a net. Shuffling, augmentation and dropout all follow from the net's seed.

    `clip_norm` limits the norm of all the gradients together. `average` is the decay of a moving
    average of the weights, which `fit` validates and leaves in the net. `accumulate` computes each
    batch in so many parts, for less memory. `first_layer_rate` is the share of the rate that the
    first layer gets; it rises from there to the last.

    With mpi4py's `communicator`, each rank gives the same data and computes a share of each batch.
    Batch norm uses that share alone, unless `sync_batch_norm` is on.
    """

    def __init__(
        self,
        net: Net,
        optimizer: Optimizer,
        batch_size: int = 128,
        *,
        schedule: Schedule | None = None,
        augmentation: Augmentation | None = None,
        clip_norm: float | None = None,
        average: float | None = None,
        first_layer_rate: float = 1.0,
        accumulate: int = 1,
        communicator: Any = None,
        sync_batch_norm: bool = False,
    ) -> None:
        _check(optimizer, schedule, augmentation)
        if not net.members[0].trained.nodes:
            raise SettingError("the net has no weights to train; add a layer that is not frozen")
        net.loss.check_outputs(net.output_shape)
        self.net, self.optimizer, self.schedule = net, optimizer, schedule
        self.batch_size, self.team = whole("batch_size", batch_size), Team.of(communicator)
        self.learning_rate = optimizer.learning_rate
        """May be changed between steps."""
        self.epochs = 0
        self.kept_epoch = 0
        """The epoch whose weights `fit` will leave in the net, if it ends now."""
        clip_norm = None if clip_norm is None else real("clip_norm", clip_norm, above=0)
        average = None if average is None else real("average", average, least=0, below=1)
        augmentation, parts = augmentation or Augmentation(), whole("accumulate", accumulate)
        first_rate = real("first_layer_rate", first_layer_rate, above=0)
        self._settings = {
            "first_layer_rate": first_rate,
            "augmentation": augmentation,
            "clip_norm": clip_norm,
            "average": average,
        }
        self._team_settings = {"accumulate": parts, "sync_batch_norm": sync_batch_norm}
        with self.team.failing_together():
            self._join_team()
            updaters = [
                Updater(
                    net,
                    member,
                    optimizer,
                    clip_norm,
                    average,
                    accumulates=parts > 1,
                    first_rate=first_rate,
                )
                for member in net.members
            ]
            stores = [updater.gradients for updater in updaters]
            gradients = Gradients(
                net,
                stores,
                augmentation,
                self.batch_size,
                parts,
                self.team,
                synchronise=sync_batch_norm,
            )
        self.stepper = Stepper(net, gradients, updaters, self.team)
        self._random = np.random.default_rng([net.seed, 0, 0])
        self._recent: deque[StepLoss] = deque()
        self._fit: Fit | None = None

    def _join_team(self) -> None:
        """Every member starts from the leader's weights."""
        net, team = self.net, self.team
        if team.size == 1:
            return
        seed = team.leaders(net.seed)
        net.seed = net.seed if net.seeded else seed
        recipe.agree(team, self.recipe() | self.team_recipe())
        net.set_weights(team.leaders(net.weights() if team.leads else {}))

    @property
    def steps(self) -> int:
        return self.stepper.steps

    def step(self, x: ArrayLike, y: ArrayLike, progress: float | None = None) -> StepLoss:
        """One update, and the loss before it. The schedule applies if `progress` is given."""
        examples, y = matching.batch(self.net, x, y)
        if (count := len(y)) > self.batch_size:
            raise DataError(
                f"the batch has {count} examples, but the trainer's batch_size is "
                f"{self.batch_size}; give fewer, or use fit"
            )
        gradients = self.stepper.gradients
        draws = gradients.draw(self._random, self._random.random(count, np.float32))
        pieces = gradients.pieces(np.arange(count), y, draws)
        xs = (examples[piece.rows[0] : piece.rows[-1] + 1] for piece in pieces)
        loss = self.stepper(xs, pieces, count, self.rate(progress), borrow=False)
        self._recent.append(loss)
        # That one has finished, or else the host is far enough ahead to wait for it.
        if len(self._recent) > STEPS_AHEAD and not math.isfinite(float(self._recent.popleft())):
            self._recent.clear()
            raise DivergedError(
                f"the loss is not a finite number at step {self.steps - STEPS_AHEAD}; check that "
                "batch for NaN, lower the learning rate, or normalise the inputs"
            )
        return loss

    def fit(
        self, train: Dataset, validate: Validation = None, epochs: int = 1, **more: Any
    ) -> History:
        """Train for `epochs`, over which the schedule runs, and return a record of each.

        The other keywords are those of `prepare`.
        """
        with self.team.failing_together():
            return self.run(self.prepare(train, validate, epochs, **more))

    def prepare(
        self,
        train: Dataset,
        validate: Validation = None,
        epochs: int = 1,
        *,
        shuffle: bool = True,
        patience: int | None = None,
        start: Position | None = None,
        callbacks: Iterable[Callback] = (),
        measurers: Iterable[Measurer] = (),
        checkpoint: str | os.PathLike[str] | Checkpoints | None = None,
        checkpoint_every: float = USUAL_SECONDS,
        resume: bool = False,
    ) -> Fit:
        """Check and compile all that `fit` needs, and take up any checkpoint. No file is written.

        With `patience`, stop after that many epochs without a lower validation loss, and leave the
        best epoch's weights in the net. With `start`, skip the epochs and batches that it has done.
        """
        callbacks = as_callbacks(callbacks)
        measurers = as_measurers([*measurers, *(x for each in callbacks for x in each.measurers)])
        given = by_name(validate, [x.data for x in measurers if x.data is not train])
        if patience is not None and whole("patience", patience) and not given:
            raise SettingError("early stopping watches the validation loss; give validation data")
        if resume and checkpoint is None:
            raise SettingError("resume needs a file to go on from; give checkpoint=PATH")
        if not isinstance(checkpoint, Checkpoints | None):
            checkpoint = Checkpoints(checkpoint, checkpoint_every, resume=resume, team=self.team)

        def tied_to(data: Dataset) -> list[Measurer]:
            return [x for x in measurers if x.data is data]

        net, team = self.net, self.team
        watch, sets = Watch(net, net.adopt(train), tied_to(train), team), {}
        for name, data in given.items():
            own = with_usual(net, data, [] if data is train else tied_to(data))
            sets[name] = Watch(net, net.check_data(data), own, team)
        return Fit(
            trainer=self,
            train=watch,
            sets=sets,
            epochs=whole("epochs", epochs),
            shuffle=shuffle,
            patience=patience,
            start=start or Position(),
            callbacks=callbacks,
            checkpoints=checkpoint,
        )

    def run(self, fit: Fit) -> History:
        self._fit = fit
        try:
            with self.team.failing_together():
                return fit.run()
        finally:
            self._fit = None
            with self.net.lock:
                for plan in [*self.stepper.gradients.plans.values(), *self.net.plans()]:
                    plan.forget_uploads()

    def use_average(self) -> None:
        """Put the moving average of the weights in the net, until the next step."""
        with self.net.lock:
            for updater in self.stepper.updaters:
                updater.hold_average()

    def pause(self) -> Position:
        """For a callback that saves: wait for the queued steps, and say where `fit` then stands.

        Until the next step, the net holds the weights to deploy.
        """
        if self._fit is None:
            raise SettingError("pause is for the callbacks of fit")
        return self._fit.pause()

    def augmented(self, data: Dataset) -> tuple[Floats, NDArray[Any]]:
        """A batch of a set's first examples, as the net might see them, and their targets."""
        gradients, net, random = self.stepper.gradients, self.net, np.random.default_rng(0)
        rows = np.arange(min(len(data), net.runner.largest_batch))
        draws = gradients.draw(random, random.random(len(rows), np.float32))
        targets, feeds = gradients.feeds(rows, data.targets(), draws)
        (results,) = net.runner.run(
            ("augmented", self._settings["augmentation"]),
            lambda x: [gradients.augmented(x, Randomness(), moves_feed(len(net.members)))],
            net.runner.feeder(data.x[rows]),
            [slice(0, len(rows))],
            lambda _: feeds,
        )
        return results[0], targets

    def profile(self) -> list[tuple[str, float]]:
        """The seconds that each kernel takes for the last step's gradients."""
        with self.net.lock:
            plan = [*self.stepper.gradients.plans.values()][-1]
            stores = [member.fixed for member in self.net.members]
            statistics, seconds = [store.read() for store in stores], plan.profile()
            for store, before in zip(stores, statistics, strict=True):
                store.write(before)
        return list(zip(plan.labels, seconds, strict=True))

    def plans(self, y: NDArray[Any]) -> list[Plan]:
        """All that a step on such targets runs."""
        return [self.stepper.gradients.plan(y), *(x.plan for x in self.stepper.updaters)]

    def rate(self, progress: float | None) -> float:
        if progress is None or self.schedule is None:
            return self.learning_rate
        return self.learning_rate * real("the schedule's factor", self.schedule(progress), least=0)

    def recipe(self) -> dict[str, str]:
        """What must be the same for a run to be resumed."""
        schedule = self.schedule or (lambda _: 1)
        factors = (real("the schedule's factor", schedule(x), least=0) for x in (0, 0.2, 0.6, 0.95))
        settings = {
            "seed": self.net.seed,
            "optimizer": self.optimizer,
            "batch_size": self.batch_size,
            "schedule": self.schedule and getattr(schedule, "__qualname__", "").split(".")[0],
            "the schedule's factors": ", ".join(f"{factor:.4g}" for factor in factors),
            **self._settings,
        }
        return {name: str(value) for name, value in settings.items()} | recipe.of_net(self.net)

    def team_recipe(self) -> dict[str, str]:
        """What the members of a team must also have in common."""
        settings = {**self._team_settings, "the device's vector width": self.net.target.lanes}
        return {name: str(value) for name, value in settings.items()}

    def state(self) -> tuple[dict[str, Floats], dict[str, Any]]:
        """Its arrays and its numbers, while the net holds the average."""
        arrays = {name: x for each in self.stepper.updaters for name, x in each.state().items()}
        return arrays, {"steps": self.steps, "rate": self.learning_rate, "kept": self.kept_epoch}

    def restore(self, arrays: Mapping[str, Floats], numbers: Mapping[str, Any]) -> None:
        self.stepper.steps, self.learning_rate = numbers["steps"], numbers["rate"]
        self.kept_epoch = numbers["kept"]
        for updater in self.stepper.updaters:
            updater.restore(arrays, stepped=self.steps > 0)


def _check(optimizer: Any, schedule: Any, augmentation: Any) -> None:
    if not isinstance(optimizer, Optimizer):
        raise SettingError(f"the optimizer is {optimizer!r}; give one such as pycl_net.SGD(0.05)")
    if not (schedule is None or callable(schedule)):
        raise SettingError(
            f"the schedule is {schedule!r}; give one such as pycl_net.schedules.cosine()"
        )
    if not isinstance(augmentation, Augmentation | None):
        raise SettingError(
            f"the augmentation is {augmentation!r}; "
            "give one such as pycl_net.Augmentation(flip=True)"
        )
