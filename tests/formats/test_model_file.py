import errno
import os
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from comparison import assert_same_weights, draw_batch, make_net, stack

import pycl_net as pn
from pycl_net.data import ImagePreparation
from pycl_net.formats import model_file

EVERY_LAYER = stack(
    (2, 9, 8),
    pn.Normalization((0.1, 0.2), (2, 3)),
    "rt1-rp7",
    pn.Convolution(4, (3, 2), (1, 2), (2, 1), (2, 1), 2, False, name="stem", frozen=True),
    pn.BatchNorm(1e-3, 0.3),
    pn.Branches([pn.netdef("dw3z-gelu"), pn.netdef("mp3zs1")]),
    "res(5c3zs2)-up2-ap2-drop-drop0.1-gap-3n",
)
LOSSES = [
    pn.CrossEntropy(0.1, (1, 2, 3)),
    pn.BinaryCrossEntropy(),
    pn.SquaredError(centre=(1, 2, 3), spread=2),
    pn.Huber(0.3, spread=(1, 2, 3)),
]


@pytest.fixture
def net(device):
    return make_net(device, stack((4,), "3n"))


@pytest.fixture
def path(net, tmp_path):
    net.save(tmp_path / "model.safetensors")
    return tmp_path / "model.safetensors"


@pytest.mark.parametrize("loss", LOSSES, ids=repr)
def test_round_trip(device, tmp_path, loss):
    net = make_net(device, EVERY_LAYER, loss=loss, classes=["cat", "猫", 'a "b"'])
    net.save(tmp_path / "model")
    loaded, (x, _) = pn.load(tmp_path / "model", device=device), draw_batch(net, 3)
    assert (loaded.layers, loaded.loss, loaded.classes) == (net.layers, net.loss, net.classes)
    assert_same_weights(loaded.weights(), net.weights())
    assert_same_weights(
        dict(sorted(safetensors.numpy.load_file(tmp_path / "model").items())),
        dict(sorted(net.weights().items())),
    )
    np.testing.assert_array_equal(loaded.predict(x), net.predict(x))


def test_every_cut_is_refused(path):
    content = path.read_bytes()
    for length in range(len(content)):
        path.write_bytes(content[:length])
        with pytest.raises(pn.NetError, match=r"model\.safetensors is cut short"):
            pn.load(path)


@pytest.mark.parametrize(
    "alter",
    [
        lambda content: content[:-1] + bytes([content[-1] ^ 1]),
        lambda content: content.replace(b"false", b" true"),
        lambda content: content.replace(b"F32", b"I32"),
        lambda content: content.replace(b"[3,4]", b"[4,3]"),
    ],
    ids=["weight", "setting", "type", "shape"],
)
def test_an_altered_file_is_refused(path, alter):
    path.write_bytes(alter(path.read_bytes()))
    with pytest.raises(pn.NetError, match=r"model\.safetensors: .*(altered|has shape)"):
        pn.load(path)


def test_a_newer_file_is_refused(net, path, monkeypatch):
    with monkeypatch.context() as future:
        future.setattr(model_file, "VERSION", 99)
        net.save(path)
    with pytest.raises(pn.NetError, match=r"version 99.*upgrade"):
        pn.load(path)


def test_other_files_are_refused(path):
    safetensors.numpy.save_file({"weight": np.zeros(3)}, path)
    with pytest.raises(pn.NetError, match="not a pycl_net model"):
        pn.load(path)
    with pytest.raises(pn.NetError, match="is not a file"):
        pn.load(path.parent)


def test_a_failed_save_leaves_the_old_file_alone(device, path, monkeypatch):
    def full_disk(_):
        raise OSError(errno.ENOSPC, "No space left")

    content, other = path.read_bytes(), make_net(device, stack((4,), "5n"))
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(pn.Error, match="cannot be written: No space left"):
        other.save(path)
    assert path.read_bytes() == content
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("version", range(1, model_file.VERSION + 1))
def test_a_file_of_each_version_opens(device, version):
    net = pn.load(Path(__file__).with_name("versions") / f"{version}.safetensors", device=device)
    odds = net.predict(np.arange(36).reshape(1, 6, 6) % 7)
    np.testing.assert_allclose(odds, [[0.67003864, 0.01360899, 0.31635237]], 1e-5)
    assert (net.classes, net.loss) == (("a", "b", "c"), pn.CrossEntropy(0.1))
    assert net.preparation == (ImagePreparation(1, 6, 6, "pad") if version > 1 else None)
