"""Steps and epochs."""

import functools
import math
import time
from collections import deque
from collections.abc import Iterable
from typing import Any, NoReturn, TypedDict

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pycl_net import graph
from pycl_net.checks import real, whole
from pycl_net.compiler import Feeder, Floats, Plan, Results
from pycl_net.data import Dataset
from pycl_net.errors import DataError, DivergedError, SettingError
from pycl_net.formats.model import Position
from pycl_net.graph import Node
from pycl_net.layers import KEYS, TARGETS, Randomness, Score
from pycl_net.net import EXAMPLES, Net
from pycl_net.training.augmentation import Augmentation
from pycl_net.training.optimizers import Optimizer
from pycl_net.training.schedules import Schedule
from pycl_net.training.updater import Updater

_STEPS_AHEAD = 2
"""How far the host leads the device: enough to keep it busy, and little enough to stop soon."""


class Epoch(TypedDict):
    """Accuracies are fractions. What was not measured is None."""

    epoch: int
    seconds: float
    learning_rate: float
    train_loss: float
    train_accuracy: float | None
    validation_loss: float | None
    validation_accuracy: float | None


class Callback:
    """Subclass this to watch `fit`."""

    def on_batch(self, epoch: int, score: Score) -> None:
        """`score` covers the epoch's finished batches."""

    def on_epoch(self, record: Epoch) -> None:
        """The net holds the weights that were validated."""


class StepLoss:
    """A step's loss, which may still be on the device. `float` waits for it."""

    def __init__(self, results: Results) -> None:
        self._results = results

    @property
    def score(self) -> Score:
        return Score(*self._results.numbers())

    def __float__(self) -> float:
        return self.score.loss

    def __format__(self, specification: str) -> str:
        return format(float(self), specification)

    def __repr__(self) -> str:
        return repr(float(self))


