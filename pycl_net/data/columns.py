"""What each of a sheet's columns holds, and the features that it gives."""

import logging
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pycl_net.data import copies, dates, naming
from pycl_net.data.on_demand import Rows
from pycl_net.data.preparation import Column
from pycl_net.data.request import Request
from pycl_net.data.sheets import Sheet
from pycl_net.errors import DataError

logger = logging.getLogger("pycl_net")

MOST_CATEGORIES = 256
_FEW_CATEGORIES = 20
_MISSING, _NEW = "missing values are filled in", "rare or new categories"


def find_kinds(sheet: Sheet, request: Request, taken: set[int]) -> dict[int, str]:
    """The columns that give features, each with its `Column.kind`."""
    taken = taken | {*sheet.select(request.ignore, "--ignore")}
    forced, kinds = set(sheet.select(request.categorical, "--categorical")), {}
    sheet.each(sheet.numbers, sorted(set(range(len(sheet.names))) - taken - forced))
    for column, name in enumerate(sheet.names):
        if column not in taken:
            sheet.find(name)
            if kind := "text" if column in forced else _kind(sheet, column):
                kinds[column] = kind
            else:
                logger.info(
                    "%s: the column %s only names its rows, and is left out", sheet.path, name
                )
    return kinds


def _kind(sheet: Sheet, column: int) -> str | None:
    if not sheet.is_text(column):
        sheet.only_numbers(column, f", or give --categorical or --ignore {sheet.names[column]}")
        return None if _counts_rows(sheet, column) else "number"
    if dates.looks_dated(sheet.columns[column]):
        name = sheet.names[column]
        logger.info(
            "%s: the column %s is read as dates, unless it is --categorical", sheet.path, name
        )
        return "date"
    return None if _identifies(sheet, column) else "text"


def _identifies(sheet: Sheet, column: int) -> bool:
    distinct = len(sheet.words(column)[1])
    return distinct > _FEW_CATEGORIES and 10 * distinct > 9 * len(sheet)


def _counts_rows(sheet: Sheet, column: int) -> bool:
    """In a file that is sorted by class, a row's number would give the answer away."""
    name = sheet.names[column]
    is_index = (sheet.headed and column == 0 and column in sheet.unnamed) or re.search(
        r"(?i:^(id|index|row|no\.?|#|unnamed: 0)|[ _]id)$|[a-z]I[dD]$", name
    )
    values = sheet.numbers(column)[0]
    return bool(is_index and not (values % 1).any() and len(np.unique(values)) == len(values))


def fit(sheet: Sheet, kinds: dict[int, str], rows: Rows) -> tuple[Column, ...]:
    def one(column: int) -> Column:
        name = sheet.names[column]
        if kinds[column] == "text":
            codes, words = sheet.words(column)
            counts = np.bincount(codes[rows], minlength=len(words))
            commonest = np.argsort(-counts, kind="stable")[:MOST_CATEGORIES]
            # Among many, a value that is seen once only lets the net learn its row by heart.
            least = 1 if np.count_nonzero(counts) <= _FEW_CATEGORIES else 2
            return Column(name, tuple(words[n] for n in commonest if counts[n] >= least))
        found = sheet.dates(column) if kinds[column] == "date" else None
        given = (found.days if found else sheet.numbers(column)[0])[rows]
        given = given if (finite := np.isfinite(given)).all() else given[finite]
        dated = (dates.cycles(given), found.order) if found else (None, None)
        return Column(name, None, _median(given), 0 < given.size < len(rows), *dated)

    columns = tuple(sheet.each(one, kinds))
    if not any(column.features for column in columns):
        raise DataError(f"{sheet.path} has no column to learn from; {sheet.choices()}")
    return columns


def _median(values: NDArray[np.float64]) -> float:
    """It reorders them. NumPy's own looks for both middles at once, which is far slower."""
    if not values.size:
        return 0.0
    values.partition(half := len(values) // 2)
    return float(values[half] + values[: (len(values) + 1) // 2].max()) / 2


def fingerprints(
    sheet: Sheet, columns: Sequence[Column], places: Sequence[int], rows: Rows
) -> copies.Prints:
    """Of the rows' values, however those are written."""

    def values(column: Column, place: int) -> NDArray[Any]:
        if column.kind == "text":
            codes, words = sheet.words(place)
            return copies.of_words(words)[codes]
        dated = column.kind == "date"
        return sheet.dates(place, column.order).days if dated else sheet.numbers(place)[0]

    return copies.of_rows(x[rows] for x in map(values, columns, places))


class Encoder:
    """Calling it gives rows' features. Until then, each category is just a number.

    `notes` says what is missing, and what is new to the columns.
    """

    def __init__(
        self, sheet: Sheet, columns: Sequence[Column], places: Sequence[int], rows: Rows
    ) -> None:
        # A date is stored as the several numbers that it stands for.
        parts = [part for column in columns for part in _parts(column)]
        self.compact = np.empty((len(parts), len(rows)), np.float32)
        self.notes: dict[str, list[str]] = {_MISSING: [], _NEW: []}
        free = iter(self.compact)
        for column, place in zip(columns, places, strict=True):
            for values in self._values(sheet, column, place, rows):
                next(free)[:] = values
        *starts, self._width = np.cumsum([0, *(part.features for part in parts)])
        self._starts = np.array(starts)
        self._texts = np.array([part.categories is not None for part in parts])
        self._flagged = np.array([part.flagged for part in parts])
        self._fills = np.array([[part.fill] for part in parts], np.float32)

    def _values(self, sheet: Sheet, column: Column, place: int, rows: Rows) -> list[NDArray[Any]]:
        if column.categories is not None:
            codes, words = sheet.words(place)
            codes = codes[rows]
            values: list[NDArray[Any]] = [naming.find_all(words, column.categories)[codes]]
            empty = codes == (words.index("") if "" in words else -1)
            if (new := (values[0] < 0) & ~empty).any():
                example = words[codes[new.argmax()]][:40]
                self.notes[_NEW].append(f"{new.sum():,} in {column.name}, such as {example!r}")
        else:
            if column.cycles is None:
                values = [sheet.only_numbers(place)[rows]]
            else:
                days = sheet.dates(place, column.order).days[rows]
                values = dates.features(days, column.fill, column.cycles)
            empty = np.isnan(values[0])
        if empty.any():
            self.notes[_MISSING].append(f"{empty.sum():,} in {column.name}")
        return values

    def __call__(self, rows: Rows) -> NDArray[np.float32]:
        values, starts, texts = self.compact.take(rows, 1), self._starts, self._texts
        missing, result = np.isnan(values), np.zeros((len(rows), self._width), np.float32)
        np.copyto(values, self._fills, where=missing)
        result[:, starts[~texts]] = values[~texts].T
        result[:, starts[self._flagged] + 1] = missing[self._flagged].T
        codes = values[texts].astype(np.intp)
        places = codes + starts[texts, None] + np.arange(0, result.size, self._width)
        result.put(places[codes >= 0], 1)
        return result


def _parts(column: Column) -> list[Column]:
    if column.cycles is None:
        return [column]
    return [Column("", flagged=column.flagged), *[Column("")] * (2 * len(column.cycles))]
