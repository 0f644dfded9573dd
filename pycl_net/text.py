"""Aligned columns, and users' text made safe for terminals and spreadsheets."""

import csv
import io
from collections.abc import Container, Iterable, Iterator, Sequence
from typing import BinaryIO

from rich.cells import cell_len


def plain(text: str) -> str:
    """Control characters are spelled out, so that a terminal shows them and does not obey them."""
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def inert(text: str) -> str:
    """A CSV cell that no spreadsheet takes for a formula."""
    text = plain(text)
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text


def write_csv(file: BinaryIO, rows: Iterable[Sequence[str]]) -> None:
    """Of cells that are all text."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(inert, row) for row in rows)
    file.write(text.getvalue().encode())


def aligned(rows: Sequence[Sequence[str]], right: Container[int] = ()) -> Iterator[str]:
    """The lines of a table. rich's own wrap long cells, and are too slow for a whole data set."""
    columns = [
        _padded([plain(cell) for cell in column], index in right)
        for index, column in enumerate(zip(*rows, strict=True))
    ]
    return ("  ".join(cells).rstrip() for cells in zip(*columns, strict=True))


def _padded(cells: list[str], right: bool) -> list[str]:
    lengths = [len(cell) if cell.isascii() else cell_len(cell) for cell in cells]
    width = max(lengths)
    return [
        " " * (width - length) + cell if right else cell + " " * (width - length)
        for cell, length in zip(cells, lengths, strict=True)
    ]
