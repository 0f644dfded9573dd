"""The one check that a net computes what float64 PyTorch does."""

import copy
import dataclasses

import numpy as np
import torch
from reference import Reference, loss_of, optimizer_of, predictions_of, relative_error
from torch import nn
from torch.nn import functional

import pycl_net as pn
from pycl_net.compiler import Target

TOLERANCE = 1e-4
MARGIN = 1e-5
KINKS = {nn.ReLU: [0], nn.LeakyReLU: [0], nn.ReLU6: [0, 6], nn.Hardswish: [-3, 3]}
PLAIN_STEP = pn.SGD(0.1)

# Its idle threads would spin on the cores that the kernels need.
torch.set_num_threads(1)


class NearTieError(Exception):
    """Every batch tried had a value on which float32 and float64 may rightly take other paths."""


def stack(shape, *parts):
    """Layers from netdefs and layer objects."""
    listed = (pn.netdef(part) if isinstance(part, str) else [part] for part in parts)
    return [pn.Input(*shape), *(layer for part in listed for layer in part)]


def make_target(device, forced=None):
    """The device's own, or if `gpu` is forced that schedule's, with some choices forced."""
    forced = dict(forced or {})
    kind = {None: Target.of, True: Target.for_gpu, False: Target.for_cpu}[forced.get("gpu")]
    if (target := kind(device.limits)).gpu:
        forced.pop("lanes", None)
    return dataclasses.replace(target, **forced)


def make_net(device, layers, forced=None, seed=0, **options):
    """A net in which no bias is zero and no scale is one, so that none can be left out unseen."""
    net = pn.Net(layers, device=device, seed=seed, target=make_target(device, forced), **options)
    random, weights = np.random.default_rng(seed), net.weights()
    for array in weights.values():
        if array.ndim == 1:
            array[:] += random.uniform(-0.4, 0.4, array.shape)
    net.set_weights(weights)
    return net


def draw_batch(net, count, random=None, soft=False):
    random, outputs = random or np.random.default_rng(0), net.output_shape.entry_size
    x = random.standard_normal((count, *net.stack.input_shape[1:]), np.float32)
    if net.loss.task == "regress":
        return x, 2 * random.standard_normal((count, outputs), np.float32)
    if net.loss.task == "multilabel":
        return x, random.integers(2, size=(count, outputs)).astype(np.float32)
    if soft:
        return x, random.dirichlet(np.ones(outputs), count).astype(np.float32)
    return x, random.integers(outputs, size=count)


def assert_close(ours, theirs, what="values", tolerance=TOLERANCE):
    error = relative_error(ours, theirs.detach() if torch.is_tensor(theirs) else theirs)
    assert error < tolerance, f"{what}: the relative error is {error:.2e}"


def assert_same_weights(first, second):
    assert list(first) == list(second)
    for name in first:
        np.testing.assert_array_equal(first[name], second[name], name)


def compare(
    device,
    layers,
    batches=(9,),
    *,
    optimizer=PLAIN_STEP,
    loss=None,
    soft=False,
    clip_norm=None,
    forced=None,
    seed=0,
    evaluation=True,
):
    """Train on batches of these sizes, checking each loss and the change to every tensor.

    With `evaluation`, then check predictions and input gradients on a batch of the first size.
    """
    net = make_net(device, layers, forced, seed, loss=loss)
    trainer = pn.Trainer(net, optimizer, max(batches), clip_norm=clip_norm)
    reference = Reference(layers, net.weights())
    their_optimizer, random = optimizer_of(optimizer, reference), np.random.default_rng(seed)
    for count in batches:
        x, y = _clear_batch(net, reference.train(), count, random, soft)
        before = net.weights()
        their_optimizer.zero_grad()
        their_loss = loss_of(net.loss, reference(torch.tensor(x).double()), y)
        their_loss.backward()
        if clip_norm:
            nn.utils.clip_grad_norm_(reference.parameters(), clip_norm)
        their_optimizer.step()
        np.testing.assert_allclose(float(trainer.step(x, y)), their_loss.item(), TOLERANCE, 1e-6)
        _compare_changes(before, net.weights(), reference.weights())
        # Rounding must not pile up from step to step. Each optimizer keeps its own state.
        reference.set_weights(net.weights())
    if evaluation:
        x, y = _clear_batch(net, reference.eval(), batches[0], random, soft)
        _compare_evaluation(net, reference, x, y)
    return net


def _compare_changes(before, ours, theirs):
    changes = {name: theirs[name] - before[name] for name in before}
    typical = np.sqrt(np.mean(np.concatenate([change.ravel() for change in changes.values()]) ** 2))
    for name, change in changes.items():
        # Some gradients, such as a bias's before batch norm, are zero but for rounding.
        scale = np.linalg.norm(change) + 0.1 * typical * np.sqrt(change.size)
        storage = np.finfo(np.float32).eps * np.linalg.norm(theirs[name])
        error = np.linalg.norm(ours[name] - theirs[name])
        assert error <= TOLERANCE * scale + storage, f"{name}: off by {error / scale:.2e}"


def _compare_evaluation(net, reference, x, y):
    inputs = torch.tensor(x).double().requires_grad_()
    outputs = reference(inputs)
    assert_close(net.predict(x), predictions_of(net.loss, outputs), "predictions")
    own = [loss_of(net.loss, outputs[n : n + 1], y[n : n + 1]) for n in range(len(x))]
    if y.ndim == 1 and getattr(net.loss, "class_weights", None):
        # PyTorch's mean over one example divides its class's weight out again.
        own = [part * net.loss.class_weights[label] for part, label in zip(own, y, strict=True)]
    sum(own).backward()
    assert_close(net.input_gradients(x, y), inputs.grad, "input gradients")


def _clear_batch(net, reference, count, random, soft):
    for _ in range(100):
        x, y = draw_batch(net, count, random, soft)
        if not _has_near_tie(reference, x):
            return x, y
    raise NearTieError


def _has_near_tie(reference, x):
    found = []

    def inspect(module, inputs):
        (values,) = inputs
        gaps = [(values - kink).abs() for kink in KINKS.get(type(module), [])]
        if isinstance(module, nn.MaxPool2d) and module.kernel_size != (1, 1):
            gaps.append(_lead_of_winners(module, values))
        margin = MARGIN * values.square().mean().sqrt()
        # Exact ties, such as the zeros after a ReLU, are exact on both sides.
        found.extend(((gap > 1e-12) & (gap < margin)).any() for gap in gaps)

    probe = copy.deepcopy(reference)
    for module in probe.modules():
        if type(module) in (*KINKS, nn.MaxPool2d):
            module.register_forward_pre_hook(inspect)
    with torch.no_grad():
        probe(torch.tensor(x).double())
    return any(found)


def _lead_of_winners(pool, values):
    rows, columns = pool.padding
    padded = functional.pad(values, (columns, columns, rows, rows), value=-torch.inf)
    windows = functional.unfold(padded.flatten(0, 1)[:, None], pool.kernel_size, stride=pool.stride)
    return windows.amax(1, keepdim=True) - windows
