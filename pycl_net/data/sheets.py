"""A CSV or TSV file as named columns of text, which Arrow reads."""

import csv
import io
import itertools
import logging
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pycl_net.data import dates, naming, numerals, sheet_rows
from pycl_net.data.dates import Dates
from pycl_net.data.files import open_content, open_text
from pycl_net.data.loader import Item, Result, ahead
from pycl_net.data.request import Request
from pycl_net.data.sheet_layout import Row, find_layout, rows_of
from pycl_net.errors import DataError

logger = logging.getLogger("pycl_net")

Selector = str | int | Sequence[str | int] | None
Numbers = tuple[NDArray[np.float64], NDArray[np.bool_]]
Words = tuple[NDArray[np.intp], list[str]]

LONGEST_LINE = 1 << 24
_FEW_NUMBERS, _MANY_NUMBERS, _FEW_REMARKS = 10, 30, 5
_ROWS_FOR_THREADS = 10_000
_SAMPLE_LINES, _SAMPLE_CHARACTERS = 200, 1 << 17


def recognises(start: bytes) -> bool:
    """Text but for web pages and JSON. Two-byte text counts, so that the error can name it."""
    if re.match(rb'(?i)\s*(<(!doctype|html|\?xml)|\[?\s*\{\s*")', start):
        return False
    return start[:2] in (b"\xff\xfe", b"\xfe\xff") or not re.search(rb"[\0-\x08]", start)


