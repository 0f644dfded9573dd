import errno
import gc
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from comparison import assert_close, assert_same_weights, draw_batch, make_net, make_target, stack

import pycl_net as pn
from pycl_net.formats import model_file

LAYERS = stack((2, 6, 6), "4c3z-bn-relu-drop0.3-3n")
RANDOM = np.random.default_rng(0)
DATA = pn.Dataset(RANDOM.standard_normal((50, 2, 6, 6), np.float32), RANDOM.integers(3, size=50))
OTHER = DATA.subset(np.arange(20))


class At(pn.Callback):
    def __init__(self, epoch, examples, action):
        self._moment, self._action = (epoch, examples), action

    def on_batch(self, epoch, score):
        if (epoch, score.examples) == self._moment:
            self._action()


def throw(error):
    def action():
        raise error

    return action


@pytest.fixture(autouse=True)
def interruptible():
    """A shell starts its background jobs with Ctrl-C ignored."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.checkpoint"


@pytest.fixture
def fit(device, path):
    def run(*callbacks, rate=0.01, seed=1, data=DATA, epochs=3, forced=None, **more):
        net = pn.Net(LAYERS, device=device, seed=seed, target=make_target(device, forced))
        augmentation, schedule = pn.Augmentation(shift=1, flip=True), pn.schedules.cosine()
        run.trainer = pn.Trainer(
            net, pn.Adam(rate), 8, schedule=schedule, augmentation=augmentation, average=0.8
        )
        measurers = [pn.measurers.Confusion(data), pn.measurers.TopK(OTHER, 2)]
        options = {"checkpoint": path, "resume": True, "patience": 9} | more
        history = run.trainer.fit(
            data, OTHER, epochs, callbacks=callbacks, measurers=measurers, **options
        )
        return net.weights(), [record | {"seconds": 0} for record in history]

    return run


@pytest.mark.parametrize(
    ("action", "error", "every"),
    [
        (throw(MemoryError), MemoryError, 0),
        (throw(MemoryError), MemoryError, 300),
        (lambda: signal.raise_signal(signal.SIGINT), KeyboardInterrupt, 300),
    ],
    ids=["a crash, saving each step", "a crash", "Ctrl-C"],
)
def test_a_resumed_run_is_the_undisturbed_one(fit, path, action, error, every):
    weights, history = fit(checkpoint=None, resume=False)
    for epoch, examples in (1, 8), (2, 24), (3, 50):
        with pytest.raises(error):
            fit(At(epoch, examples, action), checkpoint_every=every)
    if error is KeyboardInterrupt:
        assert_same_weights(pn.load(path).weights(), fit.trainer.net.weights())
    for _ in "goes on", "has nothing left to do":
        resumed, records = fit(seed=None)
        assert_same_weights(resumed, weights)
        assert records == history


def test_a_callback_can_stop_the_run(fit):
    weights, history = fit(checkpoint=None, resume=False)
    assert fit(At(2, 16, throw(pn.StopTraining)))[1] == history[:1]
    assert_same_weights(fit()[0], weights)


def test_it_resumes_on_another_kind_of_device(fit):
    weights, _ = fit(checkpoint=None, resume=False)
    fit(At(2, 16, throw(pn.StopTraining)))
    other = fit(forced={"gpu": not fit.trainer.net.target.gpu})[0]
    assert_close(other["dense5.weight"], weights["dense5.weight"])


def test_more_epochs_extend_it(fit, caplog):
    caplog.set_level("INFO")
    _, first = fit()
    _, longer = fit(epochs=5)
    assert longer[:3] == first
    assert longer[3]["learning_rate"] == 0.01 * pn.schedules.cosine()(3 / 5)
    assert "5 epochs in place of 3" in caplog.text


def test_anything_else_is_listed_and_the_file_is_left_alone(fit, path):
    fit()
    before, x = path.read_bytes(), DATA.x.copy()
    x[31, 0, 0, 0] += 1
    with pytest.raises(
        pn.SettingError, match=r"(?s)training set.*seed: 1 .* 2 now.*0\.01.*0\.02.*epochs"
    ):
        fit(rate=0.02, seed=2, data=pn.Dataset(x, DATA.y), epochs=2)
    assert path.read_bytes() == before
    fit(rate=0.02, resume=False)
    assert path.with_name("run.1.checkpoint").read_bytes() == before


def test_a_full_disk_leaves_the_last_checkpoint_whole(fit, path, monkeypatch):
    def fill():
        monkeypatch.setattr(os, "fsync", lambda _: throw(OSError(errno.ENOSPC, "No space left"))())

    with pytest.raises(pn.SaveError, match=r"epoch 2 .*No space left"):
        fit(At(2, 8, fill))
    assert model_file.read_model(path).position.epochs == 1
    assert list(path.parent.iterdir()) == [path]


def test_divergence_never_replaces_a_good_checkpoint(fit, path):
    with pytest.raises(pn.DivergedError, match=r"step \d of epoch 2; lower the learning rate"):
        fit(At(2, 8, lambda: setattr(fit.trainer, "learning_rate", 3e38)), checkpoint_every=0)
    assert all(np.isfinite(array).all() for array in pn.load(path).weights().values())


def test_a_second_run_on_one_file_is_refused(fit):
    def rival():
        with pytest.raises(pn.SettingError, match="another run is writing"):
            fit(resume=False)
        tried.append(True)

    tried = []
    fit(At(1, 8, rival))
    assert tried


def test_a_loop_of_ones_own_does_not_train_on_in_silence(device):
    trainer = pn.Trainer(make_net(device, stack((7,), "5n-tanh-3n")), pn.SGD(), 9)
    with pytest.raises(pn.DivergedError, match="step 1;"):  # noqa: PT012
        for _ in range(5):
            trainer.step(np.full((9, 7), np.nan), np.zeros(9, int))


def test_accumulation_gives_the_whole_batchs_step(device):
    nets = [
        make_net(device, stack((7,), "5n-tanh-drop0.2-3n"), loss=pn.CrossEntropy(0, (1, 5, 2)))
        for _ in "ab"
    ]
    data, histories = pn.Dataset(*draw_batch(nets[0], 50)), []
    for net, parts in zip(nets, (1, 3), strict=True):
        histories += pn.Trainer(net, pn.SGD(0.1, 0.9), 23, accumulate=parts, clip_norm=0.5).fit(
            data
        )
    assert_close(histories[1]["train_loss"], histories[0]["train_loss"], tolerance=1e-6)
    for whole, in_parts in zip(*(net.weights().values() for net in nets), strict=True):
        assert_close(in_parts, whole, tolerance=1e-6)


def test_a_net_too_large_is_refused_with_a_batch_that_fits(device, monkeypatch):
    net, y = make_net(device, stack((1, 32, 32), "8c1-tanh-8c1-gap-2n")), np.zeros(1, int)
    gc.collect()
    taken = device.limits.memory - device.free_memory
    monkeypatch.setattr(
        device, "limits", type(device.limits)(**vars(device.limits) | {"memory": taken + 2**23})
    )
    with pytest.raises(
        pn.DeviceError, match=r"4,096 needs [\d,]+ MB.*--batch-size (\d+) fits"
    ) as error:
        pn.Trainer(net, pn.SGD(), 4096).plans(y)
    parts = int(str(error.value).split()[-1])
    del error
    assert pn.Trainer(net, pn.SGD(), 4096, accumulate=parts).plans(y)[0].batch_size >= 16


def test_tensors_beyond_the_kernels_indices_are_refused(device):
    with pytest.raises(pn.NetError, match="the limit is 2,000,000,000"):
        pn.Net(stack((1, 1000, 1000), "99999n"), device=device)
    net = pn.Net(stack((1, 1000, 1000), "8c1-gap-2n"), device=device)
    with pytest.raises(pn.DeviceError, match=r"--batch-size \d+ fits"):
        pn.Trainer(net, pn.SGD(), 100_000).plans(np.zeros(1, int))


def test_threads_may_share_a_net(device):
    net = make_net(device, stack((7,), "5n-tanh-3n"))
    batches = [draw_batch(net, 300, np.random.default_rng(seed))[0] for seed in range(40)]
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(
            list(pool.map(net.predict, batches)), list(map(net.predict, batches))
        )


def test_dropped_nets_do_not_pile_up(device):
    layers, data = (
        stack((1, 64, 64), "16c1-tanh-gap-2n"),
        pn.Dataset(np.zeros((2, 1, 64, 64)), [0, 1]),
    )
    gc.collect()
    gc.disable()
    try:
        before, taken = device.free_memory, []
        for _ in range(8):
            pn.Trainer(pn.Net(layers, device=device), pn.Adam(), 512).fit(data)
            taken.append(before - device.free_memory)
    finally:
        gc.enable()
    assert max(taken) < 2**29
    gc.collect()
    assert device.free_memory == before
