"""NORB, kgsgo and JPEG lists, and reading on demand."""

import contextlib
import gzip
import struct

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image

import pycl_net as pn

X = np.random.default_rng(0).integers(256, size=(5, 3, 3, 7), dtype=np.uint8)
Y = np.array([3, 0, 360, 1, 2])
BITS = np.where(X > 127, 255, 0)
HEADER = "# format=deepcl-jpeg-list-v1 planes=3 width=7 height=3 N=99"


def write_norb(folder, name="a-dat.mat", labels="a-cat.mat"):
    (folder / name).write_bytes(struct.pack("<6i", 0x1E3D4C55, 4, *X.shape) + X.tobytes())
    (folder / labels).write_bytes(struct.pack("<10i", 0x1E3D4C54, 1, 5, 1, 1, *Y))
    return folder / name, X


def write_kgsgo(folder):
    header = b"mlv2-n=5-numplanes=3-imagewidth=7-imageheight=3-datatype=int-bpp=1\0\n"
    numbers = (int("".join(str(bit // 255) for bit in x.flat) + "0", 2) for x in BITS)
    records = (
        b"GO" + struct.pack("<i", y) + x.to_bytes(8) for x, y in zip(numbers, Y, strict=True)
    )
    (folder / "go.dat").write_bytes(header.ljust(1024, b"\0") + b"".join(records))
    return folder / "go.dat", BITS


def write_list(folder, line="{} {}", start=HEADER + "\n", end="\n"):
    (folder / "my images").mkdir(exist_ok=True)
    names, decoded = [f"my images/é {number}.jpg" for number in range(5)], []
    for name, x in zip(names, X, strict=True):
        Image.fromarray(x.transpose(1, 2, 0)).save(folder / name)
        with Image.open(folder / name) as image:
            decoded.append(np.asarray(image).transpose(2, 0, 1))
    (folder / "list.txt").write_bytes((start + end.join(map(line.format, names, Y))).encode())
    return folder / "list.txt", np.array(decoded)


WRITERS = pytest.mark.parametrize("write", [write_norb, write_kgsgo, write_list])


def assert_holds(data, x):
    np.testing.assert_array_equal(data.x, x)
    np.testing.assert_array_equal(data.y, Y)


@WRITERS
@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("on_demand", [None, True])
def test_reading(tmp_path, write, zipped, on_demand):
    path, x = write(tmp_path)
    if zipped:
        path.write_bytes(gzip.compress(path.read_bytes()))
    data = pn.load_dataset(path, on_demand=on_demand)
    assert_holds(data, x)
    for rows in [4, 0, 1, 2, 2, -1], slice(1, 4), 3, []:
        np.testing.assert_array_equal(data.x[rows], x[rows])
    np.testing.assert_array_equal(data.head(2).x, x[:2])
    with pytest.raises(IndexError):
        data.head(2).x[[2]]
    assert pn.load_dataset(path, labels=False).y is None


@WRITERS
def test_a_large_set_stays_in_its_file_and_trains_alike(tmp_path, write):
    path, _ = write(tmp_path)
    small = pn.load_dataset(path)
    large, losses = pn.load_dataset(path, memory=0), []
    assert [isinstance(data.x, np.ndarray) for data in (small, large)] == [True, False]
    for data in small, large:
        net = pn.Net([pn.Input(3, 3, 7), pn.Normalization.fit(data), pn.Dense(361)], seed=0)
        losses.append(pn.Trainer(net, pn.SGD(0.1), 2).fit(data, data)[0]["validation_loss"])
    assert losses[0] == losses[1]


def test_a_file_that_shrinks_is_an_error(tmp_path):
    path, _ = write_norb(tmp_path)
    data = pn.load_dataset(path, on_demand=True)
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(pn.DataError, match="shorter"):
        data.take([4])


def test_norb_labels_are_found_by_name(tmp_path):
    assert_holds(pn.load_dataset(write_norb(tmp_path, "B-DAT.MAT", "b-cat.mat.gz")[0]), X)
    with pytest.raises(pn.DataError, match=r"NAME-cat\.mat"):
        pn.load_dataset(write_norb(tmp_path, "images.mat")[0])
    with pytest.raises(pn.DataError, match="label file"):
        pn.load_dataset(tmp_path / "a-cat.mat")
    write_norb(tmp_path, "train-dat.mat", "train-cat.mat")
    write_norb(tmp_path, "test-dat.mat", "test-cat.mat")
    assert_holds(pn.load_preset("cifar10", tmp_path)[1], X)


def test_kgsgo_may_end_with_a_word_but_every_record_is_marked(tmp_path):
    path, x = write_kgsgo(tmp_path)
    path.write_bytes(content := path.read_bytes() + b"END")
    assert_holds(pn.load_dataset(path), x)
    path.write_bytes(content[: 1024 + 28] + b"?" + content[1024 + 29 :])
    with pytest.raises(pn.DataError, match="damaged at example 2"):
        pn.load_dataset(path)


@pytest.mark.parametrize(
    "form",
    [
        {"start": f"\ufeff{HEADER}\r\n", "end": "\r\n\r\n"},
        {"start": f"My pictures\n\n{HEADER.upper()}\n# a comment\n"},
        {"line": "{}\t{}  "},
        {"line": '"{}";{};'},
        {"line": "{}, {}.0"},
    ],
    ids=repr,
)
def test_lists_as_people_save_them(tmp_path, form):
    path, x = write_list(tmp_path, **form)
    assert_holds(pn.load_dataset(path), x)


@pytest.mark.parametrize(
    ("form", "message"),
    [
        ({"line": "{}"}, "line 2: .* has no label"),
        ({"line": "{} cat"}, "line 2: there is no file"),
        ({"line": "{} -1"}, "label -1"),
        ({"line": "list.txt 1"}, "line 2: .* cannot be read as a JPEG"),
        ({"line": ""}, "empty"),
        ({"line": "x" * 20_000}, "line 2: it has over"),
        ({"start": HEADER.replace("=7", "=999999999") + "\n"}, "7 wide and 3 high"),
        ({"start": HEADER.replace("planes=3", "") + "\n"}, "1 or 3 planes"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_lists(tmp_path, form, message):
    with pytest.raises(pn.DataError, match=message):
        pn.load_dataset(write_list(tmp_path, **form)[0])


@WRITERS
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=80)
@given(place=st.integers(0, 90), byte=st.binary(max_size=1), cut=st.integers(0, 20))
def test_damage_ends_in_data_or_an_error(tmp_path, write, place, byte, cut):
    path, x = write(tmp_path)
    content = path.read_bytes()
    path.write_bytes((content[:place] + byte + content[place + 1 :])[: len(content) - cut])
    with contextlib.suppress(pn.Error):
        data = pn.load_dataset(path)
        assert len(data.y) == len(data) <= len(x)
