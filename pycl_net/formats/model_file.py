"""The model file: safetensors, with the layers, loss and class names as JSON in its metadata."""

import dataclasses
import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from pycl_net.errors import Error, NetError
from pycl_net.formats.model import Model, Position
from pycl_net.layers import Layer, Loss, Score

FORMAT = "pycl_net"
VERSION = 1


def encode(model: Model) -> bytes:
    weights = {name: np.ascontiguousarray(array) for name, array in model.weights.items()}
    description = json.dumps(
        {
            "layers": [_describe(layer) for layer in model.layers],
            "loss": _describe(model.loss),
            "classes": model.classes,
            "ensemble": model.ensemble,
            "position": model.position and dataclasses.asdict(model.position),
        }
    )
    metadata = {
        "format": FORMAT,
        "version": str(VERSION),
        "model": description,
        "checksum": _checksum(description, weights),
    }
    return safetensors.numpy.save(weights, metadata)


def read_model(path: Path) -> Model:
    if not path.is_file():
        raise NetError(f"{path} is not a file; give a model that pycl-train or Net.save wrote")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            _check_version(metadata)
            weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        # The checksum covers the tensors' bytes, but not what type the header says they are.
        floats = all(array.dtype == np.float32 for array in weights.values())
        if not floats or metadata["checksum"] != _checksum(metadata["model"], weights):
            raise NetError("it has been damaged or altered since it was saved")
        model = json.loads(metadata["model"])
        layers = [_rebuild(layer, Layer) for layer in model["layers"]]
        loss, position = _rebuild(model["loss"], Loss), model["position"]
        if position is not None:
            position = Position(**position | {"score": Score(**position["score"])})
        return Model(layers, loss, model["classes"], model["ensemble"], weights, position)
    except Error as error:
        raise NetError(f"{path}: {error}") from None
    except OSError as error:
        raise NetError(f"{path} cannot be read: {error}") from error
    except (safetensors.SafetensorError, ValueError, TypeError, KeyError, RecursionError) as error:
        raise NetError(f"{path} is cut short or is not a pycl_net model ({error})") from error


def _check_version(metadata: Mapping[str, str]) -> None:
    if metadata.get("format") != FORMAT:
        raise NetError("it is a safetensors file, but not a pycl_net model")
    if int(metadata["version"]) > VERSION:
        raise NetError(
            f"it has format version {metadata['version']}, and this pycl_net reads up to "
            f"{VERSION}; upgrade pycl_net"
        )


def _checksum(description: str, weights: Mapping[str, NDArray[Any]]) -> str:
    checksum = zlib.crc32(description.encode())
    for name in sorted(weights):
        checksum = zlib.crc32(weights[name].data, zlib.crc32(name.encode(), checksum))
    return f"crc32:{checksum:08x}"


def _describe(part: Layer | Loss) -> dict[str, Any]:
    return {"kind": type(part).__name__, **dataclasses.asdict(part)}


def _kinds(base: type[object]) -> dict[str, type]:
    """Every subclass, a user's own included, by name. Ours win a clash, being defined first."""
    found: dict[str, type] = {}
    for kind in base.__subclasses__():
        found = _kinds(kind) | {kind.__name__: kind} | found
    return {name: kind for name, kind in found.items() if not name.startswith("_")}


def _rebuild(description: Mapping[str, Any], base: type) -> Any:
    settings = dict(description)
    kind, kinds = settings.pop("kind"), _kinds(base)
    if kind not in kinds:
        raise NetError(f"it needs {kind!r}, which is not defined; import it or upgrade pycl_net")
    return kinds[kind](**settings)
