"""The commands with DeepCL's options."""

import gzip
import io
import itertools
import re
import shlex
import struct
from pathlib import Path

import numpy as np
import pytest

import pycl_net as pn
from pycl_net.recipes.deepcl.weights_file import WeightsFile

DATA = "trainfile=a-images-idx3-ubyte", "validatefile=b-images-idx3-ubyte", "batchsize=40"
INPUT = "inputfile=b-images-idx3-ubyte"
NET = "netdef=2c3z{relu}-mp2-3n"


@pytest.fixture
def train(run):
    return lambda *more, **options: run("pycl-train", *DATA, NET, "numepochs=1", *more, **options)


def floats(path="weights.dat"):
    return np.fromfile(path, "<f4", offset=1024).astype(np.float64)


def table(result):
    return np.loadtxt(io.StringIO(result.stdout), ndmin=2)


def summed_gradient(weights, x, y):
    """Of one dense layer and a softmax, in float64."""
    odds = np.exp(x @ weights[:-3].reshape(3, -1).T + weights[-3:])
    error = odds / odds.sum(1, keepdims=True) - np.eye(3)[y]
    return np.concatenate([(error.T @ x).ravel(), error.sum(0)])


def sgd(w, gradient, state, epoch):
    state["v"] = 0.5 * state.get("v", 0) - 0.01 * gradient(w)
    return (w + state["v"]) * 0.99


def nesterov(w, gradient, state, epoch):
    v = state.get("v", 0)
    state["v"] = 0.9 * v - 0.01 * gradient(w + 0.9 * v)
    return w + state["v"]


def adagrad(w, gradient, state, epoch):
    state["q"] = state.get("q", 1e-6) + gradient(w) ** 2
    return w - 0.01 * gradient(w) / np.sqrt(state["q"])


def rmsprop(w, gradient, state, epoch):
    state["q"] = 0.9 * state.get("q", 1e-7) + 0.1 * gradient(w) ** 2
    return w - 0.01 * gradient(w) / np.sqrt(state["q"])


def adadelta(w, gradient, state, epoch):
    q, u = 0.8 * state.get("q", 1e-7) + 0.2 * gradient(w) ** 2, state.get("u", 1e-7)
    change = -gradient(w) * np.sqrt(u / (q + 1e-7))
    state.update(q=q, u=0.8 * u + 0.2 * change**2)
    return w + change


RULES = {
    "trainer=sgd momentum=0.5 weightdecay=0.01": sgd,
    "trainer=Nesterov momentum=0.9": nesterov,
    "trainer=anneal anneal=0.5": lambda w, gradient, _, epoch: w - 0.01 * 0.5**epoch * gradient(w),
    "trainer=adagrad": adagrad,
    "trainer=rmsprop": rmsprop,
    "trainer=adadelta rho=0.8": adadelta,
}


@pytest.mark.parametrize("options", RULES)
def test_trainers_follow_their_formulas(train, run, options):
    train("netdef=3n", "learningrate=0", "seed=0")
    (translate, scale), weights = np.split(floats(), [2])
    result = train(
        "netdef=3n", "loadweights=1", "numepochs=3", "learningrate=0.01", *options.split()
    )
    data, state = pn.load_dataset("a-images-idx3-ubyte"), {}
    x = (data.x.reshape(len(data), -1) + translate) * scale
    for epoch, first in itertools.product((1, 2), range(0, len(x), 40)):
        batch = x[first : first + 40], data.y[first : first + 40]
        weights = RULES[options](weights, lambda w, b=batch: summed_gradient(w, *b), state, epoch)
    np.testing.assert_allclose(floats()[2:], weights, 0, 1e-5)
    command, *arguments = shlex.split(re.search(r"pycl-train .*", result.stderr)[0])
    run(command, *arguments)


