"""Optimizers by name, each with the settings that it takes."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from pycl_net.checks import entry
from pycl_net.recipes.settings import Settings
from pycl_net.training import SGD, Adadelta, Adagrad, Adam, AdamW, Optimizer, RMSprop


class Choice(NamedTuple):
    make: Callable[..., Optimizer]
    defaults: dict[str, float]
    follows_gradient_size: bool = False


def _defaults(learning_rate: float, weight_decay: float = 0.0, **more: float) -> dict[str, float]:
    return {"learning_rate": learning_rate, "weight_decay": weight_decay, **more}


OPTIMIZERS = {
    "sgd": Choice(SGD, _defaults(0.03, momentum=0.9), True),
    "nesterov": Choice(partial(SGD, nesterov=True), _defaults(0.03, momentum=0.9), True),
    "adagrad": Choice(Adagrad, _defaults(0.02)),
    "rmsprop": Choice(RMSprop, _defaults(0.001, momentum=0.0)),
    "adadelta": Choice(Adadelta, _defaults(1.0, rho=0.9)),
    "adam": Choice(Adam, _defaults(0.002)),
    "adamw": Choice(AdamW, _defaults(0.002, 0.01)),
}


def make_optimizer(settings: Settings) -> Optimizer:
    choice = entry("optimizer", settings.optimizer, OPTIMIZERS)
    for field in "momentum", "rho":
        if field not in choice.defaults:
            takers = " or ".join(name for name in OPTIMIZERS if field in OPTIMIZERS[name].defaults)
            settings.refuse(
                field,
                because=f"with {settings.optimizer}; leave it out, or give --optimizer {takers}",
            )
    return choice.make(**{field: getattr(settings, field) for field in choice.defaults})
