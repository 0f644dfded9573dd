"""Whole jobs on folders and tables, and the tools that go with them."""

import csv
import json
import shlex
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw

import pycl_net as pn

CLASSES = "<b>red", "=green\x1b"


@pytest.fixture
def call(run):
    return lambda line, status=0: run(*shlex.split(line), status=status)


def lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def log(path="run.jsonl"):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def photos(place, count):
    random = np.random.default_rng(count)
    for channel, name in enumerate(CLASSES):
        Path(place, name).mkdir(parents=True)
        for number in range(count):
            pixels = random.integers(0, 100, (*random.integers(8, 20, 2), 3), np.uint8)
            pixels[..., channel] += 120
            Image.fromarray(pixels).save(
                Path(place, name, f"{number}.{('png', 'JPG')[number % 2]}")
            )


PHOTOS = "--image-size 6x8 --netdef 4c3-relu-2n --batch-size 8 --epochs 3 --seed 0"


def test_a_folder_from_training_to_inspection(call):
    photos("p/train", 10)
    photos("p/test", 3)
    before = {path: path.read_bytes() for path in Path("p").rglob("*.*")}
    result = call(
        f"pycl-train --train p {PHOTOS} --measure confusion,top2,outputs "
        "--log run.jsonl --report run.html --tensorboard events"
    )
    assert "Holding out 2 of 20" in result.stderr
    assert result.stdout.count("Test loss") == 1
    assert result.stdout.count("True \\ predicted") == 7
    assert (log()[-1]["validation_accuracy"], log()[-1]["train_top2"]) == (1, 1)
    assert np.load("model.train.npy").shape == (18, 2)
    assert b"loss/validation" in next(Path("events").iterdir()).read_bytes()
    page = Path("run.html").read_text()
    assert "&lt;b&gt;red" in page
    assert not any(text in page for text in ("<b>red", "http://", "https://", "<script"))

    predicted = lines(
        call(f"pycl-predict model.safetensors p/test 'p/train/{CLASSES[1]}/0.png' --format jsonl")
    )
    assert [each["label"] for each in predicted] == [
        Path(each["input"]).parent.name for each in predicted
    ]
    figures = json.loads(call("pycl-net evaluate model.safetensors p/test --format json").stdout)
    assert figures["confusion"]["matrix"] == [[3, 0], [0, 3]]
    assert f"Test loss {figures['loss']:.4f}" in result.stdout or figures["loss"] < 1e-3
    assert (
        "\x1b"
        not in call("pycl-net evaluate model.safetensors p/test --views mirror").stdout
        + result.stdout
    )

    net, test = pn.load("model.safetensors"), pn.load_dataset("p/test")
    call("pycl-net features model.safetensors p/test --layer 2 --layer dense4")
    np.testing.assert_allclose(
        np.load("features/convolution2.npy"), net.features(test, 2), atol=1e-5
    )
    assert np.load("features/labels.npy").tolist() == test.y.tolist()
    assert (
        list(csv.reader(Path("features/inputs.csv").read_text().splitlines()))[-1][1]
        == r"'=green\x1b"
    )
    call("pycl-net saliency model.safetensors p/test --of loss --maps 4")
    np.testing.assert_array_equal(np.load("saliency/gradients.npy"), net.input_gradients(test))
    assert len(list(Path("saliency").glob("*.png"))) == 4
    assert before == {path: path.read_bytes() for path in Path("p").rglob("*.*")}


def test_the_result_does_not_depend_on_threads_or_memory(call):
    photos("p", 2)
    for name, options in ("a", ""), ("b", "--memory 0 --workers 3"):
        call(f"pycl-train --train p {PHOTOS} --output {name} {options}")
    np.testing.assert_equal(pn.load("a").weights(), pn.load("b").weights())


@pytest.fixture
def table():
    random = np.random.default_rng(0)
    size, town = random.uniform(20, 200, 400), random.integers(3, size=400)
    rows = zip(
        size, np.array(["Oslo", "Rome", "Lima"])[town], 1000 * size + 50_000 * town, strict=True
    )
    Path("sales.csv").write_text(
        "size,town,price,agent\n"
        + "".join(f"{a},{b},{c},{n % 7}\n" for n, (a, b, c) in enumerate(rows))
    )


def test_a_table_from_training_to_prediction(call, table):
    given = "--target price --group agent --epochs 100 --seed 0 --report run.html"
    call(f"pycl-train --train sales.csv {given}")
    assert "Predicted against true price" in Path("run.html").read_text()
    Path("new.csv").write_text("Town;Size\nlima;100,5\nOSLO;50\n")
    call("pycl-net convert model.safetensors model.onnx")
    for model in "model.safetensors", "model.onnx":
        values = [
            each["values"] for each in lines(call(f"pycl-predict {model} new.csv --format jsonl"))
        ]
        np.testing.assert_allclose(values, [[200_500], [50_000]], rtol=0.05)
    assert "mae" in call("pycl-net evaluate model.safetensors sales.csv").stdout
    assert (
        "an input" in call("pycl-net evaluate model.onnx sales.csv --outputs sales.csv", 2).stderr
    )
    assert "both" in call("pycl-train --train sales.csv --target price --log sales.csv", 2).stderr


