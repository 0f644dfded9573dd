"""The moves whose predictions are averaged in a test on several views."""

import itertools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pycl_net.checks import entry
from pycl_net.errors import SettingError
from pycl_net.layers import Loss, RandomPatch, Stack
from pycl_net.layers.moves import along

_SHARE = 0.875
_PLACES: dict[str, list[tuple[float, ...]]] = {
    "centre": [(0.5, 0.5)],
    "corners": [(0.5, 0.5), *itertools.product((0, 1), repeat=2)],
    "grid": list(itertools.product((0, 0.5, 1), repeat=2)),
}
VIEWS = {
    "mirror": ("centre", True),
    "corners": ("corners", False),
    "grid": ("grid", False),
    "corners,mirror": ("corners", True),
    "grid,mirror": ("grid", True),
}


class Views(NamedTuple):
    moves: NDArray[np.float32]
    smooth: bool


def choose_views(text: str, stack: Stack, loss: Loss) -> Views:
    """A net that crops its input sees that crop in each place; any other, 7/8 of it enlarged."""
    name = ",".join(sorted(word.strip() for word in str(text).lower().split(",")))
    crops, mirror = entry("set of views", name, VIEWS)
    sides = stack.input_shape[2:]
    if sides == (1, 1) or loss.task == "detect" or stack.rows[-1].shape[2:] != (1, 1):
        raise SettingError("--views needs images, and one answer for each; leave it out")
    patch = next((row.shape[2:] for row in stack.rows if isinstance(row.layer, RandomPatch)), None)
    share = 1 if patch or crops == "centre" else _SHARE

    def axis(number: int, place: float, mirrored: bool) -> NDArray[np.float32]:
        size = sides[number]
        if not patch:
            return along(size, share, place * (1 - share) * size, mirrored)
        # The layer takes the middle, so the wanted part is moved there.
        spare = size - patch[number]
        middle = spare - spare // 2 if mirrored else spare // 2
        return along(size, 1, int(place * spare) - middle, mirrored)

    moves = [
        np.concatenate([axis(0, down, False), axis(1, across, mirrored)])
        for mirrored in (False, True)[: 1 + mirror]
        for down, across in _PLACES[crops]
    ]
    return Views(np.array(moves), share < 1)
