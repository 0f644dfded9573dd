"""Results as text."""

from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Column, Table

from benchmarks.contenders import OURS
from benchmarks.results import Report, Result


def print_result(result: Result) -> None:
    rows = [
        (
            f"{timing.library}, {timing.setting}",
            f"{timing.best_seconds * 1e3:.3f}",
            f"{timing.median_seconds * 1e3:.3f}",
            f"{timing.peak_bytes / 1e6:.0f}" if timing.peak_bytes else "",
        )
        for timing in result.timings
    ]
    title = f"{result.workload.name}, batch {result.workload.batch_size}"
    _print([title, "best ms", "median ms", "peak MB"], rows)
    for timing in result.timings:
        if total := sum(seconds for _, seconds in timing.profile):
            kernels = [
                (label, f"{seconds * 1e3:.3f}", f"{seconds / total:.1%}")
                for label, seconds in [*timing.profile, ("all, one at a time", total)]
            ]
            _print([f"kernels, {timing.setting}", "best ms", "share"], kernels)


def print_summary(report: Report) -> None:
    ratios = {result.workload.name: result.ratios() for result in report.results}
    if len(ratios) > 1 and (means := report.means()):
        ratios["geometric mean, convolutional"] = means
    pairings = report.pairings()
    headings = [f"{device} / {peer}" for device, peer in pairings]
    rows = [
        (name, *(f"{row[key]:.2f}x" if key in row else "" for key in pairings))
        for name, row in ratios.items()
    ]
    _print([f"speed, {report.mode}", *headings], rows)
    descriptions = {
        timing.setting if timing.library == OURS else timing.library: timing.description
        for timing in report.results[0].timings
    }
    for name, description in descriptions.items():
        print(f"{name}: {description}")


def _print(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    numbers = (Column(heading, justify="right") for heading in headings[1:])
    table = Table(headings[0], *numbers, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*row)
    Console(width=140, markup=False).print(table, "")
