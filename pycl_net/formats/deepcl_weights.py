"""DeepCL's weights.dat: a header of 1,024 bytes with the position and the netdef, then floats.

Version 3 starts the floats with the normalisation's translate and scale, which version 1 lacks.
"""

import logging
import math
import struct
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pycl_net.atomic import Piece
from pycl_net.checks import reals
from pycl_net.errors import Error, NetError
from pycl_net.formats import deepcl_netdef
from pycl_net.formats.model import Model, Position
from pycl_net.layers import CrossEntropy, Input, Layer, Normalization, Score, Stack

logger = logging.getLogger("pycl_net")

_MAGIC = b"ClCn"
_HEADER = struct.Struct("<4s4i2f996s")
_LONGEST_CONFIGURATION = 800


@dataclass(frozen=True)
class Stored:
    path: Path
    netdef: str
    layers: list[Layer]
    position: Position
    """Its score has only the loss and the number right."""
    normalization: Normalization | None
    values: NDArray[np.float32]

    def model(self, input_shape: tuple[int, ...], otherwise: Normalization | None = None) -> Model:
        """`otherwise` stands in for the normalisation that version 1 lacks."""
        if not (normalization := self.normalization or otherwise):
            logger.warning("%s has version 1, with no normalisation: inputs go in raw", self.path)
        try:
            stack = Stack([Input(*input_shape), normalization or Normalization(0, 1), *self.layers])
        except Error as error:
            raise NetError(f"{self.path}, with the netdef {self.netdef}: {error}") from None
        sizes = [math.prod(parameter.shape) for parameter in stack.parameters.values()]
        if sum(sizes) != len(self.values):
            raise NetError(
                f"{self.path} holds {len(self.values):,} weights, but {self.netdef} has "
                f"{sum(sizes):,} for an input of {stack.input_shape}; the input is not the size "
                "that it was trained on, or the file is cut short"
            )
        arrays = np.split(self.values, np.cumsum(sizes))
        pairs = zip(stack.parameters.values(), arrays, strict=False)
        weights = {parameter.name: array.reshape(parameter.shape) for parameter, array in pairs}
        return Model(stack.layers, CrossEntropy(), None, 1, weights, self.position)


def recognises(path: Path) -> bool:
    try:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            return file.read(len(_MAGIC)) == _MAGIC
    except OSError as error:
        raise NetError(f"{path} cannot be read: {error.strerror}") from error


def read(path: Path) -> Stored:
    content = path.read_bytes()
    if len(content) < _HEADER.size + 8 or len(content) % 4:
        raise NetError(f"{path} is cut short, at {len(content):,} bytes; copy it again")
    _, version, epochs, batches, right, loss, _, text = _HEADER.unpack_from(content)
    if version not in (1, 3):
        raise NetError(f"{path} has DeepCL's version {version}, and only 1 and 3 can be read")
    # Older ones go on to name the training file.
    configuration = text.split(b"\0")[0].decode("latin-1").split(" trainFile=")[0]
    values = np.frombuffer(content, "<f4", offset=_HEADER.size)
    if not configuration.startswith("netDef=") or min(epochs, batches, right) < 0:
        raise NetError(f"{path} has a damaged header; copy it again")
    if not (np.isfinite(values).all() and math.isfinite(loss)):
        raise NetError(f"{path} holds numbers that are not finite, as after a run that diverged")
    netdef, normalization = configuration.removeprefix("netDef="), None
    if version == 3:
        normalization, values = Normalization(-float(values[0]), float(values[1])), values[2:]
    try:
        layers = deepcl_netdef.parse(netdef)
    except Error as error:
        raise NetError(f"{path}: {error}") from None
    position = Position(epochs, batches, Score(total_loss=loss, correct=right))
    return Stored(path, netdef, layers, position, normalization, values)


def encode(model: Model, *, version: int = 3, spelled: str | None = None) -> list[Piece]:
    """DeepCL resumes only if the netdef is `spelled` as on its command line."""
    if model.ensemble > 1:
        raise NetError(
            f"DeepCL's format holds one net, and this is an ensemble of {model.ensemble}"
        )
    if not isinstance(model.loss, CrossEntropy):
        raise NetError(f"DeepCL's format holds only classifiers, not a net with {model.loss!r}")
    stack = Stack(model.layers)
    layers, scaling = stack.layers[1:], [0.0, 1.0]
    if layers and isinstance(first := layers[0], Normalization):
        centres, scales = {*reals("centre", first.centre)}, {*reals("scale", first.scale)}
        # One with numbers for each channel stays among the layers, and is refused there.
        if len(centres) == len(scales) == 1:
            layers, scaling = layers[1:], [-centres.pop(), scales.pop()]
    respelled = deepcl_netdef.spell(layers)
    configuration = f"netDef={spelled if spelled and spelled.isascii() else respelled}".encode()
    if len(configuration) > _LONGEST_CONFIGURATION:
        raise NetError(f"DeepCL's format holds {_LONGEST_CONFIGURATION} characters of netdef")
    if version == 1:
        logger.warning("Version 1 leaves out the normalisation: translate %g, scale %g", *scaling)

    position = model.position or Position()
    counts = position.epochs, position.batches, round(position.score.correct)
    header = _HEADER.pack(_MAGIC, version, *counts, position.score.total_loss, 0, configuration)
    arrays = [model.weights[name].ravel() for name in stack.parameters]
    first_floats = np.array(scaling if version == 3 else [])
    return [header, np.concatenate([first_floats, *arrays], dtype="<f4").data]
