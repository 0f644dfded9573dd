"""Training under a real mpiexec."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import sysconfig
import time
from pathlib import Path

import numpy as np
import pytest

import pycl_net as pn
from pycl_net.cli import launching

SCRIPTS = Path(sysconfig.get_path("scripts"))
MPIEXEC = shutil.which("mpiexec", path=SCRIPTS) or shutil.which("mpiexec")
TRAIN = [
    SCRIPTS / "pycl-train",
    *shlex.split("--train a.npz --netdef 3n --batch-size 7 --seed 0 --log run.jsonl --resume"),
]
pytestmark = pytest.mark.skipif(MPIEXEC is None, reason="there is no mpiexec")


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x = np.random.default_rng(0).standard_normal((60, 3))
    np.savez("a.npz", x=x, y=x.argmax(1))
    np.savez("b.npz", x=-x, y=x.argmax(1))


def launch(*words, status=0, **options):
    result = subprocess.run(
        words, capture_output=True, text=True, timeout=200, check=False, **options
    )
    assert result.returncode == status, result.stderr
    return result


def test_one_two_and_three_ranks_give_the_same_weights():
    program = Path(__file__).with_name("ranks.py")
    assert (
        launch(MPIEXEC, "-n", "3", sys.executable, "-m", "mpi4py", program).stdout.count("alike")
        == 3
    )


@pytest.mark.skipif(sys.platform != "linux", reason="finds the ranks in /proc")
def test_a_killed_rank_ends_the_job_and_it_resumes_on_fewer():
    def children(process):
        return Path(f"/proc/{process}/task/{process}/children").read_text().split()

    command = [*TRAIN, "--epochs", "60"]
    with subprocess.Popen([MPIEXEC, "-n", "2", *command], stdout=subprocess.PIPE, text=True) as job:
        next(line for line in job.stdout if line.startswith("Epoch"))
        last = job.pid
        while found := children(last):
            last = found[-1]
        os.kill(int(last), signal.SIGKILL)
        job.communicate(timeout=10)
    assert job.returncode != 0
    assert "Epoch 60/60" in launch(*command).stdout
    assert [
        json.loads(line)["epoch"] for line in Path("run.jsonl").read_text().splitlines()
    ] == list(range(1, 61))
    result = launch(MPIEXEC, "-n", "2", *command, "--output", "whole")
    assert result.stdout.count("Epoch 60/60") == result.stderr.count("Saved") == 1
    resumed, whole = (
        pn.load(path).weights()["dense2.weight"] for path in ("model.safetensors", "whole")
    )
    np.testing.assert_allclose(resumed, whole, atol=1e-4)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ("--train missing", "rank 1: missing does not exist"),
        ("--train b.npz", "disagree"),
        ("--epochs 7", "--epochs"),
    ],
)
def test_a_rank_that_differs_ends_the_job_with_one_message(other, message):
    result = launch(MPIEXEC, "-n", "1", *TRAIN, ":", "-n", "1", *TRAIN, *other.split(), status=2)
    assert result.stderr.count(message) == result.stderr.count("Error") == 1
    assert "Traceback" not in result.stderr


def test_an_exception_on_one_rank_ends_the_job():
    program = """
import time
import pycl_net as pn
from mpi4py import MPI

class Fail(pn.Callback):
    def on_batch(self, epoch, score):
        if epoch == 2 and MPI.COMM_WORLD.rank == 1:
            print(time.time(), flush=True)
            raise ZeroDivisionError

net = pn.Net([pn.Input(3), pn.Dense(3)], device=pn.device_for(MPI.COMM_WORLD))
trainer = pn.Trainer(net, pn.SGD(0.1), 7, communicator=MPI.COMM_WORLD)
trainer.fit(pn.load_dataset("a.npz"), epochs=9, checkpoint="run", callbacks=[Fail()])
"""
    result = launch(MPIEXEC, "-n", "2", sys.executable, "-c", program, status=1)
    assert time.time() - float(result.stdout) < 10
    assert "Error on rank 1" in result.stderr
    assert "ZeroDivisionError" in result.stderr
    assert pn.load("run").shape == (3, 1, 1)


def test_without_mpi4py_the_copies_refuse_to_run(tmp_path):
    Path("mpi4py.py").write_text("raise ImportError('it is not installed')")
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    assert (
        launch(MPIEXEC, "-n", "2", *TRAIN, status=2, env=environment).stderr.count("need mpi4py")
        == 1
    )
    assert not Path("model.safetensors").exists()
    launch(*TRAIN, "--epochs", "1", env=environment)


def test_the_shell_of_a_slurm_step_is_no_launcher(monkeypatch):
    monkeypatch.setenv("SLURM_STEP_NUM_TASKS", "4")
    monkeypatch.setattr(os, "isatty", lambda _: True)
    assert launching.is_launched()
    monkeypatch.setenv("SLURM_PTY_PORT", "1")
    assert not launching.is_launched()
    monkeypatch.setenv("PMI_SIZE", "2")
    assert launching.is_launched()
