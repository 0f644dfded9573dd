"""Choose among the formats of nets: by content to read, and by suffix to write."""

import importlib
from pathlib import Path
from typing import Any

from pycl_net.atomic import Piece, write_atomically
from pycl_net.errors import NetError
from pycl_net.formats import deepcl_weights, model_file
from pycl_net.formats.model import Model

SUFFIXES = ".safetensors", ".onnx", ".dat"


def _onnx(path: Path) -> Any:
    try:
        return importlib.import_module("pycl_net.formats.onnx")
    except ImportError as error:
        raise NetError(
            f"{path}: ONNX needs a package that is missing ({error.name}); "
            "run `pip install onnx`, or install pycl-net with its `onnx` extra"
        ) from None


def is_onnx(path: Path) -> bool:
    """Its first field is the version of the format, where safetensors has a length and a brace."""
    if deepcl_weights.recognises(path) or not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(9)
    return start[8:] != b"{" and (start[:1] == b"\x08" or path.suffix.lower() == ".onnx")


def needs_input_shape(path: Path) -> bool:
    return deepcl_weights.recognises(path)


def read(path: Path, input_shape: tuple[int, ...] | None = None) -> Model:
    """`input_shape` is for a file that does not say what it is."""
    if is_onnx(path):
        model: Model = _onnx(path).read(path, input_shape)
        return model
    if not needs_input_shape(path):
        return model_file.read_model(path)
    if input_shape is None:
        raise NetError(
            f"{path} is DeepCL's, and does not say how large its input is; "
            "give that, as with --input 1x28x28 (input_shape=)"
        )
    return deepcl_weights.read(path).model(input_shape)


def is_foreign(path: Path) -> bool:
    """Whether the name asks for a format that cannot hold every net."""
    return path.suffix.lower() in SUFFIXES[1:]


def encode(path: Path, model: Model) -> list[Piece]:
    if not is_foreign(path):
        return model_file.encode(model)
    encoder = _onnx(path).encode if path.suffix.lower() == ".onnx" else deepcl_weights.encode
    try:
        return list(encoder(model))
    except NetError as error:
        raise NetError(f"{path}: {error}; save it as .safetensors") from None


def write(path: Path, model: Model) -> None:
    write_atomically(path, *encode(path, model))
