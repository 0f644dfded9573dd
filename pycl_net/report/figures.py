"""An epoch's or an evaluation's figures as lines of text."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pycl_net.text import aligned
from pycl_net.training import Epoch

_MOST_CLASSES, _WORST_SHOWN = 20, 10
_LONGEST_NAME = 30


def number(name: str, value: float) -> str:
    if re.search(r"(accuracy|top\d+)$", name):
        return f"{value:.2%}"
    if 0 < abs(value) < 0.001:
        return f"{value:.1e}"
    return f"{value:.4f}" if abs(value) < 1000 else f"{value:.6g}"


def one_line(name: str, figures: Mapping[str, Any]) -> str:
    numbers = (
        f"{x} {number(x, value)}" for x, value in figures.items() if isinstance(value, float)
    )
    return f"{name} {', '.join(numbers)}"


def epoch_lines(record: Epoch, epochs: int, names: Sequence[str]) -> Iterator[str]:
    sets: dict[str, dict[str, Any]] = {}
    for key, value in record.items():
        if value is not None and (found := re.fullmatch(r"(train|validation\d*)_(.+)", key)):
            sets.setdefault(found[1], {})[found[2]] = value
    start = f"Epoch {record['epoch']:>{len(str(epochs))}}/{epochs}"
    yield "   ".join([start, *map(one_line, sets, sets.values()), f"{record['seconds']:.2f} s"])
    for name, figures in sets.items():
        # Every detector's validation has its classes' figures, which are shown once.
        wanted = "confusion" in figures or "train_classes" in record or record["epoch"] == epochs
        if wanted and (lines := list(tables(figures, names))):
            yield from (f"  {line}".rstrip() for line in [f"{name}:", *lines, ""])


def tables(figures: Mapping[str, Any], names: Sequence[str]) -> Iterator[str]:
    """Those of a confusion matrix or a detector. Of many classes, only the worst are listed."""
    names = [
        name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 3]}..." for name in names
    ]
    if confusion := figures.get("confusion"):
        columns = {"precision": "Precision", "recall": "Recall", "iou": "IoU"}
        means = [f"{confusion[f'mean_{key}']:.1%}" for key in columns]
        yield from _by_class(confusion, "examples", columns, means, names)
        yield ""
        yield from _matrix(confusion, names)
    if classes := figures.get("classes"):
        means = [f"{figures[key]:.1%}" for key in ("map50", "map")]
        yield from _by_class(
            classes, "boxes", {"ap50": "AP 0.5", "ap": "AP 0.5-0.95"}, means, names
        )


def _by_class(
    values: Mapping[str, Any],
    counted: str,
    columns: Mapping[str, str],
    means: list[str],
    names: Sequence[str],
) -> Iterator[str]:
    counts, shown, heading = values[counted], list(range(len(names))), "Class"
    if len(names) > _MOST_CLASSES:
        present = [n for n in shown if counts[n]]
        shown = sorted(present, key=values[[*columns][-1]].__getitem__)[:_WORST_SHOWN]
        heading = f"Worst of {len(present):,} classes"
    rows = [
        [
            names[n],
            f"{counts[n]:,}",
            *(f"{values[key][n]:.1%}" if counts[n] else "-" for key in columns),
        ]
        for n in shown
    ]
    table = [[heading, counted.title(), *columns.values()], *rows, ["Mean", "", *means]]
    return aligned(table, right=range(1, 5))


def _matrix(confusion: Mapping[str, Any], names: Sequence[str]) -> Iterator[str]:
    if len(names) > _MOST_CLASSES:
        rows = [
            [names[x], names[said], f"{n:,}"] for x, said, n in confusion["mistakes"][:_WORST_SHOWN]
        ]
        return aligned([["True", "Predicted", "Times"], *rows], right=(2,))
    # Long names would make it too wide, so the columns then go by the rows' numbers.
    short = sum(map(len, names)) <= 6 * len(names)
    heads = names if short else list(map(str, range(len(names))))
    sides = names if short else [f"{n} {name}" for n, name in enumerate(names)]
    rows = [[side, *map(str, row)] for side, row in zip(sides, confusion["matrix"], strict=True)]
    return aligned([["True \\ predicted", *heads], *rows], right=range(1, len(names) + 1))


def fold_lines(summary: Mapping[str, tuple[float, float]], folds: int) -> Iterator[str]:
    rows = [
        [name.replace("_", " "), number(name, mean), number(name, spread)]
        for name, (mean, spread) in summary.items()
        if name.startswith(("validation", "test"))
    ]
    return aligned([[f"Over {folds} folds", "Mean", "Standard deviation"], *rows], right=(1, 2))
