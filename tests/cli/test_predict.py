import csv
import json
import shlex

import numpy as np
import pytest

import pycl_net as pn

A, B = "a-images-idx3-ubyte", "b-images-idx3-ubyte"
NAMES = ["=1+1", "[red]猫", "\x1b[2J,\n"]


@pytest.fixture
def net():
    layers = [pn.Input(1, 6, 6), pn.Normalization(60, 0.02), pn.Dense(3)]
    net = pn.Net(layers, seed=0, classes=NAMES)
    pn.Trainer(net, pn.SGD(0.1), 32).fit(pn.load_dataset(A), epochs=10)
    net.save("model.safetensors")
    return net


@pytest.fixture
def predict(run):
    return lambda *arguments, **keywords: run(
        "pycl-predict", "model.safetensors", *arguments, **keywords
    )


def objects(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_jsonl_has_every_example_in_order_and_needs_no_labels(net, predict, write_set):
    x = pn.load_dataset(B).x
    bare = write_set("c", x[:2])
    rows = objects(predict(bare, B, "--format", "jsonl", "--top", "2"))
    assert [row["input"] for row in rows[:3]] == [f"{bare}:0", f"{bare}:1", f"{B}:0"]
    assert [row["label"] for row in rows[2:]] == NAMES * 10
    np.testing.assert_array_equal([row["probabilities"] for row in rows[2:]], net.predict(x))
    for row in rows:
        assert [best["probability"] for best in row["top"]] == sorted(row["probabilities"])[:0:-1]


def test_csv_is_exact_and_holds_no_formula(net, predict):
    header, *rows = csv.reader(predict(B, "--format", "csv").stdout.splitlines())
    assert header[:3] == ["input", "label", "probability_=1+1"]
    assert [row[1] for row in rows[:3]] == ["'=1+1", "[red]猫", r"\x1b[2J,\n"]
    values = np.array([row[2:] for row in rows], np.float32)
    np.testing.assert_array_equal(values, net.predict(pn.load_dataset(B)))
    header, *rows = csv.reader(predict(B, "--format", "csv", "--top", "9").stdout.splitlines())
    assert header[-2:] == ["label_3", "probability_3"]
    assert all("'=1+1" in row for row in rows)


def test_the_table_shows_names_as_text(net, predict):
    lines = predict(B).stdout.splitlines()
    assert len(lines) == 31
    assert [line.split()[1] for line in lines[1:4]] == ["=1+1", "[red]猫", r"\x1b[2J,\n"]


def test_regression_gives_values_in_the_targets_units(run, predict, write_set):
    x = np.random.default_rng(0).normal(size=(256, 4)).astype(np.float32)
    y = 5000 + 100 * x[:, 0]
    path = write_set("c", x, y)
    assert "--task regress" in run("pycl-train", "--train", path, status=2).stderr
    run("pycl-train", "--train", path, *shlex.split("--task regress --loss huber --seed 0"))
    values = [row["values"] for row in objects(predict(path, "--format", "jsonl"))]
    np.testing.assert_allclose(values, y[:, None], atol=20)
    for form in "table", "csv":
        assert "value_0" in predict(path, "--format", form).stdout
    assert "--top" in predict(path, "--top", "1", status=2).stderr


def test_multilabel_lists_every_likely_label(predict):
    net = pn.Net(
        [pn.Input(1, 6, 6), pn.Dense(3)], loss=pn.BinaryCrossEntropy(), classes=list("xyz")
    )
    net.set_weights({"dense1.weight": np.zeros((3, 36)), "dense1.bias": [1, -1, 2]})
    net.save("model.safetensors")
    assert objects(predict(B, "--format", "jsonl"))[0]["labels"] == ["x", "z"]
    assert ",x|z," in predict(B, "--format", "csv").stdout
    assert "x, z" in predict(B).stdout


def test_a_wrong_input_is_refused_before_any_result(net, run, predict, write_set):
    wrong = write_set("c", np.zeros((2, 5, 5), np.uint8))
    result = predict(B, wrong, status=2)
    assert all(word in result.stderr for word in (wrong, "1x5x5", "1x6x6"))
    assert result.stdout == ""
    assert "not a pycl_net model" in run("pycl-predict", A, B, status=2).stderr


def test_a_closed_pipe_is_quiet(net, start, write_set):
    many = write_set("c", np.zeros((20_000, 6, 6), np.uint8))
    process = start("pycl-predict", "model.safetensors", many)
    assert process.stdout.readline().startswith("input")
    process.stdout.close()
    assert all(line.startswith(("Device", "Compiling")) for line in process.stderr)
