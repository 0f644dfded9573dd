"""Choose among the formats of nets: by content to read, and by suffix to write."""

from pathlib import Path

from pycl_net.atomic import write_atomically
from pycl_net.errors import NetError
from pycl_net.formats import deepcl_weights, model_file
from pycl_net.formats.model import Model


def needs_input_shape(path: Path) -> bool:
    return deepcl_weights.recognises(path)


def read(path: Path, input_shape: tuple[int, ...] | None = None) -> Model:
    """`input_shape` is for a file that does not say what it is."""
    if not needs_input_shape(path):
        return model_file.read_model(path)
    if input_shape is None:
        raise NetError(
            f"{path} is DeepCL's, and does not say how large its input is; "
            "give that, as with --input 1x28x28 (input_shape=)"
        )
    return deepcl_weights.read(path).model(input_shape)


def asks_for_deepcl(path: Path) -> bool:
    return path.suffix.lower() == ".dat"


def encode(path: Path, model: Model) -> bytes:
    if not asks_for_deepcl(path):
        return model_file.encode(model)
    try:
        return deepcl_weights.encode(model)
    except NetError as error:
        raise NetError(f"{path}: {error}; save it as .safetensors") from None


def write(path: Path, model: Model) -> None:
    write_atomically(path, encode(path, model))