def test_predictions_may_be_called_by_a_column(call, table):
    call("pycl-train --train sales.csv --target price --ignore agent --epochs 1")
    Path("new.csv").write_text("Order,town,size\n007,Lima,100\n\n=A1,Oslo,50\n")
    plain, named = (
        [row.split(",") for row in call(f"pycl-predict model.safetensors {x}").stdout.split()]
        for x in ("new.csv --format csv", "new.csv --format csv --id order")
    )
    assert [row[0] for row in named] == ["input", "007", "'=A1"]
    assert [row[1:] for row in named] == [row[1:] for row in plain]
    assert "no column 'x'" in call("pycl-predict model.safetensors new.csv --id x", 2).stderr
    assert "one column" in call("pycl-predict model.safetensors new.csv --id 0,1", 2).stderr
    np.save("x.npy", pn.load_dataset("sales.csv", like=pn.load("model.safetensors")).x)
    assert "for tables" in call("pycl-predict model.safetensors x.npy --id 0", 2).stderr


def test_a_repeated_list_option_adds_to_the_list(call, table):
    given = "--ignore town --ignore agent --measure mse --measure mae --log run.jsonl"
    call(f"pycl-train --train sales.csv --target price --epochs 1 {given}")
    assert [column.name for column in pn.load("model.safetensors").preparation.columns] == ["size"]
    assert {"train_mse", "train_mae"} <= log()[0].keys()


def test_likely_slips_are_pointed_out(call):
    assert "--train photos" in call("pycl-train photos", 2).stderr
    photos("photos", 8)
    command = "pycl-train --train photos --validate photos --netdef 3n --epochs 1 --resume"
    first, second = call(command).stderr, call(command).stderr
    assert "3 outputs for 2 classes" in first
    assert "--validate is the training set" in first
    assert "16 of the 16 examples of photos are in the training set" in first
    assert "starts afresh" in first
    assert "All its epochs are done" in second


def test_folds_give_a_mean_and_a_spread(call, table):
    result = call(
        "pycl-train --train sales.csv --target price --folds 3 --epochs 1 --log run.jsonl"
    )
    losses = [log(f"run.fold{number}.jsonl")[0]["validation_loss"] for number in (1, 2, 3)]
    (row,) = (x for x in result.stdout.splitlines() if x.startswith("validation loss"))
    assert row.split()[-2:] == [f"{np.mean(losses):.4f}", f"{np.std(losses, ddof=1):.4f}"]


def test_a_detector_from_labels_to_drawn_boxes(call):
    random, truth = np.random.default_rng(0), {}
    for folder in "images", "labels":
        Path(folder).mkdir()
    Path("classes.txt").write_text("red\ngreen\n")
    for number in range(64):
        (width, height), label = [(120, 60), (70, 140)][number % 2], number // 2 % 2
        left, top = random.integers(0, [width - 30, height - 30])
        image, exif = Image.new("RGB", (width, height)), Image.Exif()
        ImageDraw.Draw(image).rectangle((left, top, left + 29, top + 29), ("red", "lime")[label])
        exif[0x0112] = 6
        image.transpose(Image.Transpose.ROTATE_90).save(f"images/{number}.jpg", exif=exif)
        Path(f"labels/{number}.txt").write_text(
            f"{label} {(left + 15) / width} {(top + 15) / height} {30 / width} {30 / height}"
        )
        truth[f"images/{number}.jpg"] = ("red", "green")[label], [left, top, left + 30, top + 30]
    net = "--image-size 32x40 --netdef 8c3zs2-bn-relu-16c3zs2-bn-relu-32c3z-bn-relu"
    call(
        f"pycl-train --task detect --train images {net} --epochs 60 --learning-rate 0.02 "
        "--seed 0 --log run.jsonl --report run.html"
    )
    assert log()[-1]["validation_map50"] > 0.9
    assert "Truth and prediction" in Path("run.html").read_text()
    found = lines(call("pycl-predict model.safetensors images --format jsonl --draw drawn"))
    assert all(each["boxes"][0]["label"] == truth[each["input"]][0] for each in found)
    assert (
        np.mean([np.abs(np.subtract(x["boxes"][0]["xyxy"], truth[x["input"]][1])) for x in found])
        < 2.5
    )
    assert Image.open("drawn/1.boxes.jpg").size == (70, 140)
    assert "--top" in call("pycl-predict model.safetensors images --top 2", 2).stderr
    assert "AP 0.5" in call("pycl-net evaluate model.safetensors images").stdout


def test_summary_and_gradcheck(call):
    net = "--netdef 4c3-relu-mp2-3n --input 1x8x8"
    summary = call(f"pycl-net summary {net} --batch-size 4 --time").stdout
    assert ["Total", "151", "2,808"] in map(str.split, summary.splitlines())
    assert "pack 1x8x8" in summary
    assert call(f"pycl-net gradcheck {net}").stdout.count(" pass\n") == 4


def test_a_thousand_classes_are_readable(call):
    random = np.random.default_rng(0)
    np.savez("many.npz", x=random.random((3000, 4)), y=np.arange(3000) % 1000)
    pn.Net([pn.Input(4), pn.Dense(1000)], seed=0).save("model")
    text = call("pycl-net evaluate model many.npz").stdout.splitlines()
    assert len(text) < 30
    assert max(map(len, text)) < 80
