import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import pycl_net as pn
from pycl_net.layers import Stack
from pycl_net.recipes import Settings
from pycl_net.recipes.architecture import choose_netdef
from pycl_net.recipes.defaults import complete


@given(st.integers(1, 8), st.integers(1, 600), st.integers(1, 600))
@example(3, 224, 224)
@example(1, 1, 16_000)
@example(1, 5000, 2)
@example(1, 2, 3)
@example(8, 1, 1)
@example(8, 64, 64)
@example(8, 512, 512)
def test_any_shape_gets_a_net_of_modest_size(channels, height, width):
    text = choose_netdef((channels, height, width), 1000, 7)
    rows = Stack([pn.Input(channels, height, width), *pn.netdef(text)]).rows
    assert rows[-1].shape[1:] == (7, 1, 1)
    # Beyond the default size, only the strided layers in front grow with the image.
    assert sum(row.operations for row in rows) < 500e6 + 1600 * max(0, height * width - 128**2)


@pytest.mark.parametrize(
    ("channels", "settings", "augment"),
    [
        (3, Settings(task="classify", epochs=5), "shift=2"),
        (3, Settings(task="classify", epochs=30), "shift=4"),
        (3, Settings(task="classify", netdef="2n"), "none"),
        (3, Settings(task="regress"), "none"),
        (7, Settings(task="classify"), "none"),
    ],
)
def test_default_augmentation_cannot_change_a_label(channels, settings, augment):
    data = pn.Dataset(np.zeros((2, channels, 32, 32)), [0, 1])
    assert complete(settings, data).augment == augment


def test_given_settings_win_even_when_zero():
    given = Settings(task="classify", weight_decay=0, label_smoothing=0, seed=0, augment="none")
    chosen = complete(given, pn.Dataset(np.zeros((2, 28, 28)), [0, 1]))
    assert (chosen.weight_decay, chosen.label_smoothing, chosen.seed) == (0, 0, 0)
    assert (chosen.augment, chosen.optimizer) == ("none", "adamw")
