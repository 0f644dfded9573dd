"""Made-up photos that take about as long to decode as real ones."""

from pathlib import Path

import numpy as np
from PIL import Image


def write_photos(
    folder: Path, count: int, size: tuple[int, int] = (640, 480), classes: int = 4
) -> Path:
    """A folder for each class. Coarse colours and fine grain come to about 60 KB at 640x480."""
    random = np.random.default_rng(0)
    grain = random.normal(0, 6, (size[1], size[0], 1))
    distinct = []
    for number in range(count):
        path = folder / f"class{number % classes}" / f"{number:06}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        if number < 40:
            coarse = Image.fromarray(random.integers(0, 256, (12, 16, 3), np.uint8))
            pixels = np.asarray(coarse.resize(size, Image.Resampling.BICUBIC)) + grain
            Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(path, quality=85)
            distinct.append(path.read_bytes())
        else:
            path.write_bytes(distinct[number % 40])
    return folder
