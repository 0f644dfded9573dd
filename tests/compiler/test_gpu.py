"""The GPU's schedule, forced on every device. `--gpu-schedule` does so for all the other tests."""

import dataclasses
import os
import subprocess
import sys

import numpy as np
import pyopencl as cl
import pytest
from comparison import NearTieError, assert_same_weights, compare, draw_batch, make_net, stack
from generated import GPU_CHOICES, generate
from hypothesis import given, reject, settings
from hypothesis import strategies as st

import pycl_net as pn
from pycl_net.compiler import Target
from pycl_net.errors import DriverError
from pycl_net.recipes.workloads import WORKLOADS
from pycl_net.runtime import Pending

GPU = {"gpu": True}
NET = stack((3, 10, 9), "6c3z-relu-mp2-res(8c3zs2-bn-silu-dw3z)-4n")
SMALL = stack((2, 4, 3), "3c3z-bn-relu-3n")


@pytest.mark.parametrize(
    "forced",
    [
        {"cores": 132, "winograd": True},
        {"cores": 1, "winograd": False, "group_size": 64, "work_per_launch": 1e5},
        {"group_size": 1, "local_memory": 0},
    ],
    ids=str,
)
def test_forced_choices(each_device, forced):
    compare(each_device, NET, (19, 7), forced=GPU | forced, evaluation=False)


@settings(max_examples=4)
@given(random=st.randoms(use_true_random=True))
def test_generated_nets(each_device, random):
    try:
        compare(each_device, **generate(random, GPU_CHOICES), evaluation=False)
    except NearTieError:
        reject()


@pytest.fixture
def launches(monkeypatch):
    """The work-items of each command that is queued."""
    sizes, enqueue = [], cl.enqueue_nd_range_kernel

    def record(queue, kernel, size, *rest):
        sizes.append(size[0])
        return enqueue(queue, kernel, size, *rest)

    monkeypatch.setattr(cl, "enqueue_nd_range_kernel", record)
    return sizes


@pytest.mark.parametrize("cores", [6, 40, 132])
def test_a_lenet_step_has_few_launches_and_no_wait(device, cores, launches, monkeypatch):
    lenet, copy = WORKLOADS["lenet"], cl.enqueue_copy
    net = make_net(device, lenet.layers, GPU | {"cores": cores, "group_size": 256})
    trainer, (x, y) = pn.Trainer(net, pn.SGD(0.01, 0.9), lenet.batch_size), lenet.batch()
    trainer.plans(y)
    launches.clear()
    waits = []

    def watched_copy(*arguments, **options):
        waits.append(options["is_blocking"])
        return copy(*arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(cl, "enqueue_copy", watched_copy)
        patch.setattr(Pending, "wait", lambda _: waits.append(True))
        loss = trainer.step(x, y)
        x[:] = np.nan
    assert 0 < len(launches) <= 16
    assert waits
    assert not any(waits)
    assert np.isfinite(float(loss))


def test_long_work_is_cut_into_several_launches(device, launches):
    outcomes = []
    for work in 1e12, 1e4:
        net = make_net(device, SMALL, GPU | {"work_per_launch": work, "group_size": 8})
        net.predict(x := draw_batch(net, 32)[0])
        launches.clear()
        outcomes.append((net.predict(x).tolist(), sum(launches), len(launches)))
    assert outcomes[0][:2] == outcomes[1][:2]
    assert outcomes[0][2] < outcomes[1][2]


def test_a_kernel_that_cannot_launch_steps_down(device, monkeypatch):
    """Trying the kernels out must change no weight, or the comparison fails."""
    enqueue = cl.enqueue_nd_range_kernel

    def refuse_large_groups(queue, kernel, size, group, start):
        # Every driver refuses a group of another size than the kernel requires.
        return enqueue(queue, kernel, size, group if group[0] <= 64 else (group[0] + 1,), start)

    monkeypatch.setattr(device._connection, "is_cpu", False)
    monkeypatch.setattr(cl, "enqueue_nd_range_kernel", refuse_large_groups)
    net = compare(device, SMALL, forced=GPU | {"group_size": 256})
    assert {plan.target.group_size for plan in net.plans()} == {64}

    monkeypatch.setattr(
        cl, "enqueue_nd_range_kernel", lambda *given: enqueue(*given[:3], (1 << 20,), given[4])
    )
    with pytest.raises(DriverError, match="the device failed"):
        net.predict(draw_batch(net, 9)[0])


def test_a_drivers_own_limit_steps_down(each_device):
    if "Portable" not in each_device.record.platform:
        pytest.skip("only PoCL can be given a limit")
    code = """
import dataclasses, pycl_net as pn
from pycl_net.compiler import Plan, Target
from pycl_net.trials import cases, selftest
device = pn.Device("pocl")
target = dataclasses.replace(Target.for_gpu(device.limits), group_size=64)
assert Plan(device, target, 8, [pn.graph.feed("x") * 2]).target.group_size == 16
assert selftest.run_case(device, target, cases.SHORT).passed
"""
    limited = os.environ | {"POCL_MAX_WORK_GROUP_SIZE": "24"}
    subprocess.run([sys.executable, "-c", code], env=limited, check=True, timeout=120)


@pytest.mark.parametrize("dtype", [np.uint8, np.float64])
def test_a_set_that_fits_stays_on_the_device_and_others_stream(device, dtype, monkeypatch):
    random = np.random.default_rng(0)
    data = pn.Dataset(random.integers(9, size=(150, 2, 4, 3)).astype(dtype), np.arange(150) % 3)
    size, outcomes, aside = data.x.size * min(data.x.itemsize, 4), [], []
    write_aside = device.write_aside
    monkeypatch.setattr(device, "write_aside", lambda *x: (aside.append(1), write_aside(*x)))
    for memory in 4 * size, 4 * size - 1:
        net = make_net(device, SMALL, GPU)
        monkeypatch.setattr(pn.Device, "free_memory", memory)
        history = pn.Trainer(net, pn.SGD(0.1), 16).fit(data, data, epochs=2)
        assert bool(aside) == (memory < 4 * size)
        outcomes.append(net.weights() | {"loss": history[-1]["validation_loss"]})
    assert_same_weights(*outcomes)

    # Rows that were picked on the device are the ones that the host would have sent.
    picked, sent = make_net(device, SMALL, GPU), make_net(device, SMALL, GPU)
    pn.Trainer(picked, pn.SGD(0.1), 16).fit(data.head(20), shuffle=False)
    trainer = pn.Trainer(sent, pn.SGD(0.1), 16)
    for rows in slice(16), slice(16, 20):
        trainer.step(data.x[rows], data.y[rows])
    assert_same_weights(picked.weights(), sent.weights())


def test_the_target_follows_the_devices_limits(device):
    limits = {"is_cpu": False, "compute_units": 96, "group_size": 224, "local_memory": 65536}
    target = Target.for_gpu(dataclasses.replace(device.limits, vendor="Intel(R)", **limits))
    assert (target.cores, target.group_size, target.local_memory) == (6, 128, 32768)
