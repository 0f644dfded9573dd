"""Losses: what a net's last layer means, and how far it is from the targets.

Each is PyTorch's, with its mean over the batch.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pycl_net import graph
from pycl_net.checks import real, reals, settle
from pycl_net.data import Dataset, as_targets
from pycl_net.errors import DataError, NetError
from pycl_net.graph import Node, Shape, sum_to, where_equal, where_greater
from pycl_net.layers.inputs import channel_constants

TARGETS = "targets"
_TINY = 1e-37


class Terms(NamedTuple):
    """One number for each example."""

    loss: Node
    correct: Node | None = None
    weight: Node | None = None
    """What the example counts for in the mean, if not 1."""

    def totals(self) -> list[Node]:
        """The batch's sums, in the order of `Score`'s fields."""
        correct = (
            graph.as_node(math.nan) if self.correct is None else graph.channel_sum(self.correct)
        )
        weight = graph.examples() if self.weight is None else graph.channel_sum(self.weight)
        return [graph.channel_sum(self.loss), weight, correct, graph.examples()]


SCORE_FIELDS = 4


@dataclass(frozen=True)
class Score:
    """Sums over some examples. Scores add up."""

    total_loss: float = 0.0
    weight: float = 0.0
    correct: float = 0.0
    examples: float = 0.0

    def __add__(self, other: "Score") -> "Score":
        return Score(*map(add, vars(self).values(), vars(other).values()))

    @property
    def loss(self) -> float:
        return self.total_loss / self.weight if self.weight else self.total_loss

    @property
    def accuracy(self) -> float | None:
        """None for regression."""
        return None if math.isnan(self.correct) else self.correct / self.examples


def _mean(nodes: Sequence[Node]) -> Node:
    return reduce(add, nodes) * (1 / len(nodes))


def _mean_within(x: Node) -> Node:
    return sum_to(x) * (1 / x.shape.entry_size)


def softmax(x: Node) -> Node:
    """Over the channels."""
    odds = graph.exp(x - graph.max_channel(x))
    return odds / sum_to(odds, x.shape._replace(channels=1))


def softplus(x: Node) -> Node:
    # Written so that neither its value nor its slope overflows, and right at zero.
    return graph.relu(x) + graph.log1p(graph.exp(where_greater(x, 0, -x, x)))


@dataclass(frozen=True)
class Loss:
    task: ClassVar[str]

    def class_count(self, shape: Shape) -> int:
        """How many classes, or quantities, a last layer of that shape stands for."""
        return shape.entry_size

    def check_outputs(self, shape: Shape) -> None:
        """Refuse a last layer that this loss cannot use."""

    def check_targets(self, y: NDArray[Any], shape: Shape) -> None:
        """Refuse a batch or a whole set of targets that does not fit the last layer."""
        if y[0].size != shape.entry_size:
            raise DataError(
                f"each example has {y[0].size} target{'s' * (y[0].size > 1)}, but the net's last "
                f"layer has {shape.entry_size} outputs; give one target for each output"
            )

    def takes_labels(self, y: NDArray[Any]) -> bool:
        """Whether `y` holds class numbers, rather than a target for each output."""
        return False

    def targets_feed(self, y: NDArray[Any], shape: Shape) -> Node:
        """The feed for targets of the same kind as `y`."""
        return graph.feed(TARGETS, graph.PER_EXAMPLE if self.takes_labels(y) else shape)

    def encode(self, y: NDArray[Any], shape: Shape) -> NDArray[Any]:
        """A batch's targets as that feed takes them."""
        return y

    def total_weight(self, y: NDArray[Any]) -> float:
        """What the sum of a batch's losses is divided by."""
        return len(y)

    def terms(self, outputs: Node, targets: Node) -> Terms:
        raise NotImplementedError

    def predictions(self, outputs: Node) -> Node:
        raise NotImplementedError

    def agree(self, members: Sequence[Node]) -> Node:
        """The outputs whose prediction is the mean of the members' predictions."""
        return _mean(members)


def _check_fractions(y: NDArray[Any]) -> None:
    if y.min() < 0 or y.max() > 1:
        raise DataError(
            f"the targets run from {y.min():g} to {y.max():g}, but probabilities lie between 0 "
            "and 1; give class numbers as integers, and use a regression loss for quantities"
        )


