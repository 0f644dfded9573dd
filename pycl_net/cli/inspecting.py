"""`pycl-net summary`, `evaluate`, `features`, `saliency` and `gradcheck`."""

import json
import re
import sys
from typing import Any

import click

from pycl_net import recipes
from pycl_net.atomic import as_path, set_aside, writable
from pycl_net.cli.data_options import LABELLED_READING, given
from pycl_net.cli.options import COUNT, DEVICE_OPTIONS, INPUT_SHAPE, VIEWS, listing, option, switch
from pycl_net.cli.outcome import reporting, say, tell
from pycl_net.data import load_dataset
from pycl_net.errors import SettingError
from pycl_net.layers import CrossEntropy, Input, SquaredError, Stack, netdef
from pycl_net.net import Net, load
from pycl_net.net.saliency import QUANTITIES
from pycl_net.recipes.checking import TOLERANCE
from pycl_net.recipes.measures import USUAL, make_measurers
from pycl_net.recipes.notation import parse_shape
from pycl_net.recipes.prediction import load_for
from pycl_net.report import figures, tables
from pycl_net.runtime import Device
from pycl_net.training import measure, measurers

_MODEL_OR_NETDEF = [
    click.Argument(["model"], required=False),
    click.Option(["--netdef", "text"], metavar="LAYERS", help="In place of MODEL, with --input."),
    INPUT_SHAPE,
    *DEVICE_OPTIONS,
]
_MODEL_AND_INPUTS = [
    click.Argument(["model"]),
    click.Argument(["inputs"], metavar="INPUT...", nargs=-1, required=True),
]
_READING = [*LABELLED_READING, INPUT_SHAPE, *DEVICE_OPTIONS]


def trained_net(model: str, first_input: str, options: dict[str, Any]) -> Net:
    """Takes its own options out of those given."""
    device, shape = (
        Device(options.pop("device"), gpu_index=options.pop("gpu_index")),
        options.pop("shape"),
    )
    net = load_for(model, first_input, device, shape and parse_shape(shape))
    tell(f"Device: {device}")
    return net


def _any_net(
    model: str | None,
    text: str | None,
    shape: str | None,
    device: str | None,
    gpu_index: int | None,
) -> Net:
    if (model is None) == (text is None) or (text and not shape):
        raise SettingError(
            "give either a model file, or a net such as --netdef 8c3-10n --input 3x32x32"
        )
    sizes, chosen = parse_shape(shape) if shape else None, Device(device, gpu_index=gpu_index)
    if model is not None:
        return load(model, device=chosen, input_shape=sizes)
    layers = [Input(*sizes or ()), *netdef(str(text))]
    channels, *sides = Stack(layers).rows[-1].shape[1:]
    loss = CrossEntropy() if channels > 1 and sides == [1, 1] else SquaredError()
    return Net(layers, device=chosen, loss=loss, seed=0)


@click.command(
    params=[
        option(
            "--batch-size", COUNT, "N", "For the memory and the times. Default: 128.", default=128
        ),
        switch("--time", "Also time each kernel of a training step."),
        *_MODEL_OR_NETDEF,
    ]
)
def summary(batch_size: int, time: bool | None, **which: Any) -> None:
    """List a net's layers, shapes, parameters, operations and memory."""
    with reporting():
        net = _any_net(**which)
        found = recipes.summarize(net, batch_size, time=bool(time))
        say(
            *tables.layer_table(net.stack),
            "",
            f"Device: {net.device}",
            *tables.summary_lines(found),
        )


@click.command(
    params=[
        option("--batch-size", COUNT, "N", "Random examples. Default: 4.", default=4),
        *_MODEL_OR_NETDEF,
    ]
)
def gradcheck(batch_size: int, **which: Any) -> None:
    """Check each tensor's gradient on a device against finite differences."""
    with reporting():
        net = _any_net(**which)
        checks = recipes.gradcheck(net, batch_size)
        failures = sum(not check.passed for check in checks)
        verdict = (
            f"{failures} failed: the error must be below {TOLERANCE}."
            if failures
            else "All passed."
        )
        say(f"Device: {net.device}", "", *tables.check_table(checks), "", verdict)
    sys.exit(min(failures, 1))


@click.command(
    params=[
        click.Argument(["model"]),
        click.Argument(["data"]),
        listing("--measure", "LIST", "As for pycl-train. Default: what suits the task."),
        VIEWS,
        click.Option(
            ["--format", "form"], type=click.Choice(["table", "json"]), help="Default: table."
        ),
        option("--outputs", str, "PATH", "Write the predictions to this .npy file."),
        *_READING,
    ]
)
def evaluate(
    model: str,
    data: str,
    views: str | None,
    form: str | None,
    outputs: str | None,
    **options: Any,
) -> None:
    """Measure MODEL on the labelled set DATA."""
    with reporting():
        net, wanted = trained_net(model, data, options), options.pop("measure")
        names = net.class_names
        wanted = wanted or USUAL[net.task] + ",top5" * (net.task == "classify" and len(names) > 5)
        outputs = outputs or ("outputs.npy" if "outputs" in wanted.lower() else None)
        path = None if outputs is None else writable("--outputs", outputs)
        if path and path.resolve() in (
            as_path(x or "").resolve() for x in (model, data, options["labels"])
        ):
            raise SettingError(f"--outputs {outputs} is also an input; name a new file")
        loaded = load_dataset(data, like=net, **given(options))
        chosen = make_measurers(wanted + ",outputs" * bool(path), loaded, path)
        if form == "json":
            chosen = [
                measurers.Confusion(loaded, 5000) if isinstance(x, measurers.Confusion) else x
                for x in chosen
            ]
        set_aside([path] if path else [])
        found = measure(net, loaded, chosen, views=views)
        if form == "json":
            print(json.dumps({"examples": len(loaded), "names": names, **found}))
        else:
            say(
                figures.one_line(f"{len(loaded):,} examples:", found),
                "",
                *figures.tables(found, names),
            )


@click.command(
    params=[
        *_MODEL_AND_INPUTS,
        option(
            "--layer",
            str,
            "NAME",
            "Or an index; see summary. May be repeated.",
            multiple=True,
            required=True,
        ),
        option("--output", str, "FOLDER", "Default: features.", default="features"),
        *_READING,
    ]
)
def features(
    model: str, inputs: tuple[str, ...], layer: tuple[str, ...], output: str, **options: Any
) -> None:
    """Write layers' outputs as .npy files, with the labels and the inputs' names."""
    with reporting():
        net, words = trained_net(model, inputs[0], options), ",".join(layer).split(",")
        layers = [int(word) if re.fullmatch(r"-?[0-9]{1,9}", word) else word for word in words]
        say(*map(str, recipes.write_features(net, inputs, layers, output, **given(options))))


@click.command(
    params=[
        *_MODEL_AND_INPUTS,
        option("--of", click.Choice(QUANTITIES), None, "What to follow. Default: class."),
        click.Option(
            ["--class", "label"], metavar="NAME", help="Default: each example's likeliest."
        ),
        option("--maps", click.IntRange(min=0), "N", "Heat maps of the first N. Default: 100."),
        option("--output", str, "FOLDER", "Default: saliency.", default="saliency"),
        *_READING,
    ]
)
def saliency(model: str, inputs: tuple[str, ...], output: str, **options: Any) -> None:
    """Write gradients towards the input, as an array and as heat maps."""
    with reporting():
        net = trained_net(model, inputs[0], options)
        say(str(recipes.write_saliency(net, inputs, output, **given(options))))
