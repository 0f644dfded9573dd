"""Ways to cut work into pieces, and to shortlist them."""

import functools
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Protocol, TypeVar

from pycl_net.compiler.layout import pieces, round_up

_SHORTLIST = 6


class Estimated(Protocol):
    @property
    def cycles(self) -> float: ...


Candidate = TypeVar("Candidate", bound=Estimated)


def fastest_first(candidates: Iterable[Candidate]) -> list[Candidate]:
    return sorted(candidates, key=lambda candidate: candidate.cycles)


def best_of_each(
    candidates: Iterable[Candidate], kind: Callable[[Candidate], Hashable]
) -> list[Candidate]:
    """The few that are expected to be fastest, no two of one kind."""
    best: dict[Hashable, Candidate] = {}
    for candidate in fastest_first(candidates):
        best.setdefault(kind(candidate), candidate)
        if len(best) == _SHORTLIST:
            break
    return list(best.values())


@functools.lru_cache(maxsize=1024)
def even_cuts(total: int, unit: int = 1, largest: int | None = None) -> tuple[int, ...]:
    """Sizes, in multiples of `unit`, that cut `total` into nearly equal pieces; largest first."""
    units = pieces(total, unit)
    top = units if largest is None else min(units, max(1, largest // unit))
    counts = {pieces(units, size) for size in _ladder(top)}
    return tuple(sorted({pieces(units, count) * unit for count in counts}, reverse=True))


def _ladder(top: int) -> Iterator[int]:
    while top >= 1:
        yield top
        top = min(top - 1, top * 3 // 4) if top > 8 else top - 1


def even_cut(total: int, largest: int, unit: int = 1) -> int:
    """The size of the fewest equal pieces no larger than `largest`, or than one unit."""
    return round_up(pieces(total, pieces(total, max(unit, largest // unit * unit))), unit)
