import gzip
import os
import struct
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from pycl_net.data import load_dataset
from pycl_net.errors import DataError

IMAGES = "train-images-idx3-ubyte"
LABELS = "train-labels-idx1-ubyte"


def refusal(path, **options):
    with pytest.raises(DataError) as error:
        load_dataset(path, **options)
    assert path.name in str(error.value)
    return str(error.value)


def test_bytes_written_from_the_specification(tmp_path):
    (tmp_path / IMAGES).write_bytes(bytes.fromhex("00000b02 00000001 00000002 0102 fffe"))
    (tmp_path / LABELS).write_bytes(bytes.fromhex("00000801 00000001 02"))
    dataset = load_dataset(str(tmp_path / IMAGES))
    assert dataset.x.tolist() == [[[[258]], [[-2]]]]
    assert (dataset.y.tolist(), dataset.classes) == ([2], ("0", "1", "2"))
    assert dataset.name == str(tmp_path / IMAGES)


@settings(derandomize=True, deadline=None)
@given(
    x=arrays.arrays(
        st.sampled_from(["u1", "i1", "i2", "i4", "f4", "f8"]),
        arrays.array_shapes(min_dims=2, max_dims=4),
    ),
    label_type=st.sampled_from(["u1", "i4", "f4"]),
    zipped=st.tuples(st.booleans(), st.booleans()),
)
def test_round_trip_whatever_the_name_says(tmp_path_factory, write_idx, x, label_type, zipped):
    folder = tmp_path_factory.mktemp("idx")
    y = np.arange(len(x), dtype=label_type)
    write_idx(folder / f"{LABELS}.gz", y, zipped[0])
    dataset = load_dataset(write_idx(folder / IMAGES, x, zipped[1]))
    assert dataset.x.dtype == x.dtype
    assert dataset.x.squeeze().shape == x.squeeze().shape
    assert dataset.x.tobytes() == x.tobytes()
    np.testing.assert_array_equal(dataset.y, y)


@pytest.mark.parametrize(
    ("image_name", "label_name"),
    [
        (f"{IMAGES}.gz", LABELS),
        ("t10k-images.idx3-ubyte", "t10k-labels.idx1-ubyte"),
        ("t10k-images.idx3-ubyte", "t10k-labels-idx1-ubyte.gz"),
        ("TRAIN-IMAGES-IDX3-UBYTE.GZ", "Train-Labels-idx1-ubyte"),
        ("emnist-mnist-train-images-idx3-ubyte.gz", "emnist-mnist-train-labels-idx1-ubyte.gz"),
        ("my images [1]-images-idx4-float", "my images [1]-labels-idx1-ubyte"),
        (f"{IMAGES} (1).gz", f"{LABELS} (1).gz"),
    ],
)
def test_the_label_file_is_found(tmp_path, write_idx, images, labels, image_name, label_name):
    folder = tmp_path / IMAGES  # Only the file's own name may be rewritten.
    for decoy in ("a-train-labels-idx1-ubyte", "labels-idx1-ubyte", f"{LABELS}.bak"):
        write_idx(folder / decoy, labels + 1)
    write_idx(folder / label_name, labels)
    assert load_dataset(write_idx(folder / image_name, images)).y.tolist() == labels.tolist()


def test_a_folder_named_like_the_label_file_is_passed_over(tmp_path, write_idx, images, labels):
    (tmp_path / LABELS).mkdir()
    write_idx(tmp_path / "train-labels.idx1-ubyte", labels)
    assert load_dataset(write_idx(tmp_path / IMAGES, images)).y.tolist() == labels.tolist()


def test_sets_that_differ_only_in_letter_case_stay_apart(tmp_path, write_idx, images, labels):
    write_idx(tmp_path / LABELS.capitalize(), labels + 1)
    write_idx(tmp_path / LABELS, labels)
    assert load_dataset(write_idx(tmp_path / IMAGES, images)).y.tolist() == labels.tolist()


@pytest.mark.parametrize(
    ("name", "message"),
    [(IMAGES, f"put {LABELS}"), ("digits.bin", "NAME-labels"), (LABELS, "NAME-labels")],
)
def test_only_training_needs_a_label_file(tmp_path, write_idx, images, name, message):
    path = write_idx(tmp_path / name, images)
    assert message in refusal(path)
    dataset = load_dataset(path, labels=False)
    assert (dataset.shape, dataset.y) == ((1, 3, 4), None)


@pytest.mark.parametrize("wanted", [True, False])
def test_being_given_the_label_file(tmp_path, write_idx, labels, wanted):
    assert "is a label file" in refusal(write_idx(tmp_path / LABELS, labels), labels=wanted)


