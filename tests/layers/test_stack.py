import pytest
import reference
from comparison import assert_close, compare, draw_batch, make_net, stack

import pycl_net as pn
from pycl_net.layers import ACTIVATIONS, Stack


def test_shapes_parameters_and_operations():
    rows = Stack(stack((4, 9, 7), "6c3zs2g2-bn-mp2-5n")).rows
    assert [(str(row.shape), row.parameters, row.operations) for row in rows] == [
        ("4x9x7", 0, 0),
        ("6x5x4", 6 * 18 + 6, 2 * 120 * 18),
        ("6x5x4", 12, 0),
        ("6x2x2", 0, 0),
        ("5x1x1", 5 * 24 + 5, 2 * 5 * 24),
    ]


@pytest.mark.parametrize(
    ("part", "message"),
    [
        ("mp2-4c5", "layer 2.*5x5 window.*4x4 input"),
        ("4c3g2", "2 groups.*3 input channels"),
        ("res(3c3)", "3x6x6 and 3x8x8"),
        ("rp9", "9x9 patch.*8x8"),
        (pn.Branches([pn.netdef("mp2"), []]), "3x4x4 and 3x8x8"),
        (pn.Normalization((1, 2), 1), "2 centres for 3 channels"),
        (pn.Dense(2, inputs="nowhere"), "'nowhere'"),
        (pn.Dense(2, name="input0"), "two layers"),
        (pn.Input(3), "second Input"),
    ],
)
def test_layers_that_do_not_fit(part, message):
    with pytest.raises(pn.NetError, match=message):
        Stack(stack((3, 8, 8), part))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Stack(pn.netdef("10n")), "starts with Input"),
        (lambda: Stack([pn.Input(3), pn.netdef("10n")]), "unpack a netdef"),
        (lambda: pn.Convolution(4, 2.5), "size is 2.5"),
        (lambda: pn.MaxPool(2, padding=2), "at most half"),
        (lambda: pn.Activation("swirl"), "no activation called 'swirl'"),
        (lambda: pn.Activation(["relu"]), "no activation called"),
        (lambda: pn.register_activation("relu", abs), "built-in"),
        (lambda: pn.register_activation("Two words", abs), "cannot name"),
    ],
)
def test_bad_settings(make, message):
    with pytest.raises(pn.Error, match=message):
        make()


def test_named_inputs(device):
    layers = stack((3,), pn.Dense(3, name="first"), "tanh", pn.Add(inputs=("first", "input0")))
    net = make_net(device, layers)
    x, _ = draw_batch(net, 5)
    assert_close(net.features(x, 3), net.features(x, "first") + x[:, :, 0, 0])


def test_custom_activation(each_device, monkeypatch, request):
    pn.register_activation("mish", lambda x: x * pn.graph.tanh(pn.graph.log1p(pn.graph.exp(x))))
    request.addfinalizer(lambda: ACTIVATIONS.pop("mish"))
    monkeypatch.setitem(reference.ACTIVATIONS, "mish", reference.nn.Mish)
    compare(each_device, stack((2, 4, 4), "3c3-mish-3n"))
