import logging
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pycl_net as pn

ROWS = [
    ["size", "town", "rooms", "price"],
    ["1234.5", "Oslo", "3", "10.5"],
    ["80.25", "Le Puy", "2", "20.25"],
    ["-7.5", "Oslo", "5", "30"],
    ["64", "Köln", "1", "-4.75"],
]
X = [[1234.5, 1, 0, 0, 3], [80.25, 0, 1, 0, 2], [-7.5, 1, 0, 0, 5], [64, 0, 0, 1, 1]]
Y = [[10.5], [20.25], [30], [-4.75]]


def text(rows=ROWS, separator=",", cell=str, ending="\n"):
    return "".join(separator.join(map(cell, row)) + ending for row in rows)


def numbered(usual, other=None):
    """A hundred rows, with their numbers filled in. Every third has the other form."""
    forms = (usual if n % 3 else other or usual for n in range(100))
    return "size,price\n" + "".join(form.format(n) + "\n" for n, form in enumerate(forms))


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def load(content, **options):
    Path("t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return pn.load_dataset("t.csv", **options)


def features(data):
    return data.x[:][:, :, 0, 0].tolist()


VARIANTS = {
    "clean": text(),
    "byte-order mark": "\ufeff" + text(),
    "CRLF": text(ending="\r\n"),
    "CR": text(ending="\r"),
    "no last newline": text()[:-1],
    "tabs": text(separator="\t"),
    "bars": text(separator="|"),
    "decimal commas": text(separator=";", cell=lambda x: x.replace(".", ",")),
    "quoted decimal commas": text(cell=lambda x: f'"{x.replace(".", ",")}"'),
    "thousands": text().replace("1234.5", '"1,234.5"'),
    "spaced thousands": text(separator=";").replace("1234", "1\xa0234").replace(".", ","),
    "currency": text().replace("10.5", "$10.50").replace("-4.75", "($4.75)"),
    "Excel's hint": "sep=;\n" + text(separator=";"),
    "title": "Houses, as sold\n\n" + text(),
    "padded title": "Houses,,,\nExported:,today,,\n,,,\n" + text(),
    "empty rows": text(ending="\n\n") + ",,,\n  \n",
    "empty columns": text([["", *row, ""] for row in ROWS]),
    "quoted": text(cell='"{}"'.format),
    "stray spaces": text(cell=" {} ".format),
    "spaces around quotes": text(separator=", ", cell='"{}" '.format),
    "upper case": text().upper(),
    "mixed case": text().replace("-7.5,Oslo", "-7.5,OSLO"),
    "no header": text(ROWS[1:]),
    "header again": text([*ROWS[:3], ROWS[0], *ROWS[3:]]),
    "total": text() + ",Total,11,56\n",
    "unlabelled sum": text() + ",,,56\n",
    "sums in another language": text() + "1371.25,Summe,2.75,56\n",
    "row numbers": text([[str(n or ""), *row] for n, row in enumerate(ROWS)]),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_an_untidy_table_gives_what_the_clean_one_does(name):
    clean = load(text(), target="price")
    for options in {"target": -1 if name == "no header" else "price"}, {"like": clean}:
        data = load(VARIANTS[name], **options)
        assert (features(data), data.y.tolist(), data.task) == (X, Y, "regress")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (text().encode("cp1252"), "not UTF-8.*--encoding"),
        (text().encode("utf-16"), "not UTF-8.*--encoding"),
        ('size,price\n"1,234",1\n"2,345",2\n', "line 2, column size.*--decimal"),
        ("size;price\n1.234;1\n2.345;2\n", "line 2, column size.*--decimal"),
        (text() + "\n1,Oslo,2\n", "line 7: it has 3 cells"),
        (text() + "1,Oslo,2,3,4\n", "line 6: it has 5 cells"),
        (text() + '1,Oslo,2,"3\n1,Oslo,2,3\n', "line 6: a quotation mark"),
        (
            text(ROWS + ROWS[1:] * 3) + "12 m2,Oslo,2,3\n",
            "line 18, column size: '12 m2'.*--categorical",
        ),
        (text([ROWS[0], ["m2", "", "", "EUR"], *ROWS[1:]]), "line 2, column price: 'EUR'"),
        (text().replace("Oslo", '"', 2), "line 2, column town.*stray quot"),
        ('[{"size": 1, "price": 2}]', "not in a known format"),
        (numbered("{0},{0}.5", "{0},on request"), "line 2, column price: 'on request'"),
        (numbered("{0},{0}k"), "line 2, column price: '0k'"),
        (numbered("{0},item {0}"), "most rows have a price of their own"),
        (numbered("{0}.5,1", "ask,1"), "line 2, column size: 'ask'.*--categorical"),
        (numbered("{0}.5 m2,1"), "line 2, column size: '0.5 m2'.*--categorical"),
        (text() + "1e99,Oslo,2,3\n", "line 6, column size"),
        (text().replace("price", "cost"), "no column 'price'.*size, town, rooms, cost"),
        (text().replace("rooms", "SIZE").replace("size", "SIZE"), "2 columns called 'SIZE'"),
        (text(ROWS[:1]), "no rows"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(content, message):
    with pytest.raises(pn.DataError, match=message):
        load(content, target="price")


@pytest.mark.parametrize("header", ["", "0,1,2,3\n"])
def test_a_negative_index_counts_from_the_end_where_columns_are_called_by_numbers(header):
    data = load(header + text(ROWS[1:]), target="-1", ignore="-3")
    assert (features(data), data.y.tolist()) == ([[row[0], row[4]] for row in X], Y)


def test_real_last_rows_and_cells_of_several_lines_stay():
    assert len(load("a,y\n1,2\n1,3\n1,5\n1,7\n4,17\n")) == 5
    assert len(load(text() + ",,,56\n", labels=False)) == 5
    assert len(load("place,a,y\n" + '"1 High St, Flat 2\nSoho, London\nUK, W1",1,2.5\n' * 3)) == 3
    notes = '"a, b, c\nd, e, f\ng",1,2\n"one\ntwo",3,4\nplain,5,6\n'
    assert load("note,a,y\n" + notes).y.ravel().tolist() == [2, 4, 6]


def test_unknown_among_numbers_is_a_gap():
    assert load("a,y\n" + "1,1.5\n2,2.5\n3,unknown\n" * 3).task == "regress"
    (column,) = load(numbered("unknown,1", "{0}.5,1"), target="price").preparation.columns
    assert (column.kind, column.flagged, column.fill) == ("number", True, 50)


def test_unknown_among_no_numbers_and_seats_are_categories():
    for content in numbered("unknown,1", "none,1"), numbered("{0}A,1", "{0}B,1") * 2:
        assert load(content, target="price").preparation.columns[0].kind == "text"


@pytest.mark.parametrize(
    "cells", [("['big', 'red']", "['red']", "['big']"), ("big red", "red", "big")]
)
def test_labels_may_be_listed_in_other_ways(cells):
    data = load("a,y\n" + "".join(f'1,"{cell}"\n' for cell in cells), task="multilabel")
    assert (data.classes, data.y.tolist()) == (("big", "red"), [[1, 1], [0, 1], [1, 0]])


def test_unknown_beside_a_few_numbers_is_a_class():
    data = load("a,y\n" + "1,0\n2,1\n3,unknown\n4,NA\n" * 3)
    assert (data.classes, len(data)) == (("0", "1", "unknown"), 9)


def test_a_category_is_the_same_as_pandas_writes_it():
    train = load("zip,new,y\n75001,True,1.5\n69002,False,2.5\n", categorical="zip")
    assert features(load("zip,new,y\n75001.0,1,1.5\n69002.0,0,2.5\n", like=train)) == features(
        train
    )


def test_options_settle_it():
    assert features(load(text().encode("utf-16"), target="price", encoding="utf-16")) == X
    unclear = "a;y\n1.234;1\n2.345;2\n"
    assert features(load(unclear, decimal=",")) == [[1234], [2345]]
    years = "2019,2020,kind\n" + "1,2,a\n3,4,b\n" * 10
    with pytest.raises(pn.DataError, match="--no-header"):
        load(years, target=-1)
    assert [len(load(years, target=-1, header=each)) for each in (True, False)] == [20, 21]
    assert (
        features(load(text(), target="price", ignore="town,size", categorical="rooms"))
        == np.eye(4).tolist()
    )


def test_missing_values_are_filled_and_counted(caplog):
    caplog.set_level(logging.INFO)
    data = load("a,b,y\n1,x,p\n,x,q\n5,,p\nNA,y,q\n9,x,\n", target="y")
    assert features(data) == [[1, 0, 1, 0, 0], [3, 1, 1, 0, 0], [5, 0, 0, 1, 0], [3, 1, 0, 0, 1]]
    assert "2 in a, 1 in b" in caplog.text
    assert "1 rows have no target" in caplog.text


def test_columns_are_matched_by_name_or_else_by_place():
    train = load(text(), target="price")
    expected = [[9, 0, 0, 1, 4], [8, 0, 0, 0, 2]]
    for content in "Rooms,note,TOWN,size\n4,x,köln,9\n2,y,Rome,8\n", "9,Köln,4\n8,Rome,2\n":
        assert features(load(content, labels=False, like=train)) == expected
    with pytest.raises(pn.DataError, match=r"lacks.*rooms"):
        load("size,town\n1,Oslo\n", labels=False, like=train)


@pytest.mark.parametrize(
    ("values", "task", "classes"),
    [
        (["b", "a", "B"], "classify", ("a", "b")),
        (["10", "-1", "2.0", "2"] * 2, "classify", ("-1", "2", "10")),
        (list(map(str, range(100, 130))), "regress", ("y",)),
        (list(map(str, range(30))) * 3, "classify", tuple(map(str, range(30)))),
    ],
)
def test_the_target_suggests_the_task(values, task, classes):
    data = load("a,y\n" + "".join(f"1,{value}\n" for value in values))
    assert (data.task, data.classes) == (task, classes)


def test_labels_may_be_listed_in_one_column():
    data = load("a,y\n1,red|big\n2,\n3,Big\n", task="multilabel")
    assert (data.classes, data.y.tolist()) == (("big", "red"), [[1, 1], [0, 0], [1, 0]])


def test_a_split_learns_the_preparation_from_the_training_rows_alone():
    rows = "".join(f"{n if n % 9 else ''},k{n % 20},{n / 7}\n" for n in range(30))
    train, validate = pn.split(load("a,b,y\n" + rows), 0.4)
    number, words = train.preparation.columns
    assert number.fill == np.median([n for n in train.places if n % 9])
    assert set(words.categories) == {f"k{n % 20}" for n in train.places}
    assert validate.preparation == train.preparation
    assert validate.shape == train.shape


@given(st.text(alphabet='ab1.,;"\n\r\t -', max_size=60), st.sampled_from([0, -1, "a"]))
def test_any_text_is_read_or_refused(tmp_path_factory, content, target):
    path = tmp_path_factory.mktemp("tables") / "t.csv"
    path.write_text(content)
    try:
        data = pn.load_dataset(path, target=target)
    except pn.Error:
        return
    assert np.isfinite(data.x[:]).all()
