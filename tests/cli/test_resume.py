import json
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import pycl_net as pn

TOOLS = Path(__file__).resolve().parents[2] / "tools"
SMALL = shlex.split(
    "--train a-images-idx3-ubyte --netdef 3n --batch-size 32 --log run.jsonl --resume"
)
pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs signals")


def epochs():
    return [json.loads(line)["epoch"] for line in Path("run.jsonl").read_text().splitlines()]


def test_a_run_that_is_killed_at_random_ends_with_the_same_bits():
    subprocess.run([sys.executable, TOOLS / "kill", "--kills", "5"], check=True, timeout=300)


def test_resume_starts_extends_and_mends_its_files(run):
    run("pycl-train", *SMALL, "--epochs", "2", "--ensemble", "2")
    weights = pn.load("model.safetensors").weights()
    Path("model.safetensors").unlink()
    Path("run.jsonl").write_text(Path("run.jsonl").read_text()[:-30])
    run("pycl-train", *SMALL, "--epochs", "2", "--ensemble", "2")
    np.testing.assert_equal(pn.load("model.safetensors").weights(), weights)
    assert (
        "4 epochs in place of 2"
        in run("pycl-train", *SMALL, "--epochs", "4", "--ensemble", "2").stderr
    )
    assert epochs() == [1, 2, 3, 4]
    assert not list(Path().glob("*.1.*"))
    refusal = run("pycl-train", *SMALL, "--epochs", "5", "--schedule", "linear", status=2).stderr
    assert "--schedule: cosine in the checkpoint, linear now" in refusal
    assert "ensemble: 2" in refusal


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_saves_in_the_middle_of_an_epoch(start, write_set, number, status):
    long = write_set("long", np.zeros((400_000, 1, 1), np.uint8), np.zeros(400_000, np.uint8))
    process = start("pycl-train", *SMALL, "--train", long, "--batch-size", "1", "--epochs", "1")
    while not Path(".model.safetensors.checkpoint.lock").exists() and process.poll() is None:
        time.sleep(0.01)
    time.sleep(0.5)
    process.send_signal(number)
    assert "--resume" in process.communicate(timeout=10)[1]
    assert process.returncode == status
    assert (
        pn.formats.model_file.read_model(Path("model.safetensors.checkpoint")).position.batches > 0
    )


def test_a_second_interrupt_does_not_wait():
    program = """
import signal, time
from pycl_net.cli.outcome import reporting
with reporting():
    signal.signal(signal.SIGINT, lambda *_: None)  # as while the device's call has not returned
    print(flush=True)
    time.sleep(100)
"""
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        for _ in range(2):
            assert process.poll() is None
            process.send_signal(signal.SIGINT)
            time.sleep(0.5)
        assert process.wait(10) == 130
