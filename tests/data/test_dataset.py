import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from pycl_net.data import Dataset, as_examples
from pycl_net.errors import DataError

FOUR = np.arange(8).reshape(4, 2)


@st.composite
def strided_examples(draw):
    dtype = draw(st.sampled_from(["?", "u1", ">i2", "<i8", "f2", ">f4", "<f8"]))
    shape = draw(arrays.array_shapes(min_dims=2, max_dims=4, max_side=5))
    x = (np.arange(np.prod(shape)) % 251).astype(dtype).reshape(shape)
    x = x.transpose(draw(st.permutations(range(x.ndim))))
    return x[tuple(slice(None, None, draw(st.sampled_from([1, -1, 2]))) for _ in shape)]


@pytest.mark.parametrize(
    ("given_shape", "shape"),
    [
        ((5, 3), (5, 3, 1, 1)),
        ((5, 3, 4), (5, 1, 3, 4)),
        ((5, 2, 3, 4), (5, 2, 3, 4)),
        ((0, 3), (0, 3, 1, 1)),
    ],
)
def test_examples_gain_the_missing_axes(given_shape, shape):
    assert as_examples(np.zeros(given_shape)).shape == shape


@settings(derandomize=True, deadline=None)
@given(strided_examples())
def test_examples_are_a_view_of_the_same_type(x):
    examples = as_examples(x)
    assert examples.dtype == x.dtype
    assert np.shares_memory(examples, x)
    np.testing.assert_array_equal(examples.ravel(), x.ravel())


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (np.zeros((2, 2), complex), "complex128 values"),
        (np.zeros((2, 2), "datetime64[s]"), "datetime64"),
        ([[None, 1]], "object values"),
        ([["a", "b"]], "are text"),
        ("train.gz", "are text"),
        ([[1, 2], [3]], "same shape for every example"),
        (3.0, r"shape \(\)"),
        (np.zeros(7), r"shape \(7,\)"),
        (np.zeros((1, 2, 3, 4, 5)), r"shape \(1, 2, 3, 4, 5\)"),
    ],
)
def test_unusable_examples_are_refused(x, message):
    with pytest.raises(DataError, match=message):
        as_examples(x)


@pytest.mark.parametrize("dtype", ["u1", ">i4", "u8"])
def test_integer_labels_number_the_classes(dtype):
    dataset = Dataset(FOUR, np.array([0, 255, 1, 1], dtype))
    assert (len(dataset), dataset.shape) == (4, (2, 1, 1))
    assert dataset.y.dtype == np.int64
    assert dataset.classes == tuple(str(number) for number in range(256))


def test_booleans_are_two_classes():
    dataset = Dataset(FOUR, [True, False, False, True], classes=np.array(["no", "yes"]))
    assert (dataset.y.tolist(), dataset.classes) == ([1, 0, 0, 1], ("no", "yes"))


@pytest.mark.parametrize("y", [[0.5, -1, 2, 3], FOUR / 7, FOUR - 2**24 - 9, FOUR > 2])
def test_targets_become_floats_without_loss(y):
    dataset = Dataset(FOUR, y)
    assert dataset.y.dtype.kind == "f"
    assert dataset.classes is None
    np.testing.assert_array_equal(dataset.y, y)


def test_targets_may_have_a_name_for_each_output():
    assert Dataset(FOUR, FOUR > 2, classes=["red", "round"]).classes == ("red", "round")


def test_labels_are_optional():
    assert Dataset(FOUR, classes=["a", "b"]).classes == ("a", "b")
    dataset = Dataset(FOUR).head(2)
    assert (dataset.y, dataset.classes, dataset.take([1])[1]) == (None, None, None)


@pytest.mark.parametrize(
    ("x", "y", "classes", "message"),
    [
        (FOUR, [0, 1, 2], None, "4 examples but 3 labels"),
        (FOUR, [], None, "4 examples but 0 labels"),
        (np.zeros((0, 3)), [], None, "empty"),
        (np.zeros((3, 0)), None, None, "empty"),
        (FOUR, [0, 1, -1, 0], None, "example 2 has the label -1"),
        (FOUR, [0, 2**40, 1, 0], None, f"example 1 has the label {2**40}"),
        (FOUR, np.array([0, 0, 0, 2**63], "u8"), None, f"example 3 has the label {2**63}"),
        (FOUR, [0, 2, 1, 0], ["a", "b"], "example 1 has the label 2, but there are 2 classes"),
        (FOUR, [0, 1, 1, 0], ["a", "a"], "2 classes are called 'a'"),
        (FOUR, [0, 1, 1, 0], 2, "classes is 2"),
        (FOUR, [0, 1, 1, 0], "cat", "classes is 'cat'"),
        (FOUR, FOUR / 7, ["a", "b", "c"], r"3 classes .* shape \(4, 2\)"),
        (FOUR, np.where(FOUR == 5, np.nan, 0), None, "example 2 has the target nan"),
        (FOUR, ["a", "b", "a", "b"], None, "labels are text"),
        (FOUR, 1, None, r"labels have shape \(\)"),
        (FOUR, np.zeros((4, 0)), None, r"labels have shape \(4, 0\)"),
        (FOUR, np.zeros((4, 1, 1)), None, r"labels have shape \(4, 1, 1\)"),
    ],
)
def test_bad_sets_are_refused_by_name(x, y, classes, message):
    with pytest.raises(DataError, match=f"^flowers: .*{message}"):
        Dataset(x, y, classes=classes, name="flowers")


@settings(derandomize=True, deadline=None)
@given(strided_examples(), st.data())
def test_take_gives_new_contiguous_arrays(x, data):
    y = np.asfortranarray(np.arange(3.0 * len(x)).reshape(-1, 3))
    indices = data.draw(st.lists(st.integers(0, len(x) - 1)).map(tuple))
    for taken, source in zip(Dataset(x, y).take(indices), (x, y), strict=True):
        assert taken.flags.c_contiguous
        assert taken.flags.writeable
        assert not np.shares_memory(taken, source)
        assert taken.dtype == source.dtype
        assert [row.ravel().tolist() for row in taken] == [
            source[index].ravel().tolist() for index in indices
        ]


def test_a_strided_memory_map_is_never_copied_whole(tmp_path):
    np.save(tmp_path / "x.npy", np.ones((1000, 32, 32, 3), np.float32))
    x = np.load(tmp_path / "x.npy", mmap_mode="r").transpose(0, 3, 1, 2)
    tracemalloc.start()
    batch, _ = Dataset(x).head(900).take(range(8))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert batch.shape == (8, 3, 32, 32)
    assert peak < x.nbytes / 10


def test_head_keeps_classes_that_it_has_no_example_of():
    head = Dataset(FOUR, [1, 0, 2, 3], name="flowers").head(2)
    assert (head.y.tolist(), head.classes, head.name) == ([1, 0], tuple("0123"), "flowers")
    np.testing.assert_array_equal(head.x[:, :, 0, 0], FOUR[:2])


@pytest.mark.parametrize("count", [-1, 0, 5])
def test_head_refuses_a_count_out_of_range(count):
    with pytest.raises(DataError, match=f"{count} examples were asked for, but it has 4"):
        Dataset(FOUR).head(count)
