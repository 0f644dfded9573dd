"""What `tools/bench features` times for each feature."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

RANDOM = np.random.default_rng(0)


class Case(NamedTuple):
    """`command` does the same from a shell, in the case's folder."""

    ours: Callable[[], object]
    theirs: Callable[[], object]
    command: str | None = None


class Feature(NamedTuple):
    """`make` writes what is needed into a folder, at a multiple of the usual size."""

    make: Callable[[Path, int], Case]
    peer: str
    imports: str
    """What a script that used the peer would start with."""
