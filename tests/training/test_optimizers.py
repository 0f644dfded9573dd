from dataclasses import dataclass

import numpy as np
import pytest
import reference
import torch
from comparison import assert_close, assert_same_weights, compare, draw_batch, make_net, stack
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

import pycl_net as pn

NET = stack((7,), "5n-tanh-3n")
KINDS = [pn.SGD, pn.Adagrad, pn.RMSprop, pn.Adadelta, pn.Adam, pn.AdamW]
OPTIMIZERS = [
    pn.SGD(0.1, momentum=0.9, weight_decay=0.05),
    pn.SGD(0.1, momentum=0.8, weight_decay=0.05, nesterov=True),
    pn.Adagrad(0.1, weight_decay=0.05, eps=1e-2),
    pn.RMSprop(0.01),
    pn.RMSprop(0.01, alpha=0.8, eps=1e-2, weight_decay=0.05, momentum=0.7),
    pn.Adadelta(0.9, rho=0.8, eps=1e-3, weight_decay=0.05),
    pn.Adam(0.01),
    pn.Adam(0.01, betas=(0.7, 0.9), eps=1e-2, weight_decay=0.05),
    pn.AdamW(0.01, betas=(0.7, 0.9), eps=1e-2, weight_decay=0.3),
]


@pytest.mark.parametrize("optimizer", OPTIMIZERS, ids=repr)
def test_several_steps(each_device, optimizer):
    compare(each_device, NET, (9, 9, 4, 9, 9), optimizer=optimizer, evaluation=False)


@pytest.mark.parametrize("kind", KINDS)
def test_defaults_are_pytorchs(kind):
    theirs = getattr(torch.optim, kind.__name__)([torch.zeros(1)]).defaults
    ours = dict(vars(kind()))
    ours["lr"] = ours.pop("learning_rate")
    assert ours == {name: theirs[name] for name in ours}


@pytest.mark.parametrize("limit", [0.1, 100])
def test_clipping(each_device, limit):
    compare(each_device, NET, (9, 4), clip_norm=limit, evaluation=False)


def test_moving_average(each_device):
    layers, optimizer = stack((7,), "5n-bn-tanh-3n"), pn.SGD(0.1, momentum=0.9)
    net, random = make_net(each_device, layers), np.random.default_rng(0)
    trainer = pn.Trainer(net, optimizer, 9, average=0.7)
    module = reference.Reference(layers, net.weights()).train()
    their_optimizer = reference.optimizer_of(optimizer, module)
    averaged = AveragedModel(module, multi_avg_fn=get_ema_multi_avg_fn(0.7), use_buffers=True)
    for number in range(6):
        x, y = draw_batch(net, 9, random)
        trainer.step(x, y)
        their_optimizer.zero_grad()
        reference.loss_of(net.loss, module(torch.tensor(x).double()), y).backward()
        their_optimizer.step()
        averaged.update_parameters(module)
        # Looking at the average must not disturb the steps that follow.
        if number % 2:
            trainer.use_average()
        for name, expected in (averaged.module if number % 2 else module).weights().items():
            assert_close(net.weights()[name], expected, name)


def test_weights_set_over_the_average_are_trained_from(device):
    net = make_net(device, NET)
    (x, y), start = draw_batch(net, 9), net.weights()
    trainer, outcomes = pn.Trainer(net, pn.SGD(0.5), 9, average=0.7), []
    for _ in range(2):
        net.set_weights(start)
        trainer.fit(pn.Dataset(x, y), epochs=3, shuffle=False)
        outcomes.append(net.weights())
    assert_same_weights(*outcomes)


def test_weight_decay_spares_frozen_layers(each_device):
    net = make_net(each_device, stack((7,), pn.Residual(pn.netdef("5n"), frozen=True), "3n"))
    before = net.weights()
    pn.Trainer(net, pn.AdamW(0.1), 9).step(*draw_batch(net, 9))
    changed = [name for name, array in net.weights().items() if (array != before[name]).any()]
    assert changed == list(before)[-2:]


def test_custom_optimizer(each_device):
    @dataclass(frozen=True)
    class Shrink(pn.Optimizer):
        def update(self, weight, gradient, step):
            total = step.state("total", initial=2)
            return weight * step.rate + step.keep(total, total + step.scalar(lambda n: n * n))

    net = make_net(each_device, NET)
    trainer, before = pn.Trainer(net, Shrink(0.5), 9), net.weights()
    for _ in range(2):
        trainer.step(*draw_batch(net, 9))
    for name, array in net.weights().items():
        assert_close(array, (before[name] * 0.5 + 3) * 0.5 + 7, name)


def test_the_rate_can_change_between_steps(device):
    net = make_net(device, NET)
    trainer, before = pn.Trainer(net, pn.SGD(0.1), 9), net.weights()
    trainer.learning_rate = 0
    trainer.step(*draw_batch(net, 9))
    assert_same_weights(before, net.weights())


@pytest.mark.parametrize(
    ("kind", "settings", "message"),
    [
        (pn.SGD, {"learning_rate": -1}, "learning_rate is -1"),
        (pn.SGD, {"momentum": 1}, "momentum is 1.*below 1"),
        (pn.SGD, {"nesterov": True}, "needs momentum"),
        (pn.Adam, {"betas": 0.9}, "two numbers"),
        (pn.RMSprop, {"eps": float("nan")}, "eps is nan"),
    ],
)
def test_bad_settings(kind, settings, message):
    with pytest.raises(pn.SettingError, match=message):
        kind(**settings)
