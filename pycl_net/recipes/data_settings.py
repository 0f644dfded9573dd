"""The settings that say what the data is and how to read it."""

from dataclasses import dataclass
from os import PathLike

AnyPath = str | PathLike[str]


@dataclass(frozen=True, kw_only=True)
class DataSettings:
    train: AnyPath | None = None
    validate: AnyPath | None = None
    dataset: str | None = None
    data_dir: AnyPath | None = None
    num_train: int | None = None
    num_validate: int | None = None
    image_size: str | None = None
    resize: str | None = None
