"""`pycl-net selftest` and `pycl-net bench`."""

import sys
from dataclasses import replace

import click

from pycl_net.cli.options import COUNT, DEVICE_OPTIONS, INPUT_SHAPE, option
from pycl_net.cli.outcome import reporting, tell
from pycl_net.compiler import Target
from pycl_net.errors import SettingError
from pycl_net.recipes import benchmark
from pycl_net.recipes.workloads import WORKLOADS, choose_workloads
from pycl_net.report import trials as report
from pycl_net.runtime import Device
from pycl_net.trials import selftest as checks
from pycl_net.trials import winners

_SCHEDULES = {None: Target.of, "cpu": Target.for_cpu, "gpu": Target.for_gpu}

NET_OPTIONS = [
    option("--netdef", str, "LAYERS", "A net of your own, with --input."),
    INPUT_SHAPE,
    option("--batch-size", COUNT, "N", "Default: the workload's own, or 128."),
]


@click.command(params=[*DEVICE_OPTIONS])
@click.option("--schedule", type=click.Choice(["cpu", "gpu"]), help="Default: the device's own.")
@click.option("--quick", is_flag=True, help="Leave out the large cases.")
def selftest(device: str | None, gpu_index: int | None, schedule: str | None, quick: bool) -> None:
    """Check every family of kernels against NumPy, and print a report for a bug."""
    with reporting():
        chosen = Device(device, gpu_index=gpu_index, proven=False)
        target = _SCHEDULES[schedule](chosen.limits)
        print(*report.setting_lines(chosen, target), "", sep="\n", flush=True)
        failures = 0
        for outcome in checks.selftest(chosen, target, large=not quick):
            print(*report.outcome_lines(outcome), sep="\n", flush=True)
            failures += not outcome.passed
        print(f"\n{failures} failed." if failures else "\nAll passed.")
    sys.exit(min(failures, 1))


@click.command(params=[*NET_OPTIONS, *DEVICE_OPTIONS])
@click.argument("names", nargs=-1, type=click.Choice(list(WORKLOADS)))
@click.option("--tune", is_flag=True, help="Time several kernels for each layer; keep the best.")
@click.option("--forget", is_flag=True, help="Delete this device's tuning, and stop.")
def bench(
    names: tuple[str, ...],
    netdef: str | None,
    shape: str | None,
    batch_size: int | None,
    device: str | None,
    gpu_index: int | None,
    tune: bool,
    forget: bool,
) -> None:
    """Time training and prediction, for the named nets or else all of them."""
    with reporting():
        if tune and forget:
            raise SettingError("--tune cannot be used with --forget; give one of them")
        workloads = choose_workloads(names, netdef, shape, batch_size)
        chosen = Device(device, gpu_index=gpu_index)
        if forget:
            winners.forget(chosen)
            tell(f"There is now no tuning for {chosen}")
            return
        print(f"Device: {chosen}", "", report.SPEED_HEADING, sep="\n", flush=True)
        for workload in workloads:
            if tune:
                before, after = benchmark.tune(chosen, workload)
                print(report.speed_line(workload, before))
                print(report.speed_line(replace(workload, name="  tuned"), after), flush=True)
            else:
                print(report.speed_line(workload, benchmark.measure(chosen, workload)), flush=True)
        if winners.load(chosen):
            tell(f"This device's tuning is in {winners.path_for(chosen)}")
