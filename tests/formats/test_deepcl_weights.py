import contextlib

import numpy as np
import pytest
from comparison import assert_same_weights, stack
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import pycl_net as pn
from pycl_net.formats import deepcl_weights, models
from pycl_net.formats.model import Model
from pycl_net.layers import Stack, initial_weights

SHAPE = 2, 12, 12
TOKENS = ["3c3z", "2c2", "2c1{scaledtanh}", "relu", "elu", "drop", "mp1", "rt1", "linear"]
FILES = settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=100)


def model_of(*parts, loss=None):
    layers = Stack(stack(SHAPE, *parts))
    weights = initial_weights(layers.parameters.values(), np.random.default_rng(0), "original")
    return Model(layers.layers, loss or pn.CrossEntropy(), None, 1, weights)


@FILES
@given(tokens=st.lists(st.sampled_from(TOKENS), max_size=6))
def test_nets_come_back_as_they_were(tmp_path, tokens):
    text = "-".join(["rp9", *tokens, "mp2", "4n{nobias,scaledtanh}", "3n"])
    model, path = model_of(pn.Normalization(3, 0.5), text), tmp_path / "net.DAT"
    models.write(path, model)
    assert deepcl_weights.read(path).netdef == text
    back = models.read(path, SHAPE)
    assert back.layers == model.layers
    assert_same_weights(back.weights, model.weights)


@pytest.mark.parametrize(
    ("parts", "named"),
    [
        *(([f"{x}-3n"], "1, ") for x in ("3c3s2", "3c1x3", "2c3g2", "3c3{nobias}", "mp3s2", "bn")),
        *(([f"{x}-3n"], "1, ") for x in ("gelu", "drop0.5", "ap2", "dw3", "scaledtanh")),
        ([pn.Convolution(3, 3, padding=2), "3n"], "convolution1"),
        ([pn.Normalization((1, 2), 1), "3n"], "normalization1"),
        (["res(2c3z)-3n"], "add"),
        (["3n-scaledtanh"], "activation2"),
    ],
    ids=str,
)
def test_a_layer_that_the_format_cannot_hold_is_named(parts, named):
    with pytest.raises(pn.NetError, match=f"cannot hold the layer \\w*{named}"):
        deepcl_weights.encode(model_of(*parts))


def test_only_classifiers_fit():
    with pytest.raises(pn.NetError, match="classifiers"):
        deepcl_weights.encode(model_of("3n", loss=pn.SquaredError()))


def test_the_wrong_input_shape_is_refused(tmp_path):
    models.write(path := tmp_path / "net.dat", model_of("3n"))
    with pytest.raises(pn.NetError, match=r"867 weights.*435 for an input of 1x12x12"):
        models.read(path, (1, 12, 12))


@FILES
@given(place=st.integers(0, 60), byte=st.binary(max_size=1), kept=st.integers(0, 3000))
def test_damage_ends_in_a_model_or_an_error(tmp_path, place, byte, kept):
    content, path = b"".join(deepcl_weights.encode(model_of("2c3-mp4-3n"))), tmp_path / "net.dat"
    path.write_bytes((content[:place] + byte + content[place + 1 :])[:kept])
    with contextlib.suppress(pn.Error):
        model = models.read(path, SHAPE)
        assert kept >= len(content)
        assert sum(array.size for array in model.weights.values()) == 65
