import numpy as np
import pytest
from comparison import assert_close, assert_same_weights, draw_batch, make_net, stack

import pycl_net as pn

NET = stack((7,), "5n-tanh-3n")


@pytest.fixture
def net(device):
    return make_net(device, NET)


@pytest.fixture
def data(net):
    x, _ = draw_batch(net, 40)
    return pn.Dataset(x, x[:, :3, 0, 0].argmax(1))


def test_fit_is_steps_along_the_schedule(device, net, data):
    history = pn.Trainer(net, pn.SGD(0.5), 9, schedule=lambda progress: 1 - progress).fit(
        data, data, epochs=2, shuffle=False
    )
    twin = make_net(device, NET)
    trainer = pn.Trainer(twin, pn.SGD(), 9)
    for epoch, record in enumerate(history):
        loss = right = 0
        for number in range(5):
            trainer.learning_rate = 0.5 * (1 - (epoch + number / 5) / 2)
            x, y = data.x[9 * number :][:9], data.y[9 * number :][:9]
            right += (twin.predict(x).argmax(1) == y).sum()
            loss += float(trainer.step(x, y)) * len(x)
        own = twin.predict(data)
        assert record["epoch"] == epoch + 1
        assert record["learning_rate"] == 0.5 * (1 - epoch / 2)
        assert record["train_accuracy"] == right / 40
        assert record["validation_accuracy"] == np.mean(own.argmax(1) == data.y)
        assert_close(record["train_loss"], loss / 40)
        assert_close(record["validation_loss"], -np.log(own[np.arange(40), data.y]).mean())
    assert_same_weights(net.weights(), twin.weights())


def test_shuffling_visits_every_example_once(net, data):
    (record,) = pn.Trainer(net, pn.SGD(0), 9).fit(data, data)
    assert_close(record["train_loss"], record["validation_loss"], tolerance=1e-6)


def test_early_stopping_keeps_the_best_epoch(net, data):
    contrary = pn.Dataset(data.x, (data.y + 1) % 3)
    history = pn.Trainer(net, pn.SGD(0.3), 9).fit(data, contrary, epochs=50, patience=3)
    losses = [record["validation_loss"] for record in history]
    assert len(losses) == np.argmin(losses) + 1 + 3
    assert net.evaluate(contrary).loss == min(losses)


def test_the_same_seed_gives_the_same_bits(each_device):
    def train(seed):
        net = make_net(
            each_device, stack((2, 8, 8), "rt1-4c3z-bn-relu-mp2-drop0.3-3n"), {"cores": 7}
        )
        net = pn.Net(
            net.layers, device=each_device, seed=seed, weights=net.weights(), target=net.target
        )
        trainer = pn.Trainer(net, pn.Adam(), 33, augmentation=pn.Augmentation(flip=True))
        trainer.fit(pn.Dataset(*draw_batch(net, 100)), epochs=2)
        return net.weights()

    first = train(1)
    assert_same_weights(first, train(1))
    assert (first["dense7.weight"] != train(2)["dense7.weight"]).any()


@pytest.mark.parametrize("loss", [pn.CrossEntropy(), pn.BinaryCrossEntropy(), pn.Huber(centre=3)])
def test_ensemble_members_train_alone_and_predict_together(each_device, tmp_path, loss):
    ensemble = make_net(each_device, NET, loss=loss, ensemble=2)
    (x, y), weights = draw_batch(ensemble, 9), ensemble.weights()
    assert (weights["member0.dense1.weight"] != weights["member1.dense1.weight"]).all()
    pn.Trainer(ensemble, pn.SGD(0.5), 9, clip_norm=0.1).step(x, y)
    predictions = []
    for prefix in "member0.", "member1.":
        own = {
            n.removeprefix(prefix): array for n, array in weights.items() if n.startswith(prefix)
        }
        single = pn.Net(NET, device=each_device, loss=loss, weights=own)
        pn.Trainer(single, pn.SGD(0.5), 9, clip_norm=0.1).step(x, y)
        for name, array in single.weights().items():
            assert_close(ensemble.weights()[prefix + name], array, name, 1e-6)
        predictions.append(single.predict(x))
    assert_close(ensemble.predict(x), np.mean(predictions, 0))
    ensemble.save(tmp_path / "model")
    loaded = pn.load(tmp_path / "model", device=each_device)
    np.testing.assert_array_equal(loaded.predict(x), ensemble.predict(x))


def test_a_step_is_done_with_its_arrays(net):
    x, y = draw_batch(net, 9)
    expected = net.evaluate(pn.Dataset(x, y)).loss
    loss = pn.Trainer(net, pn.SGD(0.1), 9).step(x, y)
    x[:] = np.nan
    assert_close(float(loss), expected)


def test_divergence_and_missing_values_are_told_apart(device, net, data):
    regression = make_net(device, stack((7,), "3n"), loss=pn.SquaredError())
    with pytest.raises(pn.DivergedError, match="lower the learning rate"):
        pn.Trainer(regression, pn.SGD(1e12), 9).fit(pn.Dataset(*draw_batch(regression, 90)))
    data.x[23, 2] = np.nan
    with pytest.raises(pn.DataError, match="example 23"):
        pn.Trainer(net, pn.SGD(0.1), 9).fit(data)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"batch_size": 0}, "batch_size is 0"),
        ({"clip_norm": 0}, "clip_norm is 0"),
        ({"average": 1}, "average is 1"),
        ({"schedule": "cosine"}, "schedule is 'cosine'"),
        ({"schedule": pn.schedules.cosine}, "schedule's factor"),
        ({"schedule": lambda progress: -1}, "schedule's factor is -1"),
        ({"augmentation": "flip"}, "augmentation is 'flip'"),
    ],
)
def test_bad_settings(net, data, settings, message):
    with pytest.raises(pn.SettingError, match=message):
        pn.Trainer(net, pn.SGD(0.1), **settings).fit(data)


def test_bad_requests(device, net, data):
    trainer = pn.Trainer(net, pn.SGD(0.1), 9)
    with pytest.raises(pn.DataError, match=r"40 examples.*9"):
        trainer.step(data.x, data.y)
    with pytest.raises(pn.SettingError, match="validation data"):
        trainer.fit(data, patience=2)
    with pytest.raises(pn.SettingError, match="no weights to train"):
        pn.Trainer(make_net(device, stack((7,), pn.Dense(3, frozen=True))), pn.SGD())


def test_the_rate_can_rise_from_the_first_layer_to_the_last(device):
    changes = []
    for share in 1, 0.04:
        net = make_net(device, stack((7,), "2*(5n-tanh)-3n"))
        before = net.weights()
        pn.Trainer(net, pn.SGD(1), 9, first_layer_rate=share).step(*draw_batch(net, 9))
        changes.append([array - before[name] for name, array in net.weights().items()])
    for whole, scaled, factor in zip(*changes, [0.04, 0.04, 0.2, 0.2, 1, 1], strict=True):
        assert_close(scaled, factor * whole)