def test_normalization_and_first_weights(train, write_set):
    write_set("c", np.arange(20, 128, dtype=np.uint8).reshape(3, 6, 6), np.uint8([0, 1, 2]))
    given = (
        "trainfile=c-images-idx3-ubyte",
        "normalizationexamples=2",
        "learningrate=0",
        "netdef=3n",
    )
    train(*given, "normalization=maxmin", "loadondemand=1")
    np.testing.assert_allclose(floats()[:2], [-91 / 2, 2 / 91], 1e-6)
    train(*given, "weightsinitializer=uniform", "initialweights=3")
    np.testing.assert_allclose(floats()[:2], [-55.5, 0.5 / np.arange(72).std(ddof=1)], 1e-6)
    assert 0.9 * 3 / 37 < np.abs(floats()[2:]).max() <= 3 / 37


def test_a_restart_within_an_epoch_ends_as_an_unbroken_run(train, monkeypatch):
    given, saves, save = ("batchsize=16", "numepochs=2", "seed=1"), [], WeightsFile.save

    def keep(file, model):
        size = save(file, model)
        saves.append(file.path.read_bytes())
        return size

    with monkeypatch.context() as patch:
        patch.setattr(WeightsFile, "save", keep)
        whole = train(*given, "writeweightsinterval=1e-9").stdout
    line = r"record epoch=0 batch=3\(50% of epoch\) numRight=(\d+)\(\S+%\) loss=(\S+)"
    right, loss = re.search(line, whole).groups()
    Path("weights.dat").write_bytes(saves[0])
    resumed = train(*given, "loadweights=1").stdout
    assert f"reloaded epoch=0 batch=3 numRight={right} loss={loss}\n" in resumed
    assert re.findall("accuracy.*", resumed) == re.findall("accuracy.*", whole)
    assert Path("weights.dat").read_bytes() == saves[-1]
    assert "after epoch" not in train("loadweights=1").stdout


def test_weights_of_another_net_are_refused_and_another_spelling_loads(train):
    train()
    before = Path("weights.dat").read_bytes()
    message = train("loadweights=1", "netdef=2c3z-tanh-mp2-3n", status=2, stdin="y\n").stderr
    assert message.startswith("Something went wrong: ")
    assert "2c3z{relu}-mp2-3n" in message
    assert "2c3z-tanh-mp2-3n" in message
    assert Path("weights.dat").read_bytes() == before
    assert "epoch=1 " in train("loadweights=1", "netdef=2C3{z,skip=0}-RELU-1*mp2-3n").stdout
    train()
    assert Path("weights.1.dat").read_bytes() == before


def test_version_1_and_the_older_header_resume(train):
    train("learningrate=0")
    content = Path("weights.dat").read_bytes()
    header = content[8:1024].replace(b"-3n\0", b"-3n trainFile=a\0")
    old = b"ClCn\1\0\0\0" + header[:900] + b"junk" * 29 + content[1032:]
    Path("weights.dat").write_bytes(old)
    train("loadweights=1", "numepochs=2", "learningrate=0")
    assert Path("weights.dat").read_bytes()[1024:] == content[1024:]


def test_an_ensemble_starts_from_loaded_weights_and_is_saved_whole(train, run):
    train()
    single = table(run("pycl-predict", INPUT))
    train("multinet=3", "loadweights=1", "numepochs=2", "learningrate=0")
    np.testing.assert_allclose(table(run("pycl-predict", INPUT)), single, 0, 1e-5)
    assert Path("weights.1.dat").read_bytes().startswith(b"ClCn")

    train("multinet=3")
    output = train("multinet=3", "loadweights=1", "numepochs=2", "dumptimings=1").stdout
    assert "reloaded epoch=1" in output
    assert "filter gradient" in output
    net, test = pn.load("weights.dat"), pn.load_dataset("b-images-idx3-ubyte")
    assert len({array.tobytes() for array in net.weights().values()}) == 3 * 4
    assert f"test accuracy: {round(net.evaluate(test).correct)}/30" in output
    assert "multinet=2" in train("multinet=2", "loadweights=1", status=2).stderr
    message = run("pycl-net", "convert", "weights.dat", "one.dat", status=2).stderr
    assert "ensemble" in message


def test_random_layers_are_random_when_data_is_read_on_demand(train):
    def loss(*more):
        given = "netdef=drop-3n", "seed=0", "learningrate=0", "weightsfile=", *more
        return re.findall(r"loss: (\S+)", train(*given, "numepochs=2").stdout)

    first, second = loss("loadondemand=1")
    assert first != second
    assert [first, second] == loss()
    assert not Path("weights.dat").exists()


