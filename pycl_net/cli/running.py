"""Run jobs, and tell the terminal how they go."""

import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pycl_net.cli.outcome import say, tell
from pycl_net.data.naming import listed
from pycl_net.recipes import Job, Settings, cross_validate, mean_and_spread
from pycl_net.report import figures
from pycl_net.report.tables import layer_table
from pycl_net.team import Team
from pycl_net.training import Callback, Epoch


class _EpochLines(Callback):
    def __init__(self, job: Job) -> None:
        self._epochs, self._names = job.epochs, job.net.class_names

    def on_epoch(self, record: Epoch) -> None:
        say(*figures.epoch_lines(record, self._epochs, self._names))


def train(settings: Settings, team: Team) -> None:
    if settings.folds is None:
        job = Job(settings, communicator=team)
        _introduce(job, job.settings)
        _run(job)
        return
    records = []
    for number, job in enumerate(cross_validate(settings, communicator=team), 1):
        if number == 1:
            _introduce(job, None)
        say(f"Fold {number} of {settings.folds}")
        records.append(_run(job))
        say("")
    say(*figures.fold_lines(mean_and_spread(records), len(records)))


def _introduce(job: Job, settings: Settings | None) -> None:
    sets = {"train on": job.train, "validate": job.validate, "test": job.test}
    counts = (f"{len(data):,} to {use}" for use, data in sets.items() if data is not None)
    ranks = f", the first of {job.team.size} ranks" if job.team.size > 1 else ""
    say(f"Device: {job.net.device}{ranks}", f"Examples: {', '.join(counts)}")
    if job.train.has_labels and job.train.named:
        sizes = Counter(job.train.targets().tolist())
        classes = [f"{name} ({sizes[n]:,})" for n, name in enumerate(job.train.classes or ())]
        say(f"Classes: {listed(classes)}")
    say("")
    say(*layer_table(job.net.stack), "")
    if settings is not None:
        say("To repeat this run:", f"  {settings.command()}", "")


def _run(job: Job) -> dict[str, Any]:
    """The figures of the epoch that is kept."""
    history = None
    try:
        with progress(job.epochs, len(job.train)) as callbacks:
            history = job.run([_EpochLines(job), *callbacks])
    finally:
        if job.outputs and job.outputs.saved:
            tell(f"Saved the weights of epoch {job.outputs.saved} in {job.settings.output}")
        if history is None and job.checkpoints.saved and job.team.leads:
            tell(f"The same command with --resume goes on from {job.checkpoints.path.name}")
    if len(history) < job.epochs and job.team.leads:
        tell("Stopped early, since the validation loss is no longer falling.")
    tested = job.test_figures or {}
    if tested:
        say(figures.one_line("Test", tested), *figures.tables(tested, job.net.class_names))
    return history[job.trainer.kept_epoch - 1] | {f"test_{name}": x for name, x in tested.items()}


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