@dataclass(frozen=True)
class CrossEntropy(Loss):
    """Softmax cross-entropy, on class numbers or on a probability for each class."""

    task = "classify"
    label_smoothing: float = 0.0
    class_weights: tuple[float, ...] | None = None

    def __post_init__(self) -> None:
        settle(self, label_smoothing=real("label_smoothing", self.label_smoothing, least=0, most=1))
        if self.class_weights is not None:
            settle(self, class_weights=reals("a class weight", self.class_weights, least=0))

    def check_outputs(self, shape: Shape) -> None:
        if shape.height * shape.width > 1:
            raise NetError(
                f"the last layer gives {shape}, but classifying needs one value for each class; "
                "end the net with a dense layer, such as 10n, or with gap"
            )
        if shape.channels == 1:
            raise NetError(
                "the last layer has 1 output, but classifying needs one for each class; "
                "end the net with 2n or more, or to regress give loss=SquaredError.fit(train)"
            )
        if self.class_weights and len(self.class_weights) != shape.channels:
            raise NetError(
                f"there are {len(self.class_weights)} class weights, but the last layer has "
                f"{shape.channels} outputs; give one weight for each"
            )

    def takes_labels(self, y: NDArray[Any]) -> bool:
        return y.ndim == 1

    def check_targets(self, y: NDArray[Any], shape: Shape) -> None:
        if not self.takes_labels(y):
            super().check_targets(y, shape)
            _check_fractions(y)
        elif y.dtype.kind == "f":
            raise DataError(
                "the labels are floats; convert class numbers to integers, or use a regression loss"
            )
        elif y.max() >= shape.channels:
            raise DataError(
                f"example {y.argmax()} has the label {y.max()}, but the net's last layer has only "
                f"{shape.channels} outputs; end the net with at least {y.max() + 1}n"
            )

    def total_weight(self, y: NDArray[Any]) -> float:
        if self.class_weights and self.takes_labels(y):
            return sum(self.class_weights[label] for label in y.tolist())
        return len(y)

    def terms(self, outputs: Node, targets: Node) -> Terms:
        shape, largest = outputs.shape, graph.max_channel(outputs)
        labels = targets.shape != shape
        answer = targets if labels else graph.winner(graph.max_channel(targets))
        correct = where_equal(graph.winner(largest), answer, 1, 0)
        wanted = (
            where_equal(graph.position("channels", shape), targets, 1, 0) if labels else targets
        )
        smoothing, weight = self.label_smoothing, None
        shares = wanted * (1 - smoothing) + smoothing / shape.channels if smoothing else wanted
        if self.class_weights:
            weights = channel_constants(self.class_weights, shape, "class weights")
            shares = shares * weights
            weight = sum_to(wanted * weights) if labels else None
        shifted = outputs - largest
        loss = graph.log(sum_to(graph.exp(shifted))) * sum_to(shares) - sum_to(shares * shifted)
        return Terms(loss, correct, weight)

    def predictions(self, outputs: Node) -> Node:
        return softmax(outputs)

    def agree(self, members: Sequence[Node]) -> Node:
        return graph.log(_mean([self.predictions(member) for member in members]) + _TINY)


@dataclass(frozen=True)
class BinaryCrossEntropy(Loss):
    """Each output is a label of its own. Accuracy is the share of labels on the right side of ½."""

    task = "multilabel"

    def check_targets(self, y: NDArray[Any], shape: Shape) -> None:
        super().check_targets(y, shape)
        _check_fractions(y)

    def terms(self, outputs: Node, targets: Node) -> Terms:
        right = where_equal(
            where_greater(outputs, 0, 1, 0), where_greater(targets, 0.5, 1, 0), 1, 0
        )
        return Terms(_mean_within(softplus(outputs) - outputs * targets), _mean_within(right))

    def predictions(self, outputs: Node) -> Node:
        return graph.sigmoid(outputs)

    def agree(self, members: Sequence[Node]) -> Node:
        yes = _mean([graph.sigmoid(member) for member in members])
        no = _mean([graph.sigmoid(-member) for member in members])
        return graph.log(yes + _TINY) - graph.log(no + _TINY)


@dataclass(frozen=True, kw_only=True)
class _Regression(Loss):
    """The net learns `(target - centre) / spread`; predictions come back in the targets' units."""

    task = "regress"
    centre: tuple[float, ...] = (0.0,)
    spread: tuple[float, ...] = (1.0,)

    def __post_init__(self) -> None:
        settle(self, centre=reals("centre", self.centre))
        settle(self, spread=reals("spread", self.spread, above=0))

    @classmethod
    def fit(cls, targets: Dataset | ArrayLike, **settings: Any) -> Self:
        """Scale each target to a mean of 0 and a deviation of 1."""
        y = targets.targets() if isinstance(targets, Dataset) else np.asarray(targets)
        if not y.ndim or not y.size:
            raise DataError(f"the targets have shape {y.shape}; give some for each example")
        columns = as_targets(y.reshape(len(y), -1)).astype(np.float64)
        spread = np.where(np.ptp(columns, axis=0) > 0, columns.std(0), 1)
        return cls(centre=tuple(columns.mean(0)), spread=tuple(spread), **settings)

    def _scaling(self, shape: Shape) -> tuple[Node, Node]:
        centre = channel_constants(self.centre, shape, "target centres")
        return centre, channel_constants(self.spread, shape, "target spreads")

    def _penalty(self, error: Node) -> Node:
        raise NotImplementedError

    def terms(self, outputs: Node, targets: Node) -> Terms:
        centre, spread = self._scaling(outputs.shape)
        return Terms(_mean_within(self._penalty(outputs - (targets - centre) / spread)))

    def predictions(self, outputs: Node) -> Node:
        centre, spread = self._scaling(outputs.shape)
        return outputs * spread + centre


class SquaredError(_Regression):
    def _penalty(self, error: Node) -> Node:
        return error * error


@dataclass(frozen=True)
class Huber(_Regression):
    """Half the squared error up to `delta`, and a straight line beyond."""

    delta: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        settle(self, delta=real("delta", self.delta, above=0))

    def _penalty(self, error: Node) -> Node:
        size, delta = graph.absolute(error), self.delta
        return where_greater(size, delta, delta * (size - delta / 2), 0.5 * error * error)
