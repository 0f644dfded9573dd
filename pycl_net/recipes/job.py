"""A training run, from settings to a saved model."""

import statistics
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from pycl_net.atomic import CHECKPOINT, numbered
from pycl_net.checks import whole
from pycl_net.data import ImagePreparation, Splits, folds
from pycl_net.data.request import parse_size
from pycl_net.errors import SettingError
from pycl_net.formats import models
from pycl_net.formats.model import Model
from pycl_net.layers import USUAL_INITIALIZER, Stack
from pycl_net.recipes.defaults import complete
from pycl_net.recipes.hub import find_model
from pycl_net.recipes.measures import make_measurers
from pycl_net.recipes.nets import make_net
from pycl_net.recipes.notation import parse_augmentation, parse_indices, parse_schedule
from pycl_net.recipes.optimization import make_optimizer
from pycl_net.recipes.outputs import output_paths
from pycl_net.recipes.saving import Outputs
from pycl_net.recipes.settings import Settings, option
from pycl_net.recipes.sources import Given, Sets, load_sets
from pycl_net.runtime.sharing import device_for
from pycl_net.team import Team
from pycl_net.training import Callback, History, Trainer, measure, recipe
from pycl_net.training.callbacks import as_callbacks
from pycl_net.training.checkpoints import USUAL_SECONDS, Checkpoints
from pycl_net.training.measuring import by_name
from pycl_net.visual import Report, TensorBoard

_MAY_DIFFER = "train", "validate", "data_dir", "labels", "device", "gpu_index", "workers", "memory"
"""From one rank to another. The data itself is compared."""
_NOT_IN_THE_TRAINER = dict.fromkeys(["netdef", "pretrained", "schedule"]) | {
    "init": USUAL_INITIALIZER
}
"""What a checkpoint records besides the trainer's recipe, and what leaving each out stands for."""


class Job:
    """Making one loads the data, completes the settings and refuses whatever cannot work.

    `data` is a training set, alone or with a validation set, in place of the settings' files.
    """

    def __init__(
        self, settings: Settings, data: Given | None = None, *, communicator: Any = None
    ) -> None:
        settings.refuse("folds", because="in a Job; use cross_validate")
        self.team = Team.of(communicator)
        self.test_figures: dict[str, Any] | None = None
        """Those of any test set, once the run has ended."""
        with self.team.failing_together():
            self._paths, device, base, sets = _begin(settings, data, self.team)
            self.train, self._validation, self.test = sets[:3]
            self.validate = next(iter(sets.validate), None)
            self.checkpoints = self._open_checkpoints(settings)
            self.settings = settings = self._completed(replace(settings, task=sets.task), base)
            self.net = make_net(settings, self.train, base, device)
            self.epochs = whole("epochs", settings.epochs)
            self._prepare(settings)

    def run(self, callbacks: Iterable[Callback] = ()) -> History:
        """Train. Each epoch is saved and logged before `callbacks` hear of it."""
        callbacks = as_callbacks(callbacks)
        if any(callback.measurers for callback in callbacks):
            raise SettingError(
                "a Job's measurers come from its settings; use Trainer.fit for others"
            )
        self._fit.callbacks += callbacks
        history = self.trainer.run(self._fit)
        if self.test is not None:
            with self.team.failing_together():
                measurers = self._measurers("test", self.test)
                self.test_figures = measure(self.net, self.test, measurers, communicator=self.team)
        return history

    def _open_checkpoints(self, settings: Settings) -> Checkpoints:
        path = self._paths.get("checkpoint", f"{settings.output}{CHECKPOINT}")
        every = USUAL_SECONDS if settings.checkpoint_every is None else settings.checkpoint_every
        checkpoints = Checkpoints(path, every, resume=bool(settings.resume), team=self.team)
        checkpoints.companions = [
            path for name, path in self._paths.items() if name != "checkpoint"
        ]
        return checkpoints

    def _completed(self, settings: Settings, base: Model | None) -> Settings:
        """A resumed run keeps the seed that it drew, and the defaults of its first length."""
        stored = self.checkpoints.stored
        notes = stored.progress.notes if stored and stored.progress else {}
        first = replace(settings, epochs=notes.get("first_epochs", settings.epochs))
        first = complete(first.filled(seed=notes.get("seed")), self.train, base)
        self.checkpoints.notes = {"first_epochs": first.epochs}
        self.checkpoints.settings = {
            option(x): str(getattr(first, x) or usual) for x, usual in _NOT_IN_THE_TRAINER.items()
        }
        so_far = int(notes["recipe"]["epochs"]) if notes else first.epochs
        epochs = so_far if settings.epochs is None else settings.epochs
        return replace(first, epochs=epochs, seed=self.team.leaders(first.seed))

    def _measurers(self, name: str, data: Any) -> list[Any]:
        path = self._paths["output"].with_suffix(f".{name}.npy") if self._paths else None
        return make_measurers(self.settings.measure, data, path)

    def _prepare(self, settings: Settings) -> None:
        self.train = self.net.adopt(self.train)
        self.test = self.test and self.net.check_data(self.test)
        self.trainer = Trainer(
            self.net,
            make_optimizer(settings),
            # Memory is planned for a whole batch, however few examples there are.
            min(whole("batch_size", settings.batch_size), len(self.train)),
            schedule=parse_schedule(str(settings.schedule), self.epochs),
            augmentation=parse_augmentation(str(settings.augment), self.train.shape),
            clip_norm=settings.clip_norm,
            average=settings.average,
            first_layer_rate=1 if settings.first_layer_rate is None else settings.first_layer_rate,
            accumulate=1 if settings.accumulate is None else settings.accumulate,
            communicator=self.team,
            sync_batch_norm=bool(settings.sync_batch_norm),
        )
        self.outputs = Outputs(self._paths, lambda: self._fit) if self.team.leads else None
        callbacks: list[Callback] = [self.outputs] if self.outputs else []
        if self.outputs and models.is_foreign(self._paths["output"]):
            # If that format cannot hold the net, it says so now, not after an epoch.
            models.encode(self._paths["output"], self.net.model())
        if settings.report is not None:
            callbacks.append(
                Report(
                    settings.report,
                    self.trainer,
                    self.train,
                    self.validate,
                    command=settings.command(),
                )
            )
        if settings.tensorboard is not None and self.team.leads:
            callbacks.append(TensorBoard(settings.tensorboard))
        # A copy, so that a set which is also trained on has measurers of its own.
        sets = by_name([x.changed() if x is self.train else x for x in self._validation])
        measurers = [
            x
            for name, data in {"train": self.train, **sets}.items()
            for x in self._measurers(name, data)
        ]
        self.checkpoints.companions += [x.path for x in measurers if hasattr(x, "path")]
        self._fit = self.trainer.prepare(
            self.train,
            sets,
            self.epochs,
            patience=settings.patience,
            callbacks=callbacks,
            measurers=measurers,
            checkpoint=self.checkpoints,
        )


