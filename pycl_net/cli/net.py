"""`pycl-net`."""

import click

from pycl_net import recipes
from pycl_net.cli.inspecting import evaluate, features, gradcheck, saliency, summary
from pycl_net.cli.options import CONTEXT, INPUT_SHAPE, version_option
from pycl_net.cli.outcome import reporting, tell
from pycl_net.cli.trials import bench, selftest
from pycl_net.errors import DeviceError
from pycl_net.recipes.notation import parse_shape
from pycl_net.report.tables import device_table
from pycl_net.runtime import list_devices
from pycl_net.runtime.advice import installation_advice


@click.group("pycl-net", context_settings=CONTEXT)
@version_option
def main() -> None:
    """Tools that go with pycl-train and pycl-predict."""


for command in selftest, bench, summary, evaluate, features, saliency, gradcheck:
    main.add_command(command)


@main.command()
def devices() -> None:
    """List the OpenCL devices, best first, and whether each works."""
    with reporting():
        found = list_devices()
        if found:
            print(*device_table(found), sep="\n", flush=True)
        for device in found:
            if not device.working:
                tell(f"Device {device.number} does not work: {device.diagnosis}")
        if not any(device.working for device in found):
            raise DeviceError(f"there is no working OpenCL device. {installation_advice()}")


@main.command(params=[INPUT_SHAPE])
@click.argument("source")
@click.argument("target")
@click.option("--dat-version", type=click.Choice(["1", "3"]), help="Of a .dat target. Default: 3.")
def convert(source: str, target: str, shape: str | None, dat_version: str | None) -> None:
    """Write the model SOURCE as TARGET, which ends in .safetensors, .onnx or DeepCL's .dat."""
    with reporting():
        recipes.convert(
            source,
            target,
            input_shape=parse_shape(shape) if shape else None,
            dat_version=int(dat_version) if dat_version else None,
        )
