"""`pycl-train`."""

from typing import Any

import click

from pycl_net.cli import deepcl
from pycl_net.cli.options import CONTEXT, version_option
from pycl_net.cli.outcome import reporting
from pycl_net.cli.running import run
from pycl_net.cli.train_options import SECTIONS
from pycl_net.recipes import Job, Settings
from pycl_net.recipes.deepcl import TrainOptions
from pycl_net.report.tables import layer_table
from pycl_net.report.text import plain


@click.command(
    "pycl-train",
    cls=deepcl.TwofoldCommand,
    kind=TrainOptions,
    instead=deepcl.train,
    sections=SECTIONS,
    context_settings=CONTEXT,
)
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
        run(job)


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
