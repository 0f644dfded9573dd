"""A training run, from settings to a saved model."""

from collections.abc import Iterable
from typing import Any

from pycl_net.checks import whole
from pycl_net.data import Dataset
from pycl_net.layers import Input, Layer, Normalization, Stack, netdef
from pycl_net.net import Net
from pycl_net.recipes.defaults import choose_task, complete
from pycl_net.recipes.notation import parse_augmentation, parse_schedule
from pycl_net.recipes.objectives import make_loss
from pycl_net.recipes.optimization import make_optimizer
from pycl_net.recipes.outputs import Outputs
from pycl_net.recipes.settings import Settings
from pycl_net.recipes.sources import Split, for_task, load_split
from pycl_net.runtime import Device
from pycl_net.training import Callback, Epoch, Trainer

NORMALIZATIONS = ("stddev", "maxmin", "none")


class Job(Callback):
    """Making one loads the data, completes the settings and refuses whatever cannot work.

    `data` is a training set and a validation set or None, in place of the settings' files.
    """

    def __init__(self, settings: Settings, data: Split | None = None) -> None:
        self.outputs = Outputs(settings)
        train, validate = load_split(settings, data)
        settings = choose_task(settings, train)
        self.train = for_task(train, settings.task, train)
        self.validate = validate and for_task(validate, settings.task, train)
        self.settings = settings = complete(settings, self.train)
        self.epochs = whole("epochs", settings.epochs)
        if settings.patience is not None:
            whole("patience", settings.patience)

        optimizer = make_optimizer(settings)
        schedule = parse_schedule(str(settings.schedule), self.epochs)
        augmentation = parse_augmentation(str(settings.augment), train.shape)
        self.net = _make_net(settings, self.train)
        self.net.adopt_classes(self.train)
        if self.validate is not None:
            self.net.check_data(self.validate)
        self.trainer = Trainer(
            self.net,
            optimizer,
            # Memory is planned for a whole batch, however few examples there are.
            min(whole("batch_size", settings.batch_size), len(train)),
            schedule=schedule,
            augmentation=augmentation,
            clip_norm=settings.clip_norm,
            average=settings.average,
        )
        # Compiling now refuses a net that is too large for the device before anything is written.
        self.trainer.plans(self.train.targets())

    def run(self, callbacks: Iterable[Callback] = ()) -> list[Epoch]:
        """Train. Each epoch is saved and logged before `callbacks` hear of it."""
        return self.trainer.fit(
            self.train,
            self.validate,
            self.epochs,
            patience=self.settings.patience,
            callbacks=[self, *callbacks],
        )

    def on_epoch(self, record: Epoch) -> None:
        self.outputs.record(self.net, record, save=record["epoch"] == self.trainer.kept_epoch)


def _make_net(settings: Settings, train: Dataset) -> Net:
    body = netdef(str(settings.netdef))
    layers = [Input(*train.shape), *_normalization(settings, train), *body]
    return Net(
        layers,
        loss=make_loss(settings, train, Stack(layers).rows[-1].shape.entry_size),
        device=Device(settings.device, gpu_index=settings.gpu_index),
        seed=settings.seed,
        init=settings.init,
        ensemble=settings.ensemble,
    )


def _normalization(settings: Settings, train: Dataset) -> list[Layer]:
    reason = f"with --normalization {settings.normalization}; leave it out"
    if settings.normalization != "stddev":
        settings.refuse("normalization_deviations", because=reason)
    if settings.normalization == "none":
        settings.refuse("normalization_examples", "per_channel", because=reason)
        return []
    keywords: dict[str, Any] = {
        "deviations": settings.normalization_deviations,
        "examples": settings.normalization_examples,
        "per_channel": settings.per_channel,
    }
    given = {name: value for name, value in keywords.items() if value is not None}
    return [Normalization.fit(train, settings.normalization, **given)]
