"""The options of `pycl-train`: one for each field of `Settings`."""

import click

from pycl_net.cli.data_options import DATA_OPTIONS
from pycl_net.cli.options import COUNT, DEVICE_OPTIONS, option
from pycl_net.layers import INITIALIZERS
from pycl_net.recipes.nets import NORMALIZATIONS
from pycl_net.recipes.objectives import REGRESSION_LOSSES, TASKS
from pycl_net.recipes.optimization import OPTIMIZERS

SECTIONS = {
    "Data": DATA_OPTIONS,
    "Net": [
        option(
            "--netdef",
            str,
            "LAYERS",
            "Such as 8c5z-relu-mp2-16c5z-relu-mp3-150n-tanh-10n. "
            "Default: a net and a recipe chosen for the data.",
        ),
        option("--init", click.Choice(list(INITIALIZERS)), None, "First weights. Default: he."),
        option("--ensemble", COUNT, "N", "Train N nets, and average their predictions."),
    ],
    "Input scaling": [
        option("--normalization", click.Choice(NORMALIZATIONS), None, "Default: stddev."),
        option("--normalization-deviations", float, "F", "Deviations that map to 1. Default: 1."),
        option("--normalization-examples", COUNT, "N", "Examples to measure. Default: 10000."),
        click.Option(
            ["--per-channel/--no-per-channel"],
            default=None,
            help="Scale each channel apart. Default: yes, unless the values are bytes.",
        ),
    ],
    "Task": [
        option("--task", click.Choice(list(TASKS)), None, "Default: classify."),
        option("--label-smoothing", float, "F", "To classify: the share spread over all classes."),
        option("--class-weights", str, "LIST", "To classify: balanced, or numbers such as 1,5,2."),
        option(
            "--loss", click.Choice(list(REGRESSION_LOSSES)), None, "To regress. Default: squared."
        ),
        option("--huber-delta", float, "F", "In deviations of the target. Default: 1."),
    ],
    "Optimizer": [
        option(
            "--optimizer",
            click.Choice(list(OPTIMIZERS)),
            None,
            "Default: sgd, or adamw without --netdef.",
        ),
        option("--learning-rate", float, "F", "At its peak. Default: suits the optimizer."),
        option("--momentum", float, "F", "For sgd and nesterov (default 0.9), and rmsprop (0)."),
        option("--weight-decay", float, "F", "On every trained tensor."),
        option("--rho", float, "F", "For adadelta. Default: 0.9."),
        option(
            "--schedule",
            str,
            "NAME[:VALUES]",
            "constant, linear[:REDUCTION], exponential[:REDUCTION], step[:REDUCTION,STAGES], "
            "anneal:FACTOR, cosine[:WARM_UP] or one-cycle[:WARM_UP]. "
            "Default: cosine, or one-cycle without --netdef.",
        ),
        option("--clip-norm", float, "F", "Limit the norm of all the gradients together."),
    ],
    "Training": [
        option("--epochs", COUNT, "N", "Default: 10 to 30, more for less data."),
        option("--batch-size", COUNT, "N", "Default: 128, or chosen with the net."),
        option(
            "--augment",
            str,
            "LIST",
            "none, or any of shift=PIXELS, crop=SHARE, flip, vertical-flip, brightness=F, "
            "contrast=F and cutout=PIXELS, as in shift=2,flip.",
        ),
        option("--average", float, "DECAY", "Keep a moving average of the weights, as with 0.99."),
        option("--patience", COUNT, "N", "Stop N epochs after the best one, and keep that."),
        option("--seed", int, "N", "Default: a random one, which is printed."),
    ],
    "Device": DEVICE_OPTIONS,
    "Files": [
        option("--output", str, "PATH", "Saved after each epoch. Default: model.safetensors."),
        option("--log", str, "PATH", "Gets one JSON object for each epoch."),
    ],
}
