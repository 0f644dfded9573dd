"""A sheet as a data set, whose columns can be found again in other files."""

import logging
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pycl_net.data import columns, copies, naming
from pycl_net.data.dataset import Dataset
from pycl_net.data.loader import in_memory
from pycl_net.data.on_demand import Examples, OnDemand, Rows
from pycl_net.data.preparation import Preparation, TablePreparation
from pycl_net.data.request import IMAGE_OPTIONS, Budget, Request
from pycl_net.data.sheet_targets import read_targets, usual_column
from pycl_net.data.sheets import Sheet
from pycl_net.errors import DataError, SettingError, UnlabelledError

logger = logging.getLogger("pycl_net")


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
    naming_columns = sheet.select(request.id, "--id")
    if len(naming_columns) > 1:
        raise SettingError(f"--id is {request.id!r}; give one column")
    names = tuple(sheet.names[column] for column in targets)
    if known and request.like is None and request.target is not None:
        known = replace(known, targets=names)
    if known is None:
        kinds = columns.find_kinds(sheet, request, {*targets, *group, *naming_columns})
        fitted = columns.fit(sheet, kinds, rows)
        known = TablePreparation(fitted, names, tuple(sheet.names), sheet.headed)
    origin = _Table(known, sheet, rows, request.budget, request.preparation is None)
    data = Dataset(origin.examples(aloud=True), name=str(sheet.path))
    data = data.changed(origin=origin, places=rows, groups=read_groups(sheet, group, rows))
    for column in naming_columns:
        data.ids = sheet.columns[column].to_numpy(zero_copy_only=False)[rows]
    if found is None:
        return data
    # Quantities go by the training file's names, whatever this one calls them.
    per_column = found.y.ndim == 2 and len(found.classes) == len(known.targets) > (
        found.task == "multilabel"
    )
    return data.relabelled(
        found.y, classes=known.targets if per_column else found.classes, task=found.task
    )


def read_groups(sheet: Sheet, chosen: list[int], rows: Rows) -> NDArray[Any] | None:
    if not chosen:
        return None
    codes = []
    for column in chosen:
        numbers, words = sheet.words(column)
        if "" in words and (empty := numbers[rows] == words.index("")).any():
            raise sheet.error(int(rows[empty.argmax()]), column, "names no group; fill it in")
        codes.append(copies.of_words(words)[numbers[rows]])
    return copies.of_rows(codes)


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

    def fingerprints(self) -> NDArray[np.uint64]:
        return columns.fingerprints(self.sheet, self.preparation.columns, self._places(), self.rows)

    def prepare(self, data: Dataset, preparation: Preparation | None) -> Dataset:
        if preparation is None and self.fitted_here:
            kinds = (column.kind for column in self.preparation.columns)
            fitted = columns.fit(
                self.sheet, dict(zip(self._places(), kinds, strict=True)), self.rows
            )
            preparation = replace(self.preparation, columns=fitted)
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
        encoder = columns.Encoder(self.sheet, self.preparation.columns, self._places(), self.rows)
        for what, found in encoder.notes.items():
            if aloud and found:
                logger.info("%s: %s: %s", self.sheet.path, what, naming.listed(found))
        x = OnDemand((len(self.rows), *self.preparation.shape), np.dtype(np.float32), encoder)
        return in_memory(x) if x.nbytes <= max(self.budget.left, encoder.compact.nbytes) else x
