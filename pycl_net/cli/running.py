"""Run a job, and tell the terminal how it goes."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from pycl_net.cli.outcome import tell
from pycl_net.recipes import Job
from pycl_net.report.tables import epoch_line
from pycl_net.training import Callback, Epoch


class _EpochLines(Callback):
    def __init__(self, epochs: int) -> None:
        self._epochs = epochs

    def on_epoch(self, record: Epoch) -> None:
        print(epoch_line(record, self._epochs), flush=True)


def run(job: Job) -> None:
    try:
        _show(job)
    finally:
        if saved := job.outputs.saved:
            tell(f"Saved the weights of epoch {saved['epoch']} in {job.settings.output}")


def _show(job: Job) -> None:
    with progress(job.epochs, len(job.train)) as callbacks:
        history = job.run([_EpochLines(job.epochs), *callbacks])
    if len(history) < job.epochs:
        tell("Stopped early, since the validation loss is no longer falling.")


@contextmanager
def progress(epochs: int, examples: int) -> Iterator[list[Callback]]:
    """The callbacks that draw a bar, if there is a terminal."""
    if not sys.stderr.isatty():
        yield []
        return
    from pycl_net.cli.progress import ProgressBar

    bar = ProgressBar(epochs, examples)
    with bar.display:
        yield [bar]
