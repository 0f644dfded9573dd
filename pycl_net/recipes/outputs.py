"""The files that a run writes, and the care taken of those that are already there."""

import itertools
import json
import logging
import tempfile
from pathlib import Path

from pycl_net.data.files import as_path, open_content
from pycl_net.data.readers import READERS
from pycl_net.errors import Error, SettingError
from pycl_net.net import Net
from pycl_net.recipes.settings import AnyPath, Settings
from pycl_net.training import Epoch

_logger = logging.getLogger("pycl_net")


class SaveError(Error):
    """A file that could be written when the run began no longer can."""


class Outputs:
    """Checks the paths at once, and touches nothing until the first epoch is recorded."""

    def __init__(self, settings: Settings) -> None:
        self.model = checked_output("--output", settings.output)
        self.log = None if settings.log is None else checked_output("--log", settings.log)
        if self.log == self.model:
            raise SettingError(f"--output and --log are both {self.log}; give each its own file")
        self.saved: Epoch | None = None
        """The epoch whose weights the model file holds."""

    def record(self, net: Net, epoch: Epoch, *, save: bool) -> None:
        try:
            if self.saved is None:
                set_aside([path for path in (self.model, self.log) if path])
            if save:
                net.save(self.model)
                self.saved = epoch
            if self.log:
                with self.log.open("a", encoding="utf-8") as file:
                    file.write(json.dumps(epoch) + "\n")
        except (OSError, Error) as error:
            raise SaveError(f"epoch {epoch['epoch']} was not saved in full: {error}") from error


def checked_output(role: str, given: AnyPath) -> Path:
    try:
        path = as_path(given).resolve()
        if path.exists() and not path.is_file():
            problem = "is a folder or a device"
        elif path.exists() and _holds_data(path):
            problem = "is a data file"
        else:
            tempfile.TemporaryFile(dir=path.parent).close()
            return path
    except (OSError, RuntimeError) as error:  # the latter is a loop of links
        problem = f"cannot be written ({getattr(error, 'strerror', error)})"
    raise SettingError(
        f"{role} {given} {problem}; name a new file in a folder that you can write to"
    )


def _holds_data(path: Path) -> bool:
    """Judged by content, since a run also reads files that it was not given, such as labels."""
    with open_content(path) as content:
        start = content.read(1024)
    return any(reader.recognises(start) for reader in READERS)


def set_aside(paths: list[Path]) -> None:
    """One number for them all, so that a model and its log still match."""
    paths = [path for path in paths if path.exists()]
    for number in itertools.count(1):
        targets = [path.with_name(f"{path.stem}.{number}{path.suffix}") for path in paths]
        if not any(target.exists() or target.is_symlink() for target in targets):
            break
    for path, target in zip(paths, targets, strict=True):
        path.rename(target)
        _logger.info("Moved the earlier %s to %s", path.name, target)
