"""Winograd's transforms along one axis: derive the matrices, and write them as short C code.

For `tile` results of a filter g over data d, y = Aᵀ[(G g) ⊙ (Bᵀ d)]. It is Toom-Cook: evaluate
two polynomials at a few points, multiply the values, and interpolate.
"""

import functools
import itertools
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

from pycl_net.compiler.convolution import Convolution
from pycl_net.compiler.cuts import even_cuts
from pycl_net.compiler.formulas import literal
from pycl_net.compiler.layout import pieces

Matrix = tuple[tuple[Fraction, ...], ...]

_POINTS = [Fraction(point) for point in ("0", "1", "-1", "2", "-2", "1/2", "-1/2")]
LONGEST_SPAN = len(_POINTS) + 1
"""With more points than these and infinity, float32 loses too many digits."""


class Transforms(NamedTuple):
    data: Matrix
    filter: Matrix
    result: Matrix


def transpose(matrix: Sequence[Sequence[Fraction]]) -> Matrix:
    return tuple(zip(*matrix, strict=True))


@functools.cache
def transforms(tile: int, size: int, flipped: bool = False) -> Transforms:
    """Bᵀ, G and Aᵀ. To flip the filter is to flip the data and the result, so G stays the same."""
    span = tile + size - 1
    points = _POINTS[: span - 1]

    def powers(count: int) -> list[list[Fraction]]:
        infinity = [Fraction(power == count - 1) for power in range(count)]
        return [*([point**power for power in range(count)] for point in points), infinity]

    def vanishing(roots: Sequence[Fraction]) -> list[Fraction]:
        """The coefficients, lowest first, of the product of (x - root)."""
        result = [Fraction(1)] + [Fraction(0)] * (span - 1)
        for root in roots:
            result = [
                lower - root * same
                for lower, same in zip([Fraction(0), *result], result, strict=False)
            ]
        return result

    # Lagrange's polynomials; their denominators go to G, which is applied far less often.
    data = [vanishing([other for other in points if other != point]) for point in points]
    scales = [
        sum(c * point**power for power, c in enumerate(row))
        for point, row in zip(points, data, strict=True)
    ]
    data.append(vanishing(points))
    filter_ = [
        [entry / scale for entry in row]
        for row, scale in zip(powers(size), [*scales, 1], strict=True)
    ]
    result = transpose(powers(tile))
    if flipped:
        data, result = [row[::-1] for row in data], result[::-1]
    return Transforms(tuple(map(tuple, data)), tuple(map(tuple, filter_)), result)


class Tiling(NamedTuple):
    """A tile of `height` by `width` results, under a filter of `rows` by `columns`."""

    height: int
    width: int
    rows: int
    columns: int

    @property
    def size(self) -> str:
        return f"{self.height}x{self.width}"

    @property
    def area(self) -> int:
        """The multiplications that a tile takes for each channel and filter."""
        return (self.height + self.rows - 1) * (self.width + self.columns - 1)

    def matrices(self, kind: str, flipped: bool = False) -> tuple[Matrix, Matrix]:
        """One of the transforms "data", "filter" and "result": down, then across."""
        down = transforms(self.height, self.rows, flipped)
        across = transforms(self.width, self.columns, flipped)
        return getattr(down, kind), getattr(across, kind)

    def adjoints(self, kind: str) -> tuple[Matrix, Matrix]:
        down, across = self.matrices(kind)
        return transpose(down), transpose(across)

    def count(self, convolution: Convolution) -> int:
        result = convolution.result
        return (
            convolution.blocks
            * pieces(result.height, self.height)
            * pieces(result.width, self.width)
        )


def tilings(convolution: Convolution, span: int, count: int) -> Iterator[Tiling]:
    """Those with at most `span` points along an axis, from the `count` largest tiles for each."""
    rows, columns = convolution.window.rows, convolution.window.columns
    if not convolution.suits_winograd:
        return
    result = convolution.result
    heights, widths = (
        [cell] if slide.size == 1 else even_cuts(extent, cell, span + 1 - slide.size)[:count]
        for slide, extent, cell in zip(
            (rows, columns), (result.height, result.width), convolution.pool, strict=True
        )
    )
    for height, width in itertools.product(heights, widths):
        if max(height + rows.size, width + columns.size) <= span + 1:
            yield Tiling(height, width, rows.size, columns.size)


class Product(NamedTuple):
    """A matrix times the variables d0, d1, ...: statements, then an expression for each row."""

    statements: str
    rows: list[str]
    operations: int


@functools.cache
def product(matrix: Matrix) -> Product:
    """Points come in pairs, p and -p, whose rows or columns share a sum and a difference."""
    lines: list[str] = []

    def name(expression: str) -> str:
        lines.append(f"const floats e{len(lines)} = {expression};")
        return f"e{len(lines) - 1}"

    rows = [{f"d{column}": entry for column, entry in enumerate(row) if entry} for row in matrix]
    for first, second in _mirrored(transpose(matrix)):
        both = name(f"d{first} + d{second}"), name(f"d{first} - d{second}")
        for row in rows:
            if f"d{first}" in row:
                entry = row.pop(f"d{first}")
                row[both[row.pop(f"d{second}") != entry]] = entry
    for first, second in _mirrored(matrix):
        same = {
            term: entry for term, entry in rows[first].items() if rows[second].get(term) == entry
        }
        opposite = {
            term: entry for term, entry in rows[first].items() if rows[second].get(term) == -entry
        }
        if len(same) + len(opposite) == len(rows[first]) > 2 and same and opposite:
            scale = next(iter(opposite.values()))
            even = name(_combination(same))
            odd = name(_combination({term: entry / scale for term, entry in opposite.items()}))
            rows[first], rows[second] = ({even: Fraction(1), odd: sign * scale} for sign in (1, -1))
    expressions = [_combination(row) for row in rows]
    text = " ".join(lines + expressions)
    return Product("\n".join(lines), expressions, text.count(" + ") + text.count(" - "))


def _mirrored(matrix: Matrix) -> list[tuple[int, int]]:
    """Neighbouring rows that differ only in their signs."""
    pairs: list[tuple[int, int]] = []
    for row in range(1, len(matrix)):
        free = not pairs or pairs[-1][1] != row - 1
        if free and list(map(abs, matrix[row - 1])) == list(map(abs, matrix[row])):
            pairs.append((row - 1, row))
    return pairs


def _combination(terms: dict[str, Fraction]) -> str:
    # Starting from a plain term makes each further one a single multiply-add.
    ordered = sorted(terms.items(), key=lambda item: (abs(item[1]) != 1, item[1] < 0))
    text = "".join(
        (" + " if entry > 0 else " - ")
        + (term if abs(entry) == 1 else f"{literal(float(abs(entry)))} * {term}")
        for term, entry in ordered
    )
    return text[3:] if text[1] == "+" else "-" + text[3:]
