"""HTML from plain numbers and text, for notebooks and reports. All text is escaped."""

import functools
import itertools
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from mako.lookup import TemplateLookup

_COLOURS = "#2a78d6", "#e8710a", "#1a9e77", "#b04fc4", "#d63a55", "#8a7b00"
_MOST_POINTS = 500


@functools.cache
def _templates() -> TemplateLookup:
    return TemplateLookup(
        [str(Path(__file__).parent)], default_filters=["h"], strict_undefined=True
    )


def render(template: str, **values: Any) -> str:
    return str(_templates().get_template(f"{template}.mako").render(**values))


def table(rows: Sequence[Sequence[str]], caption: str, right: Sequence[int]) -> str:
    """The first row is the heading."""
    return render("table", rows=rows, caption=caption, right=right)


class Chart(NamedTuple):
    """Points and ticks are placed from 0 to 1, rightwards and upwards."""

    title: str
    lines: dict[str, list[tuple[float, float]]]
    last: dict[str, float]
    epochs: list[tuple[float, int]]
    levels: list[tuple[float, float]]


def curves(history: Sequence[Mapping[str, Any]]) -> str:
    """A chart for each figure, with a line for each set on which it was measured."""
    figures: dict[str, dict[str, str]] = {}
    for key, value in history[-1].items() if history else ():
        if isinstance(value, float) and key not in ("seconds", "learning_rate"):
            name, _, figure = key.rpartition("_")
            figures.setdefault(figure, {})[name] = key
    figures["learning rate"] = {"": "learning_rate"}
    shown = [*history[: -1 : math.ceil(len(history) / _MOST_POINTS) or 1], *history[-1:]]
    charts = [_chart(title, keys, shown) for title, keys in figures.items() if history]
    names = dict.fromkeys(name for keys in figures.values() for name in keys if name)
    colours = {"": _COLOURS[0], **dict(zip(names, itertools.cycle(_COLOURS)))}
    return render("curves", charts=charts, colours=colours)


def _chart(title: str, keys: Mapping[str, str], history: Sequence[Mapping[str, Any]]) -> Chart:
    series = {
        name: [(x["epoch"], x[key]) for x in history if math.isfinite(x.get(key, math.nan) or 0)]
        for name, key in keys.items()
    }
    levels = ticks([value or 0 for points in series.values() for _, value in points] or [0])
    low, height = levels[0], levels[-1] - levels[0]
    first, last = history[0]["epoch"], history[-1]["epoch"]
    span, stride = max(1, last - first), max(1, int(_round_step(max(1, last - first))))
    lines = {
        name: [((x - first) / span, ((y or 0) - low) / height) for x, y in points]
        for name, points in series.items()
    }
    epochs = range(math.ceil(first / stride) * stride, last + 1, stride)
    return Chart(
        title,
        lines,
        {name: history[-1][key] for name, key in keys.items()},
        [((epoch - first) / span, epoch) for epoch in epochs],
        [((level - low) / height, level) for level in levels],
    )


def ticks(values: Sequence[float]) -> list[float]:
    """A few round numbers, from at most the least of the values to at least the greatest."""
    step = _round_step((max(values) - min(values)) or abs(values[0]) or 1)
    low = math.floor(min(values) / step)
    return [level * step for level in range(low, max(low + 1, math.ceil(max(values) / step)) + 1)]


def _round_step(span: float) -> float:
    """1, 2 or 5 times a power of ten, which divides the span into at most five."""
    power = 10.0 ** math.floor(math.log10(span / 5))
    return next(factor * power for factor in (1, 2, 5, 10) if 5 * factor * power >= span)
