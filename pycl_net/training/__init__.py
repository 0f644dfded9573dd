"""The trainer, with its optimizers, schedules, augmentation, measurers and checkpoints."""

from pycl_net.training import measurers, schedules
from pycl_net.training.augmentation import Augmentation
from pycl_net.training.callbacks import Callback, Epoch, History, StopTraining
from pycl_net.training.measurers import Measurer
from pycl_net.training.measuring import measure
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
from pycl_net.training.trainer import Trainer

__all__ = [
    "SGD",
    "Adadelta",
    "Adagrad",
    "Adam",
    "AdamW",
    "Augmentation",
    "Callback",
    "Epoch",
    "History",
    "Measurer",
    "Optimizer",
    "RMSprop",
    "Step",
    "StopTraining",
    "Trainer",
    "measure",
    "measurers",
    "schedules",
]
