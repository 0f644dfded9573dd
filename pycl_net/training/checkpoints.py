"""The file from which a run can go on."""

import logging
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from pycl_net.atomic import exclusively, set_aside, writable, write_atomically
from pycl_net.checks import real
from pycl_net.errors import NetError, SettingError
from pycl_net.formats import model_file
from pycl_net.formats.model import Model
from pycl_net.team import Team
from pycl_net.training import recipe

logger = logging.getLogger("pycl_net")

USUAL_SECONDS = 300.0


class Checkpoints:
    """Making one reads what is there to `resume` from. Only a team's leader touches the file.

    Attributes:
        stored: The checkpoint to go on from, until it has been used.
        companions: Files that are moved aside with an earlier run's checkpoint, and locked with it.
        settings: More that must be the same for a run to be resumed.
        notes: More to keep, for whoever resumes.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        every: float = USUAL_SECONDS,
        *,
        resume: bool = False,
        team: Team | None = None,
    ) -> None:
        self._team, self._resume = team or Team(), resume
        self.path = writable("the checkpoint", path) if self._team.leads else Path(path)
        self._every = real("checkpoint_every", every, least=0)
        self.companions: list[Path] = []
        self.settings: dict[str, str] = {}
        self.notes: dict[str, Any] = {}
        self._read_at = self._stamp()
        self.stored = self._team.leaders(self._read())
        self._ours, self._saved_at = self.stored is not None, time.monotonic()
        self.saved = False

    def _stamp(self) -> tuple[int, int] | None:
        if not (self._resume and self._team.leads and self.path.exists()):
            return None
        return self.path.stat().st_ino, self.path.stat().st_mtime_ns

    def _read(self) -> Model | None:
        if self._read_at is None:
            if self._resume and self._team.leads:
                logger.info("There is no %s to resume from, so the run starts afresh", self.path)
            return None
        stored = model_file.read_model(self.path)
        if stored.progress is None or stored.position is None:
            raise NetError(f"{self.path} is a model, not a checkpoint, so it cannot be resumed")
        return stored

    @contextmanager
    def held(self) -> Iterator[None]:
        with exclusively(self.path, *self.companions) if self._team.leads else nullcontext():
            if not self.saved and self._stamp() != self._read_at:
                raise SettingError(
                    f"another run has just written {self.path}; start this one again"
                )
            self._saved_at = time.monotonic()
            yield

    def check(self, found: Mapping[str, str], wanted: Mapping[str, str]) -> None:
        if listed := recipe.differences(found, wanted, ("in the checkpoint", "now")):
            raise SettingError(
                f"{self.path} is from another run, and was left alone; give the same settings, "
                f"or leave out --resume to start afresh{listed}"
            )

    @property
    def due(self) -> bool:
        return self._team.leads and time.monotonic() - self._saved_at >= self._every

    def save(self, model: Model) -> None:
        if self._team.leads:
            content = model_file.encode(model)
            if not self._ours:
                set_aside([*self.companions, self.path])
                self._ours = True
            write_atomically(self.path, *content)
        self.saved, self._saved_at = True, time.monotonic()
