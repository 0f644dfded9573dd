"""From settings to the sets to train, validate and test on, in the form that the task needs."""

import logging
from dataclasses import fields, replace
from typing import Any, NamedTuple

import numpy as np

from pycl_net.atomic import as_path
from pycl_net.data import Dataset, Preparation, Splits, conform, copies, load_preset, naming, split
from pycl_net.data.conforming import for_task
from pycl_net.data.readers import finish, read_one, read_splits
from pycl_net.data.request import DEFAULT_MEMORY, Budget, Request
from pycl_net.data.splits import TooFewError
from pycl_net.errors import DataError, SettingError
from pycl_net.recipes.settings import Settings
from pycl_net.team import Team

logger = logging.getLogger("pycl_net")

Given = Dataset | tuple[Dataset, Dataset | None] | Splits
_USUAL_FRACTION = 0.1


class Sets(NamedTuple):
    train: Dataset
    validate: list[Dataset]
    test: Dataset | None
    task: str


def load_sets(
    settings: Settings, given: Given | None, team: Team, preparation: Preparation | None
) -> Sets:
    """`preparation` is that of any pretrained net."""
    train, validate, test = _load(settings, given, _request(settings, team, preparation))
    task = _task(settings, train)
    train = _ready(_first(train, settings.num_train), task, train)
    if task == "classify" and train.has_files and len(train.classes or ()) < 2:
        raise DataError(f"{train.name} has only one class; give a folder with one folder for each")
    validate = [_ready(_first(each, settings.num_validate), task, train) for each in validate]
    test = test and _ready(test, task, train)
    for each in filter(None, [*validate, test]):
        if shared := copies.count_shared(train, each):
            logger.warning(
                "%d of the %d examples of %s are in the training set too, and flatter its figures",
                shared,
                len(each),
                each.name,
            )
    if validate:
        settings.refuse("validate_fraction", "folds", because="with validation data; leave one out")
    elif settings.folds is None:
        train, held = _hold_out(settings, train)
        validate = [_first(each, settings.num_validate) for each in held]
        test = test and _ready(test, task, train)  # a table has been prepared anew
    else:
        settings.refuse("validate_fraction", because="with --folds; give one of them")
    if not validate and settings.folds is None:
        settings.refuse("num_validate", "patience", because="without --validate; give that too")
    return Sets(train, validate, test, task)


def _request(settings: Settings, team: Team, preparation: Preparation | None) -> Request:
    shared = {
        x.name: getattr(settings, x.name) for x in fields(Request) if hasattr(settings, x.name)
    }
    memory = DEFAULT_MEMORY if settings.memory is None else settings.memory
    converted: dict[str, Any] = {
        "labels": settings.labels or True,
        "budget": Budget(memory, len(team.neighbours(None)[1])),
    }
    return Request(**shared | converted, team=team, preparation=preparation)


def _load(
    settings: Settings, given: Given | None, request: Request
) -> tuple[Dataset, list[Dataset], Dataset | None]:
    if given is not None:
        settings.refuse(
            "train", "validate", "dataset", "data_dir", because="with data=; give one of them"
        )
    elif settings.dataset is not None:
        settings.refuse("train", "validate", "labels", because="with --dataset; give one of them")
        given = load_preset(settings.dataset, settings.data_dir)
        # Its own validation set is then not needed to steer the training.
        given = (
            Splits(given[0], None, given[1])
            if settings.folds or settings.validate_fraction
            else given
        )
    if given is not None:
        train, validate, test = Splits(given) if isinstance(given, Dataset) else Splits(*given)
        train = finish(train, request) if train.origin is None else train
        matching = replace(request, like=train)
        validate, test = (
            each and (each if each.origin or not train.origin else finish(each, matching))
            for each in (validate, test)
        )
        return train, [validate] if validate else [], test
    if settings.train is None:
        raise SettingError("there is nothing to train on; give --train PATH or --dataset NAME")
    settings.refuse("data_dir", because="with --train; give the whole path in --train")
    paths = settings.validation_paths
    if as_path(settings.train).resolve() in (as_path(path).resolve() for path in paths):
        logger.warning("--validate is the training set, so it cannot tell how new data would do")
    train, validate, test = read_splits(as_path(settings.train), request, validate=not paths)
    # A list of classes serves every set, but an array of labels only the first.
    request = replace(request, like=train, labels=request.labels if train.has_files else True)
    others = [read_one(as_path(path), request) for path in paths]
    return train, [validate] if validate else others, test


def _task(settings: Settings, train: Dataset) -> str:
    if settings.task is None and train.task is None and train.targets().dtype.kind == "f":
        raise SettingError(
            f"{train.name} has targets that are not class numbers; say what they mean with "
            "--task regress, multilabel or classify"
        )
    return settings.task or train.task or "classify"


def _first(data: Dataset, count: int | None) -> Dataset:
    if count is None:
        return data
    first = data.head(count)
    # A folder's first images are all of one class.
    return data.subset(np.arange(count) * len(data) // count) if data.has_files else first


def _ready(data: Dataset, task: str, train: Dataset) -> Dataset:
    data.check_finite()
    data = for_task(data, task, train.classes)
    if task == "classify" and data.targets().ndim == 1 and data.targets().dtype.kind == "f":
        raise DataError(
            f"{data.name}: the labels are floats; store class numbers as integers, "
            "or give --task regress"
        )
    return conform(data, train) if train.task == task else data


def _hold_out(settings: Settings, data: Dataset) -> tuple[Dataset, list[Dataset]]:
    fraction = settings.validate_fraction
    # Folders, lists and tables do not come with a test set, as IDX files do.
    is_own = data.has_files or (data.origin is not None and data.shape[1:] == (1, 1))
    if fraction == 0 or (fraction is None and not is_own):
        return data, []
    try:
        train, validate = split(data, _USUAL_FRACTION if fraction is None else fraction)
    except TooFewError as error:
        if fraction is not None:
            raise
        logger.warning("There is no validation set: %s", error)
        return data, []
    logger.info(
        "Holding out %d of %d examples for validation%s; --validate-fraction changes that",
        len(validate),
        len(data),
        "" if data.groups is None else ", in whole groups",
    )
    if data.has_labels:
        due = np.bincount(data.targets()) * len(validate) >= 2 * len(data)
        if lacking := np.setdiff1d(np.flatnonzero(due), validate.targets()).tolist():
            names = naming.listed([(data.classes or ())[label] for label in lacking])
            logger.warning("These classes are in too few groups or copies to validate: %s", names)
    return train, [validate]
