"""Every layer, activation and loss: values, gradients and running statistics."""

import numpy as np
import pytest
import torch
from comparison import NearTieError, assert_close, compare, draw_batch, make_net, stack
from generated import generate
from hypothesis import given, reject, settings
from hypothesis import strategies as st
from reference import Reference

import pycl_net as pn
from pycl_net.layers import ACTIVATIONS

BRANCHES = pn.Branches([pn.netdef("3c1-relu"), [], pn.netdef("2c3z-mp3zs1")])
NETS = {
    "lenet": stack((1, 16, 16), "4c5z-relu-mp2-6c5z-relu-mp3-12n-tanh-10n"),
    "residual": stack((3, 9, 8), "4c3z-bn-relu-res(4c3z-bn)-res(6c3zs2-bn-relu-6c3z-bn)-gap-5n"),
    "separable": stack((4, 9, 7), "dw3zs2-bn-relu6-6c1g2{nobias}-up2-3c1x5z-ap3zs2-4n-bn-3n"),
    "branches": stack((2, 6, 5), pn.Normalization((1, -2), (0.5, 3)), BRANCHES, "ap2-3n"),
    "dilated": stack((2, 11, 9), pn.Convolution(5, (3, 2), (2, 1), (1, 2), 2), "mp3zs2-3n"),
    "height one": stack((3, 1, 17), "4c1x3z-relu-mp1x2-2c3z-3n"),
    "one channel": stack((1, 6, 6), "1c3z-bn-tanh-mp2-1c3z-mp3-2n"),
    "frozen": stack(
        (2, 5, 5), "3c3z", pn.BatchNorm(frozen=True), pn.Convolution(3, 3, frozen=True), "3n"
    ),
}
WEIGHTS = (0.5, 2.0, 1.0, 3.0)
LOSSES = {
    "smoothing": (pn.CrossEntropy(0.2), False),
    "class weights": (pn.CrossEntropy(0.1, WEIGHTS), False),
    "soft targets": (pn.CrossEntropy(0.1, WEIGHTS), True),
    "multi-label": (pn.BinaryCrossEntropy(), False),
    "squared error": (pn.SquaredError(centre=(1, 2, 3, 4), spread=WEIGHTS), False),
    "huber": (pn.Huber(0.7, centre=0.5, spread=2), False),
}


@pytest.mark.parametrize("name", NETS)
def test_layers(each_device, name):
    compare(each_device, NETS[name], (9, 5))


def test_activations(each_device):
    # Side by side, to compile once, and on inputs wide enough to reach every kink.
    branches = pn.Branches([[pn.Activation(name)] for name in ACTIVATIONS])
    layers = stack((3, 2, 2), pn.Normalization(0, 3), "2c1", branches, "3n")
    net = compare(each_device, layers, optimizer=pn.SGD(0.001))
    x = draw_batch(net, 16)[0] * np.geomspace(1e-3, 1e3, 16, dtype="f4")[:, None, None, None]
    weights = dict(list(net.weights().items())[:2])
    expected = Reference(layers[:-1], weights)(torch.tensor(x).double()).detach()
    np.testing.assert_allclose(net.features(x, -2), expected, 1e-3, 1e-5)


@pytest.mark.parametrize("name", LOSSES)
def test_losses(each_device, name):
    loss, soft = LOSSES[name]
    compare(each_device, stack((5,), "4n"), (19, 3), loss=loss, soft=soft)


@pytest.mark.parametrize("batches", [(1,), (127,), (129, 1, 17, 129)], ids=str)
def test_awkward_batches(each_device, batches):
    compare(each_device, stack((2, 5, 4), "3c3z-bn-relu-mp2-3n"), batches)


@settings(max_examples=20)
@given(random=st.randoms(use_true_random=True))
def test_generated_nets(each_device, random):
    try:
        compare(each_device, **generate(random))
    except NearTieError:
        reject()


def test_batch_norm_with_a_large_mean_and_a_small_spread(each_device):
    layers = stack((2, 6, 6), "bn-3n")
    net = make_net(each_device, layers)
    x, y = draw_batch(net, 21)
    x = 1000 + 0.1 * x
    weights = net.weights() | {"batch_norm1.running_var": np.zeros(2, "f4")}
    net.set_weights(weights)
    reference = Reference(layers, weights).train()
    expected = torch.nn.functional.cross_entropy(
        reference(torch.tensor(x).double()), torch.tensor(y)
    )
    # A float32 mean near 1000 is only known to 6e-5, which is 6e-4 of the spread.
    assert_close(float(pn.Trainer(net, pn.SGD(0), 21).step(x, y)), expected, "loss", 1e-3)
    for name in "batch_norm1.running_mean", "batch_norm1.running_var":
        assert_close(net.weights()[name], reference.weights()[name], name)


def test_batch_norm_of_a_single_value_keeps_its_variance(each_device):
    net = make_net(each_device, stack((3,), "bn-2n"))
    (x, y), before = draw_batch(net, 1), net.weights()
    pn.Trainer(net, pn.SGD(0.1), 4).step(x, y)
    after = net.weights()
    mean = 0.9 * before["batch_norm1.running_mean"] + 0.1 * x.ravel()
    assert_close(after["batch_norm1.running_mean"], mean)
    for name in "batch_norm1.running_var", "batch_norm1.weight":
        assert_close(after[name], before[name], name)
    assert all(np.isfinite(array).all() for array in after.values())
