"""A sheet's rows as feature vectors: numbers as they are, and text as categories."""

import logging
import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pycl_net.data import naming
from pycl_net.data.dataset import Dataset
from pycl_net.data.loader import in_memory
from pycl_net.data.on_demand import Examples, OnDemand, Rows
from pycl_net.data.preparation import Column, Preparation, TablePreparation
from pycl_net.data.request import IMAGE_OPTIONS, Budget, Request
from pycl_net.data.sheet_targets import read_targets, usual_column
from pycl_net.data.sheets import Sheet
from pycl_net.errors import DataError, UnlabelledError

logger = logging.getLogger("pycl_net")

MOST_CATEGORIES = 256
_FEW_CATEGORIES = 20


def read_table(sheet: Sheet, request: Request) -> Dataset:
    request.refuse(IMAGE_OPTIONS, f"the table {sheet.path}")
    known, rows, targets = request.preparation, np.arange(len(sheet)), []
    if known is not None and not isinstance(known, TablePreparation):
        raise DataError(f"{sheet.path} is a table, but the net was trained on images")
    if known and known.targets and request.labels and (request.like or request.target is None):
        targets = _locate(sheet, known, known.targets, UnlabelledError)
    elif request.labels:
        targets = sheet.select(request.target, "--target") or usual_column(sheet)
    found = read_targets(sheet, targets, request.task) if targets else None
    rows = found.rows if found else rows
    group = sheet.select(request.group if request.like is None else None, "--group")
    names = tuple(sheet.names[column] for column in targets)
    if known and request.like is None and request.target is not None:
        known = replace(known, targets=names)
    if known is None:
        kinds = _kinds(sheet, request, {*targets, *group})
        known = TablePreparation(_fit(sheet, kinds, rows), names, tuple(sheet.names), sheet.headed)
    origin = _Table(known, sheet, rows, request.budget, request.preparation is None)
    data = Dataset(origin.examples(aloud=True), name=str(sheet.path))
    data = data.changed(origin=origin, places=rows, groups=read_groups(sheet, group, rows))
    if found is None:
        return data
    # Quantities go by the training file's names, whatever this one calls them.
    per_column = found.y.ndim == 2 and len(found.classes) == len(known.targets) > (
        found.task == "multilabel"
    )
    return data.relabelled(
        found.y, classes=known.targets if per_column else found.classes, task=found.task
    )


def read_groups(sheet: Sheet, columns: list[int], rows: Rows) -> NDArray[Any] | None:
    if not columns:
        return None
    codes = []
    for column in columns:
        numbers, words = sheet.words(column)
        if "" in words and (empty := numbers[rows] == words.index("")).any():
            raise sheet.error(int(rows[empty.argmax()]), column, "names no group; fill it in")
        codes.append(numbers[rows])
    return np.unique(codes, axis=1, return_inverse=True)[1].ravel()


def _kinds(sheet: Sheet, request: Request, taken: set[int]) -> dict[int, bool]:
    """The columns that give features, and whether each is text."""
    taken = taken | {*sheet.select(request.ignore, "--ignore")}
    forced, kinds = set(sheet.select(request.categorical, "--categorical")), {}
    sheet.each(sheet.numbers, sorted(set(range(len(sheet.names))) - taken - forced))
    for column, name in enumerate(sheet.names):
        if column in taken:
            continue
        sheet.find(name)
        if column in forced:
            kinds[column] = True
            continue
        if not (is_text := sheet.is_text(column)):
            sheet.only_numbers(column, f", or give --categorical or --ignore {name}")
        if _identifies(sheet, column) if is_text else _counts_rows(sheet, column):
            logger.info("%s: the column %s only names its rows, and is left out", sheet.path, name)
        else:
            kinds[column] = is_text
    if not kinds:
        raise DataError(f"{sheet.path} has no column to learn from; {sheet.choices()}")
    return kinds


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


def _fit(sheet: Sheet, kinds: dict[int, bool], rows: Rows) -> tuple[Column, ...]:
    columns = []
    for column, is_text in kinds.items():
        name = sheet.names[column]
        if is_text:
            codes, words = sheet.words(column)
            counts = np.bincount(codes[rows], minlength=len(words))
            commonest = np.argsort(-counts, kind="stable")[:MOST_CATEGORIES]
            columns.append(Column(name, tuple(words[n] for n in commonest if counts[n])))
        else:
            given = sheet.numbers(column)[0][rows]
            given = given if (finite := np.isfinite(given)).all() else given[finite]
            columns.append(Column(name, None, _median(given), 0 < given.size < len(rows)))
    return tuple(columns)


