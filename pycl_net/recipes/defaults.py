"""Choose what the settings leave open, from the data's shape and size alone."""

import secrets

import numpy as np

from pycl_net.checks import entry, whole
from pycl_net.data import Dataset
from pycl_net.formats.model import Model
from pycl_net.recipes.architecture import choose_backbone, choose_netdef
from pycl_net.recipes.heads import trained_layers
from pycl_net.recipes.objectives import TASKS, output_count
from pycl_net.recipes.optimization import OPTIMIZERS
from pycl_net.recipes.settings import Settings

_EXAMPLES_SEEN, _MANY = 600_000, 20_000
_LONG_RUN = 20
"""The epochs from which a net has time to gain from stronger augmentation."""


def complete(settings: Settings, train: Dataset, base: Model | None = None) -> Settings:
    """Completed settings, given again, repeat the run. `base` is any pretrained net."""
    entry("task", settings.task, TASKS)
    settings = settings.filled(seed=secrets.randbelow(1_000_000))
    if base is not None:
        settings = _for_fine_tuning(settings, train, base)
    if settings.task == "detect":
        settings = _for_detection(settings, train)
    settings = settings.filled(epochs=min(30, max(10, _EXAMPLES_SEEN // len(train))))
    if settings.netdef is None and settings.pretrained is None:
        settings = _for_chosen_net(settings, train)
    settings = settings.filled(optimizer="sgd", schedule="cosine", batch_size=128, augment="none")
    # A regression's loss is in deviations, which tells a user little.
    settings = settings.filled(measure="mae" if settings.task == "regress" else None)
    choice = entry("optimizer", settings.optimizer, OPTIMIZERS)
    if settings.task == "regress" and choice.follows_gradient_size:
        # Squared error's gradient has no bound, unlike that of cross-entropy.
        settings = settings.filled(learning_rate=choice.defaults["learning_rate"] / 10)
    return settings.filled(**choice.defaults)


def _with_adamw(settings: Settings, learning_rate: float, weight_decay: float) -> Settings:
    settings = settings.filled(optimizer="adamw", schedule="one-cycle")
    if settings.optimizer != "adamw":
        return settings
    return settings.filled(learning_rate=learning_rate, weight_decay=weight_decay)


def _shifts(settings: Settings, train: Dataset, share: int) -> str:
    channels, height, width = train.shape
    # In a board game's planes, or when the target is a quantity, the place may be the answer.
    may_move = settings.task == "classify" and channels in (1, 3)
    shift = min(height, width) // share
    return f"shift={shift}" if may_move and shift else "none"


def _for_chosen_net(settings: Settings, train: Dataset) -> Settings:
    _, height, width = train.shape
    settings = settings.filled(
        netdef=choose_netdef(train.shape, len(train), output_count(train, settings.task)),
        batch_size=128 if len(train) >= _MANY and height * width <= 64 * 64 else 32,
        augment=_shifts(
            settings, train, 8 if whole("epochs", settings.epochs) >= _LONG_RUN else 16
        ),
        label_smoothing=0.1 if settings.task == "classify" and height * width > 1 else None,
    )
    # A few thousand examples are soon learnt by heart.
    decay = 0.3 if len(train) < _MANY else 0.05
    if height * width == 1:
        decay = round(min(1.0, max(0.05, 1500 / len(train))), 2)
    return _with_adamw(settings, 0.005, decay)


def _for_fine_tuning(settings: Settings, train: Dataset, base: Model) -> Settings:
    if trained_layers(settings.freeze) == 1:
        settings = _with_adamw(settings, 0.01, 0.01)
    else:
        # Adam's steps do not follow the weights' size, which differs tenfold among published nets.
        size = np.median([float(x.std()) for x in base.weights.values() if x.ndim > 1] or [1.0])
        settings = _with_adamw(settings, float(f"{np.clip(0.02 * size, 2e-4, 0.005):.1g}"), 0.01)
        settings = settings.filled(first_layer_rate=0.15 if settings.freeze is None else None)
    if settings.task == "detect":
        return settings.filled(epochs=min(30, max(10, 6000 // len(train))))
    return settings.filled(
        epochs=min(20, max(3, 10_000 // len(train))),
        batch_size=32,
        augment=_shifts(settings, train, 16),
        label_smoothing=0.1 if settings.task == "classify" else None,
    )


def _for_detection(settings: Settings, train: Dataset) -> Settings:
    shift = max(1, min(train.shape[1:]) // 6)
    settings = settings.filled(
        netdef=None if settings.pretrained is not None else choose_backbone(train.shape),
        epochs=min(100, max(20, 30_000 // len(train))),
        batch_size=16,
        augment=f"shift={shift},scale=0.3,brightness=0.2,contrast=0.3",
    )
    return _with_adamw(settings, 0.003, 0.3)
