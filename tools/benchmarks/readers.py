"""Each format's reader, beside the few lines that one would otherwise write."""

import gzip
import struct
from collections.abc import Callable
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from PIL import Image

import pycl_net as pn
from benchmarks.cases import RANDOM, Case, Feature
from benchmarks.photos import write_photos

Make = Callable[[Path, int], Case]
_CLASSES = 4


def _case(path: Path, theirs: Callable[[], object], netdef: str = "gap-4n", **options: Any) -> Case:
    """The command also trains the least of nets for an epoch."""
    flags = " ".join(f"--{name.replace('_', '-')} {value}" for name, value in options.items())
    command = f"pycl-train --train {path} {flags} --netdef {netdef} --epochs 1"
    return Case(lambda: pn.load_dataset(path, **options), theirs, command)


def _pillow(paths: list[Path], side: int) -> np.ndarray:
    images = (Image.open(path).convert("RGB") for path in paths)
    return np.stack([x.resize((side, side), Image.Resampling.BILINEAR) for x in images])


def _photos(size: tuple[int, int], count: int) -> Make:
    def make(place: Path, scale: int) -> Case:
        folder, side = write_photos(place / "photos", count * scale, size), min(128, *size)
        return _case(folder, lambda: _pillow(sorted(folder.glob("*/*")), side), image_size=side)

    return make


def _jpeg_list(place: Path, scale: int) -> Case:
    paths = sorted(write_photos(place, 600 * scale, (64, 64)).glob("*/*"))
    lines = (f"{path} {path.parent.name[-1]}\n" for path in paths)
    header = "# format=deepcl-jpeg-list-v1 planes=3 width=64 height=64\n"
    (path := place / "list.txt").write_text(header + "".join(lines))
    return _case(
        path, lambda: _pillow([x.split()[0] for x in path.read_text().splitlines()[1:]], 64)
    )


def _annotations(suffix: str) -> Make:
    def make(place: Path, scale: int) -> Case:
        folder = write_photos(place / "images", 100 * scale, (320, 240))
        corners = "<xmin>9</xmin><ymin>9</ymin><xmax>99</xmax><ymax>99</ymax>"
        voc = f"<object><name>cell</name><bndbox>{corners}</bndbox></object>"
        text = (
            "0 0.5 0.4 0.2 0.3\n" * 9 if suffix == ".txt" else f"<annotation>{voc * 9}</annotation>"
        )
        for path in list(folder.glob("*/*")):
            path.with_suffix(suffix).write_text(text)

        def boxes(path: Path) -> object:
            if suffix == ".txt":
                return np.loadtxt(path)
            return [[float(x.text) for x in box] for box in ElementTree.parse(path).iter("bndbox")]

        def theirs() -> object:
            paths = sorted(folder.glob("*/*.jpg"))
            return _pillow(paths, 96), [boxes(path.with_suffix(suffix)) for path in paths]

        return _case(folder, theirs, "mp8-4c1", task="detect", image_size=96)

    return make


def _table(separator: str, decimal: str) -> Make:
    def make(place: Path, scale: int) -> Case:
        import pandas as pd

        rows, path = 30_000 * scale, place / "table.csv"
        frame = pd.DataFrame(
            RANDOM.normal(0, 99, (rows, 12)).round(2), columns=list("abcdefghijkl")
        )
        frame["town"] = RANDOM.choice([f"town {n}" for n in range(20)], rows)
        frame.to_csv(path, sep=separator, decimal=decimal, index=False)

        def theirs() -> object:
            read = pd.get_dummies(pd.read_csv(path, sep=separator, decimal=decimal))
            return read.fillna(read[list("abcdefghijkl")].median()).to_numpy(np.float32)

        return _case(path, theirs, "1n", target="a")

    return make


def _examples(scale: int, side: int = 40) -> tuple[np.ndarray, np.ndarray]:
    count = 10_000 * scale
    x = RANDOM.integers(0, 256, (count, 3, side, side), np.uint8)
    return x, (np.arange(count) % _CLASSES).astype(np.uint8)


def _npz(place: Path, scale: int) -> Case:
    x, y = _examples(scale)
    np.savez(path := place / "set.npz", x=x, y=y)
    return _case(path, lambda: list(np.load(path).values()))


def _npy(place: Path, scale: int) -> Case:
    paths = place / "x.npy", place / "y.npy"
    for path, array in zip(paths, _examples(scale), strict=True):
        np.save(path, array)
    return _case(paths[0], lambda: [np.load(path) for path in paths])


def _idx(place: Path, scale: int) -> Case:
    paths = place / "a-images-idx3-ubyte.gz", place / "a-labels-idx1-ubyte.gz"
    x, y = _examples(scale, 16)
    for path, array in zip(paths, (x * (x > 200), y), strict=True):
        header = struct.pack(f">2x2B{array.ndim}I", 8, array.ndim, *array.shape)
        path.write_bytes(gzip.compress(header + array.tobytes(), 1))
    return _case(
        paths[0], lambda: [np.frombuffer(gzip.decompress(x.read_bytes()), np.uint8) for x in paths]
    )


def _norb(place: Path, scale: int) -> Case:
    (x, y), paths = _examples(scale), (place / "a-dat.mat", place / "a-cat.mat")
    paths[0].write_bytes(struct.pack("<6i", 0x1E3D4C55, 4, *x.shape) + x.tobytes())
    paths[1].write_bytes(
        struct.pack("<5i", 0x1E3D4C54, 1, len(y), 1, 1) + y.astype("<i4").tobytes()
    )
    return _case(paths[0], lambda: [np.fromfile(path, np.uint8) for path in paths])


def _cifar(place: Path, scale: int) -> Case:
    """Five batches, as it is published."""
    x, y = _examples(scale, 32)
    paths = [place / f"data_batch_{number}.bin" for number in range(1, 6)]
    for path in paths:
        np.column_stack([y, x.reshape(len(x), -1)]).tofile(path)
    return _case(place, lambda: np.concatenate([np.fromfile(path, np.uint8) for path in paths]))


def _kgsgo(place: Path, scale: int) -> Case:
    records = RANDOM.integers(0, 256, (20_000 * scale, 322), np.uint8)
    records[:, :6] = *b"GO", 3, 0, 0, 0
    header = f"mlv2-n={len(records)}-numplanes=7-imagewidth=19-imageheight=19-datatype=int-bpp=1"
    (path := place / "go.dat").write_bytes(header.encode().ljust(1024, b"\0") + records.tobytes())

    def theirs() -> object:
        stored = np.fromfile(path, np.uint8, offset=1024).reshape(records.shape)
        planes = np.unpackbits(stored[:, 6:], 1, 7 * 19 * 19)
        planes *= 255
        return planes, stored[:, 2:6].copy().view("<i4")

    return _case(path, theirs)


_WITH_PILLOW = "Pillow", "torch, PIL.Image"
READERS = {
    "photos": Feature(_photos((1024, 768), 60), *_WITH_PILLOW),
    "thumbnails": Feature(_photos((40, 40), 1500), *_WITH_PILLOW),
    "jpeg-list": Feature(_jpeg_list, *_WITH_PILLOW),
    "yolo": Feature(_annotations(".txt"), *_WITH_PILLOW),
    "voc": Feature(_annotations(".xml"), *_WITH_PILLOW),
    "csv": Feature(_table(",", "."), "pandas", "torch, pandas"),
    "decimal-commas": Feature(_table(";", ","), "pandas", "torch, pandas"),
    **{
        make.__name__[1:]: Feature(make, "NumPy", "torch")
        for make in (_npz, _npy, _idx, _norb, _cifar, _kgsgo)
    },
}
