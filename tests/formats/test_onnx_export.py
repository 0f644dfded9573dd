import random
from dataclasses import dataclass

import generated
import numpy as np
import onnx
import onnxruntime
import pytest
from comparison import assert_close, assert_same_weights, draw_batch, make_net, stack

import pycl_net as pn
from pycl_net.data import ImagePreparation


@dataclass(frozen=True, repr=False)
class Squashed(pn.Dense):
    def apply(self, context, x):
        return pn.graph.log1p(pn.graph.absolute(super().apply(context, x)))


EVERY_LAYER = stack(
    (2, 11, 10),
    pn.Normalization((0.1, 0.2), (2, 3)),
    "rt1-rp9",
    pn.Convolution(4, (3, 2), (1, 2), (2, 1), (2, 1), 2, False, name="stem"),
    pn.BatchNorm(1e-3, name="normal"),
    "gap-4n-sigmoid",
    pn.Reshape(4, name="gate"),
    pn.Multiply(inputs=("normal", "gate")),
    pn.Branches([pn.netdef("dw3z-gelu-scaledtanh"), pn.netdef("mp3zs1-hardswish-silu")]),
    pn.Pad(1, -1, 0, 2, 0.5),
    pn.MaxPool(2, ceil=True),
    pn.Upsample(2, "linear"),
    pn.AveragePool(3, 2, 1, ceil=True, count_padding=False),
    pn.LeakyReLU(0.2),
    pn.Clip(-0.1, 0.8),
    pn.Softmax(),
    "res(5c3zs2)-up2-ap2-drop-drop0.1-relu6-elu",
    Squashed(6),
    pn.Reshape(1, 2, 3),
    "3n",
)


def run(path, x):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options).run(None, {"input": x})[0]


def check(net, path):
    x = draw_batch(net, 9)[0]
    net.save(path)
    onnx.checker.check_model(path, full_check=True)
    expected = net.predict(x)
    for count in 1, 9:
        assert_close(
            run(path, x[:count].reshape(count, -1) if net.shape[1:] == (1, 1) else x[:count]),
            expected[:count],
        )
    loaded = pn.load(path, device=net.device)
    assert (loaded.layers, loaded.loss, loaded.classes) == (net.layers, net.loss, net.classes)
    assert_same_weights(loaded.weights(), net.weights())
    return x, expected


@pytest.mark.parametrize(
    ("layers", "options"),
    [
        (EVERY_LAYER, {}),
        (stack((5,), "4n-bn-relu-3n"), {"ensemble": 3}),
        (stack((5,), "3n"), {"loss": pn.Huber(centre=(1, 2, 3), spread=2)}),
        (stack((5,), "3n"), {"loss": pn.BinaryCrossEntropy()}),
        (stack((1, 4, 6), "14c2s2"), {"loss": pn.Detection(2, 2)}),
    ],
    ids=["every layer", "ensemble", "regression", "multilabel", "detector"],
)
def test_onnx_runtime_agrees(device, tmp_path, layers, options):
    check(make_net(device, layers, **options), tmp_path / "net.onnx")


@pytest.mark.parametrize("seed", range(8))
def test_generated_nets(device, tmp_path, seed):
    drawn = generated.generate(random.Random(seed))
    check(make_net(device, drawn["layers"], loss=drawn["loss"]), tmp_path / "net.onnx")


@pytest.mark.parametrize("ensemble", [1, 2])
def test_a_graph_that_was_changed_is_read_as_it_is_now(device, tmp_path, ensemble):
    path, preparation = tmp_path / "net.onnx", ImagePreparation(1, 2, 2, "pad")
    net = make_net(
        device,
        stack((1, 2, 2), "4n-relu-2n"),
        classes=["猫", "dog"],
        preparation=preparation,
        ensemble=ensemble,
    )
    x, before = check(net, path)
    model = onnx.load(path)
    assert {entry.key: entry.value for entry in model.metadata_props}["classes"] == '["猫", "dog"]'
    next(node for node in model.graph.node if node.op_type == "Relu").op_type = "Tanh"
    onnx.save(model, path)
    loaded = pn.load(path, device=device)
    assert_close(loaded.predict(x), run(path, x))
    assert not np.allclose(loaded.predict(x), before, atol=1e-3)
    assert (loaded.classes, loaded.preparation) == (net.classes, preparation)
