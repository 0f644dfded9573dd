"""Examples, filters, gradients and boxes as pictures."""

import base64
import colorsys
import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

_HEAT = np.array([(0, 0, 4), (120, 28, 109), (237, 105, 37), (252, 255, 164)])
_LEAST_SIDE = 256


def picture(example: NDArray[Any], limits: tuple[float, float] | None = None) -> Image.Image:
    """Three channels are colours, and any others are averaged. `limits` are black and white."""
    values = np.asarray(example, np.float32)
    values = values.transpose(1, 2, 0) if len(values) == 3 else values.mean(0)
    low, high = limits or (values.min(), values.max())
    return Image.fromarray(
        ((values - low) * (255 / (high - low or 1))).round().clip(0, 255).astype(np.uint8)
    )


def address(image: Image.Image) -> str:
    """The picture itself, for a page's `src`."""
    content, kind = io.BytesIO(), "jpeg" if image.width * image.height > 96 * 96 else "png"
    image.save(content, kind, quality=85)
    return f"data:image/{kind};base64,{base64.b64encode(content.getvalue()).decode()}"


def enlarged(image: Image.Image) -> Image.Image:
    factor = max(1, _LEAST_SIDE // max(image.size))
    return image.resize((image.width * factor, image.height * factor), Image.Resampling.NEAREST)


def heat_map(example: NDArray[Any], gradient: NDArray[Any]) -> Image.Image:
    """The example, and beside it each pixel's largest gradient over a dimmed copy of it."""
    size = np.abs(gradient).max(0)
    # A few extreme pixels would leave all the others dark.
    heat = (size / (np.quantile(size, 0.99) or size.max() or 1)).clip(0, 1)
    colours = np.stack(
        [np.interp(heat, np.linspace(0, 1, len(_HEAT)), each) for each in _HEAT.T], -1
    )
    plain = picture(example).convert("RGB")
    over = 0.7 * colours + 0.3 * np.asarray(plain.convert("L"))[..., None]
    return enlarged(Image.fromarray(np.concatenate([np.asarray(plain), over.astype(np.uint8)], 1)))


def with_boxes(image: Image.Image, rows: NDArray[Any], names: Sequence[str]) -> Image.Image:
    """Rows are a class, perhaps a score, and corners in pixels."""
    image = image.convert("RGB")
    draw, side = ImageDraw.Draw(image), max(image.size)
    font = ImageFont.load_default(max(10, side // 40))
    for label, *score, left, top, right, bottom in rows[::-1].tolist():
        # Steps of the golden ratio keep any few classes far apart in hue.
        red, green, blue = (
            round(255 * x) for x in colorsys.hsv_to_rgb(0.33 + 0.618 * label % 1, 1, 0.7)
        )
        draw.rectangle(
            (left, top, right, bottom), outline=(red, green, blue), width=max(1, side // 250)
        )
        text = " ".join([*names[int(label)][:40].split(), *(f"{each:.2f}" for each in score)])
        text = text.encode(errors="replace").decode()
        _, _, width, height = draw.textbbox((0, 0), text, font)
        x, y = max(0, min(left, image.width - width - 2)), max(0, top - height - 1)
        draw.rectangle((x, y, x + width + 2, y + height + 1), (red, green, blue))
        draw.text((x + 1, y), text, "white", font)
    return image
