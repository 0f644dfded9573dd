from functools import partial

import numpy as np
import pytest
import torch
from comparison import assert_close, assert_same_weights, draw_batch, make_net, stack
from reference import Reference

import pycl_net as pn
from pycl_net.recipes import predict_files

LAYERS = stack((2, 5, 4), "3c3z-bn-tanh-4n")


@pytest.fixture
def net(each_device):
    return make_net(each_device, LAYERS, {"winograd": True})


def expected(net, x):
    return Reference(LAYERS, net.weights()).eval()(torch.tensor(x).double()).softmax(1)


@pytest.mark.parametrize("count", [0, 1, 127, 129])
def test_any_number_of_examples(net, count):
    x, _ = draw_batch(net, count)
    assert net.predict(x).shape == (count, 4)
    assert_close(net.predict(x), expected(net, x))


def test_any_type_and_strides(net):
    x = np.random.default_rng(0).integers(2, size=(7, 2, 5, 4))
    views = [x.astype(dtype) for dtype in ("u1", "?", "i1", ">i2", "u8", "f2", ">f4", "f8", "u1")]
    views += [np.asfortranarray(x, "u1"), x[::-1].astype("f4")[::-1], x.repeat(2, 3)[..., ::2]]
    plain = net.predict(x.astype("f4"))
    for view in [*views, x.tolist()]:
        np.testing.assert_array_equal(net.predict(view), plain)
    bright = (x * 255).astype("u1")
    np.testing.assert_array_equal(net.features(bright, 0), bright)


def test_predictions_follow_the_weights(net):
    (x, y), first = draw_batch(net, 9), net.weights()
    trainer, before = pn.Trainer(net, pn.SGD(0.1), 9, average=0.5), net.predict(x)
    step = partial(trainer.step, x, y)
    for change in step, step, trainer.use_average, lambda: net.set_weights(first):
        previous = net.predict(x)
        change()
        assert (net.predict(x) != previous).any()
        assert_close(net.predict(x), expected(net, x))
    np.testing.assert_array_equal(net.predict(x), before)


def test_evaluation_changes_nothing(net):
    (x, y), before = draw_batch(net, 9), net.weights()
    net.predict(x)
    net.features(x, 2)
    net.input_gradients(x, y)
    net.evaluate(pn.Dataset(x, y))
    assert_same_weights(before, net.weights())


def test_a_missing_value_spoils_only_its_own_example(net):
    x, _ = draw_batch(net, 9)
    clean = net.predict(x)
    x[4, 0, 0, 0] = np.nan
    spoiled = net.predict(x)
    assert np.isnan(spoiled[4]).all()
    np.testing.assert_array_equal(np.delete(spoiled, 4, 0), np.delete(clean, 4, 0))


@pytest.mark.parametrize(
    ("shape", "y", "message"),
    [
        ((2, 2, 4, 5), [0, 1], "2x4x5.*2x5x4"),
        ((2, 2, 5, 4), [0, 1, 2], "2 examples and 3 labels"),
        ((2, 2, 5, 4), [0, 9], "label 9.*4 outputs"),
        ((2, 2, 5, 4), [0, -1], "label -1"),
        ((2, 2, 5, 4), [0.0, 1.0], "floats"),
        ((2, 2, 5, 4), np.zeros((2, 3)), "3 targets.*4 outputs"),
        ((2, 2, 5, 4), np.full((2, 4), 2.0), "between 0 and 1"),
        ((0, 2, 5, 4), np.zeros(0, int), "at least one"),
    ],
)
def test_bad_batches(device, shape, y, message):
    with pytest.raises(pn.DataError, match=message):
        pn.Trainer(make_net(device, LAYERS), pn.SGD()).step(np.zeros(shape), y)


@pytest.mark.parametrize(
    ("netdef", "loss", "message"),
    [
        ("3c3", None, "3x3x2.*dense layer"),
        ("1n", None, "1 output"),
        ("3n", pn.CrossEntropy(class_weights=(1, 2)), "2 class weights.*3 outputs"),
        ("3n", pn.SquaredError(centre=(1, 2)), "2 target centres for 3"),
        ("3n", "huber", "'huber'"),
        ("3n-sigmoid", pn.BinaryCrossEntropy(), "sigmoid.*applies itself"),
    ],
)
def test_a_loss_that_does_not_fit(device, netdef, loss, message):
    with pytest.raises(pn.NetError, match=message):
        make_net(device, stack((2, 5, 4), netdef), loss=loss).predict(np.zeros((1, 2, 5, 4)))


def test_weights_that_do_not_fit_change_nothing(device):
    net = make_net(device, LAYERS)
    before = net.weights()
    zeros = {name: 0 * array for name, array in before.items()}
    with pytest.raises(pn.NetError, match=r"dense4.bias has shape \(5,\).*\(4,\)"):
        net.set_weights(zeros | {"dense4.bias": np.zeros(5)})
    with pytest.raises(pn.NetError, match="unknown: extra"):
        net.set_weights(zeros | {"extra": np.zeros(5)})
    assert_same_weights(before, net.weights())


def test_an_unknown_layer(device):
    with pytest.raises(pn.NetError, match=r"no layer 5.*0 to 4"):
        make_net(device, LAYERS).features(np.zeros((1, 2, 5, 4)), 5)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"classes": "cat"}, "'cat'"), ({"weights": {"dense1.weight": "text"}}, "dense1.weight")],
    ids=["classes", "weights"],
)
def test_text_in_place_of_a_list_or_an_array(device, options, message):
    with pytest.raises(pn.Error, match=message):
        pn.Net(stack((3,), "3n{nobias}"), device=device, **options)


def test_a_softmax_is_not_applied_twice(device):
    with pytest.raises(pn.NetError, match="applies itself"):
        pn.Net([*LAYERS, pn.Softmax()], device=device)


def test_arguments_of_the_wrong_kind_are_named(device):
    with pytest.raises(pn.SettingError, match=r"'cpu'.*Device"):
        pn.Net(LAYERS, device="cpu")
    trainer = pn.Trainer(make_net(device, LAYERS), pn.SGD(0))
    with pytest.raises(pn.SettingError, match="Callback"):
        trainer.fit(pn.Dataset(np.zeros((1, 2, 5, 4)), [0]), callbacks=[print])


def test_one_path_stands_for_a_list_of_one(device, tmp_path):
    np.save(path := str(tmp_path / "x.npy"), np.zeros((2, 2, 5, 6)))
    net = make_net(device, stack((2, 5, 6), "3n"))
    assert predict_files(net, path).inputs == [f"{path}:0", f"{path}:1"]


def test_pixels_of_another_range_are_pointed_out(device, caplog):
    pixels = np.random.default_rng(0).integers(0, 256, (4, 1, 3, 3), np.uint8)
    for trained in pixels, pixels / 255:
        layers = [pn.Input(1, 3, 3), pn.Normalization.fit(trained), pn.Dense(2)]
        for given in pixels, pixels / 255:
            caplog.clear()
            pn.Net(layers, device=device).predict(pn.Dataset(given))
            assert ("by 255" in caplog.text) == (given.dtype != trained.dtype)
