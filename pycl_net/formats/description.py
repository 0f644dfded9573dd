"""All of a model but its arrays, as JSON."""

import dataclasses
import json
import zlib
from collections.abc import Iterable, Mapping
from typing import Any

from pycl_net.atomic import Piece
from pycl_net.data import Preparation
from pycl_net.errors import NetError
from pycl_net.formats.model import Model, Position, Progress
from pycl_net.layers import Layer, Loss, Score

LONGEST = 1 << 26
PROGRESS = "progress/"
"""What starts the names of a checkpoint's further arrays."""
MALFORMED = ValueError, TypeError, KeyError, AttributeError, RecursionError
"""What reading a wrong description may raise, besides an `Error`."""


def describe(model: Model) -> str:
    return json.dumps(
        {
            "layers": [describe_part(layer) for layer in model.layers],
            "loss": describe_part(model.loss),
            "classes": model.classes,
            "ensemble": model.ensemble,
            "position": model.position and dataclasses.asdict(model.position),
            "preparation": model.preparation and describe_part(model.preparation),
            "progress": model.progress and model.progress.notes,
        },
        default=lambda value: value.tolist() if hasattr(value, "tolist") else repr(value),
    )


def rebuild(description: str, arrays: Mapping[str, Any]) -> Model:
    if len(description) > LONGEST:
        raise NetError(f"its description has over {LONGEST:,} characters, which is the limit")
    model, weights, progress = json.loads(description), dict(arrays), None
    if (position := model["position"]) is not None:
        position = Position(**position | {"score": Score(**position["score"])})
    # Version 1 has neither of these.
    if (preparation := model.get("preparation")) is not None:
        preparation = _rebuild_part(preparation, _kinds(Preparation))
    if (notes := model.get("progress")) is not None:
        further = [name for name in arrays if name.startswith(PROGRESS)]
        progress = Progress({x.removeprefix(PROGRESS): weights.pop(x) for x in further}, notes)
    kinds = _kinds(Layer)
    layers = [_rebuild_part(layer, kinds) for layer in model["layers"]]
    loss, classes = _rebuild_part(model["loss"], _kinds(Loss)), model["classes"]
    return Model(layers, loss, classes, model["ensemble"], weights, position, preparation, progress)


def checksum(description: str, pieces: Iterable[Piece]) -> str:
    total = zlib.crc32(description.encode())
    for piece in pieces:
        total = zlib.crc32(piece, total)
    return f"crc32:{total:08x}"


def describe_part(part: Layer | Loss | Preparation) -> dict[str, Any]:
    return {"kind": type(part).__name__, **dataclasses.asdict(part)}


def _kinds(base: type[object]) -> dict[str, type]:
    """Every subclass, a user's own included, by name. Ours win a clash, being defined first."""
    found: dict[str, type] = {}
    for kind in base.__subclasses__():
        found = _kinds(kind) | {kind.__name__: kind} | found
    return {name: kind for name, kind in found.items() if not name.startswith("_")}


def _rebuild_part(description: Mapping[str, Any], kinds: Mapping[str, type]) -> Any:
    settings = dict(description)
    if (kind := settings.pop("kind")) not in kinds:
        raise NetError(f"it needs {kind!r}, which is not defined; import it or upgrade pycl_net")
    return kinds[kind](**settings)
