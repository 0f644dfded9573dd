"""`pycl-predict`."""

import sys
from typing import Any

import click

from pycl_net.cli import deepcl
from pycl_net.cli.data_options import READING, given
from pycl_net.cli.inspecting import trained_net
from pycl_net.cli.options import CONTEXT, DEVICE_OPTIONS, INPUT_SHAPE, VIEWS, option, version_option
from pycl_net.cli.outcome import reporting
from pycl_net.errors import SettingError
from pycl_net.layers.detection import OVERLAP, THRESHOLD
from pycl_net.recipes import detect_files, predict_files
from pycl_net.recipes.deepcl import PredictOptions
from pycl_net.report.predictions import FORMATS, write_detections

_SECTIONS = {
    "Output": [
        click.Option(
            ["--format", "form"],
            type=click.Choice(list(FORMATS)),
            default="table",
            help="Default: table.",
        ),
        option("--top", click.IntRange(min=1), "K", "List the K likeliest classes."),
        option("--id", str, "COLUMN", "Call a table's rows by this column."),
        VIEWS,
    ],
    "Detectors": [
        option("--threshold", float, "F", f"The least score of a box. Default: {THRESHOLD}."),
        option(
            "--overlap",
            float,
            "F",
            f"Drop a box that a better one overlaps more. Default: {OVERLAP}.",
        ),
        option("--draw", str, "FOLDER", "Write the images with their boxes."),
    ],
    "Reading": [*READING, INPUT_SHAPE],
    "Device": DEVICE_OPTIONS,
}
_NOT_FOR = {"detect": ("top", "views", "id"), "regress": ("top", "threshold", "overlap", "draw")}


@click.command(
    "pycl-predict",
    cls=deepcl.TwofoldCommand,
    kind=PredictOptions,
    instead=deepcl.predict,
    sections=_SECTIONS,
    context_settings=CONTEXT,
)
@click.argument("model")
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True)
@version_option
def main(model: str, inputs: tuple[str, ...], form: str, **options: Any) -> None:
    """Print what MODEL predicts for every example in each INPUT. No labels are needed.

    \b
      pycl-predict model.safetensors photos/ one.jpg --top 3
      pycl-predict model.safetensors new.csv --id order --format csv
    """
    with reporting():
        net = trained_net(model, inputs[0], options)
        options = given(options)
        for name in options.keys() & _NOT_FOR.get(net.task, _NOT_FOR["regress"][1:]):
            raise SettingError(
                f"--{name} cannot be used with {model}, which is to {net.task}; leave it out"
            )
        if net.task == "detect":
            write_detections(detect_files(net, inputs, **options), form, sys.stdout)
        else:
            top = options.pop("top", None)
            FORMATS[form](predict_files(net, inputs, **options), top, sys.stdout)
