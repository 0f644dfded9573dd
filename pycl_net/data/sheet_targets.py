"""What a sheet's target columns mean: classes, quantities or several labels."""

import logging
import re
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pycl_net.data import naming
from pycl_net.data.sheets import Sheet
from pycl_net.errors import DataError, UnlabelledError

logger = logging.getLogger("pycl_net")

USUAL_NAMES = "label", "labels", "target", "class", "y"
_FEW_CLASSES = 20


class Targets(NamedTuple):
    rows: NDArray[np.intp]
    """Those that have a target."""
    y: NDArray[Any]
    classes: tuple[str, ...]
    task: str


def usual_column(sheet: Sheet) -> list[int]:
    found = [number for name in USUAL_NAMES if (number := sheet.find(name)) is not None]
    if len(found) != 1:
        raise UnlabelledError(
            f"{sheet.path}: say which column to predict with --target; {sheet.choices()}"
        )
    logger.info("%s: the target is the column %s", sheet.path, sheet.names[found[0]])
    return found


def read_targets(sheet: Sheet, columns: list[int], task: str | None) -> Targets:
    if len(columns) == 1 and task != "regress" and _holds_text(sheet, columns[0], task):
        targets = _from_words(sheet, columns[0], task or "classify")
        if task is None and len(targets.classes) > max(_FEW_CLASSES, len(targets.rows) / 2):
            raise DataError(
                f"{sheet.path}: most rows have a {sheet.names[columns[0]]} of their own, such as "
                f"{targets.classes[-1][:40]!r}; make them numbers, choose another --target, or "
                "give --task classify or multilabel"
            )
    else:
        targets = _from_numbers(sheet, columns, task)
    if not len(targets.rows):
        raise UnlabelledError(f"{sheet.path}: no row has a target; fill them in")
    if left_out := len(sheet) - len(targets.rows):
        logger.warning("%s: %d rows have no target, and are left out", sheet.path, left_out)
    return targets


def _holds_text(sheet: Sheet, column: int, task: str | None) -> bool:
    values, text = sheet.numbers(column)
    # Beside a few whole numbers, a word such as none or unknown is a class, unless it is rare.
    if not text.any() and np.isnan(values).any() and len(np.unique(values)) <= _FEW_CLASSES:
        codes, words = sheet.words(column)
        spelled = np.array([word.isalpha() for word in words])[codes].sum()
        if spelled > 2 and not np.nan_to_num(values % 1).any():
            return True
    return bool(text.any()) if task else sheet.is_text(column)


def _from_words(sheet: Sheet, column: int, task: str) -> Targets:
    codes, words = sheet.words(column)
    if task == "multilabel":
        lists = _label_lists(words)
        spellings = {naming.folded(name): name for each in lists[::-1] for name in each}
        classes = tuple(sorted(spellings.values(), key=naming.natural))
        places = {naming.folded(name): number for number, name in enumerate(classes)}
        present = np.zeros((len(words), len(classes)), np.float32)
        for number, each in enumerate(lists):
            present[number, [places[naming.folded(name)] for name in each]] = 1
        return Targets(np.arange(len(codes)), present[codes], classes, task)
    classes = tuple(sorted(filter(None, words), key=naming.natural))
    labels = naming.find_all(words, classes)[codes]
    rows = np.flatnonzero(labels >= 0)
    return Targets(rows, labels[rows], classes, task)


def _label_lists(cells: list[str]) -> list[list[str]]:
    """As in red|big, or in ['red', 'big'] as pandas writes a list; or between spaces."""

    def split(cell: str, separators: str) -> list[str]:
        is_listed = cell.startswith("[") and cell.endswith("]")
        names = re.split(separators, cell[1:-1] if is_listed else cell)
        return list(filter(None, (x.strip(" '\"" if is_listed else None) for x in names)))

    lists, spaced = ([split(cell, x) for cell in cells] for x in ("[|;,]", " "))
    # Spaces part labels if nothing else does, and the words recur.
    recur = len({name for each in spaced for name in each}) < len(cells)
    return spaced if recur and max(map(len, lists)) <= 1 else lists


def _from_numbers(sheet: Sheet, columns: list[int], task: str | None) -> Targets:
    remedy = (
        " or delete the line; if it is a class, give --task classify"
        if task is None and len(columns) == 1
        else ""
    )
    values = np.column_stack([sheet.only_numbers(column, remedy) for column in columns])
    rows = np.flatnonzero(np.isfinite(values).all(1))
    values, names = values[rows], tuple(sheet.names[column] for column in columns)
    if task is None:
        task = _likely_task(values)
        logger.info("%s: taking %s as --task %s", sheet.path, naming.listed(names), task)
    if task == "classify" and len(columns) == 1:
        return Targets(rows, *as_classes(values[:, 0]), task)
    if task == "detect":
        raise DataError(f"{sheet.path} is a table; to detect, give a folder or a list of images")
    return Targets(rows, values, names, task)


def as_classes(values: NDArray[Any]) -> tuple[NDArray[np.int64], tuple[str, ...]]:
    """Labels and their names, from numbers that stand for classes."""
    distinct, labels = np.unique(values, return_inverse=True)
    return labels, tuple(np.format_float_positional(float(x) + 0, trim="-") for x in distinct)


def _likely_task(values: NDArray[np.float64]) -> str:
    distinct = np.unique(values)
    if values.shape[1] > 1:
        return "multilabel" if set(distinct[:3]) <= {0, 1} else "regress"
    if not distinct.size or (distinct % 1).any() or 2 * len(distinct) > len(values):
        return "regress"
    if len(distinct) <= _FEW_CLASSES:
        return "classify"
    # Many classes are numbered without gaps and have like sizes, as counts and ages do not.
    sizes = np.unique(values, return_counts=True)[1]
    counted = distinct[0] in (0, 1) and distinct[-1] - distinct[0] < 1.1 * len(distinct)
    return "classify" if counted and sizes.max() <= 1.5 * sizes.min() else "regress"