def _median(values: NDArray[np.float64]) -> float:
    """It reorders them. NumPy's own looks for both middles at once, which is far slower."""
    if not values.size:
        return 0.0
    values.partition(half := len(values) // 2)
    return float(values[half] + values[: (len(values) + 1) // 2].max()) / 2


def _locate(
    sheet: Sheet,
    known: TablePreparation,
    names: tuple[str, ...],
    failure: type[DataError] = DataError,
) -> list[int]:
    """Where the training file's columns are in this one: by name, or with no header by place."""
    found = [sheet.find(name) if sheet.headed and known.headed else None for name in names]
    if not (sheet.headed and known.headed):
        without = tuple(name for name in known.layout if name not in known.targets)
        layouts = known.layout, without, tuple(column.name for column in known.columns)
        layout = next((each for each in layouts if len(each) == len(sheet.names)), ())
        places = {name: number for number, name in enumerate(layout)}
        found = [places.get(name) for name in names]
    if missing := [name for name, column in zip(names, found, strict=True) if column is None]:
        raise failure(
            f"{sheet.path} lacks columns that the training data had: {naming.listed(missing)}; "
            f"{sheet.choices()}"
        )
    return [column for column in found if column is not None]


@dataclass(frozen=True)
class _Table:
    preparation: TablePreparation
    sheet: Sheet
    rows: Rows
    budget: Budget
    fitted_here: bool

    def subset(self, rows: Rows) -> "_Table":
        return replace(self, rows=self.rows[rows])

    def prepare(self, data: Dataset, preparation: Preparation | None) -> Dataset:
        if preparation is None and self.fitted_here:
            texts = (column.categories is not None for column in self.preparation.columns)
            kinds = dict(zip(self._places(), texts, strict=True))
            preparation = replace(self.preparation, columns=_fit(self.sheet, kinds, self.rows))
        if preparation is None or preparation == self.preparation:
            return data
        if not isinstance(preparation, TablePreparation):
            raise DataError(f"{data.name} is a table, but the net was trained on images")
        origin = replace(self, preparation=preparation)
        return data.changed(x=origin.examples(aloud=False), origin=origin)

    def _places(self) -> list[int]:
        names = tuple(column.name for column in self.preparation.columns)
        return _locate(self.sheet, self.preparation, names)

    def examples(self, *, aloud: bool) -> Examples:
        """Categories stay numbers until their rows are read."""
        columns, notes = self.preparation.columns, {"missing": [], "new": []}  # type: ignore[var-annotated]
        compact = np.empty((len(columns), len(self.rows)), np.float32)
        for values, column, place in zip(compact, columns, self._places(), strict=True):
            if column.categories is None:
                values[:] = self.sheet.only_numbers(place)[self.rows]
                counts = {"missing": np.isnan(values).sum()}
            else:
                codes, words = self.sheet.words(place)
                values[:] = naming.find_all(words, column.categories)[codes[self.rows]]
                empty = codes[self.rows] == (words.index("") if "" in words else -1)
                counts = {"missing": empty.sum(), "new": ((values < 0) & ~empty).sum()}
            for kind, count in counts.items():
                notes[kind] += [f"{count:,} in {column.name}"] * bool(count)
        messages = {"missing": "missing values are filled in", "new": "rare or new categories"}
        for kind, found in notes.items():
            if aloud and found:
                logger.info("%s: %s: %s", self.sheet.path, messages[kind], naming.listed(found))

        shape = len(self.rows), *self.preparation.shape
        x = OnDemand(shape, np.dtype(np.float32), _Expander(columns, compact))
        return in_memory(x) if x.nbytes <= max(self.budget.left, compact.nbytes) else x


class _Expander:
    def __init__(self, columns: tuple[Column, ...], compact: NDArray[np.float32]) -> None:
        self._compact = compact
        *starts, self._width = np.cumsum([0, *(column.features for column in columns)])
        self._starts = np.array(starts)
        self._texts = np.array([column.categories is not None for column in columns])
        self._flagged = np.array([column.flagged for column in columns])
        self._fills = np.array([[column.fill] for column in columns], np.float32)

    def __call__(self, rows: Rows) -> NDArray[np.float32]:
        values, starts, texts = self._compact.take(rows, 1), self._starts, self._texts
        missing, result = np.isnan(values), np.zeros((len(rows), self._width), np.float32)
        np.copyto(values, self._fills, where=missing)
        result[:, starts[~texts]] = values[~texts].T
        result[:, starts[self._flagged] + 1] = missing[self._flagged].T
        codes = values[texts].astype(np.intp)
        places = codes + starts[texts, None] + np.arange(0, result.size, self._width)
        result.put(places[codes >= 0], 1)
        return result
