"""The options that say what the data is and how to read it."""

from typing import Any

import click

from pycl_net.cli.options import COUNT, listing, option, switch
from pycl_net.data import PRESETS
from pycl_net.data.dates import ORDERS
from pycl_net.data.preparation import RESIZES

_WORKERS = option(
    "--workers", click.IntRange(min=0), "N", "Threads that read ahead. Default: the cores."
)
_SKIP_BROKEN = switch("--skip-broken", "Leave out images that cannot be read, and list them.")
_TEXT = [
    option("--separator", str, "CHARACTER", "Between cells. Default: found from the first rows."),
    option("--decimal", str, "MARK", "A point or a comma. Default: found from the numbers."),
    option("--date-order", click.Choice(list(ORDERS)), None, "Default: found from the dates."),
    option("--encoding", str, "NAME", "Such as cp1252 or utf-16. Default: UTF-8."),
    switch("--header/--no-header", "Whether the columns have names. Default: found."),
]
_TARGET = listing(
    "--target", "COLUMN", "To predict: a name, or an index from 0; several as in a,b."
)
_LABELS = option(
    "--labels",
    str,
    "PATH",
    "A list of the classes, to find in the images' names; a .npy of labels; or a folder of boxes.",
)

READING = [_SKIP_BROKEN, _WORKERS, *_TEXT]
"""For data that a trained net is given."""
LABELLED_READING = [_LABELS, _TARGET, *READING]

DATA_SECTIONS = {
    "Data": [
        option("--train", str, "PATH", "A folder of images, a CSV, arrays, or another data file."),
        option(
            "--validate",
            str,
            "PATH",
            "To measure after each epoch. May be repeated.",
            multiple=True,
        ),
        option("--dataset", str, "NAME", f"In place of both: {', '.join(PRESETS)}."),
        option("--data-dir", str, "DIR", "Where that set's files are. Default: download them."),
        option(
            "--validate-fraction",
            float,
            "F",
            "Hold out this share. Default: 0.1 for folders and tables without --validate.",
        ),
        option("--folds", click.IntRange(min=2), "K", "Train K times, validating on each part."),
        option("--num-train", COUNT, "N", "Use only N training examples."),
        option("--num-validate", COUNT, "N", "Use only N validation examples."),
        option(
            "--memory", click.IntRange(min=0), "MB", "For examples; the rest stream. Default: 2048."
        ),
        _WORKERS,
    ],
    "Images": [
        option("--image-size", str, "HxW", "Default: their own, reduced to about 128x128."),
        option("--resize", click.Choice(RESIZES), None, "Default: stretch, or pad to detect."),
        _LABELS,
        _SKIP_BROKEN,
    ],
    "Tables and lists": [
        _TARGET,
        listing("--group", "COLUMN", "Rows that share it are never split, as for a patient."),
        listing("--ignore", "COLUMNS", "Leave these out."),
        listing("--categorical", "COLUMNS", "Take these as categories, though they hold numbers."),
        *_TEXT,
    ],
}


def given(options: dict[str, Any]) -> dict[str, Any]:
    """Without those that were left out."""
    return {name: value for name, value in options.items() if value is not None and value != ()}
