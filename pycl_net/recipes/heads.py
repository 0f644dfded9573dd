"""Put a new head on a net's body, and freeze what is not to be trained."""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pycl_net import layers
from pycl_net.data import Dataset, boxes
from pycl_net.errors import NetError, SettingError
from pycl_net.formats.model import Model
from pycl_net.layers import Detection, Layer, Loss, Stack
from pycl_net.layers.detection import BOX_FIELDS, assign

logger = logging.getLogger("pycl_net")

_WEIGHTED = layers.Convolution | layers.DepthwiseConvolution | layers.Dense
_MOST_DEFAULT_SLOTS = 4
_OBJECTNESS = -3.0
"""At first, so that the many empty cells do not swamp the first steps."""


def for_data(model: Model, train: Dataset) -> Model:
    """The model with the input, and the scaling of it, that the data needs."""
    if model.ensemble > 1:
        raise NetError(f"--pretrained is an ensemble of {model.ensemble}; give a single net")
    old, first, *rest = Stack(model.layers).rows[0].shape, *Stack(model.layers).layers
    start: list[Layer] = [layers.Input(*train.shape, name=first.name)]
    if (train.shape[0], old.channels) == (1, 3):
        start = [
            layers.Input(*train.shape, name="grey"),
            layers.Concatenate(name=first.name, inputs=("grey",) * 3),
        ]
    is_scaled = bool(rest) and isinstance(rest[0], layers.Normalization)
    # Arrays of other numbers than bytes need not run from 0 to 255.
    unknown_range = model.preparation and train.preparation is None and train.x.dtype != np.uint8
    if is_scaled and unknown_range:
        rest[0] = replace(layers.Normalization.fit(train), name=rest[0].name)
    elif (
        not is_scaled
        and model.preparation is None
        and (train.preparation or train.x.dtype == np.uint8)
    ):
        logger.info("The pretrained net does not say how to scale its input, so that is measured")
        start[-1] = replace(start[-1], name="unscaled")
        start.append(replace(layers.Normalization.fit(train, per_channel=True), name=first.name))
    return replace(model, layers=[*start, *rest], preparation=train.preparation)


def with_outputs(every: Sequence[Layer], outputs: int) -> tuple[list[Layer], str]:
    """The layers with so many outputs from the last that has weights, and that layer's name."""
    places = [
        n for n, layer in enumerate(every) if isinstance(layer, layers.Dense | layers.Convolution)
    ]
    if not places:
        raise NetError("--pretrained has no dense layer or convolution to replace")
    head: Any = every[places[-1]]
    head = replace(head, **{"outputs" if isinstance(head, layers.Dense) else "filters": outputs})
    # What follows may only pool, since a regression's rescaling belongs to the old targets.
    after = [
        x
        for x in every[places[-1] + 1 :]
        if not isinstance(x, layers.Normalization | layers.Reshape)
    ]
    changed = [*every[: places[-1]], head, *(replace(x, inputs=()) for x in after)]
    if Stack(changed).rows[-1].shape[2:] != (1, 1):
        body = backbone(every)
        return [
            *body,
            layers.GlobalAveragePool(name="pooled"),
            layers.Dense(outputs, name="head"),
        ], "head"
    return changed, str(head.name)


def backbone(every: Sequence[Layer]) -> list[Layer]:
    """The layers up to the last that gives an image."""
    rows = Stack(every).rows
    last = max((n for n, row in enumerate(rows) if row.shape[2:] != (1, 1)), default=0)
    if not any(row.parameters for row in rows[: last + 1]):
        raise NetError("a detector needs convolutions that leave a grid of more than one cell")
    return [row.layer for row in rows[: last + 1]]


def with_grid(
    every: Sequence[Layer], train: Dataset, slots: int | None
) -> tuple[list[Layer], Detection]:
    """A detector. A last convolution that has a grid's channels is its head; else one is added."""
    body, classes = backbone(every), len(train.classes or ())
    last = Stack(body).rows[-1]
    given, rest = divmod(last.shape.channels, BOX_FIELDS + classes)
    is_head = (
        isinstance(last.layer, layers.Convolution)
        and not rest
        and given <= (slots or _MOST_DEFAULT_SLOTS)
    )
    needed = assign(train.targets(), last.shape)[3] + 1
    usual = min(
        _MOST_DEFAULT_SLOTS, int(np.quantile(needed, 0.98, method="higher")) if needed.size else 1
    )
    loss = Detection(classes, slots or (given if is_head else usual))
    if left_out := int((needed > loss.slots).sum()):
        logger.info(
            "%d of %d boxes find every slot of their cell taken, and are not trained on unless "
            "they move; --slots %d or a larger --image-size would keep them",
            left_out,
            len(needed),
            needed.max(),
        )
    if is_head and isinstance(last.layer, layers.Convolution):
        return [*body[:-1], replace(last.layer, filters=loss.channels)], loss
    return [*body, layers.Convolution(loss.channels, 1, name=f"grid{len(body)}")], loss


def head_weights(
    stack: Stack, name: str, loss: Loss, train: Dataset, seed: int | None
) -> dict[str, Any]:
    """Small weights, and for a grid the biases of an unlikely box of the usual size."""
    weight = stack.parameters[f"{name}.weight"]
    random = np.random.default_rng(None if seed is None else [seed, 2])
    spread = 0.01 if isinstance(loss, Detection) else 1 / math.sqrt(3 * (weight.fan_in or 1))
    weights = {weight.name: spread * random.standard_normal(weight.shape)}
    if weight.has_bias:
        bias = weights[f"{name}.bias"] = np.zeros(weight.shape[0])
        if isinstance(loss, Detection):
            sizes = boxes.flatten(train.targets())[1][:, 3:] * stack.rows[-1].shape[:1:-1]
            fields = bias.reshape(-1, loss.slots)
            fields[0], fields[3:5] = _OBJECTNESS, np.log(sizes[sizes.all(1)]).mean(0)[:, None]
    return weights


def trained_layers(freeze: str | int | None) -> int | None:
    """How many of the last convolutions and dense layers `freeze` leaves, if it says a number."""
    if freeze is True or freeze == "head":
        return 1
    return int(str(freeze)) if str(freeze).isdecimal() else None


def frozen(every: Sequence[Layer], freeze: str | int | None) -> list[Layer]:
    """All but so many of the last convolutions and dense layers; or up to the named layer."""
    stack, count = Stack(every), 0
    rows = stack.rows
    if (trained := trained_layers(freeze)) is not None:
        weighted = [n for n, row in enumerate(rows) if isinstance(row.layer, _WEIGHTED)]
        if not 1 <= trained <= len(weighted):
            raise SettingError(
                f"--freeze {freeze}: give the layers to train, from 1 to {len(weighted)}"
            )
        count = weighted[-trained]
    elif freeze:
        count = rows.index(stack.row(freeze)) + 1
    return [
        replace(row.layer, frozen=n < count and bool(row.parameters)) for n, row in enumerate(rows)
    ]
