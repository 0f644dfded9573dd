"""How a file's content becomes an example. A model keeps this, and so treats new files alike."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pycl_net.checks import entry, real, settle, whole
from pycl_net.errors import SettingError

RESIZES = ("crop", "pad", "stretch")
FILTERS = ("bilinear", "bicubic")
LONGEST_SIDE = 16_384


@dataclass(frozen=True)
class Preparation:
    @property
    def shape(self) -> tuple[int, int, int]:
        raise NotImplementedError


@dataclass(frozen=True)
class ImagePreparation(Preparation):
    """Values run from 0 to 255.

    Attributes:
        share: How much of each side a crop keeps, beyond what the change of shape takes.
        deep: Whether values are floats, which keep all the levels of 16-bit images.
    """

    channels: int
    height: int
    width: int
    resize: str = "stretch"
    share: float = 1.0
    filter: str = "bilinear"
    deep: bool = False

    def __post_init__(self) -> None:
        if self.channels not in (1, 3):
            raise SettingError(f"images have 1 or 3 channels, and the net takes {self.channels}")
        for side in "height", "width":
            settle(self, **{side: whole(f"the image's {side}", vars(self)[side], 1, LONGEST_SIDE)})
        entry("way to resize", self.resize, dict.fromkeys(RESIZES))
        entry("filter", self.filter, dict.fromkeys(FILTERS))
        settle(self, share=real("share", self.share, above=0, most=1))

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.channels, self.height, self.width

    def placement(self, sizes: Any) -> tuple[NDArray[Any], NDArray[Any]]:
        """The corner and the extent, in the example's pixels, of whole images of these sizes.

        The last axis of each is (x, y).
        """
        frame, sizes = np.array([self.width, self.height], float), np.asarray(sizes, float)
        scales = frame / sizes
        if self.resize == "stretch":
            return np.zeros_like(sizes), np.broadcast_to(frame, sizes.shape)
        if self.resize == "crop":
            extent = sizes * scales.max(-1, keepdims=True) / self.share
            return (frame - extent) / 2, extent
        extent = np.maximum(1, np.round(sizes * scales.min(-1, keepdims=True)))
        return (frame - extent) // 2, extent


@dataclass(frozen=True)
class Column:
    """A column of numbers, or with `categories` one of text, which gives a feature for each.

    A missing number becomes `fill`, and if it is `flagged` a second feature says so. With `cycles`
    it holds dates, whose `order` of day, month and year serves for a file that does not tell.
    """

    name: str
    categories: tuple[str, ...] | None = None
    fill: float = 0.0
    flagged: bool = False
    cycles: tuple[float, ...] | None = None
    order: str | None = None

    def __post_init__(self) -> None:
        for name in "categories", "cycles":
            if (listed := getattr(self, name)) is not None:
                settle(self, **{name: tuple(listed)})

    @property
    def kind(self) -> str:
        return (
            "text" if self.categories is not None else "number" if self.cycles is None else "date"
        )

    @property
    def features(self) -> int:
        if self.categories is not None:
            return len(self.categories)
        return 1 + self.flagged + 2 * len(self.cycles or ())


@dataclass(frozen=True)
class TablePreparation(Preparation):
    """`layout` is all the training file's columns, by which one with no header is read."""

    columns: tuple[Column, ...]
    targets: tuple[str, ...]
    layout: tuple[str, ...]
    headed: bool

    def __post_init__(self) -> None:
        given: Any = self.columns
        columns = tuple(each if isinstance(each, Column) else Column(**each) for each in given)
        settle(self, columns=columns, targets=tuple(self.targets), layout=tuple(self.layout))

    @property
    def shape(self) -> tuple[int, int, int]:
        return sum(column.features for column in self.columns), 1, 1
