"""The names of classes: their order, and the ways in which one name may be written."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pycl_net.data.files import read_lines
from pycl_net.errors import DataError, UnlabelledError

_NAMES_SHOWN = 20


def folded(name: str) -> str:
    """Without the differences of letter case, spacing and Unicode's forms."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def value(word: str) -> str:
    """`folded`, and as one spelling of what pandas and spreadsheets write in several."""
    word = folded(word)
    if whole := re.fullmatch(r"(-?[0-9]+)[.,]0", word):
        return whole[1]
    return {"true": "1", "false": "0"}.get(word, word)


def natural(name: str) -> tuple[Any, ...]:
    """A key that sorts 2 before 10."""
    if re.fullmatch(r"-?[0-9]{1,18}(\.[0-9]+)?", name):
        return 0, float(name), name
    pieces = re.split(r"([0-9]{1,18})", name.casefold())
    return 1, [int(part) if odd % 2 else part for odd, part in enumerate(pieces)], name


def listed(names: Sequence[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {more:,} more" if more > 0 else "")


def numbered(names: Sequence[str]) -> tuple[NDArray[np.int64], tuple[str, ...]]:
    """Each example's label and the classes, from each example's class name."""
    classes = tuple(sorted(set(names), key=natural))
    numbers = {name: number for number, name in enumerate(classes)}
    return np.array([numbers[name] for name in names], np.int64), classes


def find_all(names: Iterable[str], known: Sequence[str]) -> NDArray[np.int64]:
    """Each name's place among those known, spelled exactly if possible; or else -1."""
    exact = {name: number for number, name in enumerate(known)}
    loose = {value(name): number for name, number in reversed(exact.items())}
    return np.array([exact.get(name, loose.get(value(name), -1)) for name in names], np.int64)


def read_names(path: Path, encoding: str | None) -> tuple[str, ...]:
    """A file with a class on each line."""
    names = tuple(line for _, line in read_lines(path, encoding))
    if not names:
        raise DataError(f"{path} is empty; put the name of a class on each line")
    seen: set[str] = set()
    for name in names:
        if name in seen:
            raise DataError(f"{path} has {name!r} twice; give each class its own name")
        seen.add(name)
    return names


def parts(name: str) -> tuple[str, ...]:
    """Words and numbers: `Cat_12b` has cat, 12 and b."""
    letters = "".join(x if unicodedata.category(x)[0] in "LMN" else " " for x in folded(name))
    return tuple(re.findall(r"\d+|[^\d ]+", letters))


def match_in_names(files: Sequence[str], classes: Sequence[str], source: Path) -> list[int]:
    """Each file's class: the one that is whole parts of its name, or failing that of its folder's.

    A match that lies inside a longer one, as dog does in hot_dog, does not count.
    """
    wanted: dict[tuple[str, ...], list[int]] = {}
    for number, name in enumerate(classes):
        wanted.setdefault(parts(name), []).append(number)
    lengths = {len(words) for words in wanted if words}

    def matches(name: str) -> list[int]:
        words = parts(name)
        spans = [
            (start, start + length)
            for length in lengths
            for start in range(len(words) - length + 1)
            if words[start : start + length] in wanted
        ]
        widest = (
            a for a in spans if not any(a != b and b[0] <= a[0] and a[1] <= b[1] for b in spans)
        )
        return sorted({number for start, end in widest for number in wanted[words[start:end]]})

    labels = []
    for file in map(Path, files):
        found = matches(file.stem) or matches(file.parent.name)
        if not found:
            raise UnlabelledError(
                f"{file} has none of the labels of {source} in its name; they are {listed(classes)}"
            )
        if len(found) > 1:
            several = listed([classes[number] for number in found])
            raise DataError(f"{file} has several of the labels of {source} in its name: {several}")
        labels.append(found[0])
    return labels
