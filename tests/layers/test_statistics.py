"""Initial weights, and the scalings that are measured from data."""

import numpy as np
import pytest
from comparison import stack

import pycl_net as pn
from pycl_net.layers import Stack, initial_weights


def drawn(method, netdef):
    parameters = Stack(stack((6, 5, 5), netdef)).parameters.values()
    return list(initial_weights(parameters, np.random.default_rng(0), method).values())


def test_he_and_batch_norm():
    weight, *vectors = drawn("he", "900c3g2-bn")
    assert weight.std() == pytest.approx(np.sqrt(2 / 27), 0.02)
    assert abs(weight.mean()) < 0.01
    assert [set(vector) for vector in vectors] == [{0}, {1}, {0}, {0}, {1}]


@pytest.mark.parametrize(
    ("method", "netdef", "limit"),
    [
        ("original", "3000c1", np.sqrt(3 / 7)),
        ("original", "3000c1{nobias}", np.sqrt(3 / 6)),
        ("uniform", "3000n", 1 / 151),
    ],
)
def test_uniform_initializers(method, netdef, limit):
    for array in drawn(method, netdef):
        assert [array.min(), array.max()] == pytest.approx([-limit, limit], 0.004)


def test_an_unknown_initializer():
    with pytest.raises(pn.SettingError, match=r"'xavier'.*he, original, uniform"):
        drawn("xavier", "3n")


@pytest.mark.parametrize(
    ("dtype", "per_channel", "axes"),
    [("u1", None, None), ("u1", True, (0, 2, 3)), ("f4", None, (0, 2, 3)), ("f4", False, None)],
)
def test_normalization(dtype, per_channel, axes):
    x = np.random.default_rng(0).integers(5, [[[50]], [[250]]], (900, 2, 13, 11)).astype(dtype)
    exact = x.astype(np.float64)
    layer = pn.Normalization.fit(x, deviations=2, per_channel=per_channel)
    np.testing.assert_allclose(layer.centre, exact.mean(axes))
    np.testing.assert_allclose(layer.scale, 0.5 / exact.std(axes, ddof=1))
    layer = pn.Normalization.fit(x, "maxmin", per_channel=per_channel)
    for extreme, mapped in (exact.min(axes), -1), (exact.max(axes), 1):
        np.testing.assert_allclose((extreme - np.array(layer.centre)) * layer.scale, mapped)


def test_normalization_of_awkward_columns():
    x = np.stack([np.full(1000, 0.1), 1e9 + np.arange(1000) % 2, np.arange(1000)], 1)
    assert pn.Normalization.fit(x).scale[:2] == pytest.approx((1, 2), 1e-3)
    assert pn.Normalization.fit(x, examples=200).centre[2] == pytest.approx(500, abs=60)
    x[77, 1] = np.inf
    with pytest.raises(pn.DataError, match="example 77"):
        pn.Normalization.fit(x)


def test_target_scaling():
    loss = pn.Huber.fit([[1, 5], [5, 5]], delta=2)
    assert loss == pn.Huber(2, centre=(3, 5), spread=(2, 1))
    with pytest.raises(pn.DataError, match=r"shape \(0,\)"):
        pn.Huber.fit([])
