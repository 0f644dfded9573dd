"""All that a training run can be told."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from pycl_net.data.request import AnyPath
from pycl_net.errors import SettingError

_TWO_WAY = "per_channel", "header"
"""The switches that have a --no- form."""


def option(field: str) -> str:
    return "--" + field.replace("_", "-")


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The options of `pycl-train`, with the same names and spelling. None leaves it to the job."""

    train: AnyPath | None = None
    validate: AnyPath | Sequence[AnyPath] | None = None
    dataset: str | None = None
    data_dir: AnyPath | None = None
    num_train: int | None = None
    num_validate: int | None = None
    validate_fraction: float | None = None
    folds: int | None = None
    workers: int | None = None
    memory: int | None = None

    labels: AnyPath | None = None
    image_size: str | int | tuple[int, int] | None = None
    resize: str | None = None
    skip_broken: bool | None = None

    target: str | int | None = None
    group: str | int | None = None
    ignore: str | None = None
    categorical: str | None = None
    separator: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    encoding: str | None = None
    header: bool | None = None

    netdef: str | None = None
    pretrained: AnyPath | None = None
    freeze: str | int | None = None
    init: str | None = None
    ensemble: int = 1
    normalization: str | None = None
    normalization_deviations: float | None = None
    normalization_examples: int | None = None
    per_channel: bool | None = None

    task: str | None = None
    loss: str | None = None
    huber_delta: float | None = None
    label_smoothing: float | None = None
    class_weights: str | None = None
    slots: int | None = None

    optimizer: str | None = None
    learning_rate: float | None = None
    first_layer_rate: float | None = None
    momentum: float | None = None
    weight_decay: float | None = None
    rho: float | None = None
    schedule: str | None = None
    clip_norm: float | None = None

    epochs: int | None = None
    batch_size: int | None = None
    accumulate: int | None = None
    augment: str | None = None
    average: float | None = None
    patience: int | None = None
    seed: int | None = None

    device: str | int | None = None
    gpu_index: int | str | None = None
    sync_batch_norm: bool | None = None

    output: AnyPath = "model.safetensors"
    resume: bool | None = None
    checkpoint_every: float | None = None
    log: AnyPath | None = None
    measure: str | None = None
    report: AnyPath | None = None
    tensorboard: AnyPath | None = None

    @property
    def validation_paths(self) -> list[AnyPath]:
        given = self.validate
        return list(given) if isinstance(given, list | tuple) else [] if given is None else [given]  # type: ignore[list-item]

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

    def arguments(self) -> list[str]:
        """These settings as `pycl-train` takes them."""
        words: list[str] = []
        unset = Settings()
        for field, value in vars(self).items():
            if value == getattr(unset, field) or (value is False and field not in _TWO_WAY):
                continue
            if field == "validate":
                words += (
                    word for path in self.validation_paths for word in (option(field), str(path))
                )
            elif isinstance(value, bool):
                words.append(option(field if value else f"no_{field}"))
            else:
                words += [
                    option(field),
                    "x".join(map(str, value)) if isinstance(value, tuple) else str(value),
                ]
        return words

    def command(self) -> str:
        """Quoted for a POSIX shell."""
        return shlex.join(["pycl-train", *self.arguments()])
