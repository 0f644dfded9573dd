import datetime
import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pycl_net as pn

MOMENTS = [datetime.datetime(2021, 1, 3) + n * datetime.timedelta(37, 9060) for n in range(25)]
DAYS = [moment.date() for moment in MOMENTS]
DATES = (
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%d.%m.%Y",
    "%d.%m.%y",
    "%d/%m/%y",
    "%m/%d/%Y",
    "%d-%m-%Y",
    "%d-%b-%y",
    "%d %B %Y",
    "%b %d, %Y",
    "%A, %B %d, %Y",
)
TIMES = (
    "%a, %d %b %Y %H:%M:%S EST",
    "%d/%m/%Y %I:%M\u202f%p",
    "%Y-%m-%dT%H:%M:%S.%fZ",
    "%Y-%m-%d %H:%M:%S+02:00",
    "%m/%d/%Y %I:%M %p",
    "%d.%m.%Y, %H:%M",
)


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def load(cells, **options):
    Path("t.csv").write_text("when,y\n" + "".join(f'"{cell}",1.5\n' for cell in cells))
    return pn.load_dataset("t.csv", **options)


def expected(moments, periods):
    start = datetime.datetime(1970, 1, 1)
    days = [
        (datetime.datetime.fromisoformat(str(x)) - start).total_seconds() / 86400 for x in moments
    ]
    waves = [(wave, 2 * math.pi / period) for period in periods for wave in (math.sin, math.cos)]
    return [[day - np.median(days), *(wave(day * rate) for wave, rate in waves)] for day in days]


def features(data):
    return data.x[:][:, :, 0, 0]


@pytest.mark.parametrize("form", DATES)
def test_a_date_gives_its_time_its_season_and_its_weekday(form):
    found = features(load(day.strftime(form) for day in DAYS))
    np.testing.assert_allclose(found, expected(DAYS, (365.2425, 7)), atol=1e-4)


def test_september_may_have_four_letters():
    found = features(load(day.strftime("%d %b %Y").replace("Sep", "Sept") for day in DAYS))
    np.testing.assert_allclose(found, expected(DAYS, (365.2425, 7)), atol=1e-4)


@pytest.mark.parametrize("form", TIMES)
def test_a_time_also_gives_its_hour(form):
    found = features(load(moment.strftime(form) for moment in MOMENTS))
    np.testing.assert_allclose(found, expected(MOMENTS, (365.2425, 7, 1)), atol=1e-4)


@given(
    st.lists(st.dates(datetime.date(1801, 1, 1), datetime.date(2199, 1, 1)), min_size=1, max_size=9)
)
def test_any_days_keep_their_distances(tmp_path_factory, days):
    path = tmp_path_factory.mktemp("dates") / "t.csv"
    path.write_text("when,y\n" + "".join(f"{day},1.5\n" for day in days))
    found = features(pn.load_dataset(path))[:, 0]
    assert (found - found[0]).tolist() == [(day - days[0]).days for day in days]


def test_an_unclear_order_is_asked_for_or_taken_from_the_training_set():
    unclear = "1/1/2024", "2/3/2024", "1/4/2024"
    with pytest.raises(pn.DataError, match=r"line 3, column when: '2/3/2024'.*--date-order"):
        load(unclear)
    assert features(load(unclear, date_order="mdy"))[:, 0].tolist() == [-3, 30, 0]
    assert features(load(unclear, date_order="dmy"))[:, 0].tolist() == [-61, 0, 30]

    american = load(["1/20/2024", "1/21/2024", "1/22/2024"])
    assert features(load(["2/1/2024"], like=american)).tolist() == [[11]]
    assert features(load(["22/01/2024", "2/1/2024"], like=american)).tolist() == [[1], [-19]]
    with pytest.raises(pn.DataError, match="--date-order"):
        load(["2/1/2024"], like=load(DAYS))


@pytest.mark.parametrize("form", ["%y/%m/%d", "%y.%m.%d", "%y-%m-%d"])
def test_a_short_year_that_leads_is_not_taken_for_a_day(form):
    cells = [day.strftime(form) for day in DAYS if day.day <= 28]
    with pytest.raises(pn.DataError, match="--date-order"):
        load(cells)
    train, day = load(cells, date_order="ymd"), datetime.date(2022, 1, 2)
    assert features(load([day.strftime(form)], like=train)) == pytest.approx(
        features(load([day], like=train))
    )


def test_a_slip_does_not_turn_the_dates_round():
    train = load(day.strftime("%d-%m-%y") for day in DAYS)
    with pytest.raises(pn.DataError, match="'31-02-22' is no date"):
        load(["31-02-22", "01-02-22"], like=train)


def test_short_years_run_from_1950():
    found = features(load(["31/12/49", "01/01/50", "13/03/68"], date_order="dmy"))[:, 0]
    assert found.argsort().tolist() == [1, 2, 0]


def test_a_file_of_one_column_keeps_its_times():
    train = load(MOMENTS)
    Path("new.csv").write_text(f"when\n{MOMENTS[0]}\n{MOMENTS[1]}\n")
    assert (pn.load_dataset("new.csv", labels=False, like=train).x[:] == train.x[:2]).all()


def test_categories_that_never_recur_are_nothing_to_learn_from():
    with pytest.raises(pn.DataError, match="no column to learn from"):
        load(range(30), categorical="when")


def test_gaps_are_filled_and_a_stray_word_is_named():
    found = features(load(["NaT", "2024-05-01", "2024-05-02", "9999-12-31", "2024-05-09"]))
    assert found[:, :2].tolist() == [[0, 1], [-1, 0], [0, 0], [0, 1], [7, 0]]
    with pytest.raises(pn.DataError, match=r"line 27, column when: 'soon' is no date"):
        load([*DAYS, "soon"])


@pytest.mark.parametrize(
    "cells", [("10-15", "15-20"), ("1.2.3", "1.4.1"), ("big red", "old car"), ("1-3000", "2-4000")]
)
def test_other_text_stays_categories(cells):
    assert load(cells * 3).preparation.columns[0].categories == cells


def test_a_model_keeps_how_it_reads_dates(device):
    train = load(day.strftime("%m/%d/%Y") for day in DAYS)
    net = pn.Net([pn.Input(5), pn.Dense(1)], loss=pn.SquaredError(), device=device)
    net.adopt(train)
    net.save("model.safetensors")
    assert pn.load("model.safetensors").preparation == train.preparation
