"""Write a job's model and log as it runs."""

import json
from collections.abc import Callable
from pathlib import Path

from pycl_net.atomic import set_aside, write_atomically
from pycl_net.errors import SaveError
from pycl_net.formats import models
from pycl_net.training import Callback, Epoch, History
from pycl_net.training.fitting import Fit


class Outputs(Callback):
    """Keeps the model and the log up to the checkpoint, which is written first."""

    def __init__(self, paths: dict[str, Path], fit: Callable[[], Fit]) -> None:
        self._model, self._log, self._fit = paths["output"], paths.get("log"), fit
        self.saved: int | None = None
        """The epoch whose weights the model file holds."""

    def on_start(self, history: History) -> None:
        if not history:
            return
        # A kill may have come between the checkpoint and these files.
        if not self._fit().position.batches:
            self._save()
        if self._log:
            content = "".join(map(_line, history)).encode()
            if self._log.exists() and not content.startswith(self._log.read_bytes()):
                set_aside([self._log])
            write_atomically(self._log, content)

    def on_epoch(self, record: Epoch) -> None:
        try:
            if record["epoch"] == self._fit().trainer.kept_epoch:
                self._save()
            if self._log:
                with self._log.open("a", encoding="utf-8", newline="") as file:
                    file.write(_line(record))
        except (OSError, SaveError) as error:
            raise SaveError(f"epoch {record['epoch']} was not saved in full: {error}") from error

    def _save(self) -> None:
        models.write(self._model, self._fit().kept())
        self.saved = self._fit().trainer.kept_epoch


def _line(record: Epoch) -> str:
    return json.dumps(record, default=lambda value: value.tolist()) + "\n"