class Sheet:
    """Without a header, the columns are called 0, 1 and so on."""

    def __init__(self, path: Path, request: Request, known: Iterable[str]) -> None:
        self.path, self._request = path, request
        with open_text(path, request.encoding) as text:
            lines = _first_lines(self._lines(text))
        layout = self._layout = find_layout(lines, path, request.separator, request.header, known)
        for title in layout.titles[:3]:
            shown = " ".join(title.cells).strip()[:60]
            logger.info("%s, line %d is taken for a title: %s", path, title.first_line, shown)
        self.headed = layout.header is not None
        columns = self._columns(lines)
        header = layout.header or [""] * layout.width
        # Spreadsheets save empty columns beside a table too.
        kept = [n for n, name in enumerate(header) if name or sheet_rows.has_text(columns[n])]
        self.names = [header[n] or str(number) for number, n in enumerate(kept)]
        self.unnamed = {number for number, n in enumerate(kept) if not header[n]}
        self.columns = [columns[n] for n in kept]
        if not self.columns or not len(self):
            raise DataError(f"{path} has a header but no rows of data; check the file")
        self._hint = numerals.evident_mark(x for row in layout.sample for x in row.cells)
        self._numbers: dict[int, Numbers] = {}
        self._words: dict[int, Words] = {}
        self._dates: dict[tuple[int, str | None], Dates] = {}
        self._places: dict[str, list[int]] = {}
        for number, name in enumerate(self.names):
            self._places.setdefault(_key(name), []).append(number)
        self._refuse_swallowed_rows()
        self._drop_total()

    def __len__(self) -> int:
        return len(self.columns[0])

    def find(self, name: str) -> int | None:
        found = self._places.get(_key(name), [])
        found = [n for n in found if self.names[n] == name] or found
        if len(found) > 1:
            raise DataError(f"{self.path} has {len(found)} columns called {name!r}; rename them")
        return found[0] if found else None

    def select(self, selector: Selector, option: str) -> list[int]:
        """Columns by name or by index from 0, in a list or joined by commas."""
        if selector is None:
            return []
        if isinstance(selector, str) and "," in selector and self.find(selector) is None:
            selector = selector.split(",")
        found = []
        for each in [selector] if isinstance(selector, str | int) else selector:
            number, count = self.find(each) if isinstance(each, str) else None, len(self.names)
            if number is None and re.fullmatch(r"\s*-?[0-9]{1,9}\s*", str(each)):
                number = int(each) % count if -count <= int(each) < count else None
            if number is None:
                raise DataError(f"{option}: {self.path} has no column {each!r}; {self.choices()}")
            found.append(number)
        return list(dict.fromkeys(found))

    def each(self, function: Callable[[Item], Result], columns: Iterable[Item]) -> list[Result]:
        """`map`, in threads if the columns are long. Arrow and NumPy let those run together."""
        return list(ahead(function, columns, self._threads))

    def choices(self) -> str:
        if self.headed:
            return f"its columns are {naming.listed(self.names)}"
        return f"it seems to have no header, so its columns are 0 to {len(self.names) - 1}"

    def numbers(self, column: int) -> Numbers:
        """The column's numbers, with NaN for the rest; and where there is text in place of one."""
        if column not in self._numbers:
            try:
                self._numbers[column] = numerals.parse(
                    self.columns[column],
                    self._request.decimal,
                    self._hint,
                    point_is_usual=self._layout.separator != ";",
                )
            except numerals.AmbiguousError as error:
                raise self.error(
                    error.args[0],
                    column,
                    "could have a decimal mark or a thousands mark; "
                    "say which is the decimal one with --decimal . or --decimal ,",
                ) from None
        return self._numbers[column]

    def is_text(self, column: int) -> bool:
        """Not if it holds numbers with a mistake: a word or two, a remark or a unit."""
        values, text = self.numbers(column)
        if not (words := int(np.count_nonzero(text))):
            # Only among numbers are words such as none and unknown gaps.
            return bool(np.isnan(values).all()) and any(map(str.isalpha, self.words(column)[1]))
        numbers = values[np.isfinite(values)]
        if words <= 2:
            return words >= len(numbers)
        distinct = len(np.unique(numbers))
        if distinct > _FEW_NUMBERS and 9 * words <= len(numbers):
            return False
        # A few numbers may be categories, such as 1, 2 and 3+.
        written = self.columns[column].filter(text).unique()
        if len(written) <= _FEW_REMARKS:
            return distinct <= _MANY_NUMBERS
        return len(written) <= _MANY_NUMBERS or not numerals.have_units(written[:200].to_pylist())

    def only_numbers(self, column: int, remedy: str = "") -> NDArray[np.float64]:
        values, text = self.numbers(column)
        if (wrong := text | (np.abs(values) > np.finfo(np.float32).max)).any():
            raise self.error(int(wrong.argmax()), column, f"is no usable number; mend it{remedy}")
        return values

    def dates(self, column: int, usual_order: str | None = None) -> Dates:
        if (column, usual_order) not in self._dates:
            found = self._read_dates(column, usual_order)
            # Whoever has learnt the order from this sheet asks again with it.
            self._dates[column, usual_order] = found
            if found.order is not None:
                self._dates[column, found.order] = found
        return self._dates[column, usual_order]

    def _read_dates(self, column: int, usual_order: str | None) -> Dates:
        try:
            found = dates.parse(self.columns[column], self._request.date_order, usual_order)
        except numerals.AmbiguousError as error:
            problem = "could be several dates; say which with --date-order dmy, mdy or ymd"
            raise self.error(error.args[0], column, problem) from None
        if found.text.any():
            remedy = f"mend it, or give --categorical or --ignore {self.names[column]}"
            raise self.error(int(found.text.argmax()), column, f"is no date; {remedy}")
        if found.order not in (None, usual_order):
            cell = self.columns[column][row := int(np.nanargmax(found.days))].as_py()
            day = np.datetime64(int(found.days[row] // 1), "D")
            logger.info("%s: %r is taken for %s; --date-order changes that", self.path, cell, day)
        return found

    def words(self, column: int) -> Words:
        """Each row's number among the column's distinct texts, and those as they are first spelled.

        Letter case makes no difference, and all the ways to leave a cell out become "".
        """
        if column not in self._words:
            self._words[column] = self._read_words(column)
        return self._words[column]

    def _read_words(self, column: int) -> Words:
        encoded = self.columns[column].dictionary_encode()
        numbers: dict[str, int] = {}
        spellings: list[str] = []
        merged = []
        for word in encoded.dictionary.to_pylist():
            spelling = "" if numerals.is_missing(word) else word
            merged.append(numbers.setdefault(naming.value(spelling), len(numbers)))
            if len(numbers) > len(spellings):
                spellings.append(spelling)
        return np.array(merged, np.intp)[encoded.indices.to_numpy()], spellings

    def error(self, row: int, column: int, problem: str) -> DataError:
        line = next(itertools.islice(self._rows(), row, None)).first_line
        cell = self.columns[column][row].as_py()[:60]
        return DataError(
            f"{self.path}, line {line}, column {self.names[column]}: {cell!r} {problem}"
        )

    def _drop_total(self) -> None:
        """A last row that sums up the others is no example."""
        # A prediction too many does no harm, and one too few does.
        numbers = (lambda n: self.numbers(n)[0]) if self._request.labels else None
        if sheet_rows.ends_in_total(self.columns, numbers):
            logger.info("%s: the last row is a total, and is left out", self.path)
            self.columns = [each[:-1] for each in self.columns]
            self._numbers = {n: (x[:-1], text[:-1]) for n, (x, text) in self._numbers.items()}

    def _refuse_swallowed_rows(self) -> None:
        found = sheet_rows.swallowing(self.columns, self._layout.separator, self._layout.width)
        if found:
            problem = "runs over lines that look like rows; remove the stray quotation marks"
            raise self.error(*found, problem)

    def _lines(self, text: io.TextIOBase) -> Iterator[str]:
        for line in iter(lambda: text.readline(LONGEST_LINE), ""):
            if len(line) == LONGEST_LINE:
                raise DataError(f"{self.path} has a line of over {LONGEST_LINE:,} characters")
            yield line

    def _rows(self) -> Iterator[Row]:
        """The rows of data, slowly, with their lines' numbers."""
        layout = self._layout
        with open_text(self.path, self._request.encoding) as text:
            lines = (
                x if n >= layout.skipped_lines else "\n" for n, x in enumerate(self._lines(text))
            )
            for row in rows_of(lines, layout.separator, self.path):
                if len(row.cells) < layout.width or any(row.cells[layout.width :]):
                    raise DataError(
                        f"{self.path}, line {row.first_line}: it has {len(row.cells)} cells "
                        f"between {layout.separator!r}, but most rows have {layout.width}; "
                        "mend it, or name another --separator"
                    )
                if row.cells != layout.header:
                    yield row._replace(cells=row.cells[: layout.width])

    def _columns(self, sample: list[str]) -> list[Any]:
        import pyarrow as pa
        import pyarrow.compute as pc

        layout = self._layout
        if layout.separator != " " and not re.search(r'[,;|\t] +"', "".join(sample)):
            try:
                with open_content(self.path) as content:
                    table = self._parse(
                        content.read(),
                        layout.separator,
                        # Arrow's threads each take a block, which must hold any line.
                        block_size=min(LONGEST_LINE, (1 << 20) + 1000 * max(map(len, sample))),
                        skip_rows=layout.skipped_lines,
                        encoding=self._request.encoding or "utf8",
                    )
                columns = self._trim(table)
                # A quotation that is never closed would swallow the rest, and files that were
                # joined have their header again.
                again = layout.header and pc.any(pc.equal(columns[0], layout.header[0])).as_py()
                if not again and not (len(columns[-1]) and "\n" in columns[-1][-1].as_py()):
                    return sheet_rows.without_empty_rows(columns)
            except (pa.ArrowInvalid, UnicodeError):
                pass
        # Python's reader takes more kinds of untidiness, and knows the line of what it cannot take.
        tidy = io.StringIO()
        csv.writer(tidy).writerows(row.cells for row in self._rows())
        table = self._parse(tidy.getvalue().encode() or b"\n", ",", block_size=LONGEST_LINE)
        return self._trim(table)

    def _parse(self, content: bytes, separator: str, **reading: Any) -> Any:
        import pyarrow as pa
        import pyarrow.csv

        names = list(map(str, range(self._layout.width)))
        return pyarrow.csv.read_csv(
            pa.py_buffer(content),
            pyarrow.csv.ReadOptions(column_names=names, **reading),
            # Allowing for line breaks in cells takes a further pass, in one thread.
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=b'"' in content),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )

    def _trim(self, table: Any) -> list[Any]:
        self._threads = self._request.threads if len(table) >= _ROWS_FOR_THREADS else 0
        return self.each(_trimmed, table.columns)


def _key(name: str) -> str:
    """A sign stays, so that -1 is not taken for a column called 1."""
    return naming.folded(re.sub(r"_|(?<=\S)-|-(?!\d)", " ", name))


def _first_lines(lines: Iterator[str]) -> list[str]:
    first, characters = [], 0
    for line in lines:
        first.append(line)
        characters += len(line)
        if len(first) >= (_SAMPLE_LINES if characters < _SAMPLE_CHARACTERS else 12):
            break
    return first


def _trimmed(chunks: Any) -> Any:
    import pyarrow.compute as pc

    # Most columns have no space in them at all. As signed bytes, all that is not ASCII is negative.
    column = chunks.combine_chunks()
    is_bare = np.frombuffer(column.buffers()[2] or b"", np.int8).min(initial=127) > ord(" ")
    return column if is_bare else pc.utf8_trim_whitespace(column)
