import json

import huggingface_hub
import numpy as np
import pytest
import safetensors.torch
import torch
from comparison import assert_close
from PIL import Image
from resnet import ResNet

import pycl_net as pn
from pycl_net.recipes import Job, Settings


@pytest.mark.parametrize(
    ("name", "counts"), [("resnet18", (2, 2, 2, 2)), ("resnet50", (3, 4, 6, 3))]
)
def test_logits_are_pytorchs(device, tmp_path, monkeypatch, name, counts):
    torch.manual_seed(0)
    module, mean, deviation = (
        ResNet(counts, name == "resnet50", 7),
        [0.4, 0.5, 0.6],
        [0.2, 0.3, 0.1],
    )
    module(torch.randn(4, 3, 40, 40))
    published = {
        "input_size": [3, 40, 40],
        "mean": mean,
        "std": deviation,
        "crop_pct": 0.8,
        "interpolation": "bicubic",
    }
    (tmp_path / "config.json").write_text(
        json.dumps({"architecture": name, "num_classes": 7, "pretrained_cfg": published})
    )
    safetensors.torch.save_file(module.state_dict(), tmp_path / "model.safetensors")
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda _, file: tmp_path / file)
    net = pn.pretrained(tmp_path if name == "resnet18" else "someone/resnet50", device=device)

    image = Image.fromarray(np.random.default_rng(0).integers(0, 256, (100, 140, 3), np.uint8))
    image.save(tmp_path / "a.png")
    cropped = np.asarray(image.resize((70, 50), Image.Resampling.BICUBIC))[5:45, 15:55]
    x = torch.tensor((cropped / 255 - mean) / deviation).permute(2, 0, 1)[None]
    assert_close(net.features(tmp_path / "a.png", -1), module.double().eval()(x))


def test_a_name_that_cannot_be_fetched_says_what_to_do(monkeypatch):
    def offline(*_):
        raise OSError("no connection")

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", offline)
    with pytest.raises(pn.NetError, match=r"Check the name.*to a folder.*no connection"):
        pn.pretrained("someone/nothing")


@pytest.fixture
def base(device, tmp_path):
    layers = [
        pn.Input(3, 8, 8),
        pn.Normalization(128, 0.02),
        *pn.netdef("4c3z-bn-relu-6c3zs2-bn-relu-gap-5n"),
    ]
    net = pn.Net(layers, device=device, classes=list("abcde"), seed=0)
    net.save(tmp_path / "base.safetensors")
    net.save(tmp_path / "base.onnx")
    return net


def images(channels=3, classes="xy"):
    x = np.random.default_rng(0).integers(0, 256, (32, channels, 8, 8), np.uint8)
    return pn.Dataset(x, np.arange(32) % len(classes), classes=list(classes))


@pytest.mark.parametrize(
    ("file", "freeze", "first"),
    [("base.onnx", "1", "dense9"), ("base.safetensors", "2", "convolution5")],
)
def test_freezing_keeps_the_first_layers_and_skips_their_work(base, tmp_path, file, freeze, first):
    job = Job(
        Settings(pretrained=tmp_path / file, freeze=freeze, epochs=1, output=tmp_path / "new"),
        (images(), None),
    )
    job.run()
    new, old = pn.load(tmp_path / "new"), base.weights()
    changed = [
        name for name, array in new.weights().items() if not np.array_equal(array, old[name])
    ]
    # A bias before batch norm has no gradient.
    later = list(old)[list(old).index(f"{first}.weight") :]
    assert changed == [name for name in later if name != "convolution5.bias"]
    assert (new.classes, new.output_shape.channels) == (("x", "y"), 2)
    operations = [each.operation for each in job.trainer.plans(np.zeros(1, int))[0].offers]
    assert operations.count("filter_gradient") <= int(freeze)
    assert operations.count("convolve_transposed") <= int(freeze) - 1


def test_the_same_classes_keep_their_head_and_grey_is_repeated(base, tmp_path):
    grey = images(1, "abcde")
    net = pn.pretrained(tmp_path / "base.safetensors", grey)
    assert_close(net.predict(grey), base.predict(grey.x.repeat(3, 1)))


@pytest.mark.parametrize("given", [{"init": "he"}, {"normalization": "none"}, {"netdef": "2n"}])
def test_what_a_pretrained_net_decides_cannot_be_given(base, tmp_path, given):
    settings = Settings(pretrained=tmp_path / "base.onnx", output=tmp_path / "new", **given)
    with pytest.raises(
        pn.SettingError, match=f"--{next(iter(given))} cannot be used with --pretrained"
    ):
        Job(settings, (images(), None))


def test_a_path_that_is_no_name_on_the_hub_either():
    with pytest.raises(pn.NetError, match="is no file here"):
        pn.pretrained("runs/net--v2")
