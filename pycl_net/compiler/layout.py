"""The one layout: a tensor is stored as [block][row][column][channel][lane].

Entry `n` of the first axis, an example or a filter, is lane `n % lanes` of block `n // lanes`.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pycl_net.graph import Shape

Floats = NDArray[np.float32]


def pieces(total: int, size: int) -> int:
    """How many pieces of `size` it takes to cover `total`."""
    return -(-total // size)


def round_up(total: int, size: int) -> int:
    return pieces(total, size) * size


class Point(NamedTuple):
    """Where a vector lies in a tensor, as C expressions."""

    block: str
    row: str
    column: str
    channel: str

    def within(self, shape: Shape) -> "Point":
        """This point in a tensor whose axes of size one are repeated."""
        sizes = shape.entries, shape.height, shape.width, shape.channels
        return Point(*("0" if size == 1 else at for at, size in zip(self, sizes, strict=True)))

    def index(self, shape: Shape) -> str:  # type: ignore[override]
        sizes = shape.entries, shape.height, shape.width, shape.channels
        text = "0"
        for at, size in zip(self, sizes, strict=True):
            if size != 1:
                text = f"({at})" if text == "0" else f"({text} * {size} + ({at}))"
        return text


def joined(vectors: Iterable[str], lanes: Sequence[int]) -> str:
    """A vector in C, of those lanes of each of the vectors.

    Lane by lane compiles to the same shuffles as joining halves does, and Oclgrind can follow it.
    """
    return f"(floats)({', '.join(f'{name}.s{lane:x}' for name in vectors for lane in lanes)})"


def to_lanes(array: Floats, lanes: int, dead: float = 0.0) -> Floats:
    """From (entries, channels, height, width) to the stored order, with that in the dead lanes."""
    if spare := -len(array) % lanes:
        array = np.concatenate([array, np.full((spare, *array.shape[1:]), dead, np.float32)])
    blocks = np.asarray(array, np.float32).reshape(-1, lanes, *array.shape[1:])
    return blocks.transpose(0, 3, 4, 2, 1).ravel()


def from_lanes(stored: Floats, shape: Shape, lanes: int) -> Floats:
    """The inverse of `to_lanes`. `stored` may be longer than the tensor."""
    stored = stored[: round_up(shape.entries, lanes) * shape.entry_size]
    blocks = stored.reshape(-1, shape.height, shape.width, shape.channels, lanes)
    return blocks.transpose(0, 4, 3, 1, 2).reshape(-1, *shape[1:])[: shape.entries]


def from_channel_lanes(stored: Floats, shape: Shape, lanes: int) -> Floats:
    """Likewise for a batch that is stored as [example][row][column][channel], in whole vectors."""
    entries, channels, height, width = shape
    padded = round_up(channels, lanes)
    pixels = stored[: entries * height * width * padded].reshape(entries, height, width, padded)
    return pixels.transpose(0, 3, 1, 2)[:, :channels]
