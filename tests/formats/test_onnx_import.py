import collections
import warnings

import numpy as np
import onnx
import onnx.parser
import pytest
import torch
from comparison import assert_close
from onnx import numpy_helper
from torch import nn
from torch.nn import functional

import pycl_net as pn
from pycl_net.formats import models
from pycl_net.formats.onnx.operators import OPERATORS
from pycl_net.layers import Stack


class Busy(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(
            nn.Conv2d(3, 8, 3, 2, 1),
            nn.ReLU6(),
            nn.BatchNorm2d(8),
            nn.MaxPool2d(3, 2, ceil_mode=True),
        )
        self.excite = nn.Sequential(
            nn.Conv2d(8, 4, 1), nn.SiLU(), nn.Conv2d(4, 8, 1), nn.Hardsigmoid()
        )
        self.left = nn.Sequential(
            nn.Conv2d(8, 8, 3, padding=2, dilation=2, groups=8), nn.Hardswish()
        )
        self.right = nn.Sequential(
            nn.Conv2d(8, 4, (1, 3), padding="same", bias=False),
            nn.GELU(),
            nn.AvgPool2d(3, 1, 1, count_include_pad=False),
        )
        self.head = nn.Sequential(
            nn.Linear(12 * 4 * 5, 7, bias=False),
            nn.LeakyReLU(0.2),
            nn.BatchNorm1d(7),
            nn.Dropout(0.3),
            nn.ELU(),
        )
        self.last = nn.Linear(19, 5)

    def forward(self, x):
        x = self.stem((x - 0.5) / 2)
        x = x * self.excite(x.mean((2, 3), keepdim=True))
        x = torch.cat([x + self.left(x), self.right(x)], 1)
        x = functional.interpolate(functional.pad(x, (1, 0, 0, 0)), scale_factor=2)
        x = functional.interpolate(x, scale_factor=2, mode="bilinear")
        x = functional.avg_pool2d(x, 4)
        pooled = functional.adaptive_avg_pool2d(x, 1).flatten(1).tanh()
        return self.last(torch.cat([self.head(x.view(x.size(0), -1)), pooled], 1)).softmax(1)


def export(module, x, path, dynamo, **options):
    free = {"dynamic_shapes": [{0: "batch"}]} if dynamo else {"dynamic_axes": {"x": [0]}}
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module.eval(), (x,), path, input_names=["x"], dynamo=dynamo, **free | options
        )
    return path


@pytest.mark.parametrize("dynamo", [False, True], ids=["TorchScript", "dynamo"])
def test_both_of_pytorchs_exporters(device, tmp_path, dynamo):
    torch.manual_seed(0)
    module, x = Busy(), torch.randn(9, 3, 16, 16)
    module(3 * x + 1)
    net = pn.load(export(module, x[:2], tmp_path / "net.onnx", dynamo), device=device)
    odds = module(x)
    assert_close(net.predict(x.numpy()), odds)
    if dynamo:
        return
    inputs = x.clone().requires_grad_()
    module(inputs)[:, 1].log().neg().sum().backward()
    assert_close(net.input_gradients(x.numpy(), [1] * 9), inputs.grad)
    trainer = pn.Trainer(net, pn.Adam(0.01), 9)
    losses = [float(trainer.step(x.numpy(), np.arange(9) % 5)) for _ in range(30)]
    assert losses[-1] < losses[0] / 2
    net.save(tmp_path / "net.safetensors")
    np.testing.assert_array_equal(
        pn.load(tmp_path / "net.safetensors").predict(x.numpy()), net.predict(x.numpy())
    )


@pytest.mark.parametrize(
    ("ending", "expected"),
    [
        (nn.Identity(), lambda y: y.softmax(1)),
        (nn.LogSoftmax(1), torch.exp),
        (nn.Sigmoid(), lambda y: y),
    ],
    ids=["scores", "logarithms", "sigmoid"],
)
def test_the_last_layer_decides_the_loss(device, tmp_path, ending, expected):
    module, x = (
        nn.Sequential(nn.Conv1d(2, 3, 3), nn.Flatten(), nn.Linear(12, 4), ending),
        torch.randn(9, 2, 6),
    )
    net = pn.load(export(module, x, tmp_path / "net.onnx", False), device=device)
    assert_close(net.predict(x.numpy()[:, :, None]), expected(module(x)))


