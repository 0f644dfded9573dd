"""Start a new head at the least-squares fit to the body's features.

A random head would send the body noise for gradients until it had learnt, which costs a short run
much of its accuracy.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pycl_net.data import Dataset
from pycl_net.graph import Node
from pycl_net.layers import KEYS, Dense, Randomness
from pycl_net.net import Net

_EXAMPLES = 1024
_MOST_VALUES = 1 << 26
_RIDGE = 0.3
"""In units of a feature's mean variance."""


def fit_head(net: Net, train: Dataset, name: str) -> None:
    head = net.stack.row(name)
    source = net.stack.row(head.inputs[0])
    if (
        not isinstance(head.layer, Dense)
        or not head.layer.bias
        or len(train) < 2
        or head is not net.stack.rows[-1]
    ):
        return
    random = np.random.default_rng(0)
    count = max(2, min(_EXAMPLES, _MOST_VALUES // source.shape.entry_size))
    sample = net.check_data(train).subset(random.permutation(len(train))[:count])

    def as_in_training(x: Node) -> list[Node]:
        # Batch norm will use this data's statistics, not those that it was published with.
        return [net.stack.trace(x, net.members[0].variables, Randomness())[source.name]]

    keys, batches = random.random(len(sample), np.float32), net.runner.batches(len(sample))
    results = net.runner.run(
        "probe",
        as_in_training,
        net.runner.feeder(sample.x),
        batches,
        lambda rows: {KEYS: keys[rows]},
    )
    x = np.concatenate([each[0] for each in results]).reshape(len(sample), -1).astype(np.float64)
    net.runner.plans.clear()
    y, centre = _wanted(net, sample), x.mean(0)
    x -= centre
    # In terms of the examples, of which there are few however many features there are.
    products = x @ x.T
    if not 0 < (ridge := _RIDGE * np.trace(products) / x.shape[1]) < math.inf:
        return
    weight = np.linalg.solve(products + ridge * np.eye(len(x)), y - y.mean(0)).T @ x
    fitted = {"weight": weight, "bias": y.mean(0) - weight @ centre}
    new = {f"{each.prefix}{name}.{kind}": fitted[kind] for each in net.members for kind in fitted}
    net.set_weights(net.weights() | new)


def _wanted(net: Net, sample: Dataset) -> NDArray[Any]:
    """Outputs that would be right, and for classes about nine tenths sure."""
    y, count = sample.targets(), net.output_shape.channels
    y = y[:, None] == np.arange(count) if net.loss.takes_labels(y) else y.reshape(len(y), -1)
    if net.task == "regress":
        return np.asarray((y - vars(net.loss)["centre"]) / vars(net.loss)["spread"])
    return (
        (2 * y - 1) * math.log(9)
        if net.task == "multilabel"
        else (y - 1 / count) * math.log(9 * count)
    )
