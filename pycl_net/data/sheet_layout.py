"""Find, from a text file's first rows, its separator and where its header and its data start."""

import contextlib
import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from pycl_net.data import numerals, pictures
from pycl_net.data.naming import folded
from pycl_net.errors import DataError

MOST_COLUMNS = 200_000
_SEPARATORS = "\t", ";", "|", ","
"""In order of preference, since a comma may be a decimal mark. Spaces are the last resort."""
_END = "\0"


class Row(NamedTuple):
    first_line: int
    last_line: int
    cells: list[str]


class Layout(NamedTuple):
    separator: str
    width: int
    header: list[str] | None
    skipped_lines: int
    """Those above the data."""
    titles: list[Row]
    sample: list[Row]


def rows_of(lines: Iterable[str], separator: str, path: Path) -> Iterator[Row]:
    """Those that are not empty, with the spaces around their cells taken off."""
    lines = (line.strip() + "\n" for line in lines) if separator == " " else lines
    reader = csv.reader(itertools.chain(lines, [_END]), delimiter=separator, skipinitialspace=True)
    last = 0
    try:
        for cells in reader:
            if cells == [_END]:
                return
            if cells and cells[-1].endswith(_END):
                break
            if any(stripped := [cell.strip() for cell in cells]):
                yield Row(last + 1, reader.line_num, stripped)
            last = reader.line_num
    except csv.Error:
        pass
    raise DataError(
        f"{path}, line {last + 1}: a quotation mark is never closed, or a cell has over "
        f"{csv.field_size_limit():,} characters"
    )


def _sample(lines: Sequence[str], separator: str, path: Path) -> list[Row]:
    rows: list[Row] = []
    # The sample may end inside a quotation, and the whole file is read later.
    with contextlib.suppress(DataError):
        rows += rows_of(lines, separator, path)
    return rows


def _usual_width(rows: Sequence[Row]) -> tuple[int, int]:
    """The commonest number of cells, the larger in a tie, and how many rows have it."""
    counts = Counter(len(row.cells) for row in rows)
    return max(counts.items(), key=lambda entry: entry[::-1], default=(0, 0))


def _separator(lines: Sequence[str], path: Path) -> str:
    # Paths alone may have anything in their names.
    paths = [pictures.has_image_suffix(line.strip().strip('"')) for line in lines if line.strip()]
    if all(paths) and not all(re.search("[\t;|,]", line) for line in lines if line.strip()):
        return "\t"
    text = "".join(lines)

    def score(separator: str) -> int:
        rows = _sample(lines, separator, path) if separator in text else []
        width, count = _usual_width([row for row in rows if len(row.cells) > 1])
        return count if width and 3 * count >= len(rows) else 0

    scores = {separator: score(separator) for separator in _SEPARATORS}
    if any(scores.values()):
        return max(scores, key=scores.__getitem__)
    spaced = score(" ")
    ends_in_images = 2 * sum(paths) > spaced
    return " " if spaced and not ends_in_images else "\t"


def find_layout(
    lines: Sequence[str],
    path: Path,
    separator: str | None,
    header: bool | None,
    known: Iterable[str],
) -> Layout:
    """`known` are names that a header may have."""
    excel = re.fullmatch(r'"?sep=(.)"?\s*', lines[0], re.DOTALL) if lines else None
    lines = ["\n", *lines[1:]] if excel else lines
    names = set(map(folded, known))
    separator = separator or (excel[1] if excel else _separator(lines, path))
    # Below a lone name, a space is part of the cell, as between a date and its time.
    separator = "\t" if separator == " " and lines and folded(lines[0]) in names else separator
    rows = _sample(lines, separator, path)
    if not rows:
        list(rows_of(lines, separator, path))
        raise DataError(f"{path} has no rows; check the file")
    width, _ = _usual_width([row for row in rows if len(row.cells) > 1] or rows)
    if width > MOST_COLUMNS:
        raise DataError(f"{path} has {width:,} columns; the limit is {MOST_COLUMNS:,}")
    fullest = max(sum(map(bool, row.cells)) for row in rows if len(row.cells) == width)
    start = next(n for n, row in enumerate(rows) if _may_start(row.cells, width, fullest))
    # A line about the table can look like a header too, but has none of the known names.
    named = (n for n, row in enumerate(rows[: start + 10]) if n >= start and _has(names, row.cells))
    first_named = None if header is False else next(named, None)
    if first_named is not None and not any(
        _is_value(x) for row in rows[start + 1 : first_named] for x in row.cells
    ):
        start, header = first_named, True
    first, rest = rows[start], rows[start + 1 :]
    if header is None:
        header = _is_header(first, [row.cells for row in rest if len(row.cells) == width], path)
    if not header:
        return Layout(separator, width, None, first.first_line - 1, rows[:start], [first, *rest])
    cells = [first.cells[0].removeprefix("# "), *first.cells[1:], *[""] * width][:width]
    return Layout(separator, width, cells, first.last_line, rows[:start], rest)


def _has(names: set[str], cells: Sequence[str]) -> bool:
    return sum(map(bool, cells)) > 1 and any(folded(cell) in names for cell in cells)


def _may_start(cells: Sequence[str], width: int, fullest: int) -> bool:
    """Whether a row is the header or data, and not a title."""
    filled = sum(map(bool, cells))
    fits = len(cells) == width or filled == fullest
    if cells[0].startswith("#") and len(cells) != width:
        return False
    return fits and (2 * filled > fullest or (_is_value(cells[0]) or not cells[0]))


def _is_value(cell: str) -> bool:
    return numerals.looks_numeric(cell) or pictures.has_image_suffix(cell)


def _is_header(first: Row, below: list[list[str]], path: Path) -> bool:
    if not below:
        return not any(map(_is_value, first.cells))
    if len(first.cells) > 2 and first.cells[:-1] == list(map(str, range(len(first.cells) - 1))):
        return True  # as pandas numbers its columns
    named = valued = recurring = lone = 0
    for cell, column in zip(first.cells, zip(*below, strict=True), strict=False):
        given = [each for each in column if not numerals.is_missing(each)]
        if numerals.is_missing(cell) or not given:
            continue
        if 2 * sum(map(_is_value, given)) > len(given):
            valued, named = valued + _is_value(cell), named + (not _is_value(cell))
        else:
            kinds = set(map(folded, given))
            recurring += folded(cell) in kinds
            lone += folded(cell) not in kinds and 5 * len(kinds) <= len(given)
    # The first rows of a file that is sorted by class hold few of its classes, but then the first
    # row's class is among them.
    if valued > named and (named or (lone and not recurring)):
        raise DataError(
            f"{path}, line {first.first_line}: this could be a header or data; "
            "say which with --header or --no-header"
        )
    return named > 0 or not (valued or recurring)
