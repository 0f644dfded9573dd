"""Many images as examples: checked before use, and decoded only once if there is room for them."""

import contextlib
import logging
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from pycl_net.data import boxes, pictures
from pycl_net.data.dataset import Dataset
from pycl_net.data.loader import ahead
from pycl_net.data.on_demand import Examples, OnDemand, Rows, pick
from pycl_net.data.preparation import ImagePreparation, Preparation
from pycl_net.data.request import Request
from pycl_net.errors import DataError, SettingError

logger = logging.getLogger("pycl_net")

_SAMPLE = 64
_AREA, _AREA_TO_DETECT = 128 * 128, 256 * 192
_FILES_AT_ONCE, _MANY_FILES = 16, 5000
PIXELS_FOR_THREADS = 100 * 100
"""Smaller images spend their time in Python, where threads only get in each other's way."""

Decode = Callable[[int], NDArray[Any]]


class _Decoded:
    """Keeps as many of the first examples as the budget allows, once each has been decoded."""

    def __init__(
        self, decode: Decode, count: int, preparation: ImagePreparation, request: Request
    ) -> None:
        self._decode, self._shape = decode, (count, *preparation.shape)
        self._type = np.dtype(np.float32 if preparation.deep else np.uint8)
        each = math.prod(preparation.shape) * self._type.itemsize
        room = 0 if request.on_demand else request.budget.take(count, each, partly=True)
        room = count if request.on_demand is False else room
        self._kept = np.empty((room, *preparation.shape), self._type)
        self._filled = np.zeros(room, bool)

    def one(self, row: int) -> NDArray[Any]:
        if row >= len(self._kept):
            return self._decode(row)
        if not self._filled[row]:
            self._kept[row] = self._decode(row)
            self._filled[row] = True
        return np.asarray(self._kept[row])

    def _read(self, rows: Rows) -> NDArray[Any]:
        if rows.max() < len(self._kept) and self._filled[rows].all():
            return self._kept[rows]
        result = np.empty((len(rows), *self._shape[1:]), self._type)
        for place, row in enumerate(rows.tolist()):
            result[place] = self.one(row)
        return result

    def examples(self, workers: int) -> Examples:
        if len(self._kept) == self._shape[0] and self._filled.all():
            return self._kept
        return OnDemand(self._shape, self._type, self._read, workers)


