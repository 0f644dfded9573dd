"""Dates and times as people and spreadsheets write them, in days since 1970."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pycl_net.data.numerals import AmbiguousError, is_gap

ORDERS = {
    "dmy": ("%d-%m-%y", "%d-%m-%Y"),
    "mdy": ("%m-%d-%y", "%m-%d-%Y"),
    "ymd": ("%y-%m-%d",),
}
YEAR, WEEK, DAY = 365.2425, 7.0, 1.0

_CLEAR = "%Y-%m-%d", "%Y-%m", "%d-%b-%y", "%d-%b-%Y", "%b-%d-%y", "%b-%d-%Y", "%b-%Y", "%m-%Y"
_CLOCKS = "%H:%M", "%H:%M:%S", "%I:%M%p", "%I:%M:%S%p"
_PART = "([0-9]{1,4}|[a-z]{3,9})"
_FORM = (
    f"(?i)^(?P<day>{_PART}([-/., ]+{_PART}){{1,2}})"
    "([t, ]+(?P<clock>[0-9]{1,2}(:[0-9]{2}){1,2})([.,][0-9]+)? ?(?P<half>[ap]m)?"
    " ?(z|utc|gmt|[-+][0-9:]{2,5})?)?$"
)
# Arrow takes no group without a name.
_FORM = re.sub(r"\((?!\?)", "(?:", _FORM)
_SECONDS = 86_400
_EARLIEST = -354_000
"""The year 1000. C's reader takes any number for a year of four digits."""
_SAMPLE = 200
_ALIKE = 0.95
"""The cosine of phases that hardly differ."""


class Dates(NamedTuple):
    days: NDArray[np.float64]
    """NaN where there is none."""
    text: NDArray[np.bool_]
    """Where there is something else."""
    order: str | None
    """Of day, month and year, if the cells needed one."""


def looks_dated(cells: Any) -> bool:
    """Whether nine in ten of an Arrow column's first cells are dates, in any order."""
    first = cells.filter(~is_gap(cells)) if is_gap(cells[:_SAMPLE]).all() else cells
    first = first[:_SAMPLE].filter(~is_gap(first[:_SAMPLE]))
    if 2 * sum(bool(re.match(_FORM, cell)) for cell in first.to_pylist()) <= len(first):
        return False
    return any(parse(first, order, None).text.mean() <= 0.1 for order in ORDERS)


def parse(cells: Any, named: str | None, usual: str | None) -> Dates:
    """`named` is the order that the user gave, and `usual` the one for cells that do not tell.

    Time zones are dropped, so times stay local.
    """
    import pyarrow.compute as pc

    parts = pc.extract_regex(cells, _FORM)
    day, clock, half = (pc.struct_field(parts, [number]).fill_null("") for number in range(3))
    written = day.dictionary_encode()
    rows, bare = (
        written.indices.to_numpy(),
        pc.replace_substring_regex(written.dictionary, "[/., -]+", "-"),
    )
    # C's reader would take the last digit of a version, such as 1.2.3, for a year.
    bare = pc.replace_substring_regex(bare, r"^\w{1,3}-\w+-\d$", "")
    clear = _days(bare, _CLEAR)
    first = next((x for x in written.dictionary.filter(np.isnan(clear)).to_pylist() if x), "")
    readings = {
        order: np.where(np.isnan(clear), _days(bare, ORDERS[order]), clear)
        for order in ([named] if named else _possible(first))
    }
    most = max(np.isfinite(days).sum() for days in readings.values())
    order, *rivals = (x for x, days in readings.items() if np.isfinite(days).sum() == most)
    differing = np.any([abs(readings[x] - readings[order]) > 0 for x in [order, *rivals]], 0)
    if differing.any():
        if usual not in (order, *rivals):
            raise AmbiguousError(int(differing[rows].argmax()))
        order = str(usual)

    times = pc.binary_join_element_wise(clock, half, "").dictionary_encode()
    within = _days(times.dictionary, _CLOCKS)
    within[pc.equal(times.dictionary, "").to_numpy(zero_copy_only=False)] = 0
    days = readings[order][rows] + within[times.indices.to_numpy()] % 1
    needed = most > np.isfinite(clear).sum() and (differing.any() or not rivals)
    return Dates(days, np.isnan(days) & ~is_gap(cells), order if needed else None)


def _possible(example: str) -> list[str]:
    """Those who write points put the day first, and a short year leads only with dashes."""
    if "." in example:
        return ["dmy"]
    return list(ORDERS) if "-" in example else ["dmy", "mdy"]


def _days(texts: Any, formats: Iterable[str]) -> NDArray[np.float64]:
    """By the first of the formats that each fits."""
    import pyarrow.compute as pc

    days = np.full(len(texts), np.nan)
    for form in formats:
        seconds = pc.strptime(texts, form, "s", error_is_null=True).cast("int64")
        found = seconds.to_numpy(zero_copy_only=False) / _SECONDS
        days = np.where(np.isnan(days) & (found > _EARLIEST), found, days)
    return days


def cycles(days: NDArray[np.float64]) -> tuple[float, ...]:
    """The periods that these days cover at least twice, and not always at the same point."""
    span = np.ptp(days) if days.size else 0
    return tuple(
        period
        for period in (YEAR, WEEK, DAY)
        if span >= 2 * period and np.cos(2 * np.pi / period * (days - days[0])).min() < _ALIKE
    )


def features(days: NDArray[np.float64], centre: float, periods: Iterable[float]) -> list[Any]:
    """The days from the centre, then the sine and cosine of each period's phase."""
    turns = (2 * np.pi / period * days for period in periods)
    return [days - centre, *(wave(turn) for turn in turns for wave in (np.sin, np.cos))]