class Trainer:
    """Trains a net. Shuffling, augmentation and dropout all follow from the net's seed.

    `clip_norm` limits the norm of all the gradients together. `average` is the decay of a moving
    average of the weights, which `fit` validates and leaves in the net.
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
    ) -> None:
        if not isinstance(optimizer, Optimizer):
            raise SettingError(
                f"the optimizer is {optimizer!r}; give one such as pycl_net.SGD(0.05)"
            )
        if not (schedule is None or callable(schedule)):
            raise SettingError(
                f"the schedule is {schedule!r}; give one such as pycl_net.schedules.cosine()"
            )
        if not isinstance(augmentation, Augmentation | None):
            raise SettingError(
                f"the augmentation is {augmentation!r}; "
                "give one such as pycl_net.Augmentation(flip=True)"
            )
        if not net.members[0].trained.nodes:
            raise SettingError("the net has no weights to train; add a layer that is not frozen")
        net.loss.check_outputs(net.output_shape)
        self.net, self.optimizer, self.schedule = net, optimizer, schedule
        self.batch_size = whole("batch_size", batch_size)
        self.learning_rate = optimizer.learning_rate
        """May be changed between steps."""
        self.steps = self.epochs = 0
        self.kept_epoch = 0
        """The epoch whose weights `fit` will leave in the net, if it ends now."""
        self._augmentation = augmentation or Augmentation()
        clip_norm = None if clip_norm is None else real("clip_norm", clip_norm, above=0)
        average = None if average is None else real("average", average, least=0, below=1)
        self._updaters = [
            Updater(net, member, optimizer, clip_norm, average) for member in net.members
        ]
        self._plans: dict[bool, Plan] = {}
        self._step_keys = np.random.default_rng([net.seed, 0, 0])
        self._recent: deque[StepLoss] = deque(maxlen=_STEPS_AHEAD)
        self._position = Position()
        self._queued: deque[StepLoss] = deque()
        """The steps of `fit` that its position does not count yet."""

    def step(self, x: ArrayLike, y: ArrayLike, progress: float | None = None) -> StepLoss:
        """One update, and the loss before it. The schedule applies if `progress` is given."""
        x, y = self.net.check_batch(x, y)
        if len(x) > self.batch_size:
            raise DataError(
                f"the batch has {len(x)} examples, but the trainer's batch_size is "
                f"{self.batch_size}; give fewer, or use fit"
            )
        loss = self._step(
            x[:], y, self._step_keys.random(len(x), np.float32), progress, borrow=False
        )
        # Dropping a loss that is still on its way would wait for it.
        self._recent.append(loss)
        return loss

    def fit(
        self,
        train: Dataset,
        validate: Dataset | None = None,
        epochs: int = 1,
        *,
        shuffle: bool = True,
        patience: int | None = None,
        start: Position | None = None,
        callbacks: Iterable[Callback] = (),
    ) -> list[Epoch]:
        """Train for `epochs`, over which the schedule runs, and return a record of each.

        With `patience`, stop after that many epochs without a lower validation loss, and leave the
        best epoch's weights in the net. With `start`, skip the epochs and batches that it has done.
        """
        epochs, callbacks = whole("epochs", epochs), list(callbacks)
        if patience is not None and whole("patience", patience) and validate is None:
            raise SettingError("early stopping watches the validation loss; give validation data")
        self.net.adopt_classes(train)
        if validate is not None:
            self.net.check_data(validate)

        history: list[Epoch] = []
        lowest, best = math.inf, None
        # The net takes its memory first, and the data may have some of the rest.
        self.plans(train.targets())
        feeder = self.net.feeder(train.x, stay=True)
        checker = None if validate is None else self.net.feeder(validate.x, stay=True)
        self._position = start or Position()
        self.epochs = max(self.epochs, self._position.epochs)
        for epoch in range(self._position.epochs + 1, epochs + 1):
            began = time.perf_counter()
            score = self._train_epoch(train, feeder, epochs, shuffle, callbacks)
            weights, checked = self._check_epoch(train, validate, checker, epoch)
            if not (patience and checked):
                self.kept_epoch = epoch
            elif checked.loss < lowest:
                self.kept_epoch, lowest, best = epoch, checked.loss, weights
            record = Epoch(
                epoch=epoch,
                seconds=time.perf_counter() - began,
                learning_rate=self._rate((epoch - 1) / epochs),
                train_loss=score.loss,
                train_accuracy=score.accuracy,
                validation_loss=checked.loss if checked else None,
                validation_accuracy=checked.accuracy if checked else None,
            )
            history.append(record)
            for callback in callbacks:
                callback.on_epoch(record)
            if patience and epoch - self.kept_epoch >= patience:
                break
        if best is not None:
            self.net.set_weights(best)
        return history

    def use_average(self) -> None:
        """Put the moving average of the weights in the net, until the next step."""
        with self.net.lock:
            for updater in self._updaters:
                updater.hold_average()

    def pause(self) -> Position:
        """For a callback that saves: wait for the queued steps, and say where `fit` then stands.

        Until the next step, the net holds the weights to deploy.
        """
        position = functools.reduce(_after, self._queued, self._position)
        self.use_average()
        if not (math.isfinite(position.score.total_loss) and _all_finite(self.net.weights())):
            _diverged(
                None, f"the net's values are not finite numbers in epoch {position.epochs + 1}"
            )
        return position

    def profile(self) -> list[tuple[str, float]]:
        """The seconds that each kernel takes for the last step's gradients."""
        with self.net.lock:
            plan, stores = [*self._plans.values()][-1], [each.fixed for each in self.net.members]
            statistics, seconds = [store.read() for store in stores], plan.profile()
            for store, before in zip(stores, statistics, strict=True):
                store.write(before)
        return list(zip(plan.labels, seconds, strict=True))

    def plans(self, y: NDArray[Any]) -> list[Plan]:
        """All that a step on such targets runs."""
        return [self._gradient_plan(y), *(updater.plan for updater in self._updaters)]

    def _rate(self, progress: float | None) -> float:
        if progress is None or self.schedule is None:
            return self.learning_rate
        return self.learning_rate * real("the schedule's factor", self.schedule(progress), least=0)

    def _check_epoch(
        self, train: Dataset, validate: Dataset | None, checker: Feeder | None, epoch: int
    ) -> tuple[dict[str, Floats], Score | None]:
        """The weights to deploy and their validation score, unless they have gone wrong."""
        self.use_average()
        # A step's loss is from before its update, so it cannot tell that the last one went wrong.
        weights = self.net.weights()
        problem = f"the net's values are not finite numbers after epoch {epoch}"
        if not _all_finite(weights):
            _diverged(train, problem)
        if validate is None or checker is None:
            return weights, None
        score = self.net.score(checker, validate.targets())
        if not math.isfinite(score.loss):
            _diverged(validate, problem)
        return weights, score

    def _train_epoch(
        self, data: Dataset, feeder: Feeder, epochs: int, shuffle: bool, callbacks: list[Callback]
    ) -> Score:
        """The rest of the one that the position is in."""
        self.epochs += 1
        random = np.random.default_rng([self.net.seed, 1, self.epochs])
        keys = random.random(len(data), np.float32)
        order = random.permutation(len(data)) if shuffle else None
        size, done = self.batch_size, self._position.epochs
        count = math.ceil(len(data) / size)
        numbers = range(self._position.batches, count)

        def rows(number: int) -> Any:
            run = slice(number * size, (number + 1) * size)
            return run if order is None else order[run]

        def catch_up(lead: int) -> None:
            while len(self._queued) > lead:
                position = self._position = _after(self._position, self._queued.popleft())
                if not math.isfinite(position.score.total_loss):
                    moment = f"at step {position.batches} of epoch {done + 1}"
                    _diverged(data, f"the loss is not a finite number {moment}")
                for callback in callbacks:
                    callback.on_batch(done + 1, position.score)

        self._queued.clear()
        for number, x in zip(numbers, feeder.batches(map(rows, numbers)), strict=True):
            batch, progress = rows(number), (done + number / count) / epochs
            self._queued.append(
                self._step(x, data.targets()[batch], keys[batch], progress, borrow=True)
            )
            catch_up(_STEPS_AHEAD)
        catch_up(0)
        score, self._position = self._position.score, Position(done + 1)
        return score

    def _step(
        self,
        x: object,
        y: NDArray[Any],
        keys: NDArray[Any],
        progress: float | None,
        *,
        borrow: bool,
    ) -> StepLoss:
        rate = self._rate(progress)
        with self.net.lock:
            plan = self._gradient_plan(y)
            for updater in self._updaters:
                updater.release_average()
            uploads = plan.upload({EXAMPLES: x, TARGETS: y, KEYS: keys}, borrow=borrow)
            plan.run(len(y))
            self.steps += 1
            for updater in self._updaters:
                updater.update(rate, self.steps, len(y))
            return StepLoss(plan.download(uploads))

    def _gradient_plan(self, y: NDArray[Any]) -> Plan:
        net, kind = self.net, self.net.loss.takes_labels(y)
        if kind in self._plans:
            return self._plans[kind]
        x, targets = (
            graph.feed(EXAMPLES, net.stack.input_shape),
            net.loss.targets_feed(y, net.output_shape),
        )
        random, outputs = Randomness(), []
        updates: dict[Node, Node] = {}
        for member, updater in zip(net.members, self._updaters, strict=True):
            traced = net.stack.trace(
                self._augmentation.apply(x, random), member.variables, random, updates
            )
            outputs.append(traced[net.stack.rows[-1].name])
            terms = net.loss.terms(outputs[-1], targets)
            totals = terms.totals()
            weights = member.trained.nodes
            found = graph.gradients(terms.loss, list(weights.values()), terms.share())
            updates |= {
                updater.gradients.nodes[name]: found[node]
                for name, node in weights.items()
                if node in found
            }
        if len(outputs) > 1:
            totals = net.loss.terms(net.loss.agree(outputs), targets).totals()
        self._plans[kind] = Plan(net.device, net.target, self.batch_size, totals, updates)
        return self._plans[kind]


def _after(position: Position, step: StepLoss) -> Position:
    return Position(position.epochs, position.batches + 1, position.score + step.score)


def _all_finite(weights: dict[str, Floats]) -> bool:
    return all(np.isfinite(array).all() for array in weights.values())


def _diverged(data: Dataset | None, problem: str) -> NoReturn:
    # Looking for bad input only now costs a healthy run nothing.
    if data is not None:
        data.check_finite()
    raise DivergedError(
        f"{problem}; lower the learning rate, normalise the inputs or clip the gradients"
    )
