"""Oclgrind simulates a GPU, and reports races, uninitialised values and accesses out of bounds."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from pycl_net.trials.cases import CASES

pytestmark = pytest.mark.skipif(not shutil.which("oclgrind"), reason="Oclgrind is not installed")

SIMULATED = sys.executable, Path(__file__).with_name("simulated.py")
# The check for uninitialised values does not know all the instructions that optimising makes.
CHECKS = "--data-races", "--uninitialized", "--build-options", "-cl-opt-disable"


@pytest.fixture
def simulate(tmp_path):
    """Gives a command's output, and Oclgrind's findings. Those do not change its exit status."""

    def run(*command):
        log = tmp_path / "findings.txt"
        result = subprocess.run(
            ["oclgrind", "--max-errors", "5", "--log", log, *command],
            env=os.environ | {"XDG_CACHE_HOME": str(tmp_path)},
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=600,
            check=False,
        )
        assert result.returncode == 0, result.stderr
        return result.stdout, log.read_text()

    return run


@pytest.mark.parametrize("schedule", ["gpu", "cpu"])
def test_no_kernel_has_a_fault(simulate, schedule):
    output, findings = simulate(*CHECKS, *SIMULATED, schedule)
    assert findings == ""
    assert output.splitlines() == [f"{case.name}: passed" for case in CASES]


@pytest.mark.parametrize(
    ("old", "new", "finding"),
    [
        ("barrier(CLK_LOCAL_MEM_FENCE);\n  first_term", "first_term", "data race"),
        ("floats a0_0 = 0.0f", "floats a0_0", "Uninitialized value"),
        ("safe_block = found ?", "safe_block = true ?", "Invalid read"),
    ],
)
def test_a_planted_fault_is_found(simulate, old, new, finding):
    assert finding in simulate(*CHECKS, *SIMULATED, "gpu", "dense", old, new)[1]


def test_the_command_trains_on_the_simulated_gpu(simulate, tmp_path):
    options = "--dataset digits --num-train 64 --num-validate 8 --netdef 10n --batch-size 16"
    command = Path(sysconfig.get_path("scripts"), "pycl-train"), *options.split()
    more = "--gpu-index 0 --epochs 3 --seed 0 --learning-rate 0.1 --log run.jsonl"
    output, findings = simulate("--data-races", *command, *more.split())
    assert "Oclgrind Simulator" in output
    assert findings == ""
    records = [json.loads(line) for line in (tmp_path / "run.jsonl").read_text().splitlines()]
    assert records[-1]["train_loss"] < records[0]["train_loss"] / 2
