"""The options of tools/bench."""

import re
import tempfile
from dataclasses import replace
from pathlib import Path

import click

import pycl_net as pn
from benchmarks.contenders import line_up
from benchmarks.race import race
from benchmarks.results import Report
from benchmarks.tables import print_result, print_summary
from benchmarks.workloads import FURTHER, WORKLOADS, Job, Workload

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.group()
def main() -> None:
    """Time pycl_net against PyTorch and ONNX Runtime."""


@main.command(context_settings={"show_default": True})
@click.argument("names", nargs=-1, type=click.Choice([*WORKLOADS, *FURTHER]))
@click.option("--mode", type=click.Choice(["train", "predict", "predict-one"]), default="train")
@click.option("--netdef", help="A net of your own, with --input.")
@click.option("--input", "shape", metavar="CxHxW", help="The shape of its examples.")
@click.option("--batch-size", type=click.IntRange(1), help="Else the workload's own, or 128.")
@click.option("--device", "devices", multiple=True, help="As for pycl-train. Repeat to compare.")
@click.option("--compile", "compiled", is_flag=True, help="Also try torch.compile.")
@click.option("--rounds", type=click.IntRange(1), default=5, help="Turns for each contender.")
@click.option("--profile", is_flag=True, help="Also time each kernel.")
@click.option("--json", "output", type=_FILE, help="Write the results, for `chart`.")
def run(
    names: tuple[str, ...],
    mode: str,
    netdef: str | None,
    shape: str | None,
    batch_size: int | None,
    devices: tuple[str, ...],
    compiled: bool,
    rounds: int,
    profile: bool,
    output: Path | None,
) -> None:
    """Time the named workloads, or else the first seven."""
    workloads = [(WORKLOADS | FURTHER)[name] for name in names] + _custom(netdef, shape)
    report = Report(mode, [])
    for workload in workloads or WORKLOADS.values():
        size = 1 if mode == "predict-one" else batch_size or workload.batch_size
        with tempfile.TemporaryDirectory() as folder:
            job = Job(replace(workload, batch_size=size), mode == "train", Path(folder, "net.onnx"))
            try:
                report.results.append(race(job, line_up(job, devices, compiled), rounds, profile))
            except pn.Error as error:
                raise click.UsageError(str(error)) from None
        print_result(report.results[-1])
        if output:
            report.write(output)
    print_summary(report)


@main.command()
@click.argument("files", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--output", type=_FILE, default="benchmarks.svg", show_default=True)
def chart(files: tuple[Path, ...], output: Path) -> None:
    """Draw the ratios in files that `run --json` wrote."""
    from benchmarks.chart import draw

    draw([Report.read(file) for file in files], output)


def _custom(netdef: str | None, shape: str | None) -> list[Workload]:
    if netdef is None and shape is None:
        return []
    if not netdef or not shape or not re.fullmatch(r"\d+x\d+x\d+", shape):
        raise click.UsageError("give both a net and its input: --netdef 8c3-10n --input 3x32x32")
    return [Workload("custom", tuple(map(int, shape.split("x"))), 128, netdef)]
