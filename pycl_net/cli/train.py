"""`pycl-train`."""

import sys
from contextlib import ExitStack
from typing import Any

import click

from pycl_net.cli.options import CONTEXT, SectionedCommand, version_option
from pycl_net.cli.outcome import reporting, tell
from pycl_net.cli.train_options import SECTIONS
from pycl_net.recipes import Job, Settings
from pycl_net.report.tables import epoch_line, layer_table
from pycl_net.report.text import plain
from pycl_net.training import Callback, Epoch


class _EpochLines(Callback):
    def __init__(self, epochs: int) -> None:
        self._epochs = epochs

    def on_epoch(self, record: Epoch) -> None:
        print(epoch_line(record, self._epochs), flush=True)


@click.command("pycl-train", cls=SectionedCommand, sections=SECTIONS, context_settings=CONTEXT)
@version_option
def main(**options: Any) -> None:
    """Train a neural net, and save it.

    \b
      pycl-train --dataset digits
      pycl-train --train train-images-idx3-ubyte.gz --netdef 8c5z-relu-mp2-10n
    """
    with reporting():
        job = Job(Settings(**{name: value for name, value in options.items() if value is not None}))
        _introduce(job)
        try:
            _run(job)
        finally:
            if saved := job.outputs.saved:
                tell(f"Saved the weights of epoch {saved['epoch']} in {job.settings.output}")


def _introduce(job: Job) -> None:
    validation = "" if job.validate is None else f", {len(job.validate):,} to validate"
    lines = [
        f"Device: {job.net.device}",
        f"Examples: {len(job.train):,} to train on{validation}",
        "",
        *layer_table(job.net.stack.rows),
        "",
        "To repeat this run:",
        f"  {job.settings.command()}",
        "",
    ]
    print(*map(plain, lines), sep="\n", flush=True)


def _run(job: Job) -> None:
    callbacks: list[Callback] = [_EpochLines(job.epochs)]
    with ExitStack() as stack:
        if sys.stderr.isatty():
            from pycl_net.cli.progress import ProgressBar

            bar = ProgressBar(job.epochs, len(job.train))
            stack.enter_context(bar.display)
            callbacks.append(bar)
        history = job.run(callbacks)
    if len(history) < job.epochs:
        tell("Stopped early, since the validation loss is no longer falling.")
