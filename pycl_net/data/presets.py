"""Well-known data sets by name, each as a training and a validation set."""

import importlib.util
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pycl_net.atomic import as_path
from pycl_net.data import cifar, idx
from pycl_net.data.dataset import Dataset
from pycl_net.data.downloads import download
from pycl_net.data.readers import load_dataset
from pycl_net.errors import DataError

_DIGITS = tuple("0123456789")


@dataclass(frozen=True)
class _IdxPreset:
    """A set published as MNIST is: train and t10k images, each with its label file."""

    classes: tuple[str, ...]
    torchvision_folder: str
    address: str
    checksums: Mapping[str, str]
    debian_folder: Path | None = None

    def __call__(self, name: str, data_dir: Path | None) -> tuple[Dataset, Dataset]:
        folder = data_dir or self._default_folder(name)
        return (
            self._load(f"{name} (training)", folder, "train-"),
            self._load(f"{name} (validation)", folder, "t10k-"),
        )

    def _default_folder(self, name: str) -> Path:
        debian = self.debian_folder
        if debian and all((debian / file).is_file() for file in self.checksums):
            return debian
        return download(name, self.address, self.checksums)

    def _load(self, name: str, folder: Path, prefix: str) -> Dataset:
        places = (folder, folder / self.torchvision_folder / "raw")
        for place in places:
            if path := idx.find(place, prefix, "images"):
                found = load_dataset(path)
                # A label beyond the classes is the file's fault, so it is checked under that name.
                dataset = Dataset(found.x, found.y, classes=self.classes, name=found.name)
                dataset.name = name
                return dataset
        raise DataError(
            f"{name}: there is no {prefix}images-idx3-ubyte or {prefix}images.idx3-ubyte, gzipped "
            f"or not, in {places[0]} or {places[1]}; correct --data-dir (data_dir=), or leave it "
            "out to download the files"
        )


def _load_digits(name: str, data_dir: Path | None) -> tuple[Dataset, Dataset]:
    if data_dir is not None:
        raise DataError(
            f"{name} comes with scikit-learn and is not read from {data_dir}; "
            "leave out --data-dir (data_dir=)"
        )
    # Its file is read directly, since importing scikit-learn takes longer than the training.
    package = importlib.util.find_spec("sklearn")
    if package is None or package.origin is None:
        raise DataError(
            f"{name} comes with scikit-learn, which is not installed; "
            "run `pip install scikit-learn`, or install pycl-net with its `demo` extra"
        )
    path = Path(package.origin).with_name("datasets") / "data" / "digits.csv.gz"
    rows = np.loadtxt(path, np.uint8, delimiter=",")
    x, y = rows[:, :-1].reshape(-1, 8, 8), rows[:, -1]
    # Every fifth example in class order: stratified, and the same with any library version.
    held_out = np.zeros(len(y), dtype=bool)
    held_out[np.argsort(y, kind="stable")[::5]] = True
    return (
        Dataset(x[~held_out], y[~held_out], classes=_DIGITS, name=f"{name} (training)"),
        Dataset(x[held_out], y[held_out], classes=_DIGITS, name=f"{name} (validation)"),
    )


# The address and checksums that torchvision uses.
_MNIST = _IdxPreset(
    classes=_DIGITS,
    torchvision_folder="MNIST",
    address="https://ossci-datasets.s3.amazonaws.com/mnist/",
    checksums={
        "train-images-idx3-ubyte.gz": "md5:f68b3c2dcbeaaa9fbdd348bbdeb94873",
        "train-labels-idx1-ubyte.gz": "md5:d53e105ee54ea40749a09fcbcd1e9432",
        "t10k-images-idx3-ubyte.gz": "md5:9fb629c4189551a2d022fa330f9573f3",
        "t10k-labels-idx1-ubyte.gz": "md5:ec29112dd5afa0611ce80d1b7f02629c",
    },
)

