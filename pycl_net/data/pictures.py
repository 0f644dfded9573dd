"""One image file, upright, as grey or RGB values from 0 to 255."""

import math
import os
import re
import struct
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, UnidentifiedImageError

from pycl_net.data.preparation import ImagePreparation
from pycl_net.errors import DataError

MOST_PIXELS = 170_000_000
_FORMATS = ["JPEG", "PNG", "BMP", "GIF", "PPM", "WEBP", "TIFF", "JPEG2000", "AVIF"]
_SUFFIXES = re.compile(
    r"\.(jpe?g|jpe|jfif|png|bmp|gif|p[bgpn]m|webp|tiff?|jp2|avif|hei[cf]|jxl)\Z", re.IGNORECASE
)
_MAGIC = re.compile(
    rb"\xff\xd8\xff|\x89PNG|BM.{4}\0{4}|GIF8[79]a|P[1-6]\s+(#[^\n]*\n\s*)*\d+\s+\d+\s|RIFF.{4}WEBP"
    rb"|II\*\0|MM\0\*|\0\0\0\x0cjP  |.{4}ftyp(avif|hei[cx]|mif1)",
    re.DOTALL,
)
_ORIENTATION = 0x0112
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_PIXELS_PER_BYTE = 9000
"""A little more than deflate can make of a byte, at one bit for each pixel."""
_BEYOND_DEFLATE = "WEBP", "AVIF", "JPEG2000"
_PHOTOMETRIC, _WHITE_IS_ZERO = 262, 0
_PADDING = 127

# The limit here is stated, and lies between Pillow's warning and its error.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


class Header(NamedTuple):
    size: tuple[int, int]
    """(width, height), once it is upright."""
    deep: bool


def has_image_suffix(name: str) -> bool:
    return bool(_SUFFIXES.search(name))


def recognises(start: bytes) -> bool:
    return bool(_MAGIC.match(start))


def is_image(file: str) -> bool:
    """By its name, so that a damaged one is noticed, or else by its content."""
    if has_image_suffix(file):
        return True
    try:
        with open(file, "rb", buffering=0) as content:  # noqa: PTH123
            return recognises(content.read(128))
    except (OSError, ValueError):
        return False


@contextmanager
def _opened(file: str) -> Iterator[Image.Image]:
    try:
        if not os.path.isfile(file):  # noqa: PTH113 (a Path costs as much as a small image)
            raise OSError("there is no such file")
        # Given a name, Pillow before 13 maps a TIFF into memory and gets its rotation wrong.
        with open(file, "rb") as content, Image.open(content, formats=_FORMATS) as image:  # noqa: PTH123
            pixels = image.width * image.height
            if pixels > MOST_PIXELS:
                raise Image.DecompressionBombError
            suspect = pixels > 1 << 24 and image.format not in _BEYOND_DEFLATE
            if suspect and pixels > _PIXELS_PER_BYTE * os.path.getsize(file):  # noqa: PTH202
                raise OSError(f"its header claims {pixels:,} pixels, more than the file can hold")
            yield image
    except Image.DecompressionBombError:
        raise DataError(f"{file}: it has more than {MOST_PIXELS:,} pixels, the limit") from None
    except UnidentifiedImageError:
        raise DataError(f"{file}: it is damaged, or none of {', '.join(_FORMATS)}") from None
    except (OSError, ValueError, SyntaxError, EOFError, TypeError, struct.error) as error:
        raise DataError(f"{file}: {getattr(error, 'strerror', None) or error}") from None


def _upright(image: Image.Image) -> tuple[tuple[int, int], Image.Transpose | None]:
    """The size that it has when upright, and the turn that makes it so."""
    if image.format in ("TIFF", "PNG"):
        image.load()  # which turns a TIFF, and finds what follows a PNG's pixels
    orientation = None
    # Damaged metadata does the pixels no harm.
    with suppress(SyntaxError, struct.error, ValueError):
        orientation = None if image.format == "TIFF" else image.getexif().get(_ORIENTATION)
    turn = _TURNS.get(orientation or 0)
    return (image.height, image.width) if orientation in (5, 6, 7, 8) else image.size, turn


