"""The ratios as a bar chart, with a panel for each report."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks.results import Report

_TITLES = {
    "train": "A training step",
    "predict": "Predicting a batch",
    "predict-one": "Predicting one example",
}


def draw(reports: Sequence[Report], path: Path) -> None:
    # With a fixed salt and no date, the same results give the same file.
    with matplotlib.rc_context({"svg.hashsalt": "pycl_net", "font.size": 9}):
        figure = Figure((8, 2.6 * len(reports)), layout="constrained")
        for number, report in enumerate(reports, 1):
            _panel(figure.add_subplot(len(reports), 1, number), report)
        figure.savefig(path, metadata={"Date": None})


def _panel(axes: Axes, report: Report) -> None:
    ratios = {result.workload.name: result.ratios() for result in report.results}
    pairings = report.pairings()
    places, width = np.arange(len(ratios)), 0.8 / len(pairings)
    for number, pairing in enumerate(pairings):
        device = "" if pairing.device == "default" else f"{pairing.device} "
        heights = [row.get(pairing, np.nan) for row in ratios.values()]
        label = f"{device}against {pairing.peer}"
        bars = axes.bar(places + number * width, heights, 0.92 * width, label=label)
        axes.bar_label(bars, fmt="%.1f", padding=2)
    axes.axhline(1, color="0.3", linewidth=0.8, linestyle="--", zorder=0)
    axes.set_xticks(places + (len(pairings) - 1) * width / 2, list(ratios))
    axes.set_ylabel("times as fast")
    axes.set_title(_TITLES[report.mode], loc="left", fontweight="bold")
    axes.margins(y=0.3)
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(axis="x", length=0)
    axes.legend(loc="upper right", frameon=False, ncols=2)
