"""Replays what DeepCL's own programs did."""

import io
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

GOLDEN = Path(__file__).resolve().parents[3] / "shared" / "deepcl" / "golden"
_KINDS = json.loads((GOLDEN / "cases.json").read_text()).values() if GOLDEN.is_dir() else ()
# DeepCL's Nesterov is faulty. test_deepcl.py checks ours against the textbook.
CASES = [case for cases in _KINDS for case in cases if case["name"] != "nesterov"]
SCALING = r" translate=(\S+) scale=(\S+)"


def keys(options):
    paths = {key: GOLDEN / options[key] for key in ("datadir", "inputfile") if key in options}
    return [f"{key}={value}" for key, value in (options | paths).items()]


def floats(path):
    return np.fromfile(path, "<f4", offset=1024)


def name_of(case):
    """With no cases, older releases of pytest pass a placeholder."""
    return case["name"] if CASES else None


@pytest.mark.parametrize("case", CASES, ids=name_of)
def test_prediction(run, case):
    given = f"weightsfile={GOLDEN / case['weights']}", *keys(case["predict_options"])
    found = np.loadtxt(io.StringIO(run("pycl-predict", *given).stdout))
    np.testing.assert_allclose(found, np.loadtxt(GOLDEN / case["probabilities"]), 0, 1e-5)


@pytest.mark.parametrize("case", CASES, ids=name_of)
def test_a_fresh_start(run, case):
    output = run("pycl-train", *keys(case.get("start_options", case["train_options"]))).stdout
    layers = re.findall(r"^layer \d+:(.*)", output, re.MULTILINE)
    assert [re.sub(SCALING, "", x) for x in layers] == [
        re.sub(SCALING, "", x) for x in case["layers"]
    ]
    theirs = floats(GOLDEN / case.get("start_weights", case["weights"]))
    np.testing.assert_allclose(floats("weights.dat")[:2], theirs[:2], 1e-3)
    np.testing.assert_allclose(np.float32(re.search(SCALING, layers[1]).groups()), theirs[:2], 1e-3)
    if "start_weights" in case:
        assert floats("weights.dat")[2:].std() == pytest.approx(theirs[2:].std(), rel=0.1)


@pytest.mark.parametrize("case", [case for case in CASES if "start_weights" in case], ids=name_of)
def test_training(run, case):
    shutil.copyfile(GOLDEN / case["start_weights"], "weights.dat")
    output = run("pycl-train", *keys(case["train_options"])).stdout
    pattern = (
        r"after epoch (\d+) \d+ ms\n training loss: (\S+)\n train accuracy: (\d+)/\d+ \S+%\n"
        r"test accuracy: (\d+)/\d+ \S+%\nafter tests \d+ ms\nrecord epoch=\1\n"
    )
    for found, logged in zip(re.findall(pattern, output), case["log"], strict=True):
        epoch, loss, right, test_right = map(float, found)
        assert loss == pytest.approx(logged["train_loss"], rel=3e-5)
        assert [epoch, right, test_right] == [
            logged[key] for key in ("epoch", "train_right", "test_right")
        ]
    theirs = GOLDEN / case["weights"]
    assert Path("weights.dat").read_bytes()[:1024] == theirs.read_bytes()[:1024]
    np.testing.assert_allclose(floats("weights.dat"), floats(theirs), 0, 1e-5)
