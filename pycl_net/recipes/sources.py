"""From settings to training and validation data, in the form that the task needs."""

import numpy as np

from pycl_net.data import Dataset, load_dataset, load_preset
from pycl_net.errors import DataError, SettingError
from pycl_net.recipes.settings import Settings

Split = tuple[Dataset, Dataset | None]


def load_split(settings: Settings, given: Split | None) -> Split:
    train, validate = _load(settings, given)
    if validate is None:
        settings.refuse("num_validate", "patience", because="without --validate; give that too")
    return _first(train, settings.num_train), validate and _first(validate, settings.num_validate)


def _load(settings: Settings, given: Split | None) -> Split:
    if given is not None:
        settings.refuse(
            "train", "validate", "dataset", "data_dir", because="with data=; give one of them"
        )
        return given
    if settings.dataset is not None:
        settings.refuse("train", "validate", because="with --dataset; give one of them")
        return load_preset(settings.dataset, settings.data_dir)
    if settings.train is None:
        raise SettingError("there is nothing to train on; give --train PATH or --dataset NAME")
    settings.refuse("data_dir", because="with --train; give the whole path in --train")
    validate = None if settings.validate is None else load_dataset(settings.validate)
    return load_dataset(settings.train), validate


def _first(data: Dataset, count: int | None) -> Dataset:
    data = data if count is None else data.head(count)
    data.check_finite()
    return data


def has_labels(data: Dataset) -> bool:
    """Whether the targets are class numbers."""
    return data.targets().dtype.kind != "f"


def for_task(data: Dataset, task: str | None, train: Dataset) -> Dataset:
    """Whole numbers become quantities for regression, and a yes or no per class for multi-label."""
    y = data.targets()
    if task == "classify" and y.ndim == 1 and not has_labels(data):
        raise DataError(
            f"{data.name}: the labels are floats; store class numbers as integers, "
            "or give --task regress"
        )
    if task == "classify" or not has_labels(data):
        return data
    if task == "regress":
        return Dataset(data.x, y.astype(np.float64), name=data.name)
    classes = Dataset(data.x, y, classes=train.classes, name=data.name).classes or ()
    return Dataset(data.x, y[:, None] == np.arange(len(classes)), classes=classes, name=data.name)