# The class names, address and checksums in the README of zalandoresearch/fashion-mnist.
_FASHION_MNIST = _IdxPreset(
    classes=(
        "T-shirt/top",
        "Trouser",
        "Pullover",
        "Dress",
        "Coat",
        "Sandal",
        "Shirt",
        "Sneaker",
        "Bag",
        "Ankle boot",
    ),
    torchvision_folder="FashionMNIST",
    address="http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",
    checksums={
        "train-images-idx3-ubyte.gz": "md5:8d4fb7e6c68d591d4c3dfef9ec88bf0d",
        "train-labels-idx1-ubyte.gz": "md5:25c81989df183df01b3e8a0aad5dffbe",
        "t10k-images-idx3-ubyte.gz": "md5:bef4ecab320f06d8554ea6380940ec79",
        "t10k-labels-idx1-ubyte.gz": "md5:bb300cfdad3c16e7a12a480ee83cd310",
    },
    debian_folder=Path("/usr/share/datasets/fashion-mnist"),
)

DEEPCL_FILES = {
    "mnist": ("mnist", "train-images-idx3-ubyte", "t10k-images-idx3-ubyte"),
    "norb": ("norb", "training-shuffled-dat.mat", "testing-sampled-dat.mat"),
    "cifar10": ("cifar10", "train-dat.mat", "test-dat.mat"),
    "kgsgo": ("kgsgo", "kgsgo-train10k-v2.dat", "kgsgo-test-v2.dat"),
    "kgsgoall": ("kgsgo", "kgsgo-trainall-v2.dat", "kgsgo-test-v2.dat"),
}
"""The folder, the training file and the test file of each of DeepCL's sets."""


def _load_deepcls(name: str, data_dir: Path | None) -> tuple[Dataset, Dataset]:
    _, train, validate = DEEPCL_FILES[name]
    if data_dir is None:
        raise DataError(
            f"{name} is not downloaded; give the folder with DeepCL's {train} and {validate} "
            "as --data-dir (data_dir=)"
        )
    return load_dataset(data_dir / train), load_dataset(data_dir / validate)


@dataclass(frozen=True)
class _Cifar:
    """The address and checksum on CIFAR-10's own page."""

    address: str = "https://www.cs.toronto.edu/~kriz/"
    checksum: str = "md5:c32a1d4ab5d03f1284b67883e8d87530"

    def __call__(self, name: str, data_dir: Path | None) -> tuple[Dataset, Dataset]:
        folder = data_dir or download(name, self.address, {cifar.ARCHIVE: self.checksum})
        if len(batches := cifar.batches(folder)) == 2:
            sets = {role: cifar.read_all(paths, name) for role, paths in batches.items()}
        elif (folder / cifar.ARCHIVE).is_file():
            sets = cifar.read_archive(folder / cifar.ARCHIVE)
        elif (folder / DEEPCL_FILES[name][1]).exists():
            return _load_deepcls(name, folder)
        else:
            raise DataError(
                f"{name}: {folder} has no data_batch_1.bin and test_batch.bin, {cifar.ARCHIVE} or "
                "train-dat.mat; correct --data-dir (data_dir=), or leave it out to download them"
            )
        train, test = (
            Dataset(sets[role].x, sets[role].y, classes=cifar.CLASSES, name=f"{name} ({use})")
            for role, use in (("train", "training"), ("test", "validation"))
        )
        return train, test


_LOADERS: dict[str, Callable[[str, Path | None], tuple[Dataset, Dataset]]] = {
    "digits": _load_digits,
    "mnist": _MNIST,
    "fashion-mnist": _FASHION_MNIST,
    "cifar10": _Cifar(),
    **dict.fromkeys(("norb", "kgsgo"), _load_deepcls),
}

PRESETS = tuple(_LOADERS)


def load_preset(
    name: str, data_dir: str | os.PathLike[str] | None = None
) -> tuple[Dataset, Dataset]:
    """Return the training and validation sets of one of `PRESETS`.

    Files come from `data_dir` if it is given, else Debian's package, else a cached download.
    """
    if name not in _LOADERS:
        raise DataError(f"there is no data set called {name!r}; choose from {', '.join(PRESETS)}")
    return _LOADERS[name](name, None if data_dir is None else as_path(data_dir))
