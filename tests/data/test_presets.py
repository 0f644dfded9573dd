import hashlib
import logging
import struct
import subprocess
import sys
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pooch
import pytest

from pycl_net.data import load_preset, presets
from pycl_net.errors import DataError


def md5(content):
    return hashlib.md5(content).hexdigest()


@pytest.fixture
def write_set(write_idx, images, labels):
    def write(folder, spelling="{}-{}-idx{}-ubyte.gz"):
        for prefix, count in (("train", 5), ("t10k", 2)):
            write_idx(folder / spelling.format(prefix, "images", 3), images[:count])
            write_idx(folder / spelling.format(prefix, "labels", 1), labels[:count])
        return folder

    return write


class Handler(SimpleHTTPRequestHandler):
    def log_request(self, *_):
        self.server.requests.append(self.path)


@pytest.fixture(autouse=True)
def server(tmp_path, write_set, monkeypatch):
    """Point every download at a server on loopback, so that no test can reach a real address."""
    folder = write_set(tmp_path / "served")
    checksums = {path.name: f"md5:{md5(path.read_bytes())}" for path in folder.iterdir()}
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(pooch, "os_cache", lambda _: tmp_path / "cache")
    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        server.requests, server.folder = [], folder
        address = f"http://127.0.0.1:{server.server_port}/"
        for name in ("mnist", "fashion-mnist"):
            preset = replace(presets._LOADERS[name], address=address, checksums=checksums)
            monkeypatch.setitem(presets._LOADERS, name, preset)
        thread = threading.Thread(target=server.serve_forever, args=(0.005,))
        thread.start()
        yield server
        server.shutdown()
        thread.join()


def test_digits_holds_out_a_fifth_of_each_class():
    from sklearn.datasets import load_digits

    train, validate = load_preset("digits")
    assert (len(train), len(validate)) == (1437, 360)
    assert (train.shape, train.x.dtype, train.classes) == ((1, 8, 8), "uint8", tuple("0123456789"))
    original = load_digits()
    assert np.abs(np.bincount(validate.y) - np.bincount(original.target) / 5).max() < 1
    rows = [np.column_stack([part.x.reshape(-1, 64), part.y]) for part in (train, validate)]
    expected = np.column_stack([original.data, original.target])
    assert sorted(np.concatenate(rows).tolist()) == sorted(expected.tolist())
    np.testing.assert_array_equal(load_preset("digits")[1].x, validate.x)


def test_digits_without_scikit_learn(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn", None)
    with pytest.raises(DataError, match="pip install scikit-learn"):
        load_preset("digits")


def test_digits_does_not_ignore_a_folder(tmp_path):
    with pytest.raises(DataError, match="leave out --data-dir"):
        load_preset("digits", tmp_path)


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(DataError, match=r"'minst'.*digits, mnist, fashion-mnist"):
        load_preset("minst")


@pytest.mark.parametrize(
    ("name", "spelling", "first_class"),
    [
        ("mnist", "{}-{}-idx{}-ubyte", "0"),
        ("mnist", "{}-{}.idx{}-ubyte.gz", "0"),
        ("mnist", "MNIST/raw/{}-{}-idx{}-ubyte", "0"),
        ("fashion-mnist", "FashionMNIST/raw/{}-{}-idx{}-ubyte.gz", "T-shirt/top"),
    ],
)
def test_a_folder_of_files(tmp_path, write_set, server, name, spelling, first_class):
    train, validate = load_preset(name, str(write_set(tmp_path / "mine", spelling)))
    assert (len(train), len(validate), train.name) == (5, 2, f"{name} (training)")
    assert (len(validate.classes), validate.classes[0]) == (10, first_class)
    assert not server.requests


@pytest.mark.parametrize("folder", ["", "absent"])
def test_a_folder_without_the_files_says_what_was_looked_for(tmp_path, server, folder):
    with pytest.raises(DataError, match="no train-images-idx3-ubyte or") as error:
        load_preset("mnist", tmp_path / folder)
    assert str(tmp_path / folder / "MNIST" / "raw") in str(error.value)
    assert not server.requests


def test_another_set_in_the_folder_is_refused(tmp_path, write_set, write_idx, labels):
    write_idx(write_set(tmp_path) / "train-labels-idx1-ubyte.gz", labels + 40)
    with pytest.raises(DataError, match=r"train-images.*label 43, but there are 10 classes"):
        load_preset("mnist", tmp_path)


def test_a_download_is_announced_and_cached(server, images, caplog):
    caplog.set_level(logging.INFO, logger="pycl_net")
    for _ in range(2):
        train, _ = load_preset("mnist")
        np.testing.assert_array_equal(train.x[:, 0], images)
    assert len(server.requests) == caplog.text.count("Downloading http://127.0.0.1") == 4


def test_a_damaged_cache_is_mended(tmp_path, server):
    load_preset("mnist")
    next((tmp_path / "cache").rglob("t10k-labels*")).write_bytes(b"damaged")
    assert len(load_preset("mnist")[1]) == 2
    assert server.requests[4:] == ["/t10k-labels-idx1-ubyte.gz"]


def test_a_bad_checksum_is_refused_and_not_kept(tmp_path, server):
    (server.folder / "t10k-images-idx3-ubyte.gz").write_text("<html>Please log in</html>")
    with pytest.raises(DataError, match=r"t10k-images.* checksum .*--data-dir"):
        load_preset("mnist")
    assert not list((tmp_path / "cache").rglob("t10k-images*"))


def test_a_file_that_the_server_lacks(server):
    (server.folder / "t10k-images-idx3-ubyte.gz").unlink()
    with pytest.raises(DataError, match=r"t10k-images.* could not be downloaded .*404"):
        load_preset("mnist")


def test_a_lost_connection_says_what_to_do(monkeypatch):
    monkeypatch.setattr(Handler, "do_GET", lambda _: None)  # Hangs up without an answer.
    with pytest.raises(DataError, match=r"check the connection.*--data-dir"):
        load_preset("mnist")


@pytest.mark.parametrize("installed", [True, False])
def test_debians_copy_comes_before_a_download(tmp_path, write_set, server, monkeypatch, installed):
    preset = replace(presets._LOADERS["fashion-mnist"], debian_folder=tmp_path / "debian")
    monkeypatch.setitem(presets._LOADERS, "fashion-mnist", preset)
    if installed:
        write_set(preset.debian_folder)
    assert len(load_preset("fashion-mnist")[0]) == 5
    assert len(server.requests) == (0 if installed else 4)


def test_real_mnist(shared):
    train, validate = load_preset("mnist", shared / "data" / "mnist")
    header = struct.pack(">4I", 0x803, 60000, 28, 28)
    assert md5(header + train.x.tobytes()) == "6bbc9ace898e44ae57da46a324031adb"
    header = struct.pack(">2I", 0x801, 10000)
    assert md5(header + validate.y.astype("u1").tobytes()) == "27ae3e4e09519cfbb04c329615203637"


@pytest.mark.skipif(
    not presets._FASHION_MNIST.debian_folder.is_dir(), reason="needs dataset-fashion-mnist"
)
def test_real_fashion_mnist():
    train, validate = load_preset("fashion-mnist")
    assert train.shape == validate.shape == (1, 28, 28)
    assert np.bincount(train.y).tolist() == [6000] * 10
    assert np.bincount(validate.y).tolist() == [1000] * 10
    assert train.classes[train.y[0]] == "Ankle boot"


def test_importing_loads_no_heavy_library():
    code = "import sys, pycl_net.data; print({'pooch', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
