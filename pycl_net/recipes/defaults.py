"""Choose what the settings leave open, from the data's shape and size alone."""

import secrets

from pycl_net.checks import entry, whole
from pycl_net.data import Dataset
from pycl_net.errors import SettingError
from pycl_net.recipes.architecture import choose_netdef
from pycl_net.recipes.objectives import TASKS
from pycl_net.recipes.optimization import OPTIMIZERS
from pycl_net.recipes.settings import Settings
from pycl_net.recipes.sources import has_labels

_EXAMPLES_SEEN = 600_000
_LONG_RUN = 20
"""The epochs from which a net has time to gain from stronger augmentation."""


def choose_task(settings: Settings, train: Dataset) -> Settings:
    if settings.task is None and not has_labels(train):
        raise SettingError(
            f"{train.name} has targets that are not class numbers; say what they mean with "
            "--task regress, multilabel or classify"
        )
    settings = settings.filled(task="classify")
    entry("task", settings.task, TASKS)
    return settings


def complete(settings: Settings, train: Dataset) -> Settings:
    """Completed settings, given again, repeat the run."""
    settings = settings.filled(
        epochs=min(30, max(10, _EXAMPLES_SEEN // len(train))), seed=secrets.randbelow(1_000_000)
    )
    if settings.netdef is None:
        settings = _for_chosen_net(settings, train)
    settings = settings.filled(optimizer="sgd", schedule="cosine", batch_size=128, augment="none")
    choice = entry("optimizer", settings.optimizer, OPTIMIZERS)
    if settings.task == "regress" and choice.follows_gradient_size:
        # Squared error's gradient has no bound, unlike that of cross-entropy.
        settings = settings.filled(learning_rate=choice.defaults["learning_rate"] / 10)
    return settings.filled(**choice.defaults)


def _for_chosen_net(settings: Settings, train: Dataset) -> Settings:
    channels, height, width = train.shape
    outputs = len(train.classes or ()) if has_labels(train) else train.targets()[0].size
    classifies = settings.task == "classify"
    # In a board game's planes, or when the target is a quantity, the place may be the answer.
    may_move = classifies and channels in (1, 3)
    shift = min(height, width) // (8 if whole("epochs", settings.epochs) >= _LONG_RUN else 16)
    settings = settings.filled(
        netdef=choose_netdef(train.shape, len(train), max(outputs, 2) if classifies else outputs),
        optimizer="adamw",
        schedule="one-cycle",
        batch_size=128 if len(train) >= 20_000 and height * width <= 64 * 64 else 32,
        augment=f"shift={shift}" if may_move and shift else "none",
        label_smoothing=0.1 if classifies and height * width > 1 else None,
    )
    if settings.optimizer == "adamw":
        settings = settings.filled(learning_rate=0.005, weight_decay=0.05)
    return settings
