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

_CLEAR = (
    *("%Y-%m-%d", "%Y-%b-%d", "%d-%b-%y", "%d-%b-%Y", "%b-%d-%y", "%b-%d-%Y"),
    *("%Y-%m", "%m-%Y", "%b-%Y"),
)
_CLOCKS = "%H:%M", "%H:%M:%S", "%I:%M%p", "%I:%M:%S%p"
_PART = "(?:[0-9]{1,4}|(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6})"
_FORM = (
    "(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    f"(?P<day>{_PART}(?:[-/., ]+{_PART}){{1,2}})"
    "(?:[t, ]+(?P<clock>[0-9]{1,2}(?::[0-9]{2}){1,2})(?:[.,][0-9]+)?[ \u202f]?(?P<half>[ap]m)?"
    " ?(?:[-+][0-9:]{2,5})? ?[a-z]{0,4})?$"
)
_PLACEHOLDERS = "(?i)^(nat$|0000-00-00|0001-01-01|9999-12-31)"
"""What pandas and databases write for no date."""
_SECONDS, _CENTURY = 86_400, 36_525
_YEAR_1000, _YEAR_1800, _YEAR_2050, _YEAR_2200 = (
    (x - 1970) * YEAR for x in (1000, 1800, 2050, 2200)
)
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


def _is_gap(cells: Any) -> NDArray[np.bool_]:
    import pyarrow.compute as pc

    stands_in = pc.match_substring_regex(cells, _PLACEHOLDERS).to_numpy(zero_copy_only=False)
    return np.asarray(is_gap(cells) | stands_in)


def looks_dated(cells: Any) -> bool:
    """Whether nine in ten of an Arrow column's first cells are likely dates, in any order."""
    first = cells if _is_gap(cells[:_SAMPLE]).all() else cells[:_SAMPLE]
    first = first.filter(~_is_gap(first))[:_SAMPLE]
    if 2 * sum(bool(re.match(_FORM, cell)) for cell in first.to_pylist()) <= len(first):
        return False
    readings = (parse(first, order, None).days for order in ORDERS)
    return any(((days > _YEAR_1800) & (days < _YEAR_2200)).mean() >= 0.9 for days in readings)


def parse(cells: Any, named: str | None, usual: str | None) -> Dates:
    """`named` is the order that the user gave, and `usual` the one for cells that do not tell.

    Time zones are dropped, so times stay local.
    """
    import pyarrow.compute as pc

    parts, gaps = pc.extract_regex(cells, _FORM), _is_gap(cells)
    day, clock, half = (pc.struct_field(parts, [number]).fill_null("") for number in range(3))
    written = pc.if_else(gaps, "", day).dictionary_encode()
    rows = written.indices.to_numpy()
    readings = _readings(written.dictionary, named, usual)
    order = usual if usual in readings else next(iter(readings))
    differing = np.any([abs(days - readings[order]) > 0 for days in readings.values()], 0)
    if order != usual and differing.any():
        raise AmbiguousError(int(differing[rows].argmax()))

    times = pc.binary_join_element_wise(clock, half, "").dictionary_encode()
    within = _days(times.dictionary, _CLOCKS)
    within[pc.equal(times.dictionary, "").to_numpy(zero_copy_only=False)] = 0
    days = readings[order][rows] + within[times.indices.to_numpy()] % 1
    return Dates(days, np.isnan(days) & ~gaps, order if len(readings) == 1 else None)


def _readings(written: Any, named: str | None, usual: str | None) -> dict[str | None, Any]:
    """The days by each order that fits best; or under None, if the cells need no order."""
    import pyarrow.compute as pc

    # C's reader would take the last digit of a version, such as 1.2.3, for a year.
    bare = pc.replace_substring_regex(written, "[/., -]+", "-")
    bare = pc.replace_substring_regex(bare, r"^\w{1,3}-\w+-\d$", "")
    bare = pc.replace_substring_regex(bare, r"(?i)sept\b", "sep")
    clear = _days(bare, _CLEAR)
    if not (example := next(filter(None, written.filter(np.isnan(clear)).to_pylist()), None)):
        return {None: clear}
    # Those who write points do not put the month first.
    likely = ["dmy", *["mdy"] * ("." not in example), usual or "ymd"]
    found = {x: np.fmin(clear, _days(bare, ORDERS[x])) for x in ([named] if named else likely)}
    counts = {order: np.isfinite(days).sum() for order, days in found.items()}
    best: dict[str | None, Any] = {x: found[x] for x in found if counts[x] == max(counts.values())}
    # Most short years could be days too, but days that are taken for years scatter the dates.
    spans = {order: np.ptp(days[np.isfinite(days)].tolist() or 0) for order, days in best.items()}
    if usual != "ymd" and len(best) > 1 and spans.get("ymd") == max(spans.values()):
        del best["ymd"]
    return best


def _days(texts: Any, formats: Iterable[str]) -> NDArray[np.float64]:
    """By the first of the formats that each fits. Short years run from 1950 to 2049."""
    import pyarrow.compute as pc

    days = np.full(len(texts), np.nan)
    for form in formats:
        moments = pc.strptime(texts, form, "s", error_is_null=True)
        found = moments.cast("int64").to_numpy(zero_copy_only=False) / _SECONDS
        if "%d" in form:
            # Older releases of Arrow take 31 February for 3 March.
            place, day = form.split("-").index("%d"), pc.day(moments).to_numpy(zero_copy_only=False)
            early = np.flatnonzero(day <= 3)
            written = [int(x.split("-")[place]) for x in texts.take(early).to_pylist()]
            found[early[day[early] != written]] = np.nan
        if "%y" in form:
            found[found > _YEAR_2050] -= _CENTURY
        # C's reader takes any number for a year of four digits.
        days = np.where(np.isnan(days) & (found > _YEAR_1000), found, days)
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
