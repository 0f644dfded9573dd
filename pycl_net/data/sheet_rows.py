"""Find the rows of Arrow's columns of text that are no examples: empty, totals or run together."""

import functools
import re
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pycl_net.data import numerals
from pycl_net.errors import DataError

_TOTALS = r"(?i)(grand )?(totals?|sum|average|mean):?"
_FEWEST_SUMMED, _FEWEST_SEPARATORS, _FEW_ROWS = 4, 3, 20


def _filled(column: Any) -> NDArray[np.bool_]:
    import pyarrow.compute as pc

    return np.asarray(pc.binary_length(column).to_numpy() > 0)


def has_text(column: Any) -> bool:
    return bool(_filled(column).any())


def without_empty_rows(columns: list[Any]) -> list[Any]:
    if _filled(columns[0]).all():
        return columns
    filled = functools.reduce(np.logical_or, map(_filled, columns))
    return [column.filter(filled) for column in columns]


def ends_in_total(columns: list[Any], numbers: Callable[[int], NDArray[np.float64]] | None) -> bool:
    """By its label, or else by its `numbers`: each a sum or a mean, and at least one a sum."""
    cells = {n: cell for n, column in enumerate(columns) if (cell := column[-1].as_py())}
    words = [n for n, cell in cells.items() if not numerals.looks_numeric(cell)]

    def is_label(place: int) -> bool:
        return bool(0 < columns[place].index(cells[place]).as_py() == len(columns[place]) - 1)

    if any(n < 2 and re.fullmatch(_TOTALS, cells[n]) and is_label(n) for n in words):
        return True
    # In a short table, a full row of numbers may add up by chance.
    is_plain = len(cells) == len(columns) and not words
    if numbers is None or (is_plain and len(columns[0]) <= _FEW_ROWS):
        return False
    try:
        return (
            len(words) <= 1
            and _sum_up(numbers(n) for n in cells if n not in words)
            and all(map(is_label, words))
        )
    except DataError:  # whoever needs the column hears of that
        return False


def _sum_up(columns: Iterable[NDArray[np.float64]]) -> bool:
    stands_out = False
    for column in columns:
        last, above = column[-1], column[:-1][np.isfinite(column[:-1])]
        if len(above) < _FEWEST_SUMMED:
            return False
        # Cells are saved as they are shown, which may be rounded.
        if np.isclose(last, above.sum(), 1e-3, 0):
            stands_out |= bool(abs(last) > np.abs(above).max())
        elif not np.isclose(last, above.mean(), 1e-2, 0):
            return False
    return stands_out


def swallowing(columns: list[Any], separator: str, width: int) -> tuple[int, int] | None:
    """The row and column of a cell that two stray quotation marks have made of whole rows."""
    import pyarrow.compute as pc

    for place, column in enumerate(columns):
        if not (np.frombuffer(column.buffers()[2] or b"", np.uint8) == ord("\n")).any():
            continue
        breaks, separators = (pc.count_substring(column, x).to_numpy() for x in ("\n", separator))
        # Where some cells are real text of several lines, or many are alike, the others are too.
        fit = (separators == breaks * (width - 1))[breaks > 0].all()
        fit &= np.count_nonzero(breaks) <= max(2, len(column) / _FEW_ROWS)
        if fit and (suspect := (breaks > 0) & (separators >= _FEWEST_SEPARATORS)).any():
            return int(suspect.argmax()), place
    return None
