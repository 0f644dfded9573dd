"""Check data against a net, and make it match where that is possible."""

from __future__ import annotations

import logging
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from pycl_net.atomic import as_path
from pycl_net.data import Dataset, Examples, as_examples, as_targets, conform, load_dataset
from pycl_net.data.boxes import are_boxes, as_boxes
from pycl_net.data.images import read_images
from pycl_net.data.indexed import is_indexed
from pycl_net.data.preparation import TablePreparation
from pycl_net.data.request import Request
from pycl_net.errors import DataError, SettingError
from pycl_net.layers import Normalization

if TYPE_CHECKING:
    from pycl_net.net.net import Net

logger = logging.getLogger("pycl_net")

_SAMPLE = 8


def prepared(net: Net, data: Dataset) -> Dataset:
    """Without its labels."""
    return conform(data.changed(y=None), net)


def loaded(net: Net, x: Any) -> Any:
    """A path, or a list of images' paths, as a set that is prepared for the net."""
    if isinstance(x, str | PathLike):
        return load_dataset(x, labels=False, like=net, on_demand=True)
    is_listed = isinstance(x, list | tuple) and x and isinstance(x[0], str | PathLike)
    if isinstance(net.preparation, TablePreparation) and (is_listed or hasattr(x, "columns")):
        # A frame's columns would be taken by their place, with no categories or gaps made out.
        raise DataError("the net was trained on a table; give the path of one CSV file")
    if is_listed:
        request = Request(labels=False, like=net, on_demand=True)
        return read_images([str(as_path(file)) for file in x], "the images", request)
    return x


def examples(net: Net, x: Any) -> Examples:
    x = Dataset(x) if not isinstance(x, np.ndarray) and is_indexed(x) else x
    array = prepared(net, x).x if isinstance(x, Dataset) else as_examples(x)
    if array.shape[1:] != net.shape:
        given, (channels, *sides) = "x".join(map(str, array.shape[1:])), net.shape
        channels_last = array.shape[1:] == (*sides, channels)
        remedy = "; put the channels first, with x.transpose(0, 3, 1, 2)" if channels_last else ""
        if array.shape[1] == 1 and channels in (array.shape[0], array.shape[3]) and channels > 1:
            remedy = "; if that is one image, give its path, or a batch of one, channels first"
        raise DataError(
            f"{x.name + ': ' if isinstance(x, Dataset) else ''}the examples are {given} "
            f"(channels x height x width), but the net takes {net.stack.input_shape}{remedy}"
        )
    if isinstance(x, Dataset):
        _compare_range(net, x.name, array)
    return array


def _compare_range(net: Net, name: str, x: Examples) -> None:
    """Pixels run to 1 in some files and to 255 in others."""
    scaling = net.layers[1] if len(net.layers) > 1 else None
    if not isinstance(scaling, Normalization) or net.shape[1:] == (1, 1):
        return
    centre, spread = np.mean(scaling.centre), 1 / np.max(np.abs(scaling.scale), initial=1e-30)
    expects_bytes = centre > 16 and spread > 16
    if (x.dtype.kind == "f" and expects_bytes) or (x.dtype == np.uint8 and 0 < centre < 1 > spread):
        largest = x[:_SAMPLE].max()
        if 0 < largest <= 1 if expects_bytes else largest > 32:
            logger.warning(
                "%s: the values reach %g, but the net was fitted to values around %.3g, so its "
                "answers will be wrong; %s them by 255",
                *(name, largest, centre, "multiply" if expects_bytes else "divide"),
            )


def batch(net: Net, x: Any, y: Any) -> tuple[Examples, NDArray[Any]]:
    detects = net.task == "detect"
    x, y = examples(net, x), as_boxes(y) if detects and not are_boxes(y) else as_targets(y)
    if len(x) != len(y) or not len(x):
        raise DataError(
            f"there are {len(x)} examples and {len(y)} labels; "
            "give as many of each, and at least one"
        )
    if are_boxes(y) and not detects:
        raise DataError("the targets are boxes; give the net loss=pycl_net.Detection(classes)")
    net.loss.check_outputs(net.output_shape)
    net.loss.check_targets(y, net.output_shape)
    return x, y


def labelled(net: Net, data: Any) -> Dataset:
    if isinstance(data, str | PathLike):
        data = load_dataset(data, like=net if net.preparation else None)
    if not isinstance(data, Dataset) and not is_indexed(data):
        raise DataError(f"a {type(data).__name__} is not a data set; use pycl_net.Dataset(x, y)")
    data = data if isinstance(data, Dataset) else Dataset(data)
    data.targets()
    # An array's numbers mean what the caller's loss takes them to mean.
    is_plain = not (data.named or data.by_value or data.origin or data.task)
    matched: Dataset = data if is_plain else conform(data, net)
    try:
        batch(net, matched.x, matched.y)
        _compare_range(net, data.name, matched.x)
    except DataError as error:
        raise DataError(f"{data.name}: {error}") from None
    return matched


def classes(net: Net, data: Dataset) -> tuple[str, ...] | None:
    """The names that a net which has none takes from its training set."""
    count = net.loss.class_count(net.output_shape)
    if not data.classes or (net.task == "regress" and data.has_labels):
        return None
    if len(data.classes) > count and net.task == "classify":
        raise DataError(
            f"{data.name} has {len(data.classes)} classes, but the net's last layer has only "
            f"{count} outputs; end the net with {len(data.classes)}n"
        )
    return data.classes[:count]


def for_gradients(net: Net, x: Any, y: Any, of: str) -> tuple[Examples, Any]:
    """The examples, and the targets or classes that this quantity needs."""
    if of == "loss" and y is None:
        if not isinstance(x, Dataset):
            raise DataError("the loss needs labels; give y, or ask for of='class' or 'entropy'")
        data = labelled(net, x)
        return data.x, data.y
    if of == "loss":
        return batch(net, x, y)
    if net.output_shape[2:] != (1, 1) or (of == "entropy" and net.task != "classify"):
        raise SettingError(f"a net that is to {net.task} has no {of} to follow; use the loss")
    array, count = examples(net, x), net.output_shape.channels
    if not len(array):
        raise DataError("there are no examples; give at least one")
    if of == "entropy" or y is None:
        return array, None
    wanted = as_targets(np.full(len(array), y) if np.ndim(y) == 0 else y)
    if wanted.shape != (len(array),) or wanted.dtype.kind == "f" or wanted.max() >= count:
        raise DataError(f"give one class, or one for each example, from 0 to {count - 1}")
    return array, wanted
