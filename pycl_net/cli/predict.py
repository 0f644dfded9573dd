"""`pycl-predict`."""

import sys

import click

from pycl_net.cli import deepcl
from pycl_net.cli.options import CONTEXT, DEVICE_OPTIONS, option, version_option
from pycl_net.cli.outcome import reporting, tell
from pycl_net.data import load_dataset
from pycl_net.data.files import as_path
from pycl_net.errors import SettingError
from pycl_net.formats import models
from pycl_net.net import load
from pycl_net.recipes import predict_files
from pycl_net.recipes.deepcl import PredictOptions
from pycl_net.report.predictions import FORMATS
from pycl_net.runtime import Device

_SECTIONS = {
    "Output": [
        click.Option(
            ["--format", "form"],
            type=click.Choice(list(FORMATS)),
            default="table",
            help="Default: table.",
        ),
        option("--top", click.IntRange(min=1), "K", "List the K likeliest classes."),
    ],
    "Device": DEVICE_OPTIONS,
}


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
def main(
    model: str,
    inputs: tuple[str, ...],
    form: str,
    top: int | None,
    device: str | None,
    gpu_index: int | None,
) -> None:
    """Print what MODEL predicts for every example in each INPUT. No labels are needed."""
    with reporting():
        path, shape = as_path(model), None
        if models.needs_input_shape(path):
            shape = load_dataset(inputs[0], labels=False, on_demand=True).shape
        net = load(path, device=Device(device, gpu_index=gpu_index), input_shape=shape)
        if top is not None and net.loss.task == "regress":
            raise SettingError(f"--top ranks classes, but {model} predicts values; leave it out")
        tell(f"Device: {net.device}")
        FORMATS[form](predict_files(net, inputs), top, sys.stdout)
