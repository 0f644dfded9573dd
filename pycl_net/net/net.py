"""Layers with their weights on a device."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pycl_net import graph, markup
from pycl_net.atomic import as_path
from pycl_net.checks import entry, instance, real, whole
from pycl_net.compiler import Feeder, Floats, Plan, Results, Target
from pycl_net.data import Dataset, Preparation
from pycl_net.data.images import in_pixels
from pycl_net.errors import Error, NetError, SettingError
from pycl_net.formats import models
from pycl_net.formats.model import Model, member_prefixes
from pycl_net.graph import Node
from pycl_net.layers import (
    SCORE_FIELDS,
    TARGETS,
    USUAL_INITIALIZER,
    Activation,
    CrossEntropy,
    Layer,
    Loss,
    Score,
    Softmax,
    Stack,
    detection,
    initial_weights,
)
from pycl_net.net import matching, saliency
from pycl_net.net.members import make_member, read_weights, write_weights
from pycl_net.net.runner import EXAMPLES, Feeds, Runner, Scored, flattened
from pycl_net.net.views import choose_views
from pycl_net.runtime import Device
from pycl_net.trials import tuned_target

Inputs = Dataset | ArrayLike | PathLike[str]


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
        init: str = USUAL_INITIALIZER,
        classes: Iterable[str] | None = None,
        ensemble: int = 1,
        weights: Mapping[str, ArrayLike] | None = None,
        preparation: Preparation | None = None,
        target: Target | None = None,
    ) -> None:
        self.stack, self.loss = Stack(layers), CrossEntropy() if loss is None else loss
        if not isinstance(self.loss, Loss):
            raise NetError(f"the loss is {loss!r}; give one such as pycl_net.CrossEntropy()")
        if weights is None:  # a net that has been trained so stays as it is
            _refuse_twice_squashed(self.layers[-1], self.loss)
        self.output_shape = self.stack.rows[-1].shape
        if isinstance(classes, str):
            raise NetError(f"classes is {classes!r}; give a list with one name for each class")
        self.classes = None if classes is None else tuple(map(str, classes))
        self.preparation = preparation
        """How files become examples. A net without one takes that of its training set."""
        self.seeded = seed is not None
        self.seed = (
            int(np.random.default_rng().integers(2**31))
            if seed is None
            else whole("seed", seed, 0, 2**64 - 1)
        )
        self.device = instance("device", device or Device(), Device, "pycl_net.Device(name)")
        self.target = target or tuned_target(self.device)
        self.runner = Runner(self.device, self.target, self.stack)
        self.lock = self.runner.lock

        self.members = [
            make_member(prefix, self.stack, self.device, self.target.lanes)
            for prefix in member_prefixes(ensemble)
        ]
        if weights is None:
            random, parameters = np.random.default_rng(self.seed), self.stack.parameters.values()
            weights = {
                member.prefix + name: array
                for member in self.members
                for name, array in initial_weights(parameters, random, init).items()
            }
        self.set_weights(weights)

    @property
    def layers(self) -> list[Layer]:
        return self.stack.layers

    @property
    def task(self) -> str:
        return self.loss.task

    @property
    def shape(self) -> tuple[int, int, int]:
        """One example's (channels, height, width)."""
        return self.stack.input_shape[1:]

    @property
    def class_names(self) -> list[str]:
        """A name for each output: the class's, or else its number."""
        named = self.classes or ()
        return [*named, *map(str, range(len(named), self.loss.class_count(self.output_shape)))]

    def __repr__(self) -> str:
        parameters = sum(row.parameters for row in self.stack.rows) * len(self.members)
        return (
            f"<Net of {len(self.stack.rows)} layers and {parameters:,} parameters on {self.device}>"
        )

    def _repr_html_(self) -> str:
        return markup.table(self.stack.table(), repr(self).strip("<>"), (2, 3, 4))

    def weights(self) -> dict[str, Floats]:
        """Copies of all the weights, in layer order, with PyTorch's shapes."""
        with self.lock:
            return read_weights(self.members, self.stack)

    def set_weights(self, weights: Mapping[str, ArrayLike]) -> None:
        """The inverse of `weights`. If anything does not fit, nothing is changed."""
        with self.lock:
            write_weights(self.members, self.stack, weights)

    def model(self) -> Model:
        parts = self.layers, self.loss, self.classes, len(self.members), self.weights()
        return Model(*parts, preparation=self.preparation)

    @classmethod
    def of(cls, model: Model, **keywords: Any) -> "Net":
        return cls(
            model.layers,
            loss=model.loss,
            classes=model.classes,
            ensemble=model.ensemble,
            weights=model.weights,
            preparation=model.preparation,
            **keywords,
        )

    def save(self, path: str | PathLike[str]) -> None:
        """As ONNX if the name ends in .onnx, and in DeepCL's format if it ends in .dat."""
        models.write(as_path(path), self.model())

    def predict(self, x: Inputs, *, views: str | None = None) -> Floats:
        """Probabilities, or for regression values, shaped (examples, outputs)."""
        self.loss.check_outputs(self.output_shape)
        if not len(examples := matching.examples(self, matching.loaded(self, x))):
            return self._nothing(lambda feed: self.loss.predictions(self.outputs(feed)))
        return np.concatenate(list(self._predictions(examples, views)))

    def detect(
        self,
        x: Inputs,
        *,
        threshold: float = detection.THRESHOLD,
        overlap: float = detection.OVERLAP,
    ) -> list[NDArray[np.float64]]:
        """Each image's boxes, best first, as rows of (class, score, left, top, right, bottom).

        They are in the pixels of the image's file, if it has one.
        """
        if self.task != "detect":
            raise SettingError(f"the net is not a detector: its task is to {self.task}")
        limits = (
            real("threshold", threshold, least=0, most=1),
            real("overlap", overlap, least=0, most=1),
        )
        given = matching.loaded(self, x)
        data = matching.prepared(self, given if isinstance(given, Dataset) else Dataset(given))
        batches = self._predictions(matching.examples(self, data), None)
        return in_pixels(data, [x for grids in batches for x in detection.decode(grids, *limits)])

    def features(self, x: Inputs, layer: int | str) -> Floats:
        """One layer's output, by name or index. An ensemble's are joined along the channels."""
        parts = [part for (part,) in self.feature_batches(x, [layer])]
        names = (self.stack.row(layer).name,)
        return (
            np.concatenate(parts) if parts else self._nothing(lambda x: self._features(x, names)[0])
        )

    def feature_batches(self, x: Inputs, layers: Iterable[int | str]) -> Iterator[list[Floats]]:
        """Several layers' outputs, a batch at a time. Nothing beyond those layers is computed."""
        names = tuple(self.stack.row(layer).name for layer in layers)
        examples = matching.examples(self, matching.loaded(self, x))
        for results in self._run(names, lambda feed: self._features(feed, names), examples):
            yield [flattened(results[number]) for number in range(len(names))]

    def input_gradients(self, x: Inputs, y: Any = None, *, of: str = "loss") -> Floats:
        """The gradient of each example's own "loss", "class" score or "entropy", shaped as `x`.

        The class is that in `y`, which may be one number for all, or else the likeliest.
        """
        given = matching.loaded(self, x)
        result = np.concatenate(list(self.gradient_batches(given, y, of=of)))
        return result if isinstance(given, Dataset) else result.reshape(np.shape(given))

    def gradient_batches(self, x: Inputs, y: Any = None, *, of: str = "loss") -> Iterator[Floats]:
        """`input_gradients`, a batch at a time."""
        entry("quantity", of, dict.fromkeys(saliency.QUANTITIES))
        examples, y = matching.for_gradients(self, matching.loaded(self, x), y, of)
        shape = self.output_shape

        def build(feed: Node) -> list[Node]:
            outputs = self.outputs(feed)
            if of == "loss":
                quantity = self.loss.terms(outputs, self.loss.targets_feed(y, shape)).loss
            elif of == "class":
                quantity = saliency.class_score(outputs, chosen=y is not None)
            else:
                quantity = saliency.entropy(outputs)
            return [graph.gradients(quantity, [feed]).get(feed) or feed * 0]

        key = "gradients", of, None if y is None else self.loss.takes_labels(y)
        return (results[0] for results in self._run(key, build, examples, self._targets(y)))

    def evaluate(self, data: Dataset, *, views: str | None = None) -> Score:
        """The loss and accuracy over a labelled set."""
        data = self.check_data(data)
        batches = self.scored(self.runner.feeder(data.x), data.targets(), views=views)
        return sum((batch.score for batch in batches), Score())

    def scored(
        self,
        feeder: Feeder,
        y: NDArray[Any],
        batches: Sequence[slice] | None = None,
        *,
        predictions: bool = False,
        views: str | None = None,
    ) -> Iterator[Scored]:
        """The batches of a set that has been checked, and may be on the device already."""
        loss = self.loss

        def finish(outputs: Node) -> list[Node]:
            totals = loss.terms(outputs, loss.targets_feed(y, self.output_shape)).totals()
            return [*totals, loss.predictions(outputs)] if predictions else totals

        batches = self.runner.batches(len(y)) if batches is None else batches
        key = "evaluate", loss.takes_labels(y), predictions
        every = self._finished(key, finish, feeder, batches, self._targets(y), views)
        for rows, results in zip(batches, every, strict=True):
            predicted = flattened(results[SCORE_FIELDS]) if predictions else None
            score = Score(*results.numbers(SCORE_FIELDS))
            yield Scored(np.arange(rows.start, rows.stop), predicted, y[rows], score)

    def plans(self) -> list[Plan]:
        """Those that have been compiled for evaluation."""
        return list(self.runner.plans.values())

    def check_data(self, data: Dataset) -> Dataset:
        """A labelled set with the net's preparation and classes, unless it cannot fit the net."""
        return matching.labelled(self, data)

    def adopt(self, data: Dataset) -> Dataset:
        """`check_data` for a training set, whose class names and preparation the net may take."""
        data = self.check_data(data)
        self.classes = self.classes or matching.classes(self, data)
        self.preparation = self.preparation or data.preparation
        return data

    def outputs(self, feed: Node) -> Node:
        """The last layer's, in evaluation mode."""
        last = self.stack.rows[-1].name
        outputs = [self.stack.trace(feed, member.variables)[last] for member in self.members]
        return self.loss.agree(outputs) if len(outputs) > 1 else outputs[0]

    def _targets(self, y: NDArray[Any] | None) -> Feeds:
        return lambda rows: (
            {} if y is None else {TARGETS: self.loss.encode(y[rows], self.output_shape)}
        )

    def _features(self, feed: Node, names: Sequence[str]) -> list[Node]:
        traces = [self.stack.trace(feed, member.variables) for member in self.members]
        parts = ([trace[name] for trace in traces] for name in names)
        return [graph.concatenate(each) if len(each) > 1 else each[0] for each in parts]

    def _predictions(self, x: Any, views: str | None) -> Iterator[Floats]:
        feeder, batches = self.runner.feeder(x), self.runner.batches(len(x))
        every = self._finished(
            "predict", lambda y: [self.loss.predictions(y)], feeder, batches, lambda _: {}, views
        )
        return (flattened(results[0]) for results in every)

    def _finished(
        self,
        key: Hashable,
        finish: Callable[[Node], list[Node]],
        feeder: Feeder,
        batches: Sequence[slice],
        feeds: Feeds,
        views: str | None,
    ) -> Iterator[Results]:
        """`finish` says what is wanted of the last layer's outputs."""
        if views is None:
            return self.runner.run(key, lambda x: finish(self.outputs(x)), feeder, batches, feeds)
        chosen = choose_views(views, self.stack, self.loss)
        return self.runner.run_views(
            key,
            self.outputs,
            lambda seen: finish(self.loss.agree(seen)),
            chosen,
            feeder,
            batches,
            feeds,
        )

    def _run(
        self,
        key: Hashable,
        build: Callable[[Node], list[Node]],
        x: Any,
        feeds: Feeds = lambda _: {},
    ) -> Iterator[Results]:
        if not len(x):
            return iter(())
        return self.runner.run(
            key, build, self.runner.feeder(x), self.runner.batches(len(x)), feeds
        )

    def _nothing(self, build: Callable[[Node], Node]) -> Floats:
        shape = build(graph.feed(EXAMPLES, self.stack.input_shape)).shape
        return flattened(np.empty((0, *shape[1:]), np.float32))


def _refuse_twice_squashed(last: Layer, loss: Loss) -> None:
    own = {"classify": Softmax(), "multilabel": Activation("sigmoid")}.get(loss.task)
    if replace(last, name=None, inputs=(), frozen=False) == own:
        raise NetError(f"the net ends in {own!r}, which its loss applies itself; leave it out")


def load(
    path: str | PathLike[str],
    *,
    device: Device | None = None,
    input_shape: tuple[int, ...] | None = None,
) -> Net:
    """A model file, a checkpoint or ONNX; or with `input_shape`, DeepCL's weights."""
    model, device = models.read(as_path(path), input_shape), device or Device()
    try:
        return Net.of(model, device=device)
    except Error as error:
        raise type(error)(f"{path}: {error}") from None