def test_everything_that_is_missing_is_listed(tmp_path):
    module = nn.Sequential(
        nn.Softplus(),
        nn.ELU(0.5),
        nn.ConvTranspose2d(1, 1, 2),
        nn.MaxPool2d(2, dilation=2),
        nn.Softplus(),
    )
    with pytest.raises(pn.NetError) as error:
        pn.load(export(module, torch.ones(2, 1, 4, 4), tmp_path / "net.onnx", False))
    for missing in (
        "Softplus (2 times)",
        "Elu with alpha=0.5",
        "ConvTranspose",
        "MaxPool with dilations=[2, 2]",
    ):
        assert missing in str(error.value)


def test_external_weights_come_only_from_the_models_folder(tmp_path):
    module, folder = nn.Linear(3, 2), tmp_path / "model"
    folder.mkdir()
    model = onnx.load(export(module, torch.ones(2, 3), folder / "net.onnx", False))
    onnx.save(
        model, folder / "net.onnx", save_as_external_data=True, location="weights", size_threshold=0
    )
    np.testing.assert_array_equal(
        models.read(folder / "net.onnx").weights["dense1.bias"], module.bias.detach()
    )
    (folder / "weights").rename(tmp_path / "weights")
    (folder / "weights").symlink_to(tmp_path / "weights")
    for location in "weights", "../weights", str(tmp_path / "weights"):
        for tensor in model.graph.initializer:
            tensor.external_data[0].value = location
        (folder / "net.onnx").write_bytes(model.SerializeToString())
        with pytest.raises(pn.NetError, match="outside its own folder"):
            models.read(folder / "net.onnx")


def test_a_damaged_file_is_read_or_refused(tmp_path):
    path, random = tmp_path / "net.onnx", np.random.default_rng(0)
    module = nn.Sequential(nn.Conv2d(1, 1, 2), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(1, 2))
    content, refused = export(module, torch.ones(2, 1, 3, 3), path, False).read_bytes(), 0
    for place in range(len(content)):
        path.write_bytes(content[:place] + random.bytes(1) + content[place + 1 :])
        try:
            Stack(models.read(path).layers)
        except pn.Error:
            refused += 1
    assert refused > len(content) / 3


def conformance_cases():
    """Those of one supported operator on float32, with all but the first input made constant."""
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings(action="ignore"):
        cases = collect_testcases(None)
    for case in cases:
        graph = case.model.graph
        (inputs, outputs), *_ = case.data_sets
        is_float = inputs and getattr(inputs[0], "dtype", None) == np.float32
        if len(graph.node) == 1 and graph.node[0].op_type in OPERATORS and is_float:
            for given, value in zip(graph.input[1:], inputs[1:], strict=True):
                is_proto = isinstance(value, onnx.TensorProto)
                array = numpy_helper.to_array(value) if is_proto else np.asarray(value)
                graph.initializer.append(numpy_helper.from_array(array, given.name))
            yield case, inputs[0], outputs[0]


def test_conformance(device, tmp_path):
    passed, refused = collections.Counter(), []
    for case, x, expected in conformance_cases():
        onnx.save(case.model, tmp_path / "case.onnx")
        try:
            net = pn.load(tmp_path / "case.onnx", device=device)
        except pn.NetError as error:
            refused.append(str(error))
            continue
        operator, examples = case.model.graph.node[0].op_type, x.reshape(len(x), *net.shape)
        ours = (
            net.predict(examples)
            if operator in ("Softmax", "Sigmoid")
            else net.features(examples, -1)
        )
        np.testing.assert_allclose(
            ours.reshape(expected.shape),
            expected,
            case.rtol,
            max(case.atol, 1e-6),
            err_msg=case.name,
        )
        passed[operator] += 1
    print(f"onnx {onnx.__version__}: {passed.total()} pass and {len(refused)} are refused")
    assert all("not supported" in message for message in refused)
    assert passed.total() >= 80


def test_a_given_shape_fills_only_the_free_axes(tmp_path):
    text = """<ir_version: 8, opset_import: ["": 17]>
        free (float[n, 1, 5, w] x) => (float[n, 1, 5, w] y) { y = Relu(x) }"""
    onnx.save(onnx.parser.parse_model(text), path := tmp_path / "free.onnx")
    assert Stack(models.read(path, (3, 8, 9)).layers).input_shape[1:] == (1, 5, 9)