def test_prediction_from_files_and_standard_input(train, run):
    train()
    x = pn.load_dataset("b-images-idx3-ubyte").x
    net = pn.load("weights.dat", input_shape=(1, 6, 6))
    stream, expected = struct.pack("<3i", 1, 6, 6) + x.astype("<f4").tobytes(), net.predict(x)
    for given in [INPUT], ["batchsize=7"], []:
        np.testing.assert_allclose(table(run("pycl-predict", *given, stdin=stream)), expected, 1e-5)
    np.testing.assert_array_equal(
        table(run("pycl-predict", INPUT, "writelabels=1", "outputlayer=6"))[:, 0],
        expected.argmax(1),
    )
    result = run("pycl-predict", "writelabels=1", "outputformat=binary", stdin=stream)
    assert result.stdout_bytes == expected.argmax(1).astype("<i4").tobytes()
    run("pycl-predict", INPUT, "outputlayer=3", "outputformat=binary", "outputfile=out")
    np.testing.assert_allclose(np.fromfile("out", "<f4"), net.features(x, 3).ravel(), 0, 1e-6)
    np.testing.assert_array_equal(
        table(run("pycl-predict", INPUT, "outputlayer=0")), x.reshape(30, -1)
    )

    cut = run("pycl-predict", "batchsize=7", stdin=stream[:-5], status=2)
    assert len(table(cut)) == 29
    assert "into image 29" in cut.stderr
    assert len(run("pycl-predict", "weights.dat", "b-images-idx3-ubyte").stdout.splitlines()) == 31
    plain = Path("b-images-idx3-ubyte")
    Path(f"{plain}.gz").write_bytes(gzip.compress(plain.read_bytes()))
    plain.unlink()
    assert table(run("pycl-predict", INPUT)).shape == expected.shape


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("weightsfile=none.dat " + INPUT, "none.dat"),
        ("outputlayer=7 " + INPUT, "0 to 6"),
        ("outputlayer=2 writelabels=1 " + INPUT, "softmax"),
        ("outputfile=weights.dat " + INPUT, "holds weights"),
        ("outputfile=b-labels-idx1-ubyte " + INPUT, "data file"),
        ("outputformat=csv", "text, binary"),
        ("batchsize=3", "three int32s"),
    ],
)
def test_bad_predictions(train, run, given, message):
    train()
    result = run("pycl-predict", *given.split(), stdin=b"text, and not an image", status=2)
    assert message in result.stderr
    assert not result.stdout


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("learningrat=1", "learningrate"),
        ("batchsize=many", "whole number"),
        ("learningrate=nan", "learningrate"),
        ("netdef=2c4z-3n", "odd"),
        ("trainer=adam", "adadelta"),
        ("numtrain=1000", "96"),
        ("weightsfile=a-labels-idx1-ubyte", "data file"),
        ("--epochs 2", "either all flags or all key=value"),
        ("dataset=norb trainfile=", "../data/norb/training-shuffled-dat.mat"),
    ],
)
def test_bad_training_options(train, given, message):
    assert message in train(*given.split(), status=2).stderr
    assert not Path("weights.dat").exists()


def test_conversion_goes_both_ways(train, run):
    train("netdef=2c3z-relu-mp2-3n")
    assert "--input" in run("pycl-net", "convert", "weights.dat", "a.safetensors", status=2).stderr
    run("pycl-net", "convert", "weights.dat", "a.safetensors", "--input", "1x6x6")
    run("pycl-net", "convert", "a.safetensors", "back.dat")
    assert Path("back.dat").read_bytes() == Path("weights.dat").read_bytes()
    run("pycl-net", "convert", "a.safetensors", "back.dat", "--dat-version", "1")
    assert Path("back.1.dat").exists()
    np.testing.assert_array_equal(floats("back.dat"), floats()[2:])


def test_an_output_that_cannot_hold_the_net_is_refused_before_training(run):
    given = "--train", "a-images-idx3-ubyte", "--netdef", "2c3-bn-3n", "--output", "x.dat"
    result = run("pycl-train", *given, status=2)
    assert "batch_norm3" in result.stderr
    assert "Epoch" not in result.stdout
