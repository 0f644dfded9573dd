"""All that a reader can be told."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from pycl_net.checks import entry, pair, settle, whole
from pycl_net.data.dates import ORDERS
from pycl_net.data.preparation import RESIZES, Preparation
from pycl_net.errors import SettingError
from pycl_net.team import Team, usable_cores

AnyPath = str | os.PathLike[str]
DEFAULT_MEMORY = 2048
_MOST_DEFAULT_WORKERS = 16

IMAGE_OPTIONS = "image_size", "resize", "skip_broken"
SHEET_OPTIONS = "target", "group", "separator", "decimal", "header"
TABLE_OPTIONS = "ignore", "categorical", "date_order"


def parse_size(given: str | int | tuple[int, int] | None) -> tuple[int, int] | None:
    if isinstance(given, str):
        if not (found := re.fullmatch(r"(\d{1,9})(?:\s*[x,]\s*(\d{1,9}))?", given.strip().lower())):
            raise SettingError(f"--image-size {given}: give the height and width, as in 96x128")
        given = int(found[1]), int(found[2] or found[1])
    return None if given is None else pair("--image-size", given)


class Budget:
    """The memory in which examples may be kept. Sets that are loaded together share one."""

    def __init__(self, megabytes: int = DEFAULT_MEMORY, shares: int = 1) -> None:
        self.left = (whole("memory", megabytes, 0) << 20) // shares

    def take(self, rows: int, each: int, *, partly: bool = False) -> int:
        """How many of the rows may be kept: all or none, unless `partly`."""
        fitting = min(rows, self.left // max(1, each))
        taken = fitting if partly or fitting == rows else 0
        self.left -= taken * each
        return taken


class Trained(Protocol):
    """A net or a training set: what other data is read to match."""

    @property
    def classes(self) -> tuple[str, ...] | None: ...

    @property
    def preparation(self) -> Preparation | None: ...

    @property
    def task(self) -> str | None: ...

    @property
    def shape(self) -> tuple[int, int, int]: ...


@dataclass(frozen=True, kw_only=True)
class Request:
    """The keywords of `load_dataset`."""

    labels: bool | AnyPath = True
    like: Trained | None = None
    task: str | None = None
    on_demand: bool | None = None
    workers: int | None = None
    budget: Budget = field(default_factory=Budget)
    team: Team = field(default_factory=Team)
    encoding: str | None = None

    image_size: str | int | tuple[int, int] | None = None
    resize: str | None = None
    skip_broken: bool | None = None
    preparation: Preparation | None = None

    target: str | int | Sequence[str | int] | None = None
    group: str | int | None = None
    id: str | int | None = None
    separator: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    header: bool | None = None
    ignore: str | Sequence[str | int] | None = None
    categorical: str | Sequence[str | int] | None = None

    def __post_init__(self) -> None:
        if self.like is not None:
            settle(self, preparation=self.like.preparation, task=self.task or self.like.task)
        if self.workers is not None:
            whole("workers", self.workers, 0, 1024)
        settle(self, image_size=parse_size(self.image_size))
        if self.resize is not None:
            entry("way to resize", self.resize, dict.fromkeys(RESIZES))
        if self.date_order is not None:
            entry("order of dates", self.date_order, ORDERS)
        if self.decimal not in (None, ".", ","):
            raise SettingError(f"--decimal is {self.decimal!r}; give . or ,")
        if self.separator is not None:
            separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(self.separator, self.separator)
            if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
                raise SettingError(f"--separator is {separator!r}; give one character, or tab")
            settle(self, separator=separator)
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise SettingError(
                f"there is no encoding called {self.encoding!r}; give one such as cp1252 or utf-16"
            ) from None

    @property
    def label_file(self) -> AnyPath | None:
        return None if isinstance(self.labels, bool) else self.labels

    @property
    def threads(self) -> int:
        """For work that gains from several."""
        if self.workers is not None:
            return self.workers
        return min(len(usable_cores()), _MOST_DEFAULT_WORKERS)

    def refuse(self, fields: Sequence[str], what: str) -> None:
        """Raise if any of these options was given for a training set that has no use for it."""
        for name in fields:
            if self.like is None and getattr(self, name) not in (None, False):
                option = "--" + name.replace("_", "-")
                raise SettingError(f"{option} cannot be used with {what}; leave it out")
