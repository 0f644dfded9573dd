"""Boxes from their files."""

import logging
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import pycl_net as pn

BOXES = [[1, 0.25, 0.5, 0.2, 0.4], [0, 0.7, 0.3, 0.1, 0.2]]
YOLO = "1 0.25 0.5 0.2 0.4\n0 0.7 0.3 0.1 0.2\n"
VOC = """<annotation>
<object><name>Dog</name>
<bndbox><xmin>15</xmin><ymin>15</ymin><xmax>35</xmax><ymax>35</ymax></bndbox></object>
<object><name>cat</name>
<bndbox><xmin>65</xmin><ymin>10</ymin><xmax>75.0</xmax><ymax>20</ymax></bndbox></object>
</annotation>"""


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def load(files, images=("images/train/a.jpg",), path="images/train", **options):
    for name in [*files, *images]:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
    for name in images:
        Image.new("RGB", (100, 50)).save(name)
    for name, content in files.items():
        Path(name).write_bytes(content.encode())
    return pn.load_dataset(path, task="detect", **options)


@pytest.mark.parametrize(
    "files",
    [
        {"labels/train/a.txt": YOLO, "classes.txt": "cat\ndog\n"},
        {"images/train/a.txt": YOLO, "images/train/classes.txt": "cat\ndog"},
        {
            "labels/train/a.txt": "\ufeff" + YOLO.replace("\n", " \r\n\r\n"),
            "data.yaml": "names: [cat, dog]",
        },
        {"labels/train/a.txt": YOLO.replace(" ", ","), "data.yaml": "names:\n  1: dog\n  0: cat"},
        {
            "labels/train/a.txt": YOLO.replace(" ", "\t").replace(".", ","),
            "classes.txt": "cat\ndog",
        },
        {"images/train/a.xml": VOC, "classes.txt": "cat\ndog"},
        {"Annotations/a.XML": VOC.replace("Dog", "dog")},
    ],
)
def test_the_same_boxes_in_every_form(files):
    data = load(files)
    np.testing.assert_allclose(data.y[0], BOXES)
    assert data.classes == ("cat", "dog")


def test_darknets_pixels_have_no_class():
    data = load({"det/a.txt": "25 25 20 20\n"}, ["imgs/a.JPEG"], "imgs")
    np.testing.assert_allclose(data.y[0], [[0, *BOXES[0][1:]]])


def test_only_a_whole_folder_name_is_exchanged():
    data = load(
        {"my images/images/labels/a.txt": YOLO}, ["my images/images/images/a.jpg"], "my images"
    )
    np.testing.assert_allclose(data.y[0], BOXES)


def test_a_description_names_the_sets():
    files = {f"{part}/labels/a.txt": YOLO for part in ("train", "valid")}
    files["data.yaml"] = "train: ../train/images\nval: valid/images\ntest: absent\nnames: [no, 10]"
    load(files, ["train/images/a.jpg", "valid/images/a.jpg"], "train")
    train, validate, _ = pn.load_splits("data.yaml")
    assert train.classes == validate.classes == ("no", "10")


def test_background_and_slips_are_counted(caplog):
    caplog.set_level(logging.INFO)
    data = load(
        {"labels/train/a.txt": "0 0.5 0.5 0 0.1\n0 0.96 0.5 0.1 0.2"},
        ["images/train/a.jpg", "images/train/b.jpg"],
    )
    np.testing.assert_allclose(data.y[0], [[0, 0.955, 0.5, 0.09, 0.2]])
    assert len(data.y[1]) == 0
    for words in "1 images have no boxes", "1 boxes have no area", "1 boxes reach over":
        assert words in caplog.text


def test_boxes_follow_the_padding():
    data = load({"labels/train/a.txt": YOLO}, image_size=40)
    np.testing.assert_allclose(data.y[0][0], [1, 0.25, 0.5, 0.2, 0.2])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("0 0.5 0.5 0.1", "not five numbers"),
        ("cat 0.5 0.5 0.1 0.1", "not five numbers"),
        ("0 0.5 nan 0.1 0.1", "not five numbers"),
        ("2 0.5 0.5 0.1 0.1", "no class 2"),
        ("-1 0.5 0.5 0.1 0.1", "not a class"),
        ("0 50 25 10 10", "pixels"),
    ],
)
def test_a_wrong_line_is_named(line, message):
    with pytest.raises(pn.DataError, match=rf"a\.txt, line 4: .*{message}"):
        load({"labels/train/a.txt": f"{YOLO}\n{line}", "classes.txt": "cat\ndog"})


def test_no_labels_at_all_says_where_it_looked():
    with pytest.raises(pn.DataError, match=r"labels/train, images/train"):
        load({})


def test_entities_are_refused():
    with pytest.raises(pn.DataError, match="DOCTYPE"):
        load({"images/train/a.xml": '<!DOCTYPE a [<!ENTITY b "c">]>' + VOC})


def test_real_xml_gives_the_boxes_of_its_text_files(shared):
    images = shared / "data/bccd/images/train"
    text, xml = (
        pn.load_dataset(images, task="detect", labels=x)
        for x in (True, shared / "data/bccd/voc/Annotations")
    )
    assert text.classes == xml.classes
    np.testing.assert_allclose(np.concatenate(xml.y), np.concatenate(text.y), atol=2e-3)
