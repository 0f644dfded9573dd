"""Choose the reader for a path from its content. A new format is a module and a row of READERS."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from pycl_net.atomic import as_path
from pycl_net.data import (
    annotations,
    cifar,
    folders,
    idx,
    image_lists,
    images,
    kgsgo,
    listing,
    manifest,
    norb,
    numpy_files,
    pictures,
    set_folders,
    sheet_targets,
    sheets,
    tables,
)
from pycl_net.data.conforming import conform
from pycl_net.data.dataset import Dataset
from pycl_net.data.files import COPY_AGAIN, open_content, reporting_errors
from pycl_net.data.loader import in_memory
from pycl_net.data.on_demand import OnDemand
from pycl_net.data.preparation import TablePreparation
from pycl_net.data.request import (
    DEFAULT_MEMORY,
    SHEET_OPTIONS,
    TABLE_OPTIONS,
    AnyPath,
    Budget,
    Request,
)
from pycl_net.errors import DataError, UnlabelledError

logger = logging.getLogger("pycl_net")

_START_BYTES = 1 << 16
Load = Callable[[Request], Dataset]


class Reader(NamedTuple):
    name: str
    recognises: Callable[[bytes], bool]  # Given the start of the content, after any gunzip.
    read: Callable[[Path, Request], Dataset]


class Splits(NamedTuple):
    train: Dataset
    validate: Dataset | None = None
    test: Dataset | None = None


def _read_image(path: Path, request: Request) -> Dataset:
    if request.labels:
        raise UnlabelledError(f"{path} is one image; give a folder of them, or a list")
    return images.read_images([str(path)], str(path), request)


READERS = (
    Reader("IDX", idx.recognises, idx.read),
    Reader("NORB", norb.recognises, norb.read),
    Reader("kgsgo v2", kgsgo.recognises, kgsgo.read),
    Reader("DeepCL's JPEG list", manifest.recognises, manifest.read),
    Reader(".npy", numpy_files.is_array, numpy_files.read_array),
    Reader(".npz", numpy_files.is_archive, numpy_files.read_archive),
    Reader("an image", pictures.recognises, _read_image),
)
"""Those that a file's start identifies. CIFAR's batches and text are tried after them."""


def load_dataset(path: AnyPath, *, memory: int = DEFAULT_MEMORY, **options: Any) -> Dataset:
    """Load a file or folder of any known kind. The options are the fields of `Request`.

    Of one that holds sets to train, validate and test on, this is the first.
    """
    try:
        return read_one(as_path(path), Request(budget=Budget(memory), **options))
    except UnlabelledError as error:
        error.add_note("To predict, load it with labels=False.")
        raise


def load_splits(path: AnyPath, *, memory: int = DEFAULT_MEMORY, **options: Any) -> Splits:
    """`load_dataset` for all the sets that a folder, a .npz or a data.yaml holds."""
    return read_splits(as_path(path), Request(budget=Budget(memory), **options))


def read_one(path: Path, request: Request) -> Dataset:
    parts = _parts(path, request) if request.labels or not path.is_dir() else {}
    if len(parts) > 1 and request.like is not None:
        if path.is_dir() or "test" not in parts:
            raise DataError(
                f"{path} holds several sets, to {', '.join(parts)} on; give one of them"
            )
        logger.warning("%s holds several sets, and this is the one to test on", path)
        return finish(parts["test"](request), request)
    if len(parts) > 1:
        logger.warning("%s holds several sets, and this is the one to train on", path)
    return finish(parts.get("train", partial(_read, path))(request), request)


def read_splits(path: Path, request: Request, *, validate: bool = True) -> Splits:
    parts = _parts(path, request)
    found = {"train": finish(parts.pop("train", partial(_read, path))(request), request)}
    request = replace(request, like=found["train"])
    for role, load in parts.items():
        try:
            if validate or role == "test":
                found[role] = finish(load(request), request)
        except UnlabelledError as error:
            if role != "test":
                raise
            logger.warning("The test set will not be scored: %s", error)
    return Splits(**found)


def finish(data: Dataset, request: Request) -> Dataset:
    """Bring a set into memory if it fits, and make it match what it is to be like."""
    if data.origin is None:
        request.refuse((*SHEET_OPTIONS, *TABLE_OPTIONS, "skip_broken"), data.name)
        if isinstance(data.x, OnDemand) and data.x.steady:
            x = replace(
                data.x, workers=data.x.workers if request.workers is None else request.workers
            )
            fits = not request.on_demand and request.budget.take(1, x.nbytes)
            data = data.changed(x=in_memory(x) if fits or request.on_demand is False else x)
        data = images.resized(data, request)
    return data if request.like is None else conform(data, request.like)


def _parts(path: Path, request: Request) -> dict[str, Load]:
    """How to load each set, if the path holds some for several uses."""
    with reporting_errors(path):
        is_folder = path.is_dir()
    if is_folder and (batches := cifar.batches(path)):
        return {
            role: partial(
                lambda paths, name, _: cifar.read_all(paths, name), paths, f"{path} ({role})"
            )
            for role, paths in batches.items()
        }
    if is_folder:
        return {role: partial(_read, part) for role, part in set_folders.find(path).items()}
    if annotations.is_description(path):

        def described(part: Path, request: Request) -> Dataset:
            return _read(part, replace(request, task="detect", labels=request.labels and path))

        found = annotations.described_parts(path, request.encoding)
        return {role: partial(described, part) for role, part in found.items()}
    if numpy_files.is_archive(_start(path)):
        roles = numpy_files.roles(path)
        return {role: partial(numpy_files.read_archive, path, role=role) for role in roles}
    return {}


def _start(path: Path) -> bytes:
    with open_content(path) as content:
        return content.read(_START_BYTES)


def _read(path: Path, request: Request) -> Dataset:
    if path.is_dir():
        request.refuse((*SHEET_OPTIONS, *TABLE_OPTIONS), f"the folder {path}")
        if request.task == "detect" and request.labels:
            return annotations.read(listing.some_image_files(path), path, request)
        return folders.read(path, request)
    if not (start := _start(path)):
        raise DataError(f"{path} is empty; {COPY_AGAIN}")
    for reader in READERS:
        if reader.recognises(start[:1024]):
            return reader.read(path, request)
    if cifar.recognises(start, path):
        return cifar.read_all([path], str(path))
    if pictures.has_image_suffix(path.name):
        return _read_image(path, request)
    if sheets.recognises(start) or request.encoding:
        return _read_sheet(path, request)
    raise DataError(
        f"{path} is not in a known format: it starts with {start[:16]!r}; give a folder of images, "
        f"CSV, CIFAR's batches, {', '.join(reader.name for reader in READERS)}"
    )


def _read_sheet(path: Path, request: Request) -> Dataset:
    known = [*image_lists.USUAL_NAMES, *sheet_targets.USUAL_NAMES[:-1]]
    if (
        isinstance(request.target, str)
        and not request.target.lstrip("-").replace(",", "").isdigit()
    ):
        known = [request.target, *request.target.split(",")]
    table = request.preparation if isinstance(request.preparation, TablePreparation) else None
    if table and table.headed:
        known = [name for name in table.layout if not name.isdigit()]
    sheet = sheets.Sheet(path, request, known)
    column = None if table else image_lists.path_column(sheet, request)
    if column is None:
        return tables.read_table(sheet, request)
    return image_lists.read_list(sheet, column, request)


def holds_data(path: Path) -> bool:
    """Whether a file is in one of the formats that its content identifies."""
    start = _start(path)
    return any(reader.recognises(start[:1024]) for reader in READERS)
