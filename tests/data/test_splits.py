"""What is held out."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import pycl_net as pn
from pycl_net.data import copies


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def photos(numbers, place="p"):
    for number in numbers:
        (folder := Path(place, "ab"[number % 2])).mkdir(parents=True, exist_ok=True)
        pixels = np.random.default_rng(number).integers(0, 256, (4, 4), np.uint8)
        Image.fromarray(pixels).save(folder / f"{number}.png")
    return pn.load_dataset(place)


def table(rows, separator=",", **options):
    lines = [("a", "b", "y"), *rows]
    Path("t.csv").write_text("".join(separator.join(map(str, row)) + "\n" for row in lines))
    return pn.load_dataset("t.csv", **options)


def noise(count):
    return [(round(n**0.5, 4), f"k{n % 3}", n % 2) for n in range(count)]


@given(st.lists(st.integers(2, 40), min_size=1, max_size=6), st.floats(0.05, 0.5))
def test_a_split_is_stratified_and_keeps_every_class(sizes, fraction):
    y = np.repeat(np.arange(len(sizes)), sizes)
    train, validate = pn.split(pn.Dataset(np.arange(len(y))[:, None], y), fraction)
    assert sorted([*train.x.ravel(), *validate.x.ravel()]) == list(range(len(y)))
    assert len(set(train.y)) == len(sizes)
    assert (
        np.abs(np.bincount(validate.y, minlength=len(sizes)) - fraction * np.array(sizes)).max()
        < 1.6
    )


@given(
    st.lists(st.tuples(st.integers(0, 9), st.integers(0, 2)), min_size=3, max_size=60),
    st.integers(2, 3),
)
def test_folds_validate_each_example_once_and_never_part_a_group(rows, count):
    groups, y = np.array([(0, 0), (1, 0), (2, 0), *rows]).T
    data = pn.Dataset(np.arange(len(y))[:, None], y, groups=groups)
    pairs = list(pn.folds(data, count))
    assert sorted(np.concatenate([each.x.ravel() for _, each in pairs])) == list(range(len(y)))
    for train, validate in pairs:
        assert not set(train.groups) & set(validate.groups)
        assert len(train) + len(validate) == len(y)


def test_a_group_that_is_too_large_stays_in_training():
    for big in range(5):
        groups = np.r_[np.arange(50), np.full(50, big)]
        _, validate = pn.split(pn.Dataset(np.zeros((100, 1)), groups=groups))
        assert len(validate) == 10


def test_copies_of_an_image_stay_on_one_side():
    for file in photos(range(60)).inputs():
        shutil.copy(file, file.replace(".png", " - Copy.png"))
    data = pn.load_dataset("p")
    for train, validate in [pn.split(data), *pn.folds(data, 3)]:
        assert not {x.tobytes() for x in train.x} & {x.tobytes() for x in validate.x}
    assert len(pn.split(data)[1]) == 12


def test_copies_of_a_row_stay_on_one_side():
    data = table(noise(200) * 2)
    for train, validate in [pn.split(data), *pn.folds(data, 3)]:
        assert not set(train.places % 200) & set(validate.places % 200)


@pytest.mark.parametrize(("kinds", "conflicting"), [(5, False), (60, True)])
def test_rows_that_repeat_by_nature_are_split_like_any_others(kinds, conflicting):
    rows = [(n % kinds, "k", (n // kinds if conflicting else n % kinds) % 2) for n in range(480)]
    train, validate = pn.split(table(rows))
    assert len(validate) == 48
    assert len(set(train.places % kinds)) == kinds


def test_a_folder_that_has_grown_holds_out_what_it_did():
    train, _ = pn.split(photos(range(200)))
    grown = photos(range(200, 210))
    smaller = pn.load_dataset("p", image_size=3)
    assert pn.split(smaller)[1].inputs() == pn.split(grown)[1].inputs()
    assert len(set(pn.split(grown)[1].inputs()) & set(train.inputs())) <= 2


def test_a_table_that_has_grown_or_been_sorted_holds_out_what_it_did():
    def held(rows, separator):
        return {rows[place] for place in pn.split(table(rows, separator))[1].places}

    before = held(noise(400), ",")
    assert held(noise(400)[::-1], "\t") == before
    assert len((held(noise(420), ",") - before) & set(noise(400))) <= 4


def test_examples_that_are_in_the_training_set_too_are_counted():
    assert copies.count_shared(photos(range(30)), photos(range(23, 40), "other")) == 7
    train = table(noise(100))
    table(noise(120)[90:])
    assert copies.count_shared(train, pn.load_dataset("t.csv", like=train)) == 10


def test_groups_are_held_out_by_their_names():
    def held(rows):
        return {rows[place][1] for place in pn.split(table(rows, group="b"))[1].places}

    rows = [(n, f"patient {n % 50}", n % 2) for n in range(200)]
    assert held(rows) == held(rows[::-1])


def test_an_image_with_two_labels_stays_on_one_side():
    files = photos(range(40)).inputs()
    Path("list.csv").write_text("".join(f"{file},{name}\n" for file in files for name in "xy"))
    train, validate = pn.split(pn.load_dataset("list.csv"))
    assert not set(train.inputs()) & set(validate.inputs())
