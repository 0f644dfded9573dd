"""Layers with their weights on a device."""

import threading
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pycl_net import graph
from pycl_net.checks import whole
from pycl_net.compiler import Feeder, Floats, Plan, Results, Store, Target
from pycl_net.data import Dataset, Examples, as_examples, as_targets
from pycl_net.errors import DataError, Error, NetError
from pycl_net.formats import models
from pycl_net.formats.model import Model
from pycl_net.graph import Node
from pycl_net.layers import TARGETS, CrossEntropy, Layer, Loss, Score, Stack, initial_weights
from pycl_net.runtime import Device
from pycl_net.trials import tuned_target

EXAMPLES = "x"
LARGEST_ENSEMBLE = 32
_LARGEST_BATCH = 128
_LARGEST_TENSOR = 1 << 25
"""How many values one layer may have for a batch that is being evaluated."""


@dataclass(frozen=True)
class Member:
    """One set of weights for the layers. An ensemble has several."""

    prefix: str
    trained: Store
    fixed: Store

    @property
    def variables(self) -> dict[str, Node]:
        return self.trained.nodes | self.fixed.nodes


class Net:
    """A stack of layers, starting with `Input`, and its weights.

    With `ensemble`, it holds that many sets of weights and averages their predictions. `target`
    overrides what the compiler assumes of the device, which only tests and tuning need.
    """

    def __init__(
        self,
        layers: Iterable[Layer],
        *,
        device: Device | None = None,
        seed: int | None = None,
        loss: Loss | None = None,
        init: str = "he",
        classes: Iterable[str] | None = None,
        ensemble: int = 1,
        weights: Mapping[str, ArrayLike] | None = None,
        target: Target | None = None,
    ) -> None:
        self.stack, self.loss = Stack(layers), CrossEntropy() if loss is None else loss
        if not isinstance(self.loss, Loss):
            raise NetError(f"the loss is {loss!r}; give one such as pycl_net.CrossEntropy()")
        self.output_shape = self.stack.rows[-1].shape
        if isinstance(classes, str):
            raise NetError(f"classes is {classes!r}; give a list with one name for each class")
        self.classes = None if classes is None else tuple(map(str, classes))
        self.seed = (
            int(np.random.default_rng().integers(2**31))
            if seed is None
            else whole("seed", seed, 0, 2**64 - 1)
        )
        self.device = device or Device()
        self.target = target or tuned_target(self.device)
        self.lock = threading.RLock()
        """Held while work is queued, since a plan's buffers serve one batch at a time."""
        fitting = _LARGEST_TENSOR // max(row.shape.entry_size for row in self.stack.rows)
        self._largest_batch = min(_LARGEST_BATCH, 1 << (fitting // 2).bit_length())
        self._plans: dict[Hashable, Plan] = {}

        count = whole("ensemble", ensemble, 1, LARGEST_ENSEMBLE)
        self.members = [self._member(f"member{n}." if count > 1 else "") for n in range(count)]
        if weights is None:
            random, parameters = np.random.default_rng(self.seed), self.stack.parameters.values()
            weights = {
                member.prefix + name: array
                for member in self.members
                for name, array in initial_weights(parameters, init, random).items()
            }
        self.set_weights(weights)

    def _member(self, prefix: str) -> Member:
        parameters = self.stack.parameters.values()
        trained, fixed = (
            Store(
                self.device,
                self.target.lanes,
                {p.name: p.graph_shape for p in parameters if p.trained is wanted},
            )
            for wanted in (True, False)
        )
        return Member(prefix, trained, fixed)

    @property
    def layers(self) -> list[Layer]:
        return self.stack.layers

    @property
    def class_names(self) -> list[str]:
        """A name for each output: the class's, or else its number."""
        named = self.classes or ()
        return [*named, *map(str, range(len(named), self.output_shape.entry_size))]

    def __repr__(self) -> str:
        parameters = sum(row.parameters for row in self.stack.rows) * len(self.members)
        return (
            f"<Net of {len(self.stack.rows)} layers and {parameters:,} parameters on {self.device}>"
        )

    def weights(self) -> dict[str, Floats]:
        """Copies of all the weights, in layer order, with PyTorch's shapes."""
        weights = {}
        with self.lock:
            for member in self.members:
                stored = member.trained.read() | member.fixed.read()
                for name, parameter in self.stack.parameters.items():
                    weights[member.prefix + name] = stored[name].copy().reshape(parameter.shape)
        return weights

    def set_weights(self, weights: Mapping[str, ArrayLike]) -> None:
        """The inverse of `weights`. If anything does not fit, nothing is changed."""
        shapes = {
            member.prefix + name: parameter.shape
            for member in self.members
            for name, parameter in self.stack.parameters.items()
        }
        if shapes.keys() != weights.keys():
            missing = ", ".join(name for name in shapes if name not in weights) or "none"
            unknown = ", ".join(str(name) for name in weights if name not in shapes) or "none"
            raise NetError(
                f"the weights do not fit the net; missing: {missing}; unknown: {unknown}"
            )
        arrays = {}
        for name, shape in shapes.items():
            try:
                arrays[name] = np.asarray(weights[name], np.float32)
            except (TypeError, ValueError) as error:
                raise NetError(f"{name} is not an array of numbers ({error})") from error
            if arrays[name].shape != shape:
                raise NetError(f"{name} has shape {arrays[name].shape}, but the net needs {shape}")
        with self.lock:
            for member in self.members:
                for store in member.trained, member.fixed:
                    store.write({name: arrays[member.prefix + name] for name in store.nodes})

    def model(self) -> Model:
        return Model(self.layers, self.loss, self.classes, len(self.members), self.weights())

    def save(self, path: str | PathLike[str]) -> None:
        """In DeepCL's format if the name ends in .dat."""
        models.write(Path(path), self.model())

    def predict(self, x: Dataset | ArrayLike) -> Floats:
        """Probabilities, or for regression values, shaped (examples, outputs)."""
        self.loss.check_outputs(self.output_shape)
        return self._compute("predict", x, lambda feed: self.loss.predictions(self._outputs(feed)))

    def features(self, x: Dataset | ArrayLike, layer: int | str) -> Floats:
        """One layer's output, by name or index. An ensemble's are joined along the channels."""
        name = self.stack.row(layer).name

        def build(feed: Node) -> Node:
            parts = [self.stack.trace(feed, member.variables)[name] for member in self.members]
            return graph.concatenate(parts) if len(parts) > 1 else parts[0]

        return self._compute(("features", name), x, build)

    def input_gradients(self, x: ArrayLike, y: ArrayLike) -> Floats:
        """The gradient of each example's own loss, in the shape of `x`."""
        x, y = self.check_batch(original := np.asarray(x), y)

        def build(feed: Node) -> Node:
            loss = self.loss.terms(
                self._outputs(feed), self.loss.targets_feed(y, self.output_shape)
            ).loss
            return graph.gradients(loss, [feed]).get(feed) or feed * 0

        key = "input gradients", self.loss.takes_labels(y)
        return self._compute(key, x, build, y).reshape(original.shape)

    def evaluate(self, data: Dataset) -> Score:
        """The loss and accuracy over a labelled set."""
        self.check_data(data)
        return self.score(self.feeder(data.x), data.targets())

    def feeder(self, x: Examples, *, stay: bool = False) -> Feeder:
        return Feeder(self.device, self.target, x, stay=stay)

    def score(self, feeder: Feeder, y: NDArray[Any]) -> Score:
        """`evaluate` for a set that has been checked, and may be on the device already."""
        score = Score()

        def build(feed: Node) -> Sequence[Node]:
            return self.loss.terms(
                self._outputs(feed), self.loss.targets_feed(y, self.output_shape)
            ).totals()

        for results in self._run(("evaluate", self.loss.takes_labels(y)), feeder, y, build):
            score += Score(*results.numbers())
        return score

    def plans(self) -> list[Plan]:
        """Those that have been compiled for evaluation."""
        return list(self._plans.values())

    def check_examples(self, x: Dataset | ArrayLike) -> Examples:
        array = x.x if isinstance(x, Dataset) else as_examples(x)
        if array.shape[1:] != self.stack.input_shape[1:]:
            given = "x".join(map(str, array.shape[1:]))
            raise DataError(
                f"{x.name + ': ' if isinstance(x, Dataset) else ''}the examples are {given} "
                f"(channels x height x width), but the net takes {self.stack.input_shape}"
            )
        return array

    def check_batch(self, x: ArrayLike, y: ArrayLike) -> tuple[Examples, NDArray[Any]]:
        x, y = self.check_examples(x), as_targets(y)
        if len(x) != len(y) or not len(x):
            raise DataError(
                f"there are {len(x)} examples and {len(y)} labels; "
                "give as many of each, and at least one"
            )
        self.loss.check_outputs(self.output_shape)
        self.loss.check_targets(y, self.output_shape)
        return x, y

    def check_data(self, data: Dataset) -> None:
        """Refuse a labelled set that does not fit the net."""
        if not isinstance(data, Dataset):
            raise DataError(
                f"a {type(data).__name__} is not a data set; use pycl_net.Dataset(x, y)"
            )
        y = data.targets()
        try:
            self.check_batch(data.x, y)
        except DataError as error:
            raise DataError(f"{data.name}: {error}") from None

    def adopt_classes(self, data: Dataset) -> None:
        """Check a training set, and take its class names unless the net has some."""
        self.check_data(data)
        if self.classes is None and data.classes and self.loss.task != "regress":
            if len(data.classes) > self.output_shape.entry_size and self.loss.task == "classify":
                raise DataError(
                    f"{data.name} has {len(data.classes)} classes, but the net's last layer has "
                    f"only {self.output_shape.entry_size} outputs; "
                    f"end the net with {len(data.classes)}n"
                )
            self.classes = data.classes[: self.output_shape.entry_size]

    def _outputs(self, feed: Node) -> Node:
        last = self.stack.rows[-1].name
        outputs = [self.stack.trace(feed, member.variables)[last] for member in self.members]
        return self.loss.agree(outputs) if len(outputs) > 1 else outputs[0]

    def _compute(
        self,
        key: Hashable,
        x: Dataset | ArrayLike,
        build: Callable[[Node], Node],
        y: NDArray[Any] | None = None,
    ) -> Floats:
        x = self.check_examples(x)
        if len(x):
            batches = self._run(key, self.feeder(x), y, lambda feed: [build(feed)])
            result = np.concatenate([results[0] for results in batches])
        else:
            shape = build(graph.feed(EXAMPLES, self.stack.input_shape)).shape
            result = np.empty((0, *shape[1:]), np.float32)
        return result[:, :, 0, 0] if result.shape[2:] == (1, 1) else result

    def _run(
        self,
        key: Hashable,
        feeder: Feeder,
        y: NDArray[Any] | None,
        build: Callable[[Node], Sequence[Node]],
    ) -> Iterator[Results]:
        """Run a graph in evaluation mode over any number of examples, a batch at a time."""
        count = len(feeder.x)
        size = self._batch_size(count)
        with self.lock:
            if (key, size) not in self._plans:
                outputs = build(graph.feed(EXAMPLES, self.stack.input_shape))
                self._plans[key, size] = Plan(self.device, self.target, size, outputs, keep=True)
        plan = self._plans[key, size]
        batches = [slice(start, min(start + size, count)) for start in range(0, count, size)]
        queued: list[Results] = []
        for rows, x in zip(batches, feeder.batches(batches), strict=True):
            batch = {EXAMPLES: x, TARGETS: y if y is None else y[rows]}
            with self.lock:
                queued.append(plan(batch, rows.stop - rows.start, wait=rows.stop == count))
            # The device has the next batch to work on while the caller waits for this one.
            if len(queued) > 1:
                yield queued.pop(0)
        yield from queued

    def _batch_size(self, examples: int) -> int:
        """A power of two, so that a few plans serve any number of examples."""
        return min(1 << (examples - 1).bit_length(), self._largest_batch)


def load(
    path: str | PathLike[str],
    *,
    device: Device | None = None,
    input_shape: tuple[int, ...] | None = None,
) -> Net:
    """The net that `Net.save` or `pycl-train` wrote, or with `input_shape` one of DeepCL's."""
    model, device = models.read(Path(path), input_shape), device or Device()
    try:
        return Net(
            model.layers,
            device=device,
            loss=model.loss,
            classes=model.classes,
            ensemble=model.ensemble,
            weights=model.weights,
        )
    except Error as error:
        raise type(error)(f"{path}: {error}") from None
