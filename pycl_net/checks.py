"""Checks of the numbers that users and files supply as settings."""

import math
from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from typing import Any, TypeVar

from pycl_net.errors import SettingError

Entry = TypeVar("Entry")
LARGEST_COUNT = 2**31 - 1


def whole(name: str, value: Any, least: int = 1, most: int = LARGEST_COUNT) -> int:
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) <= most
    ):
        limit = f"of at least {least}" if most == LARGEST_COUNT else f"from {least} to {most}"
        raise SettingError(f"{name} is {value!r}; give a whole number {limit}")
    return int(value)


def real(
    name: str,
    value: Any,
    *,
    least: float | None = None,
    above: float | None = None,
    most: float | None = None,
    below: float | None = None,
) -> float:
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    limits = {
        f"at least {least}": least is None or number >= least,
        f"above {above}": above is None or number > above,
        f"at most {most}": most is None or number <= most,
        f"below {below}": below is None or number < below,
    }
    if not (math.isfinite(number) and all(limits.values())):
        stated = " and ".join(limit for limit in limits if not limit.endswith("None"))
        raise SettingError(f"{name} is {value!r}; give a finite number {stated}".rstrip())
    return number


def reals(name: str, values: Any, **limits: float) -> tuple[float, ...]:
    """One number, or several."""
    listed = values if isinstance(values, Iterable) else [values]
    return tuple(real(name, value, **limits) for value in listed)


def pair(name: str, value: Any, least: int = 1) -> tuple[int, int]:
    """One whole number for both axes, or (rows, columns)."""
    rows, columns = value if isinstance(value, tuple | list) and len(value) == 2 else (value, value)
    return whole(name, rows, least), whole(name, columns, least)


def entry(kind: str, name: Any, table: Mapping[str, Entry]) -> Entry:
    if not isinstance(name, str) or name not in table:
        raise SettingError(f"there is no {kind} called {name!r}; choose from {', '.join(table)}")
    return table[name]


def instance(name: str, value: Any, kind: type[Entry], example: str) -> Entry:
    if not isinstance(value, kind):
        raise SettingError(f"{name} is {value!r}; give {example}")
    return value


def settle(frozen: object, /, **fields: Any) -> None:
    """Replace the fields of a frozen dataclass by their checked forms, while it is being made."""
    for name, value in fields.items():
        object.__setattr__(frozen, name, value)
