"""The trainer, with its optimizers, schedules and augmentation."""

from pycl_net.training import schedules
from pycl_net.training.augmentation import Augmentation
from pycl_net.training.optimizers import (
    SGD,
    Adadelta,
    Adagrad,
    Adam,
    AdamW,
    Optimizer,
    RMSprop,
    Step,
)
from pycl_net.training.trainer import Callback, Epoch, Trainer

__all__ = [
    "SGD",
    "Adadelta",
    "Adagrad",
    "Adam",
    "AdamW",
    "Augmentation",
    "Callback",
    "Epoch",
    "Optimizer",
    "RMSprop",
    "Step",
    "Trainer",
    "schedules",
]
