"""A bar on standard error, for terminals. Imported only for those, since rich is slow to load."""

import sys
import time

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

from pycl_net.layers import Score
from pycl_net.training import Callback

_SECONDS_BETWEEN_DRAWS = 0.2


class ProgressBar(Callback):
    """Covers the whole run, and shows while `display` is entered."""

    def __init__(self, epochs: int, examples: int) -> None:
        self.display = Progress(
            TextColumn("{task.description}"),
            BarColumn(),
            TimeRemainingColumn(),
            TextColumn("left"),
            console=Console(stderr=True),
            auto_refresh=False,
            transient=True,
            # rich would send piped results to the terminal.
            redirect_stdout=sys.stdout.isatty(),
        )
        self._task = self.display.add_task("Starting", total=epochs * examples)
        self._epochs, self._examples, self._due = epochs, examples, 0.0

    def on_batch(self, epoch: int, score: Score) -> None:
        if (now := time.monotonic()) < self._due:
            return
        self._due = now + _SECONDS_BETWEEN_DRAWS
        self.display.update(self._task, completed=(epoch - 1) * self._examples + score.examples)
        rate = self.display.tasks[0].speed
        text = f"Epoch {epoch}/{self._epochs}  loss {score.loss:.4f}"
        self.display.update(
            self._task, description=f"{text}  {rate:,.0f} examples/s" if rate else text
        )
        self.display.refresh()
