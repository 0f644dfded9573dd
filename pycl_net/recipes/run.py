"""Train a job's net, and keep its files up to date."""

from collections.abc import Iterable

from pycl_net.checks import whole
from pycl_net.data import Dataset
from pycl_net.formats import models
from pycl_net.net import Net
from pycl_net.recipes.notation import parse_augmentation, parse_schedule
from pycl_net.recipes.optimization import make_optimizer
from pycl_net.recipes.outputs import Outputs
from pycl_net.recipes.settings import Settings
from pycl_net.training import Callback, Epoch, Trainer


class Run(Callback):
    """`settings` are complete, and the data fits the net."""

    def __init__(
        self,
        settings: Settings,
        outputs: Outputs,
        net: Net,
        train: Dataset,
        validate: Dataset | None,
    ) -> None:
        self._settings, self._outputs = settings, outputs
        self._train, self._validate = train, validate
        self.epochs = whole("epochs", settings.epochs)
        if settings.patience is not None:
            whole("patience", settings.patience)
        self.trainer = Trainer(
            net,
            make_optimizer(settings),
            # Memory is planned for a whole batch, however few examples there are.
            min(whole("batch_size", settings.batch_size), len(train)),
            schedule=parse_schedule(str(settings.schedule), self.epochs),
            augmentation=parse_augmentation(str(settings.augment), train.shape),
            clip_norm=settings.clip_norm,
            average=settings.average,
        )
        if models.asks_for_deepcl(outputs.model):
            # If that format cannot hold the net, it says so now, not after an epoch.
            models.encode(outputs.model, net.model())
        # Compiling now refuses a net that is too large for the device before anything is written.
        self.trainer.plans(train.targets())

    def __call__(self, callbacks: Iterable[Callback]) -> list[Epoch]:
        return self.trainer.fit(
            self._train,
            self._validate,
            self.epochs,
            patience=self._settings.patience,
            callbacks=[self, *callbacks],
        )

    def on_epoch(self, record: Epoch) -> None:
        kept = record["epoch"] == self.trainer.kept_epoch
        self._outputs.record(self.trainer.net, record, save=kept)
