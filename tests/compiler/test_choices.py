"""Whatever the compiler chooses, the numbers are the same."""

import numpy as np
import pytest
import torch
from comparison import assert_close, assert_same_weights, compare, draw_batch, make_net, stack
from reference import Reference, loss_of

import pycl_net as pn
from pycl_net.compiler.layout import from_channel_lanes

NET = stack((3, 10, 9), "6c3z-bn-relu-mp2-res(9c3zs2-bn-silu-dw3z)-5c5z-tanh-4n")
FORCED = [
    {"fuse": False},
    {"cache": 8192, "memory_hints": False},
    {"winograd": True, "cores": 7, "bands": True},
    {"winograd": False, "cores": 64, "bands": True},
    {"winograd": True, "lanes": 8, "registers": 16, "cores": 1},
    {"winograd": False, "lanes": 8, "registers": 16, "cache": 8192, "local_memory": 1024},
    {"winograd": True, "lanes": 16, "registers": 32, "cache": 16384, "local_memory": 1024},
]


@pytest.mark.parametrize("forced", FORCED, ids=str)
def test_forced_choices(each_device, forced):
    compare(each_device, NET, (19, 7), forced=forced, evaluation=False)


@pytest.mark.parametrize(
    ("shape", "token", "winograd"),
    [
        ((512, 8, 8), "512c3z", True),
        ((512, 4, 4), "512c3z", False),
        ((32, 19, 19), "32c5z", True),
        ((3, 21, 18), "13c7zs2", True),
    ],
    ids=str,
)
def test_error_of_the_three_passes(each_device, shape, token, winograd):
    layers = stack(shape, token + "{nobias}")
    net = make_net(each_device, layers, {"winograd": winograd}, loss=pn.SquaredError())
    (x, y), before = draw_batch(net, 8), net.weights()
    reference, inputs = Reference(layers, before), torch.tensor(x).double().requires_grad_()
    outputs = reference(inputs)
    loss_of(net.loss, outputs, y).backward()
    assert_close(net.predict(x), outputs, "outputs", 5e-5)
    assert_close(net.input_gradients(x, y) / len(x), inputs.grad, "input gradients", 5e-5)
    # So large a step that rounding the weights hides nothing of the gradient.
    pn.Trainer(net, pn.SGD(1e6), 8).step(x, y)
    ((name, after),) = net.weights().items()
    assert_close((before[name] - after) / 1e6, reference[0].weight.grad, name, 5e-5)


def test_no_loop_is_bounded_by_the_least_of_one_and_another(each_device):
    """Intel's compiler gets such loops wrong. This net is one that would have them."""
    layers = stack((1, 8, 7), pn.Convolution(1, (3, 1), padding=(1, 0)), "relu-mp3-2n")
    forced = {"lanes": 8, "registers": 16, "cores": 1, "cache": 65536, "winograd": True}
    forced["gpu"] = False
    net = compare(each_device, layers, (40,), forced=forced)
    assert not any("min(1," in plan.source for plan in net.plans())


@pytest.mark.parametrize("winograd", [True, False])
def test_an_earlier_batch_leaves_nothing_in_dead_lanes(each_device, winograd):
    outcomes = []
    for stale in 0, np.nan:
        net = make_net(each_device, NET, {"winograd": winograd, "cores": 7, "bands": True})
        trainer, (x, y), weights = (
            pn.Trainer(net, pn.SGD(0.1), 19),
            draw_batch(net, 19),
            net.weights(),
        )
        trainer.step(x + stale, y)
        net.set_weights(weights)
        outcomes.append(({"loss": float(trainer.step(x[:3], y[:3]))}) | net.weights())
    assert np.isfinite(outcomes[1]["loss"])
    assert_same_weights(*outcomes)


@pytest.mark.parametrize("forced", [{}, *FORCED], ids=str)
def test_few_examples_put_channels_in_the_lanes(each_device, forced):
    branches = pn.Branches([pn.netdef("16c1"), pn.netdef("5c3z")])
    body = pn.netdef("32c3zs2-bn-relu-dw3z-ap2-up2-res(20c5z-gelu)-mp3zs2-1c1-19n")
    layers = [pn.Input(3, 17, 14), branches, *body]
    net = make_net(each_device, layers, forced | {"gpu": False})
    x = draw_batch(net, 3)[0]
    expected = Reference(layers, net.weights()).eval()(torch.tensor(x).double()).flatten(1)
    assert_close(net.predict(x), expected.softmax(1), "probabilities", 5e-5)
    (plan,) = net.plans()
    assert plan.unpack is from_channel_lanes


def gradient_plan(device, netdef, **forced):
    net = make_net(device, stack((8, 16, 16), netdef), forced)
    return pn.Trainer(net, pn.SGD(0.1), 16).plans(np.zeros(16, int))[0]


def test_activations_cost_no_launches(device):
    plain = gradient_plan(device, "8c3z-8c3z-4n")
    fused = gradient_plan(device, "8c3z-relu-8c3z-relu-4n")
    unfused = gradient_plan(device, "8c3z-relu-8c3z-relu-4n", fuse=False)
    assert len(fused.labels) <= len(plain.labels) < len(unfused.labels)


def test_prediction_reuses_buffers(device):
    def temporary_bytes(depth):
        net = make_net(device, stack((8, 16, 16), f"{depth}*(8c3z-relu)-4n"))
        net.predict(draw_batch(net, 16)[0])
        (plan,) = net.plans()
        return plan.temporary_bytes

    assert 0 < temporary_bytes(12) <= 1.2 * temporary_bytes(4)
