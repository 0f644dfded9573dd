"""All that a training run can be told."""

import shlex
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any, Self

from pycl_net.errors import SettingError

AnyPath = str | PathLike[str]


def option(field: str) -> str:
    return "--" + field.replace("_", "-")


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The options of `pycl-train`, with the same names and spelling. None leaves it to the job."""

    train: AnyPath | None = None
    validate: AnyPath | None = None
    dataset: str | None = None
    data_dir: AnyPath | None = None
    num_train: int | None = None
    num_validate: int | None = None

    netdef: str | None = None
    init: str = "he"
    ensemble: int = 1
    normalization: str = "stddev"
    normalization_deviations: float | None = None
    normalization_examples: int | None = None
    per_channel: bool | None = None

    task: str | None = None
    loss: str | None = None
    huber_delta: float | None = None
    label_smoothing: float | None = None
    class_weights: str | None = None

    optimizer: str | None = None
    learning_rate: float | None = None
    momentum: float | None = None
    weight_decay: float | None = None
    rho: float | None = None
    schedule: str | None = None
    clip_norm: float | None = None

    epochs: int | None = None
    batch_size: int | None = None
    augment: str | None = None
    average: float | None = None
    patience: int | None = None
    seed: int | None = None

    device: str | int | None = None
    gpu_index: int | None = None
    output: AnyPath = "model.safetensors"
    log: AnyPath | None = None

    def filled(self, **defaults: Any) -> Self:
        """A copy in which these stand in for what was left open."""
        return replace(
            self, **{name: value for name, value in defaults.items() if getattr(self, name) is None}
        )

    def refuse(self, *fields: str, because: str) -> None:
        """Raise if any of these fields was given."""
        for field in fields:
            if getattr(self, field) is not None:
                raise SettingError(f"{option(field)} cannot be used {because}")

    def command(self) -> str:
        """The `pycl-train` command with these settings, quoted for a POSIX shell."""
        words, unset = ["pycl-train"], Settings()
        for field, value in vars(self).items():
            if value == getattr(unset, field):
                continue
            if isinstance(value, bool):
                words.append(option(field if value else f"no_{field}"))
            else:
                words += [option(field), str(value)]
        return shlex.join(words)
