"""A net's predictions for the examples in some files."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pycl_net.atomic import Paths, as_path, as_paths, replacing
from pycl_net.checks import whole
from pycl_net.data import Dataset, listing, load_dataset, pictures
from pycl_net.data.images import read_images
from pycl_net.data.readers import read_one
from pycl_net.data.request import AnyPath, Request
from pycl_net.errors import SettingError
from pycl_net.formats import models
from pycl_net.layers import detection
from pycl_net.net import Net, load
from pycl_net.recipes.outputs import output_folder, picture_names
from pycl_net.runtime import Device
from pycl_net.visual import drawing


@dataclass(frozen=True)
class Predictions:
    """`values` has a row for each of `inputs`, and a column for each of `names`."""

    task: str
    names: list[str]
    inputs: list[str]
    values: NDArray[np.float32]

    def top(self, count: int) -> tuple[list[list[str]], NDArray[np.float32]]:
        """Each example's likeliest classes, best first, and their probabilities."""
        order = np.argsort(-self.values, axis=1, kind="stable")[:, : whole("top", count)]
        names = np.array(self.names, object)[order].tolist()
        return names, np.take_along_axis(self.values, order, axis=1)

    def labels(self) -> list[list[str]]:
        """Each example's likeliest class, or for multi-label all that are more likely than not."""
        if self.task != "multilabel":
            return [[self.names[best]] for best in self.values.argmax(1).tolist()]
        names = np.array(self.names, object)
        return [names[present].tolist() for present in self.values > 0.5]


@dataclass(frozen=True)
class Detections:
    """For each of `inputs`, rows of (class, score, left, top, right, bottom) in its pixels."""

    names: list[str]
    inputs: list[str]
    boxes: list[NDArray[np.float64]]


def load_for(
    model: AnyPath, first_input: AnyPath, device: Device, shape: tuple[int, ...] | None
) -> Net:
    """DeepCL's weights take the shape of their input from the data, unless it is given."""
    if shape is None and models.needs_input_shape(as_path(model)):
        shape = load_dataset(first_input, labels=False, on_demand=True).shape
    return load(model, device=device, input_shape=shape)


def read_inputs(net: Net, paths: Paths, **options: Any) -> Iterator[Dataset]:
    """Without labels, and prepared as the net's training set was. Runs of images make one set."""
    request = replace(Request(labels=False, like=net, on_demand=True), **options)
    for are_images, run in itertools.groupby(as_paths(paths), _is_image):
        if are_images:
            yield read_images(list(map(str, run)), "the images", replace(request, labels=False))
            continue
        for path in run:
            data = read_one(path, request)
            data.check_finite()
            yield data


def _is_image(path: Path) -> bool:
    return path.is_file() and pictures.is_image(str(path))


def predict_files(
    net: Net, paths: Paths, *, views: str | None = None, **options: Any
) -> Predictions:
    """An example is called by its file, its `id` column or PATH:INDEX.

    The options are those of `load_dataset`.
    """
    if net.task == "detect":
        raise SettingError("the net is a detector; use detect_files")
    inputs: list[str] = []
    parts = [np.empty((0, net.output_shape.entry_size), np.float32)]
    for data in read_inputs(net, paths, **options):
        if options.get("id") is not None and data.ids is None:
            raise SettingError(f"--id is for tables, and {data.name} holds images or arrays")
        parts.append(net.predict(data, views=views).reshape(len(data), -1))
        inputs += data.inputs()
    return Predictions(net.task, net.class_names, inputs, np.concatenate(parts))


def detect_files(
    net: Net,
    paths: Paths,
    *,
    threshold: float = detection.THRESHOLD,
    overlap: float = detection.OVERLAP,
    draw: AnyPath | None = None,
    **options: Any,
) -> Detections:
    """`draw` is a folder for the images with their boxes."""
    folder, names = (
        None if draw is None else output_folder("--draw", draw),
        picture_names(listing.WITH_BOXES),
    )
    result = Detections(net.class_names, [], [])
    for data in read_inputs(net, paths, **options):
        found, inputs = net.detect(data, threshold=threshold, overlap=overlap), data.inputs()
        result.inputs.extend(inputs)
        result.boxes.extend(found)
        for row, name in enumerate(inputs) if folder else ():
            image = pictures.read_whole(name) if data.has_files else drawing.picture(data.x[row])
            with replacing(Path(folder or "", names(name))) as file:
                drawing.with_boxes(image, found[row], result.names).save(file, "JPEG", quality=90)
    return result
