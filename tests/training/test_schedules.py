import numpy as np
import pytest
import torch
from torch.optim import lr_scheduler

import pycl_net as pn
from pycl_net import schedules

STEPS = 100
PAIRS = {
    "constant": (schedules.constant(), lambda o: lr_scheduler.ConstantLR(o, 1)),
    "linear": (schedules.linear(20), lambda o: lr_scheduler.LinearLR(o, 1, 1 / 20, STEPS)),
    "exponential": (
        schedules.exponential(20),
        lambda o: lr_scheduler.ExponentialLR(o, 20 ** (-1 / STEPS)),
    ),
    "step": (schedules.step(250, 4), lambda o: lr_scheduler.StepLR(o, 25, 250 ** (-1 / 3))),
    "anneal": (schedules.anneal(0.9, 50), lambda o: lr_scheduler.StepLR(o, 2, 0.9)),
    "cosine": (
        schedules.cosine(0.1),
        lambda o: lr_scheduler.SequentialLR(
            o, [lr_scheduler.LinearLR(o, 0.01, 1, 10), lr_scheduler.CosineAnnealingLR(o, 90)], [10]
        ),
    ),
    "cosine alone": (schedules.cosine(0), lambda o: lr_scheduler.CosineAnnealingLR(o, STEPS)),
    # PyTorch counts both ends as steps.
    "one cycle": (
        schedules.one_cycle(0.3),
        lambda o: lr_scheduler.OneCycleLR(o, 1, STEPS + 1, pct_start=31 / (STEPS + 1)),
    ),
}


@pytest.mark.parametrize("name", PAIRS)
def test_against_pytorch(name):
    ours, make = PAIRS[name]
    optimizer = torch.optim.SGD([torch.zeros(1)], 1)
    theirs = make(optimizer)
    for step in range(STEPS):
        np.testing.assert_allclose(ours(step / STEPS), theirs.get_last_lr()[0], 1e-9)
        optimizer.step()
        theirs.step()


def test_the_last_stage_includes_the_end():
    assert schedules.step(250, 4)(1) == pytest.approx(1 / 250)


@pytest.mark.parametrize("make", [schedules.linear, schedules.step, schedules.cosine])
def test_bad_settings(make):
    with pytest.raises(pn.SettingError, match="is -1"):
        make(-1)
