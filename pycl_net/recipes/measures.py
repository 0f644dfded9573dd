"""Measurers by the names that `--measure` takes."""

import re
from pathlib import Path

from pycl_net.data import Dataset
from pycl_net.errors import SettingError
from pycl_net.training import Measurer, measurers

MEASURES: dict[str, type[Measurer]] = {
    "loss": measurers.Loss,
    "accuracy": measurers.Accuracy,
    "mse": measurers.SquaredError,
    "mae": measurers.AbsoluteError,
    "confusion": measurers.Confusion,
    "map": measurers.AveragePrecision,
}
USUAL = {"classify": "confusion", "multilabel": "mae", "regress": "mse,mae", "detect": "map"}
"""For `pycl-net evaluate`."""


def make_measurers(text: str | None, data: Dataset, outputs: Path | None) -> list[Measurer]:
    """`outputs` is the file for the measure of that name, or None if it is not to be written."""
    found: list[Measurer] = []
    for name in dict.fromkeys(word.strip().lower() for word in (text.split(",") if text else ())):
        if top := re.fullmatch(r"top-?([0-9]{1,9})", name):
            found.append(measurers.TopK(data, int(top[1])))
        elif name == "outputs":
            found.append(Measurer(data) if outputs is None else measurers.Outputs(data, outputs))
        elif name in MEASURES:
            found.append(MEASURES[name](data))
        else:
            raise SettingError(
                f"--measure {text}: there is no measure called {name!r}; "
                f"choose from {', '.join(MEASURES)}, outputs, and topK as in top5"
            )
    return found