@dataclass(frozen=True)
class ImageFiles:
    """`facts` are each upright image's width and height, known once it has been decoded, and its
    file's fingerprint, known once it has been checked."""

    preparation: ImagePreparation
    request: Request
    facts: NDArray[np.int64]
    rows: Rows

    @property
    def sizes(self) -> NDArray[np.int64]:
        return self.facts[self.rows, :2]

    def fingerprints(self) -> NDArray[np.uint64] | None:
        prints = self.facts[self.rows, 2].astype(np.uint64)
        return prints if prints.all() else None

    def subset(self, rows: Rows) -> "ImageFiles":
        return replace(self, rows=self.rows[rows])

    def prepare(self, data: Dataset, preparation: Preparation | None) -> Dataset:
        if preparation is None:
            return data
        again = read_images(data.inputs(), data.name, replace(self.request, like=None), preparation)
        changed = data.changed(x=again.x, origin=again.origin)
        if data.y is None or data.task != "detect":
            return changed
        scales, offsets = self.frames()
        original = boxes.transform(data.targets(), 1 / scales, -offsets / scales)
        return with_boxes(changed, original)

    def frames(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """The scales and offsets from fractions of each image to fractions of its example."""
        corner, extent = self.preparation.placement(self.sizes)
        frame = self.preparation.width, self.preparation.height
        return extent / frame, corner / frame


def with_boxes(data: Dataset, original: boxes.Boxes) -> Dataset:
    """Give images the boxes that are in fractions of their files."""
    assert isinstance(data.origin, ImageFiles)
    return data.changed(y=boxes.transform(original, *data.origin.frames()), task="detect")


def in_pixels(data: Dataset, found: list[NDArray[np.float64]]) -> list[NDArray[np.float64]]:
    """Take each example's rows, which end in corners, from its fractions to its file's pixels."""
    sizes = np.tile(data.shape[:0:-1], (len(data), 1))
    scales, offsets = np.ones(sizes.shape), np.zeros(sizes.shape)
    if isinstance(data.origin, ImageFiles):
        sizes, (scales, offsets) = data.origin.sizes, data.origin.frames()
    results = []
    for rows, *pairs in zip(found, scales, offsets, sizes, strict=True):
        scale, offset, size = np.tile(pairs, 2)
        corners = ((rows[:, -4:] - offset) / scale).clip(0, 1) * size
        results.append(np.column_stack([rows[:, :-4], corners])[boxes.areas(corners) > 0])
    return results


def read_images(
    files: Sequence[str], name: str, request: Request, preparation: Preparation | None = None
) -> Dataset:
    """With no labels. Broken files are left out if that was asked for: see `origin.rows`."""
    sample = list(_headers(files[:: max(1, len(files) // _SAMPLE)]))
    chosen = preparation or _choose(files, sample, request)
    if not isinstance(chosen, ImagePreparation):
        raise DataError(f"{files[0]} is an image, but the net was trained on a table")
    facts = np.zeros((len(files), 3), np.int64)

    def decode(row: int) -> NDArray[Any]:
        example, facts[row, :2] = pictures.read(files[row], chosen)
        return example

    pixels = max([chosen.height * chosen.width, *(math.prod(each.size) for each in sample)])
    workers = request.threads if request.workers or pixels >= PIXELS_FOR_THREADS else 0
    decoded, whole = _Decoded(decode, len(files), chosen, request), np.arange(len(files))
    good = whole
    if request.labels or request.skip_broken or not request.on_demand:
        good = _check(decoded, files, facts, name, request, workers)
    origin = ImageFiles(chosen, request, facts, good)
    x = decoded.examples(request.workers if request.workers is not None else max(1, workers))
    places = np.array(files, object)[good]
    return Dataset(pick(x, good) if len(good) < len(whole) else x, name=name).changed(
        origin=origin, places=places
    )


def labelled(data: Dataset, y: NDArray[Any], **more: Any) -> Dataset:
    """Give images from `read_images` their labels, of which there is one for each file."""
    assert isinstance(data.origin, ImageFiles)
    rows, groups = data.origin.rows, more.pop("groups", None)
    return data.relabelled(y[rows], **more).changed(groups=None if groups is None else groups[rows])


def _check(
    decoded: _Decoded,
    files: Sequence[str],
    facts: NDArray[np.int64],
    name: str,
    request: Request,
    workers: int,
) -> Rows:
    """Decode every file, each by one member of the team, and return those that are whole."""

    def problems(rows: Sequence[int]) -> dict[int, str]:
        found = {}
        for row in rows:
            try:
                decoded.one(row)
                facts[row, 2] = pictures.fingerprint(files[row])
            except DataError as error:
                found[row] = str(error)
        return found

    team = request.team
    if len(files) >= _MANY_FILES:
        logger.info("%s: reading %d images", name, len(files))
    mine = range(team.rank, len(files), team.size)
    runs = (mine[first : first + _FILES_AT_ONCE] for first in range(0, len(mine), _FILES_AT_ONCE))
    own = {row: text for found in ahead(problems, runs, workers) for row, text in found.items()}
    broken: dict[int, str] = {}
    for rank, (found, their_facts) in enumerate(team.gather((own, facts[mine]))):
        broken |= found
        facts[rank :: team.size] = their_facts
    if broken:
        heading = f"{name}: {len(broken):,} of {len(files):,} images cannot be read"
        lines = "".join(f"\n  {broken[row]}" for row in sorted(broken))
        if not request.skip_broken or len(broken) == len(files):
            raise DataError(f"{heading}; mend them, or leave them out with --skip-broken{lines}")
        logger.warning("%s, and are left out:%s", heading, lines)
    return np.delete(np.arange(len(files)), list(broken))


def _headers(files: Sequence[str]) -> Iterator[pictures.Header]:
    for file in files:
        with contextlib.suppress(DataError):  # it is listed when all are decoded
            yield pictures.header(file)


def _choose(files: Sequence[str], sample: list[pictures.Header], request: Request) -> Preparation:
    if request.like is not None:
        return request.preparation or _plain_for(request.like.shape)
    detects = request.task == "detect"
    if detects and request.resize == "crop":
        raise SettingError("--resize crop would cut objects off; give pad or stretch to detect")
    height, width = _usual_size(sample, _AREA_TO_DETECT if detects else _AREA, 32 if detects else 8)
    if isinstance(request.preparation, ImagePreparation):
        chosen = request.preparation
        if detects and chosen.resize == "crop":
            chosen = replace(chosen, height=height, width=width, resize="pad")
    else:
        colour = any(map(pictures.has_colour, files))
        chosen = ImagePreparation(
            3 if colour else 1, height, width, "pad" if detects else "stretch"
        )
    chosen = replace(chosen, deep=chosen.deep or any(each.deep for each in sample))
    return _as_asked(chosen, request)


def _plain_for(shape: tuple[int, int, int]) -> ImagePreparation:
    """For a net that was trained on arrays."""
    if shape[0] not in (1, 3) or shape[1:] == (1, 1):
        raise DataError(f"the net takes {'x'.join(map(str, shape))} values, which is not an image")
    return ImagePreparation(*shape)


def _as_asked(chosen: ImagePreparation, request: Request) -> ImagePreparation:
    if isinstance(request.image_size, tuple):
        chosen = replace(chosen, height=request.image_size[0], width=request.image_size[1])
    chosen = replace(chosen, resize=request.resize or chosen.resize)
    return chosen if chosen.resize == "crop" else replace(chosen, share=1.0)


def _usual_size(sample: list[pictures.Header], area: int, step: int) -> tuple[int, int]:
    """The median (height, width), reduced to about that area."""
    width, height = np.median([each.size for each in sample] or [(step, step)], axis=0)
    if width * height <= area:
        return round(height), round(width)
    scale = math.sqrt(area / (width * height))
    return max(1, round(height * scale / step)) * step, max(1, round(width * scale / step)) * step


def resized(data: Dataset, request: Request) -> Dataset:
    """Arrays of bytes as if they had been image files, if the request asks for another size."""
    wanted = request.preparation
    are_images = data.x.dtype == np.uint8 and data.shape[0] in (1, 3) and data.shape[1:] != (1, 1)
    if not are_images or not (request.image_size or isinstance(wanted, ImagePreparation)):
        request.refuse(("image_size", "resize"), f"{data.name}, unless as bytes with --image-size")
        return data
    chosen = wanted if isinstance(wanted, ImagePreparation) else ImagePreparation(*data.shape)
    chosen = chosen if request.like else _as_asked(chosen, request)
    x, (channels, height, width) = data.x, data.shape

    def decode(row: int) -> NDArray[Any]:
        image = Image.fromarray(x[row][0] if channels == 1 else x[row].transpose(1, 2, 0))
        return pictures.fit(image, (width, height), chosen)

    if data.shape != chosen.shape or chosen.share < 1:
        data = data.changed(x=_Decoded(decode, len(x), chosen, request).examples(request.threads))
    return data.changed(origin=_Resized(chosen))


@dataclass(frozen=True)
class _Resized:
    preparation: ImagePreparation

    def subset(self, rows: Rows) -> "_Resized":
        return self

    def fingerprints(self) -> None:
        return None

    def prepare(self, data: Dataset, preparation: Preparation | None) -> Dataset:
        return data
