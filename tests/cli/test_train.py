import json
import os
import shlex
import signal
import sys
from contextlib import suppress
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest

import pycl_net as pn
from pycl_net.cli.train import main
from pycl_net.recipes import Settings

TRAIN, VALIDATE = "a-images-idx3-ubyte", "b-images-idx3-ubyte"
SMALL = shlex.split(f"--train {TRAIN} --netdef 3n --batch-size 32 --epochs 2 --seed 0")
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs signals or a terminal")


@pytest.fixture
def train(run):
    return lambda more="", status=0: run("pycl-train", *SMALL, *shlex.split(more), status=status)


def read_log(path="run.jsonl"):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_the_demo_is_accurate(run):
    run("pycl-train", "--dataset", "digits", "--seed", "0", "--log", "run.jsonl")
    assert read_log()[-1]["validation_accuracy"] >= 0.98


def test_the_lines_the_log_and_the_model_agree(train):
    result = train(f"--validate {VALIDATE} --log run.jsonl")
    first, last = read_log()
    score = pn.load("model.safetensors").evaluate(pn.load_dataset(VALIDATE))
    assert (first["epoch"], last["epoch"]) == (1, 2)
    assert last["train_loss"] < first["train_loss"]
    assert (last["validation_loss"], last["validation_accuracy"]) == (score.loss, score.accuracy)
    assert f"loss {score.loss:.4f}, accuracy {score.accuracy:.2%}" in result.stdout
    assert ["Total", "111", "216"] in map(str.split, result.stdout.splitlines())
    assert "Saved" in result.stderr
    assert not {"\x1b", "\r"} & set(result.output)


def test_the_printed_command_repeats_the_run(run):
    arguments = "--train", TRAIN, "--epochs", "2", "--augment", "shift=1,flip", "--no-per-channel"
    lines = run("pycl-train", *arguments, "--output", "a b").stdout.splitlines()
    command = shlex.split(next(line for line in lines if "pycl-train" in line))
    assert {"--netdef", "--seed", "--learning-rate", "--no-per-channel"} <= set(command)
    run(*command)
    np.testing.assert_equal(pn.load("a b").weights(), pn.load("a b.1").weights())


@pytest.mark.parametrize(
    "setting",
    [
        *(f"--optimizer {name}" for name in ("nesterov", "adagrad", "rmsprop", "adadelta", "adam")),
        *(f"--schedule {name}" for name in ("constant", "step:250,4", "anneal:0.5", "one-cycle")),
        "--learning-rate 0.01",
        "--momentum 0",
        "--weight-decay 0.1",
        "--clip-norm 0.1",
        "--average 0.9",
        "--seed 1",
        "--init uniform",
        "--num-train 64",
        "--normalization maxmin",
        "--normalization none",
        "--normalization-deviations 2",
        "--normalization-examples 5",
        "--label-smoothing 0.2",
        "--class-weights 1,5,2",
        "--augment cutout=2",
    ],
)
def test_a_setting_changes_the_weights(train, setting):
    train()
    train(f"{setting} --output other")
    usual, other = (pn.load(path).weights().values() for path in ("model.safetensors", "other"))
    assert not np.array_equal(next(iter(usual)), next(iter(other)))


@pytest.mark.parametrize(
    ("wrong", "named"),
    [
        ("--optimizer adam --momentum 0.9", "--momentum"),
        ("--rho 0.9", "--optimizer adadelta"),
        ("--learning-rate nan", "learning_rate"),
        ("--schedule step:2,1", "stages"),
        ("--schedule anneal", "anneal:FACTOR"),
        ("--schedule cosine:0.1,2", "cosine:WARM_UP"),
        ("--schedule linear:x", "not a number"),
        ("--augment twirl", "vertical-flip"),
        ("--augment flip=0", "flip alone"),
        ("--augment shift", "shift=NUMBER"),
        ("--augment cutout=6", "6x6"),
        ("--loss huber", "--task regress"),
        ("--task regress --netdef 1n --huber-delta 2", "--loss huber"),
        ("--task multilabel --label-smoothing 0.1", "--label-smoothing"),
        ("--class-weights 1,2", "2 class weights"),
        ("--normalization maxmin --normalization-deviations 2", "--normalization-deviations"),
        ("--normalization none --no-per-channel", "--per-channel"),
        ("--patience 2", "--validate"),
        ("--dataset digits", "--train"),
        ("--data-dir .", "--data-dir"),
        ("--num-train 97", "has 96"),
        ("--netdef 2n", "3n"),
        ("--netdef 3n-what", "character 4"),
        ("--validate missing", "missing"),
        ("--gpu-index 99", "99"),
        ("--output missing/model", "--output"),
        ("--log missing/log", "--log"),
        ("--output .", "folder"),
        (f"--output {TRAIN}", "data file"),
        ("--log a-labels-idx1-ubyte", "data file"),
        ("--log ./model.safetensors", "both"),
    ],
)
def test_what_cannot_work_is_refused_before_training(train, folder, wrong, named):
    Path("model.safetensors").write_text("an earlier run's")
    before = contents(folder)
    result = train(wrong, status=2)
    assert named in result.stderr
    assert result.stdout == ""
    assert contents(folder) == before


