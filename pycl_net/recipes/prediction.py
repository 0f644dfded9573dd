"""A net's predictions for the examples in some files."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pycl_net.checks import whole
from pycl_net.data import load_dataset
from pycl_net.net import Net
from pycl_net.recipes.settings import AnyPath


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
            return self.top(1)[0]
        names = np.array(self.names, object)
        return [names[present].tolist() for present in self.values > 0.5]


def predict_files(net: Net, paths: Iterable[AnyPath]) -> Predictions:
    """The files need no labels. An example is called PATH:INDEX, counting from 0."""
    inputs: list[str] = []
    parts = [np.empty((0, net.output_shape.entry_size), np.float32)]
    for path in paths:
        data = load_dataset(path, labels=False)
        data.check_finite()
        parts.append(net.predict(data).reshape(len(data), -1))
        inputs += (f"{data.name}:{index}" for index in range(len(data)))
    return Predictions(net.loss.task, net.class_names, inputs, np.concatenate(parts))
