"""The net that a job starts from: a netdef's, or a pretrained one with a new head."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np

from pycl_net.data import Dataset
from pycl_net.data.request import AnyPath
from pycl_net.errors import NetError
from pycl_net.formats.model import Model
from pycl_net.layers import (
    USUAL_INITIALIZER,
    Input,
    Layer,
    Loss,
    Normalization,
    Stack,
    initial_weights,
    netdef,
)
from pycl_net.net import Net
from pycl_net.recipes import heads
from pycl_net.recipes.hub import find_model
from pycl_net.recipes.objectives import make_loss, output_count
from pycl_net.recipes.settings import Settings
from pycl_net.runtime import Device

logger = logging.getLogger("pycl_net")

NORMALIZATIONS = ("stddev", "maxmin", "none")
_SCALING = "normalization_deviations", "normalization_examples", "per_channel"


def make_net(settings: Settings, train: Dataset, base: Model | None, device: Device) -> Net:
    if base is not None:
        own = "netdef", "init", "normalization", *_SCALING
        settings.refuse(*own, because="with --pretrained, which brings its own; leave it out")
        return _fine_tuned(base, train, settings, device)
    settings.refuse("freeze", because="without --pretrained; give that too")
    layers = [Input(*train.shape), *_normalization(settings, train), *netdef(str(settings.netdef))]
    outputs, needed = Stack(layers).rows[-1].shape.entry_size, len(train.classes or ())
    loss = make_loss(settings, train, outputs)
    if settings.task == "classify" and train.named and outputs > max(2, needed):
        logger.warning(
            "The netdef has %d outputs for %d classes, and the rest are called by their numbers; "
            "end it with %dn",
            outputs,
            needed,
            needed,
        )
    if settings.task == "detect":
        layers, loss = heads.with_grid(layers, train, settings.slots)
    net = Net(
        layers,
        loss=loss,
        device=device,
        seed=settings.seed,
        init=settings.init or USUAL_INITIALIZER,
        ensemble=settings.ensemble,
    )
    if settings.task == "detect" and settings.ensemble == 1:
        head = heads.head_weights(net.stack, net.stack.rows[-1].name, loss, train, net.seed)
        net.set_weights(net.weights() | head)
    return net


def pretrained(
    name: AnyPath,
    train: Dataset | None = None,
    *,
    task: str | None = None,
    freeze: str | int | None = None,
    device: Device | None = None,
    seed: int | None = None,
) -> Net:
    """A published net, a folder of one, or a model file. With `train`, its head fits that set."""
    base = find_model(name, train.shape if train else None)
    if train is None:
        return Net.of(
            replace(base, layers=heads.frozen(base.layers, freeze)), device=device, seed=seed
        )
    task = task or train.task or ("classify" if train.has_labels else "regress")
    return _fine_tuned(
        base, train, Settings(task=task, freeze=freeze, seed=seed), device or Device()
    )


def _fine_tuned(base: Model, train: Dataset, settings: Settings, device: Device) -> Net:
    model, outputs = heads.for_data(base, train), output_count(train, settings.task)
    loss: Loss = make_loss(settings, train, outputs)
    if settings.task == "detect":
        slots = settings.slots or getattr(base.loss, "slots", None)
        layers, loss = heads.with_grid(model.layers, train, slots)
        head = str(layers[-1].name)
    else:
        layers, head = heads.with_outputs(model.layers, outputs)
    stack = Stack(heads.frozen(layers, settings.freeze))

    def fits(name: str) -> bool:
        return name in base.weights and base.weights[name].shape == stack.parameters[name].shape

    # The same classes keep their head. So do quantities, which then keep their scaling too.
    same = (
        tuple(base.classes or ()) == train.classes
        and base.loss.task == loss.task
        and fits(f"{head}.weight")
    )
    loss = base.loss if same and loss.task == "regress" and type(loss) is type(base.loss) else loss
    later = [] if same else stack.rows[stack.rows.index(stack.row(head)) :]
    new = (stack.parameters[name] for row in later for name in row.tensors)
    weights: dict[str, Any] = initial_weights(new, np.random.default_rng(settings.seed))
    if wrong := [name for name in stack.parameters if name not in weights and not fits(name)]:
        raise NetError(
            f"the pretrained net's {wrong[0]} does not fit examples of {stack.input_shape}; "
            f"it was made for {Stack(base.layers).input_shape}, so give that --image-size"
        )
    weights = {name: weights.get(name, base.weights.get(name)) for name in stack.parameters}
    weights |= {} if same else heads.head_weights(stack, head, loss, train, settings.seed)
    single = Model(stack.layers, loss, None, 1, weights, preparation=model.preparation)
    return Net.of(single.repeated(settings.ensemble), device=device, seed=settings.seed)


def _normalization(settings: Settings, train: Dataset) -> list[Layer]:
    method = settings.normalization or "stddev"
    reason = f"with --normalization {method}; leave it out"
    if method != "stddev":
        settings.refuse("normalization_deviations", because=reason)
    if method == "none":
        settings.refuse(*_SCALING, because=reason)
        return []
    keywords = {name.removeprefix("normalization_"): getattr(settings, name) for name in _SCALING}
    given = {name: value for name, value in keywords.items() if value is not None}
    return [Normalization.fit(train, method, **given)]