def test_validation_data_is_checked_before_training(train, write_set):
    x, y = np.zeros((4, 6, 6), np.float32), np.zeros(4, np.uint8)
    assert "1x5x6" in train(f"--validate {write_set('c', x[:, :5], y)}", status=2).stderr
    x[2, 0, 0] = np.nan
    assert "example 2" in train(f"--validate {write_set('c', x, y)}", status=2).stderr


def test_earlier_files_move_to_one_free_number(train):
    for name in "model.safetensors", "run.jsonl", "run.1.jsonl":
        Path(name).write_text(name)
    assert "model.2.safetensors" in train("--log run.jsonl").stderr
    assert Path("model.2.safetensors").read_text() == "model.safetensors"
    assert Path("run.2.jsonl").read_text() == "run.jsonl"
    assert Path("run.1.jsonl").read_text() == "run.1.jsonl"
    assert len(read_log()) == 2


@pytest.mark.parametrize("steps", ["", "--num-train 32"], ids=["mid-epoch", "last step"])
def test_divergence_fails_and_leaves_the_earlier_model(train, folder, steps):
    Path("model.safetensors").write_text("an earlier run's")
    before = contents(folder)
    wild = "--learning-rate 3e38 --schedule constant --normalization none"
    assert "learning rate" in train(f"{wild} {steps}", status=1).stderr
    assert contents(folder) == before


def test_patience_keeps_the_best_epoch(train, write_set):
    data = pn.load_dataset(VALIDATE)
    contrary = write_set("c", data.x, ((data.y + 1) % 3).astype(np.uint8))
    result = train(f"--validate {contrary} --epochs 20 --patience 2 --log run.jsonl")
    losses = [record["validation_loss"] for record in read_log()]
    assert len(losses) == np.argmin(losses) + 3
    assert pn.load("model.safetensors").evaluate(pn.load_dataset(contrary)).loss == min(losses)
    assert "Stopped early" in result.stderr


def test_an_ensemble_is_one_file(train):
    train("--ensemble 2")
    assert len(pn.load("model.safetensors").members) == 2


def test_control_characters_in_paths_are_not_printed(train):
    assert r"\x1b[2J[bold]" in train("--validate '\x1b[2J[bold]'", status=2).stderr


def test_each_setting_is_an_option_in_the_help(run):
    assert {field.name for field in fields(Settings)} | {"version"} == {p.name for p in main.params}
    text = run("pycl-train", "--help").stdout
    assert all(parameter.opts[0] in text for parameter in main.params)


@posix_only
@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_ends_the_run_with_a_whole_model(start, number, status):
    process = start("pycl-train", *SMALL, "--epochs", "1000000")
    next(line for line in process.stdout if line.startswith("Epoch"))
    process.send_signal(number)
    _, messages = process.communicate(timeout=30)
    assert process.returncode == status
    assert "Traceback" not in messages
    assert pn.load("model.safetensors").classes == ("0", "1", "2")


@posix_only
def test_a_terminal_gets_a_bar_while_results_are_piped(start, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    ours, theirs = os.openpty()
    process = start("pycl-train", *SMALL, stderr=theirs)
    os.close(theirs)
    shown = b""
    with suppress(OSError):  # how Linux says that the other end has closed
        while chunk := os.read(ours, 4096):
            shown += chunk
    os.close(ours)
    results, _ = process.communicate(timeout=30)
    assert b"left" in shown
    assert "Epoch 2/2" in results
    assert "\x1b" not in results
