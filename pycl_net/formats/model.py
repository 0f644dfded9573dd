"""What a file holds of a net, whatever its format."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pycl_net.checks import whole
from pycl_net.data import Preparation
from pycl_net.layers import Layer, Loss, Score

LARGEST_ENSEMBLE = 32


@dataclass(frozen=True)
class Position:
    """How far training has come: whole epochs, then batches of the next, and their score."""

    epochs: int = 0
    batches: int = 0
    score: Score = field(default_factory=Score)

    def __str__(self) -> str:
        if self.batches:
            return f"at step {self.batches} of epoch {self.epochs + 1}"
        return f"after epoch {self.epochs}"


@dataclass(frozen=True)
class Progress:
    """What a checkpoint holds besides the net. The notes go into JSON."""

    arrays: Mapping[str, NDArray[np.float32]]
    notes: Mapping[str, Any]


@dataclass(frozen=True)
class Model:
    layers: Sequence[Layer]
    loss: Loss
    classes: Sequence[str] | None
    ensemble: int
    weights: Mapping[str, NDArray[np.float32]]
    position: Position | None = None
    preparation: Preparation | None = None
    progress: Progress | None = None

    def repeated(self, ensemble: int) -> "Model":
        """An ensemble whose members all start as this single net."""
        prefixes = member_prefixes(ensemble)
        copies = {prefix + name: x for prefix in prefixes for name, x in self.weights.items()}
        return replace(self, ensemble=ensemble, weights=copies)


def member_prefixes(ensemble: int) -> list[str]:
    """What the names of each member's weights start with."""
    count = whole("ensemble", ensemble, 1, LARGEST_ENSEMBLE)
    return [f"member{number}." for number in range(count)] if count > 1 else [""]
