"""The options of `pycl-train`: one for each field of `Settings`."""

import click

from pycl_net.cli.data_options import DATA_SECTIONS
from pycl_net.cli.options import COUNT, DEVICE_OPTIONS, listing, option, switch
from pycl_net.layers import INITIALIZERS
from pycl_net.recipes.nets import NORMALIZATIONS
from pycl_net.recipes.objectives import REGRESSION_LOSSES, TASKS
from pycl_net.recipes.optimization import OPTIMIZERS

SECTIONS: dict[str, list[click.Option]] = {
    **DATA_SECTIONS,
    "Net": [
        option(
            "--netdef",
            str,
            "LAYERS",
            "Such as 8c5z-relu-mp2-16c5z-relu-mp3-150n-tanh-10n. "
            "Default: a net and a recipe chosen for the data.",
        ),
        option(
            "--pretrained",
            str,
            "NAME_OR_FILE",
            "Start from a net such as timm/resnet18.a1_in1k, a model of ours, or ONNX.",
        ),
        option(
            "--freeze",
            str,
            "[N|NAME]",
            "Train only its head; or its last N layers with weights; or those after NAME.",
            is_flag=False,
            flag_value="1",
        ),
        option("--init", click.Choice(list(INITIALIZERS)), None, "First weights. Default: he."),
        option("--ensemble", COUNT, "N", "Train N nets, and average their predictions."),
    ],
    "Input scaling": [
        option("--normalization", click.Choice(NORMALIZATIONS), None, "Default: stddev."),
        option("--normalization-deviations", float, "F", "Deviations that map to 1. Default: 1."),
        option(
            "--normalization-examples", COUNT, "N", "Examples to measure. Default: up to 10000."
        ),
        switch(
            "--per-channel/--no-per-channel",
            "Scale each channel apart. Default: yes, unless the values are bytes.",
        ),
    ],
    "Task": [
        option(
            "--task",
            click.Choice(list(TASKS)),
            None,
            "Default: classify, or what a table's target suggests.",
        ),
        option("--label-smoothing", float, "F", "To classify: the share spread over all classes."),
        option("--class-weights", str, "LIST", "To classify: balanced, or numbers such as 1,5,2."),
        option(
            "--loss", click.Choice(list(REGRESSION_LOSSES)), None, "To regress. Default: squared."
        ),
        option("--huber-delta", float, "F", "In deviations of the target. Default: 1."),
        option(
            "--slots", COUNT, "N", "To detect: boxes for each cell. Default: what the data needs."
        ),
    ],
    "Optimizer": [
        option(
            "--optimizer",
            click.Choice(list(OPTIMIZERS)),
            None,
            "Default: sgd, or adamw without --netdef.",
        ),
        click.Option(
            ["--learning-rate", "--lr"],
            type=float,
            metavar="F",
            help="At its peak. Default: suits the optimizer.",
        ),
        option(
            "--first-layer-rate",
            float,
            "F",
            "Its share of that rate. Default: 1, or less to fine-tune.",
        ),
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
        option("--epochs", COUNT, "N", "Default: more for less data."),
        option("--batch-size", COUNT, "N", "Default: 128, or chosen with the net."),
        option("--accumulate", COUNT, "N", "Compute each batch in N parts, for less memory."),
        listing(
            "--augment",
            "LIST",
            "none, or any of shift=PIXELS, crop=SHARE, scale=F, flip, vertical-flip, "
            "brightness=F, contrast=F and cutout=PIXELS, as in shift=2,flip.",
        ),
        option("--average", float, "DECAY", "Keep a moving average of the weights, as with 0.99."),
        option("--patience", COUNT, "N", "Stop N epochs after the best one, and keep that."),
        option("--seed", int, "N", "Default: a random one, which is printed."),
    ],
    "Device": [
        DEVICE_OPTIONS[0],
        option(
            "--gpu-index", str, "N", "That GPU, counted from 0. Several, as in 0,1, share the work."
        ),
        switch("--sync-batch-norm", "With several ranks: use the whole batch's statistics."),
    ],
    "Files": [
        option("--output", str, "PATH", "Saved after each epoch. Default: model.safetensors."),
        switch("--resume", "Go on from OUTPUT.checkpoint, if there is one."),
        option("--checkpoint-every", float, "SECONDS", "Besides after each epoch. Default: 300."),
        option("--log", str, "PATH", "Gets one JSON object for each epoch."),
        listing("--measure", "LIST", "Any of confusion, top5, mse, mae, map and outputs."),
        option("--report", str, "PATH", "An HTML page with curves, mistakes and inputs."),
        option("--tensorboard", str, "FOLDER", "Gets TensorBoard's events."),
    ],
}