def _is_deep(image: Image.Image) -> bool:
    return image.mode[0] in "IF"


def header(file: str) -> Header:
    with _opened(file) as image:
        return Header(_upright(image)[0], _is_deep(image))


def has_colour(file: str) -> bool:
    with suppress(DataError), _opened(file) as image:
        return not (_is_deep(image) or image.mode in ("1", "L", "LA"))
    return False  # it is listed when all are decoded


def fingerprint(file: str) -> int:
    """Its length and checksum, in 63 bits."""
    checksum = 0
    with open(file, "rb", buffering=0) as content:  # noqa: PTH123
        while piece := content.read(1 << 16):
            checksum = zlib.crc32(piece, checksum)
        return content.tell() % (1 << 31) << 32 | checksum


def read_whole(file: str) -> Image.Image:
    """At its own size, in RGB."""
    with _opened(file) as image:
        turn = _upright(image)[1]
        plain = _plain(image).convert("RGB")
    return plain if turn is None else plain.transpose(turn)


def read(file: str, preparation: ImagePreparation) -> tuple[NDArray[Any], tuple[int, int]]:
    """The example, and the image's own (width, height)."""
    with _opened(file) as image:
        size, turn = _upright(image)
        if size[0] >= 2 * preparation.width or size[1] >= 2 * preparation.height:
            # A JPEG can be decoded at a half, a quarter or an eighth of its size, for less work.
            width, height = map(math.ceil, preparation.placement(size)[1])
            image.draft(None, (width, height) if size == image.size else (height, width))
        plain = _plain(image)
        return fit(plain if turn is None else plain.transpose(turn), size, preparation), size


def _plain(image: Image.Image) -> Image.Image:
    """In mode L, RGB or F."""
    if _is_deep(image):
        values = np.asarray(image, np.float32) * np.float32(255 if image.mode == "F" else 1 / 257)
        if not np.isfinite(values).all():
            raise ValueError("it has values that are not finite numbers")
        # Pillow turns only shallower images the right way round.
        negative = getattr(image, "tag_v2", {}).get(_PHOTOMETRIC) == _WHITE_IS_ZERO
        return Image.fromarray(255 - values if negative else values)
    if not image.has_transparency_data:
        wanted = "L" if image.mode in ("1", "L") else "RGB"
        return image if image.mode == wanted else image.convert(wanted)
    image = image.convert("RGBA")
    for colour in "white", "black":
        backed = Image.new("RGB", image.size, colour)
        backed.paste(image, mask=image)
        # White would hide a drawing that is all white.
        if np.asarray(backed).min() < 240:
            break
    return backed


def fit(image: Image.Image, size: tuple[int, int], preparation: ImagePreparation) -> NDArray[Any]:
    """(channels, height, width) from a plain image whose `size` may since have been reduced."""
    frame = preparation.width, preparation.height
    if image.mode == "RGB" and preparation.channels == 1:
        image = image.convert("L")
    if image.size != frame or size != frame or preparation.share < 1:
        corner, extent = preparation.placement(size)
        method = Image.Resampling[preparation.filter.upper()]
        if preparation.resize == "pad":
            inner = image.resize((int(extent[0]), int(extent[1])), method)
            image = Image.new(
                image.mode, frame, (_PADDING,) * 3 if image.mode == "RGB" else _PADDING
            )
            image.paste(inner, (int(corner[0]), int(corner[1])))
        else:
            left, top = np.maximum(-corner / extent * image.size, 0).tolist()
            image = image.resize(frame, method, (left, top, image.width - left, image.height - top))
    pixels = np.asarray(image)
    if image.mode == "F" and not preparation.deep:
        pixels = pixels.round().clip(0, 255)
    return pixels[None] if pixels.ndim == 2 else pixels.transpose(2, 0, 1)
