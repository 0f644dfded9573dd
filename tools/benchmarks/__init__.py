"""The parts of tools/bench."""

import sys
from pathlib import Path

# PyTorch's side is the reference that the tests check against.
sys.path.append(str(Path(__file__).resolve().parents[2] / "tests"))
