"""Numbers as people and spreadsheets write them."""

import contextlib
import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

MISSING = "", "?", "na", "n/a", "#n/a", "nan", "null", "<na>", "\\n"
"""In lower case."""
_ALSO_MISSING = "-", "--", "\N{EN DASH}", "\N{EM DASH}", ".", "none", "unknown", "missing"
"""Among numbers. As text, these may mean something."""

_FEW_UNITS = 3
_MINUS = "-\N{MINUS SIGN}("
_CURRENCY = "[$€£¥₹]?[ \xa0]?"
_GAPS = " \xa0\u202f'\N{RIGHT SINGLE QUOTATION MARK}"


def _grammar(point: str, group: str) -> str:
    whole = f"([0-9]+|[1-9][0-9]{{0,2}}([{group}{_GAPS}][0-9]{{3}})+)"
    number = f"({whole}([{point}][0-9]*)?|[{point}][0-9]+)([eE][+-]?[0-9]+)?"
    return f"^[{_MINUS}+]?{_CURRENCY}-?{number}[ \xa0]?[$€£¥₹%]?\\)?$"


_GRAMMARS = {".": _grammar(".", ","), ",": _grammar(",", ".")}


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING


def is_gap(cells: Any) -> NDArray[np.bool_]:
    """Where an Arrow column of numbers or dates leaves one out."""
    import pyarrow as pa
    import pyarrow.compute as pc

    found = pc.is_in(pc.utf8_lower(cells), pa.array(MISSING + _ALSO_MISSING))
    return np.asarray(found.to_numpy(zero_copy_only=False))


def looks_numeric(cell: str) -> bool:
    return any(re.match(grammar, cell) for grammar in _GRAMMARS.values())


def have_units(cells: Iterable[str]) -> bool:
    """Whether all are numbers before one of a few short endings, as in 120k or 38.5 m2."""
    found = [re.fullmatch(r"(.*[0-9]) ?((?:[^\W\d]|°)[^\d\s]{0,5}[23]?)", x) for x in cells]
    endings = {each[2].lower() if each and looks_numeric(each[1]) else "" for each in found}
    # Seats and flats have the first letters.
    return endings.isdisjoint(["", *"abcdef"]) and len(endings) <= _FEW_UNITS


def evident_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark that more of these cells need."""
    # The grammars tell only zero from the other digits, which leaves few forms to try.
    forms = Counter("\0".join(cells).translate(str.maketrans("23456789", "1" * 8)).split("\0"))
    points, commas = (
        sum(count for form, count in forms.items() if re.match(grammar, form))
        for grammar in _GRAMMARS.values()
    )
    return "." if points > commas else "," if points < commas else None


class AmbiguousError(Exception):
    """Its argument is the row of a cell such as 1,234 or 1/2/2024, which no other explains."""


def _marks_exchanged(cells: Any) -> Any:
    """Points for commas, and commas for points."""
    import pyarrow as pa

    missing, offsets, letters = cells.buffers()
    exchanged = pa.py_buffer(letters.to_pybytes().translate(bytes.maketrans(b".,", b",.")))
    return pa.Array.from_buffers(
        cells.type, len(cells), [missing, offsets, exchanged], offset=cells.offset
    )


def parse(
    cells: Any, decimal: str | None, hint: str | None, *, point_is_usual: bool
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """An Arrow column's numbers, with NaN for the rest; and where there is text in place of one.

    `decimal` is the mark that the user named, and `hint` the one that other columns show.
    """
    import pyarrow as pa
    import pyarrow.compute as pc

    def mask(condition: Any) -> NDArray[np.bool_]:
        return np.asarray(condition.to_numpy(zero_copy_only=False))

    def floats(texts: Any, usable: NDArray[np.bool_]) -> NDArray[np.float64]:
        if usable.all():
            return np.array(pc.cast(texts, pa.float64()).to_numpy())
        values = np.full(len(texts), np.nan)
        values[usable] = pc.cast(texts.filter(usable), pa.float64()).to_numpy()
        return values

    first, likely = cells[:20].to_pylist(), decimal or hint or "." * point_is_usual
    if likely and all(re.fullmatch(f"[-+{likely}0-9eE]*", cell) for cell in first):
        # Arrow's own conversion is many times as fast, and fails on whatever needs the grammar.
        with contextlib.suppress(pa.ArrowInvalid):
            plain = cells if likely == "." else _marks_exchanged(cells)
            values = floats(plain, mask(pc.binary_length(cells)) > 0)
            return values, np.isinf(values)
    if len(set(first)) < len(first) and len(
        (encoded := cells.dictionary_encode()).dictionary
    ) < len(cells):
        rows = encoded.indices.to_numpy()
        try:
            values, text = parse(encoded.dictionary, decimal, hint, point_is_usual=point_is_usual)
        except AmbiguousError as error:
            raise AmbiguousError(int((rows == error.args[0]).argmax())) from None
        return values[rows], text[rows]

    fits = {mark: mask(pc.match_substring_regex(cells, _GRAMMARS[mark])) for mark in _GRAMMARS}
    lead = int(fits["."].sum()) - int(fits[","].sum())
    mark = decimal or ("." if lead > 0 else "," if lead < 0 else hint)
    if mark is None:
        unclear = fits["."] & mask(
            pc.match_substring_regex(cells, "," if point_is_usual else "[.,]")
        )
        if unclear.any():
            raise AmbiguousError(int(unclear.argmax()))
        mark = "."
    bare = pc.replace_substring_regex(cells, f"[^-0-9eE{mark}]|^-", "")
    values = floats(pc.replace_substring(bare, ",", "."), fits[mark])
    values[mask(pc.match_substring_regex(cells, f"^[{_MINUS}]"))] *= -1
    values[mask(pc.ends_with(cells, "%"))] /= 100
    return values, ~(is_gap(cells) | np.isfinite(values))
