"""The options of tools/bench."""

import tempfile
from pathlib import Path

import click

import pycl_net as pn
from benchmarks import features, overheads, ranks, whole_jobs
from benchmarks.contenders import line_up
from benchmarks.race import race
from benchmarks.results import Report
from benchmarks.tables import print_result, print_summary
from benchmarks.workloads import FURTHER, Job
from pycl_net.cli.outcome import reporting
from pycl_net.cli.trials import NET_OPTIONS
from pycl_net.recipes.workloads import WORKLOADS, choose_workloads

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.group()
def main() -> None:
    """Time pycl_net against PyTorch and ONNX Runtime."""


@main.command(params=[*NET_OPTIONS], context_settings={"show_default": True})
@click.argument("names", nargs=-1, type=click.Choice([*WORKLOADS, *FURTHER]))
@click.option("--mode", type=click.Choice(["train", "predict", "predict-one"]), default="train")
@click.option("--device", "devices", multiple=True, help="As for pycl-train. Repeat to compare.")
@click.option("--compile", "compiled", is_flag=True, help="Also try torch.compile.")
@click.option("--peers", is_flag=True, help="Also tinygrad, netcl and CUDA. Default on a GPU.")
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
    peers: bool,
    rounds: int,
    profile: bool,
    output: Path | None,
) -> None:
    """Time the named workloads, or else the first seven."""
    report, size = Report(mode, []), 1 if mode == "predict-one" else batch_size
    with reporting(), tempfile.TemporaryDirectory() as folder:
        peers |= any(pn.Device(device).record.is_gpu for device in devices or (None,))
        for workload in choose_workloads(names, netdef, shape, size, WORKLOADS | FURTHER):
            job = Job(workload, mode == "train", Path(folder, "net.onnx"))
            contenders = line_up(job, devices, compiled, peers)
            report.results.append(race(job, contenders, rounds, profile))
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


@main.command("features")
@click.argument("names", nargs=-1, type=click.Choice(list(features.FEATURES)))
def time_features(names: tuple[str, ...]) -> None:
    """Time readers and tools beside what one would otherwise use, and at ten times the size."""
    features.compare(names or features.FEATURES)


@main.command("overheads")
@click.option("--device", help="As for pycl-train.")
def time_overheads(device: str | None) -> None:
    """Time starting, compiling, feeding, measuring and saving. Linux only."""
    overheads.compare(device)


@main.command()
@click.option("--images", default=1000, show_default=True)
def folder(images: int) -> None:
    """Time epochs over JPEGs of 640x480, beside PyTorch's DataLoader with Pillow."""
    whole_jobs.over_a_folder(images)


@main.command()
@click.argument("train", type=click.Path(exists=True, path_type=Path))
def fine_tune(train: Path) -> None:
    """Time three epochs of fine-tuning ResNet-18 on an image folder, beside PyTorch."""
    whole_jobs.fine_tune(train)


@main.command("ranks")
@click.argument("names", nargs=-1, required=True, type=click.Choice(list(WORKLOADS)))
def time_ranks(names: tuple[str, ...]) -> None:
    """Time one and two ranks of one core each, beside PyTorch's DistributedDataParallel."""
    ranks.compare(names)
