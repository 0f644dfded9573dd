"""Write what goes on inside a net to files: layers' outputs, and gradients towards the input."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
from numpy.typing import NDArray

from pycl_net.atomic import Paths, as_paths, replacing, set_aside
from pycl_net.data import Dataset, Preparation, listing, naming, numpy_files
from pycl_net.data.request import AnyPath
from pycl_net.errors import SettingError, UnlabelledError
from pycl_net.net import Net
from pycl_net.net.runner import flattened
from pycl_net.recipes.outputs import output_folder, picture_names
from pycl_net.recipes.prediction import read_inputs
from pycl_net.text import write_csv
from pycl_net.visual import drawing

INDEX = "inputs.csv"


@dataclass(frozen=True)
class _AnyClasses:
    """Features are often wanted for other classes than the net's own."""

    preparation: Preparation | None
    shape: tuple[int, int, int]
    task: str | None = None
    classes: None = None


def _read(net: Net, paths: Paths, like: Any, options: dict[str, Any]) -> list[Dataset]:
    """With their labels, if all have them."""
    paths = as_paths(paths)
    try:
        return list(
            read_inputs(net, paths, **{"labels": like is not None, "like": like or net} | options)
        )
    except UnlabelledError:
        return list(read_inputs(net, paths, **options | {"labels": False}))


def _write_arrays(
    paths: Sequence[Path], count: int, batches: Iterator[Sequence[NDArray[Any]]]
) -> None:
    """A .npy for each array of a batch. Only one batch is in memory at a time."""
    with contextlib.ExitStack() as stack:
        files = [stack.enter_context(replacing(path)) for path in paths]
        for batch in batches:
            for file, array in zip(files, batch, strict=True):
                if not file.tell():
                    numpy_files.write_header(file, count, array)
                file.write(np.ascontiguousarray(array, "<f4").data)


def _write_index(folder: Path, sets: Sequence[Dataset]) -> None:
    rows = [("input", "label")]
    for data in sets:
        names, labels = data.classes or (), [""] * len(data)
        if data.has_labels:
            labels = [names[label] for label in data.targets().tolist()]
        rows += zip(data.inputs(), labels, strict=True)
    with replacing(folder / INDEX) as file:
        write_csv(file, rows)
    one_kind = (
        len({(data.classes, data.targets().shape[1:]) for data in sets if data.y is not None}) == 1
    )
    if one_kind and all(data.y is not None and data.task != "detect" for data in sets):
        with replacing(folder / "labels.npy") as file:
            np.save(file, np.concatenate([data.targets() for data in sets]))


def write_features(
    net: Net, paths: Paths, layers: Iterable[int | str], folder: AnyPath, **options: Any
) -> list[Path]:
    """LAYER.npy for each layer, with inputs.csv and any labels.npy, whose rows match."""
    names = list(dict.fromkeys(net.stack.row(layer).name for layer in layers))
    like = None if net.task == "detect" else _AnyClasses(net.preparation, net.shape)
    sets, place = _read(net, paths, like, options), output_folder("--output", folder)
    files = [place / f"{quote(name, safe='')}{'-layer' * (name == 'labels')}.npy" for name in names]
    set_aside([*files, place / INDEX, place / "labels.npy"])
    _write_arrays(
        files, sum(map(len, sets)), (x for data in sets for x in net.feature_batches(data, names))
    )
    _write_index(place, sets)
    return files


def write_saliency(
    net: Net,
    paths: Paths,
    folder: AnyPath,
    *,
    of: str | None = None,
    label: str | None = None,
    maps: int = 100,
    **options: Any,
) -> Path:
    """gradients.npy and inputs.csv, and heat maps of the first examples. By default it follows
    the class that is `label`, or else the likeliest."""
    of = of or ("class" if net.output_shape[2:] == (1, 1) else "loss")
    wanted = None if label is None else int(naming.find_all([label], net.class_names)[0])
    if wanted is not None and (wanted < 0 or of != "class"):
        raise SettingError(
            f"--class {label}: with --of class, choose from {naming.listed(net.class_names)}"
        )
    sets = _read(net, paths, net if of == "loss" else None, options)
    if of == "loss" and (bare := [data.name for data in sets if data.y is None]):
        raise UnlabelledError(
            f"{bare[0]} has no labels, which the loss needs; give --of class or entropy"
        )
    streams = [(data, net.gradient_batches(data, wanted, of=of)) for data in sets]
    place, names = output_folder("--output", folder), picture_names(listing.HEAT_MAP)
    maps = maps if min(net.shape[1:]) > 1 else 0

    def batches() -> Iterator[list[NDArray[Any]]]:
        left = maps
        for data, stream in streams:
            first = 0
            for gradients in stream:
                rows = np.arange(first, first + min(left, len(gradients)))
                for name, example, gradient in zip(
                    data.inputs(rows), data.x[rows], gradients, strict=False
                ):
                    with replacing(place / names(name)) as file:
                        drawing.heat_map(example, gradient).save(file, "PNG")
                first, left = first + len(gradients), left - len(rows)
                yield [flattened(gradients)]

    set_aside([place / "gradients.npy", place / INDEX, place / "labels.npy"])
    _write_arrays([place / "gradients.npy"], sum(map(len, sets)), batches())
    _write_index(place, sets)
    return place / "gradients.npy"
