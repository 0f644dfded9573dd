"""Dropout, random translations and patches, and augmentation, pixel by pixel."""

import itertools

import numpy as np
import pytest
from comparison import assert_close, draw_batch, make_net, stack

import pycl_net as pn
from pycl_net.compiler import Plan, Target
from pycl_net.layers import KEYS, Context, Randomness
from pycl_net.layers.moves import MOVES, moves_feed

COUNT = 600
IMAGE = np.arange(1, 85, dtype=np.float32).reshape(2, 6, 7)


def variants(device, change):
    """What a layer or an augmentation makes of many copies of one image while training."""
    feed, random = pn.graph.feed("x", pn.Input(*IMAGE.shape).shape), Randomness()
    if isinstance(change, pn.Layer):
        output = change.apply(Context(None, random, {}), feed)
    else:
        output = change.apply(feed, random, moves_feed())
    plan = Plan(device, Target.of(device.limits), COUNT, [output])
    x = np.broadcast_to(IMAGE, (COUNT, *IMAGE.shape))
    keys = np.random.default_rng(0).random(COUNT, np.float32)
    augmentation = pn.Augmentation() if isinstance(change, pn.Layer) else change
    moves = augmentation.draw(np.random.default_rng(1), COUNT, feed.shape)
    images, reordered = (
        plan({"x": x, KEYS: keys[::step], MOVES: moves[::step]}, COUNT)[0] for step in (1, -1)
    )
    np.testing.assert_array_equal(
        images, reordered[::-1], "draws must follow from the example alone"
    )
    return images


def assert_evenly_among(images, candidates):
    matches = np.array([np.isclose(images, each).all((1, 2, 3)) for each in candidates])
    assert (matches.sum(0) == 1).all()
    expected = COUNT / len(matches)
    assert matches.any(1).all()
    assert (abs(matches.sum(1) - expected) < 4 * np.sqrt(expected)).all()


def patches(image, height, width):
    windows = np.lib.stride_tricks.sliding_window_view(image, (2, height, width))
    return windows.reshape(-1, 2, height, width)


def padded(margin, mode):
    return np.pad(IMAGE, ((0, 0), (margin, margin), (margin, margin)), mode)


def cutouts(size):
    for row, column in itertools.product(range(6), range(7)):
        image, top, left = IMAGE.copy(), row - size // 2, column - size // 2
        image[:, max(0, top) : top + size, max(0, left) : left + size] = IMAGE.mean()
        yield image


@pytest.mark.parametrize(
    ("change", "candidates"),
    [
        (pn.RandomTranslation(2), patches(padded(2, "constant"), 6, 7)),
        (pn.RandomPatch((4, 3)), patches(IMAGE, 4, 3)),
        (pn.Augmentation(shift=1), patches(padded(1, "edge"), 6, 7)),
        (pn.Augmentation(flip=True), [IMAGE, IMAGE[:, :, ::-1]]),
        (
            pn.Augmentation(flip=True, vertical_flip=True),
            [np.flip(IMAGE, axes) for axes in ((), 1, 2, (1, 2))],
        ),
        (pn.Augmentation(cutout=3), list(cutouts(3))),
        (pn.Augmentation(cutout=2), list(cutouts(2))),
    ],
    ids=["rt", "rp", "shift", "flip", "both flips", "odd cutout", "even cutout"],
)
def test_exact_pixels(each_device, change, candidates):
    assert_evenly_among(variants(each_device, change), candidates)


def assert_spread_over(values, low, high):
    even = np.linspace(low, high, len(values))
    np.testing.assert_allclose(np.sort(values), even, atol=0.08 * (high - low))
    assert low - 1e-4 <= values.min() < values.max() <= high + 1e-4


@pytest.mark.parametrize(("name", "centre"), [("brightness", 0), ("contrast", IMAGE.mean())])
def test_brightness_and_contrast(each_device, name, centre):
    images = variants(each_device, pn.Augmentation(**{name: 0.3}))
    factors = ((images - centre) / (IMAGE - centre)).reshape(COUNT, -1)
    assert np.ptp(factors, axis=1).max() < 1e-4
    assert_spread_over(factors[:, 0], 0.7, 1.3)


def test_crop_enlarges_a_part(each_device):
    # The image is a ramp, so away from the edges its slopes tell the share that was kept.
    inner = variants(each_device, pn.Augmentation(crop=0.5))[:, :, 1:-1, 1:-1]
    across, down = np.diff(inner, axis=3), np.diff(inner, axis=2) / 7
    shares = np.concatenate([across.reshape(COUNT, -1), down.reshape(COUNT, -1)], 1)
    assert np.ptp(shares, axis=1).max() < 1e-4
    assert_spread_over(shares[:, 0], 0.5, 1)
    assert abs(inner.mean() - IMAGE.mean()) < 1


@pytest.mark.parametrize(("token", "rate", "scale"), [("drop0.2", 0.2, 1.25), ("drop", 0.5, 1)])
def test_dropout(each_device, token, rate, scale):
    images = variants(each_device, *pn.netdef(token))
    kept = (images != 0).reshape(COUNT, -1)
    assert_close(images, (images != 0) * IMAGE * scale)
    assert abs(kept.mean() - (1 - rate)) < 0.01
    assert abs(np.corrcoef(kept.T) - np.eye(IMAGE.size)).max() < 0.2


def test_dropout_masks_the_gradient_alike_and_anew_in_each_step(each_device):
    net = make_net(each_device, stack((1,), "200n{nobias}-drop0.5"), loss=pn.SquaredError())
    trainer, masks = pn.Trainer(net, pn.SGD(1), 1), []
    for _ in range(2):
        net.set_weights({"dense1.weight": np.ones((200, 1))})
        loss = float(trainer.step(np.ones((1, 1)), np.zeros((1, 200))))
        change = 1 - net.weights()["dense1.weight"]
        masks.append(change != 0)
        assert_close(change, masks[-1] * 8 / 200)
        assert_close(loss, 4 * masks[-1].mean())
    assert 0.35 < np.mean(masks[0] == masks[1]) < 0.65


def test_evaluation_is_not_random(each_device):
    net = make_net(each_device, stack((2, 6, 7), "rt2-rp3-drop0.2-drop"))
    x, _ = draw_batch(net, 5)
    np.testing.assert_array_equal(net.features(x, -1), x[:, :, 1:4, 2:5] / 2)


def test_a_translation_after_weights_is_refused(device):
    net = make_net(device, stack((1, 4, 4), "2c1-rt1-3n"))
    with pytest.raises(pn.NetError, match="before every layer that has weights"):
        pn.Trainer(net, pn.SGD()).step(*draw_batch(net, 2))
