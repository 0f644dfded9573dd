"""NumPy's files, CIFAR's batches, other libraries' objects, and splits."""

import io
import tarfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pycl_net as pn

X = np.random.default_rng(0).integers(0, 256, (6, 3, 5, 7), np.uint8)
Y = np.array([0, 1, 2, 2, 1, 0])


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def assert_holds(data, x=X, y=Y):
    np.testing.assert_array_equal(data.x[:], x)
    np.testing.assert_array_equal(data.y, y)


@pytest.mark.parametrize("memory", [0, 1])
@pytest.mark.parametrize(
    "x",
    [X, X.astype(">f8"), np.asfortranarray(X), X.transpose(0, 2, 3, 1).copy()],
    ids=["plain", "big-endian", "Fortran", "channels last"],
)
def test_numpy_files(x, memory):
    np.save("X_train.npy", x)
    np.save("y_train.npy", Y[:, None])
    np.savez("a.npz", images=x, labels=np.array(["a", "b", "c"])[Y])
    np.savez_compressed("b.npz", x, Y - 1)
    for path in "X_train.npy", "a.npz", "b.npz":
        assert_holds(pn.load_dataset(path, memory=memory))


def test_an_archive_may_hold_a_test_set():
    np.savez("a.npz", x_train=X, y_train=Y, x_test=X[:2], y_test=Y[:2])
    train, validate, test = pn.load_splits("a.npz")
    assert_holds(train)
    assert_holds(test, X[:2], Y[:2])
    assert validate is None


def test_nothing_is_unpickled():
    class Trap:
        def __reduce__(self):
            return Path.touch, (Path("unpickled"),)

    np.savez("a.npz", x=np.array([Trap()]), y=[0])
    with pytest.raises(pn.DataError, match="never unpickled"):
        pn.load_dataset("a.npz")
    assert not Path("unpickled").exists()


def test_a_header_that_claims_too_much_is_refused():
    with Path("x.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "<f4", "fortran_order": False, "shape": (10**9, 10**6)}
        )
    with pytest.raises(pn.DataError, match="cut short"):
        pn.load_dataset("x.npy", labels=False)


def test_cifar():
    x = np.random.default_rng(0).integers(0, 256, (6, 3, 32, 32), np.uint8)
    records = np.column_stack([Y, x.reshape(6, -1)]).astype(np.uint8)
    folder = Path("d/cifar-10-batches-bin")
    folder.mkdir(parents=True)
    for name, rows in (
        ("data_batch_1", records[:2]),
        ("data_batch_2", records[2:5]),
        ("test_batch", records[5:]),
    ):
        rows.tofile(folder / f"{name}.bin")
    with tarfile.open("cifar-10-binary.tar.gz", "w:gz") as archive:
        archive.add(folder)
    for train, test in (
        pn.load_splits("d")[::2],
        pn.load_preset("cifar10", "d"),
        pn.load_preset("cifar10", "."),
    ):
        assert_holds(train, x[:5], Y[:5])
        assert_holds(test, x[5:], Y[5:])
    assert train.classes[2] == "bird"
    np.column_stack([Y + 10, Y + 50, x.reshape(6, -1)]).astype(np.uint8).tofile("hundred")
    assert_holds(pn.load_dataset("hundred"), x, Y + 50)


def saved(save, *arrays):
    save(content := io.BytesIO(), *arrays)
    return content.getvalue()


SMALL = X[:2, :1, :2, :2]
FILES = {
    "npy": saved(np.save, SMALL),
    "npz": saved(np.savez, SMALL),
    "compressed npz": saved(np.savez_compressed, SMALL),
    "IDX": b"\0\0\x08\x04" + np.array(SMALL.shape, ">u4").tobytes() + SMALL.tobytes(),
    "NORB": np.array([0x1E3D4C55, 4, *SMALL.shape], "<u4").tobytes() + SMALL.tobytes(),
    "kgsgo": b"mlv2-n=1-numplanes=1-imagewidth=2-imageheight=4".ljust(1024, b"\0")
    + b"GO\1\0\0\0\x5a",
    "CIFAR": bytes(range(7)) * 439,
}


@pytest.mark.parametrize("kind", FILES)
@settings(max_examples=150)
@given(
    st.lists(st.tuples(st.integers(0, 400), st.integers(0, 255)), max_size=3), st.integers(0, 60)
)
def test_a_damaged_file_is_read_or_refused(tmp_path_factory, kind, changes, cut):
    content = bytearray(FILES[kind])
    for place, value in changes:
        content[place % len(content)] = value
    path = tmp_path_factory.getbasetemp() / "damaged"
    path.write_bytes(content[: len(content) - max(0, cut - 30)])
    whole = path.read_bytes() == FILES[kind]
    try:
        x = pn.load_dataset(path, labels=False).x[:]
    except pn.Error:
        assert not whole
        return
    assert x.size <= 8 * len(content)
    # An archive has a checksum, so its damage cannot pass unseen.
    if "npz" in kind or (whole and kind not in ("kgsgo", "CIFAR")):
        np.testing.assert_array_equal(x, SMALL)


def test_any_object_with_a_length_and_an_index(device):
    seen = []

    class Pairs:
        def __len__(self):
            return len(X)

        def __getitem__(self, row):
            seen.append(row)
            return X[row], Y[row]

    assert_holds(pn.Dataset(list(zip(X, Y, strict=True))))
    data = pn.Dataset(Pairs(), workers=2)
    assert_holds(data)
    net = pn.Net([pn.Input(3, 5, 7), pn.Dense(3)], device=device)
    seen.clear()
    pn.Trainer(net, pn.SGD(0), 4).fit(data, epochs=2)
    assert sorted(seen[:6]) == sorted(seen[6:]) == list(range(6))


def test_labels_in_files_go_by_value_where_classes_are_numbers(device):
    x = np.eye(3, dtype=np.float32)
    np.savez("train.npz", x=x, y=[-1, 0, 1])
    np.savez("other.npz", x=x[1:], y=[0, 1])
    np.savez("floats.npz", x=x[1:], y=[0.0, 1.0])
    train = pn.load_dataset("train.npz")
    assert pn.load_dataset("other.npz", like=train).y.tolist() == [1, 2]
    net = pn.Net([pn.Input(3), pn.Dense(3, bias=False)], classes=train.classes, device=device)
    net.set_weights({"dense1.weight": x})
    for data in (
        pn.load_dataset("other.npz"),
        pn.load_dataset("floats.npz"),
        pn.Dataset(x, [0, 1, 2]),
    ):
        assert net.evaluate(data).accuracy == 1


def test_labels_that_are_named_win_over_those_beside_the_examples(device):
    for name, array in {"x": np.eye(2), "y": [0, 1], "mended": [1, 1]}.items():
        np.save(f"{name}.npy", array)
    net = pn.Net([pn.Input(2), pn.Dense(2)], device=device)
    assert pn.load_dataset("x.npy", labels="mended.npy", like=net).y.tolist() == [1, 1]