def _begin(
    settings: Settings, data: Given | None, team: Team
) -> tuple[dict[str, Path], Any, Model | None, Sets]:
    """The files to write, the device, any pretrained net, and the data: quickest first."""
    recipe.agree(
        team, {option(x): str(value) for x, value in vars(settings).items() if x not in _MAY_DIFFER}
    )
    paths = output_paths(settings) if team.leads else {}
    device = device_for(team, settings.device, parse_indices(settings.gpu_index))
    size = parse_size(settings.image_size)
    base = None
    if settings.pretrained is not None:
        base = team.leaders(
            find_model(settings.pretrained, size and (3, *size)) if team.leads else None
        )
    return (
        paths,
        device,
        base,
        load_sets(settings, data, team, _preparation_of(base) if base else None),
    )


def _preparation_of(base: Model) -> Any:
    """A net that was not trained on files still has a size at which it takes images."""
    channels, height, width = Stack(base.layers).input_shape[1:]
    takes_images = channels in (1, 3) and (height, width) != (1, 1)
    return base.preparation or (ImagePreparation(channels, height, width) if takes_images else None)


def cross_validate(
    settings: Settings, data: Given | None = None, *, communicator: Any = None
) -> Iterator[Job]:
    """A job for each of the settings' `folds`, with files such as model.fold1.safetensors."""
    team = Team.of(communicator)
    with team.failing_together():
        *_, sets = _begin(settings, data, team)
        pairs = folds(sets.train, whole("folds", settings.folds, 2))
    files = {name: getattr(settings, name) for name in ("output", "log", "report", "tensorboard")}
    read = dict.fromkeys(("train", "dataset", "data_dir", "labels", "num_train", "folds"))
    for number, (train, validate) in enumerate(pairs, 1):
        own = {name: numbered(Path(path), f"fold{number}") for name, path in files.items() if path}
        changed = replace(settings, task=sets.task, **own | read)  # type: ignore[arg-type]
        yield Job(changed, Splits(train, validate, sets.test), communicator=team)


def mean_and_spread(records: Iterable[dict[str, Any]]) -> dict[str, tuple[float, float]]:
    """Of each number in the folds' records. The spread is the sample standard deviation."""
    first, *others = records
    columns = {
        x: [first[x], *(each[x] for each in others)] for x in first if isinstance(first[x], float)
    }
    return {name: (statistics.mean(each), statistics.stdev(each)) for name, each in columns.items()}