def test_a_wrong_label_file_is_named(tmp_path, write_idx, images, labels):
    path = write_idx(tmp_path / IMAGES, images)
    label_path = write_idx(tmp_path / LABELS, labels[:3])
    assert f"5 examples, but its label file {label_path} holds 3 labels" in refusal(path)
    write_idx(label_path, images)
    assert f"{label_path} holds an array of shape (5, 3, 4)" in refusal(path)
    label_path.write_text("3,0,2,2,1")
    with pytest.raises(DataError, match=f"{LABELS} is not an IDX file"):
        load_dataset(path)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"<html>Not found</html>", "starts with b'<html>"),
        (bytes(100), "not in a known format"),
        (bytes.fromhex("00000803 00000001 0000"), "cut short inside its header"),
        (bytes.fromhex("00000802 00000002 00000003") + bytes(5), "cut short: .* 6 bytes.* 5 f"),
        (bytes.fromhex("00000802 00000002 00000003") + bytes(9), "too long: .* 6 bytes.* 9 f"),
        (bytes.fromhex("00000804 00000000" + "ffffffff" * 3), "holds no values"),
        (bytes.fromhex("00000805" + "00000001" * 5 + "00"), "5 dimensions"),
    ],
)
def test_bad_content(tmp_path, pack, content, message):
    (tmp_path / IMAGES).write_bytes(pack(content))
    with pytest.raises(DataError, match=f"{IMAGES} .*{message}"):
        load_dataset(tmp_path / IMAGES)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("side", [1000, 2**32 - 1])
def test_a_huge_claim_allocates_nothing(tmp_path, pack, side):
    (tmp_path / IMAGES).write_bytes(pack(struct.pack(">4I", 0x803, side, side, side) + bytes(99)))
    tracemalloc.start()
    message = refusal(tmp_path / IMAGES)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert f"promises {side**3} bytes" in message
    assert peak < 2**21


@pytest.mark.parametrize("zipped", [False, True])
def test_a_large_file_is_held_once(tmp_path, write_idx, zipped):
    x = np.arange(2**22, dtype=np.int32).reshape(-1, 32, 32) % 1001
    path = write_idx(tmp_path / IMAGES, x, zipped)
    tracemalloc.start()
    dataset = load_dataset(path, labels=False)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    np.testing.assert_array_equal(dataset.x[:, 0], x)
    assert peak < 1.3 * x.nbytes


def test_the_gzip_checksum_is_checked(tmp_path, write_idx):
    path = write_idx(tmp_path / IMAGES, np.zeros((100, 32, 32), np.uint8), zipped=True)
    content = bytearray(path.read_bytes())
    content[-8] ^= 1
    path.write_bytes(content)
    assert "damaged gzip" in refusal(path, labels=False)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(name=st.sampled_from([IMAGES, LABELS]), zipped=st.booleans(), data=st.data())
def test_damage_ends_in_a_right_result_or_an_error(
    tmp_path_factory, write_idx, images, labels, name, zipped, data
):
    folder = tmp_path_factory.mktemp("damaged")
    write_idx(folder / IMAGES, images, zipped)
    write_idx(folder / LABELS, labels, zipped)
    content = (folder / name).read_bytes()
    # A plain file has no checksum: only a change to its length or its sizes can be noticed.
    sizes_end = 16 if name == IMAGES else 8
    at = data.draw(st.integers(0, len(content) - 1) if zipped else st.integers(4, sizes_end - 1))
    damaged = data.draw(
        st.integers(0, len(content)).map(lambda end: content[:end])
        | st.binary().map(lambda extra: content + extra)
        | st.integers(0, 255).map(lambda byte: content[:at] + bytes([byte]) + content[at + 1 :])
    )
    (folder / name).write_bytes(damaged)
    try:
        dataset = load_dataset(folder / IMAGES)
    except DataError as error:
        assert name in str(error)  # noqa: PT017 (harmless damage may also load)
    else:
        np.testing.assert_array_equal(dataset.x[:, 0], images)
        np.testing.assert_array_equal(dataset.y, labels)


def test_a_path_may_start_at_home(tmp_path, write_idx, images, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    write_idx(tmp_path / IMAGES, images)
    assert len(load_dataset(f"~/{IMAGES}", labels=False)) == 5


def test_paths_that_are_not_files(tmp_path):
    assert "is a folder" in refusal(tmp_path)
    assert "does not exist" in refusal(tmp_path / IMAGES)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="this system has no named pipes")
def test_a_pipe_is_refused_without_waiting_for_it(tmp_path):
    os.mkfifo(tmp_path / IMAGES)
    assert "is a pipe" in refusal(tmp_path / IMAGES)


def test_an_unreadable_file(tmp_path, write_idx, images, monkeypatch):
    def deny(*_):
        raise PermissionError(13, "Permission denied")

    path = write_idx(tmp_path / IMAGES, images)
    monkeypatch.setattr(Path, "open", deny)  # File modes do not stop root.
    assert "cannot be read (Permission denied)" in refusal(path)
