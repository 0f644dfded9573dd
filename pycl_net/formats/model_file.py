"""The model file, and the checkpoint: safetensors, with a description in its metadata."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
from numpy.typing import NDArray

from pycl_net.atomic import Piece
from pycl_net.errors import Error, NetError
from pycl_net.formats.description import MALFORMED, PROGRESS, checksum, describe, rebuild
from pycl_net.formats.model import Model

FORMAT = "pycl_net"
VERSION = 2


def encode(model: Model) -> list[Piece]:
    """safetensors' own writer would copy the arrays twice, or else manage the file itself."""
    further = model.progress.arrays if model.progress else {}
    arrays = {**model.weights, **{PROGRESS + name: array for name, array in further.items()}}
    arrays = {name: np.ascontiguousarray(array, "<f4") for name, array in arrays.items()}
    description = describe(model)
    metadata = {
        "format": FORMAT,
        "version": str(VERSION),
        "model": description,
        "checksum": _checksum(description, arrays),
    }
    header: dict[str, Any] = {"__metadata__": metadata}
    end = 0
    for name, array in arrays.items():
        start, end = end, end + array.nbytes
        header[name] = {"dtype": "F32", "shape": array.shape, "data_offsets": [start, end]}
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)  # so that the floats are aligned
    return [len(text).to_bytes(8, "little"), text, *(array.data for array in arrays.values())]


def read_model(path: Path) -> Model:
    if not path.is_file():
        raise NetError(
            f"{path} is not a file; give a model that pycl-train or Net.save wrote. "
            "A published one's name goes to --pretrained, or to pycl_net.pretrained"
        )
    try:
        with safetensors.safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            _check_version(metadata)
            weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        # The checksum covers the tensors' bytes, but not what type the header says they are.
        floats = all(array.dtype == np.float32 for array in weights.values())
        if not floats or metadata["checksum"] != _checksum(metadata["model"], weights):
            raise NetError("it has been damaged or altered since it was saved")
        return rebuild(metadata["model"], weights)
    except Error as error:
        raise NetError(f"{path}: {error}") from None
    except OSError as error:
        raise NetError(f"{path} cannot be read: {error}") from error
    except (safetensors.SafetensorError, *MALFORMED) as error:
        raise NetError(f"{path} is cut short or is not a pycl_net model ({error})") from error


def _check_version(metadata: Mapping[str, str]) -> None:
    if metadata.get("format") != FORMAT:
        raise NetError(
            "it is a safetensors file, but not a pycl_net model; "
            "for one of timm's, give its folder to --pretrained"
        )
    if int(metadata["version"]) > VERSION:
        raise NetError(
            f"it has format version {metadata['version']}, and this pycl_net reads up to "
            f"{VERSION}; upgrade pycl_net"
        )


def _checksum(description: str, weights: Mapping[str, NDArray[Any]]) -> str:
    pieces = (piece for name in sorted(weights) for piece in (name.encode(), weights[name].data))
    return checksum(description, pieces)
