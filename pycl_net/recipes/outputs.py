"""The files that a run writes, and the care taken of those that are already there."""

import json
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from pycl_net.atomic import CHECKPOINT, as_path, set_aside, writable, write_atomically
from pycl_net.data import pictures
from pycl_net.data.readers import holds_data
from pycl_net.data.request import AnyPath
from pycl_net.errors import SaveError, SettingError
from pycl_net.formats import models
from pycl_net.recipes.settings import Settings, option
from pycl_net.training import Callback, Epoch, History
from pycl_net.training.fitting import Fit


def checked_output(role: str, given: AnyPath) -> Path:
    path = writable(role, given)
    # Judged by content, since a run also reads files that it was not given, such as labels.
    if path.exists() and holds_data(path):
        raise SettingError(f"{role} {given} is a data file; name a new file")
    return path


def output_paths(settings: Settings) -> dict[str, Path]:
    """Checked, by the names of their settings."""
    named = {name: getattr(settings, name) for name in ("output", "log", "report")}
    paths = {
        name: checked_output(option(name), given)
        for name, given in named.items()
        if given is not None
    }
    paths["checkpoint"] = checked_output("the checkpoint", f"{paths['output']}{CHECKPOINT}")
    inputs = settings.train, settings.labels, *settings.validation_paths
    taken = {as_path(each).resolve(): "the data" for each in inputs if each is not None}
    if settings.pretrained is not None and settings.resume:
        taken[as_path(settings.pretrained).resolve()] = "--pretrained, which --resume reads again,"
    for name, path in paths.items():
        if taken.setdefault(path, option(name)) != option(name):
            raise SettingError(
                f"{taken[path]} and {option(name)} are both {path}; give each its own file"
            )
    return paths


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


def output_folder(role: str, given: AnyPath) -> Path:
    folder = as_path(given)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise SettingError(f"{role} {given} cannot be made a folder: {error.strerror}") from error
    return writable(role, folder / "any").parent


def picture_names(ending: str) -> Callable[[str], str]:
    """Gives each input a file name of its own, which the ending keeps apart from the user's."""
    seen: Counter[str] = Counter()

    def name(source: str) -> str:
        stem = Path(source).name.replace(":", "-")[-150:]
        stem = Path(stem).stem if pictures.has_image_suffix(stem) else stem
        seen[stem.casefold()] += 1
        count = seen[stem.casefold()]
        return f"{stem}.{ending}" if count == 1 else f"{stem}~{count}.{ending}"

    return name
