"""Files as spreadsheets, databases and other programs really write them."""

import uuid
from datetime import datetime
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pytest

from app.tables.body import Body
from app.tables.cells import Odd
from app.tables.columns import Needs
from tests.direct import LIMITS, train
from tests.tables.samples import LOG_NINE, OUTCOMES, first_error, read, text, two_by_two
from tests.tables.writers import parquet, workbook


def test_a_stored_number_takes_no_decimal_mark():
    model = train(two_by_two("1,5", "2.234,5", ";"), target="y")
    small, large = model.probabilities([{"x": 1.234}, {"x": 1234}])

    assert model.probabilities(parquet(x=[Decimal("1.234")])) == [small]
    assert model.probabilities(workbook([["x"], [1.234]])) == [small]
    assert model.probabilities(workbook([["x"], [1.234], [None], ["1.234"]])) == [small, large]


def test_text_in_a_workbook_does_not_settle_its_stored_numbers():
    rows = [["x", "y"], *zip([1.234] * 4 + ["2,5"] * 4, OUTCOMES, strict=True)]

    assert train(workbook(rows), target="y")["features"][0]["minimum"] == 1.234


def test_hidden_sheets_and_data_dictionaries_give_way():
    data, dictionary = [["x", "y"], [1, 0]], [["column", "meaning"], ["y", "outcome"], ["x", "dose"]]

    assert read(workbook([["x", "y"], [9, 9]], dictionary, data, hidden=[0]), "y") == {"x": ["1"], "y": ["0"]}
    assert read(workbook(data, [["Notes"]], hidden=[0]), "y") == {"x": ["1"], "y": ["0"]}


def test_a_caption_that_names_the_target_is_not_the_header():
    expected = {"x": ["1"], "z": ["2"], "y": ["0"]}

    assert read("Outcome,y,\n,,\nx,z,y\n1,2,0\n", "y") == expected
    assert read(workbook([["Outcome", "y"], [], ["x", "z", "y"], [1, 2, 0]]), "y") == expected
    assert read(workbook([["y"], ["x", "y", None, None, "note"], [1, 0]]), "y")["y"] == ["0"]
    assert read(",x,y\na,b,y\nc,d,n\n", "y")["y"] == ["y", "n"]


@pytest.mark.parametrize(
    ("data", "cells"),
    [
        ("plan\nbasic plan\npro plan\nbasic plan\n", ["basic plan", "pro plan", "basic plan"]),
        ("plan\n1,5\n2\n3\n", ["1.5", "2", "3"]),
        ('plan\n1.0\n""\n\n2.0\n', ["1", None, "2"]),
    ],
)
def test_one_column(data, cells):
    assert read(data, "plan") == {"plan": cells}


@pytest.mark.parametrize("data", ["Title\r\r\nx,y\r\r\n1,0\r\r\n2,1\r\r\n", "x,y\r1,0\r2,1\n", "A\rB\nx,y\n1,0\n2,1\n"])
def test_odd_line_ends_lose_no_row(data):
    assert read(data, "y") == {"x": ["1", "2"], "y": ["0", "1"]}


@pytest.mark.parametrize(
    ("column", "cell"),
    [
        (pa.array([uuid.UUID(int=2**127).bytes], pa.uuid()), str(uuid.UUID(int=2**127))),
        (pa.array([b"basic"]), "basic"),
        (pa.array([Decimal("1.5")], pa.decimal256(50, 10)), "1.5"),
        (pa.array([Decimal(10**20 + 1)], pa.decimal128(38, 0)), str(10**20 + 1)),
        (pa.array([datetime(2024, 1, 1)], pa.timestamp("ms", "+05:30")), "2024-01-01 00:00:00.000+00:00"),
        (pa.array(pd.Series(pd.period_range("1971-01", periods=1, freq="M"))), "12"),
    ],
)
def test_parquet_types(column, cell):
    assert read(parquet(x=column, plan=["a"], n=[0.5])) == {"x": [cell], "plan": ["a"], "n": ["0.5"]}


def test_parquet_bytes_that_are_not_text_are_no_value():
    assert Body.open(parquet(x=[b"\xff", None]), LIMITS).table(Needs([]))["x"].cells() == [Odd.NESTED, None]


def test_a_few_strays_may_each_be_spelt_differently():
    ages = ["4o", "3l", "unk", "tbd", "--", "x", "old", *list(range(20, 51)) * 7]

    assert first_error(train, text(age=ages, y=OUTCOMES * 28), target="y").code == "not_a_number"


@pytest.mark.parametrize(
    "cells",
    [
        ("2024-01-01", "\\N"),
        ("2024-01", "2024-02"),
        ("1. 2. 2024", "2024-01-02 10:00:00 CET"),
        ("01JAN2024:10:00:00", "02-JAN-24 10.00.00.000000 AM"),
    ],
)
def test_dates_of_other_programs(cells):
    assert list(train(two_by_two(0, 1, when=cells * 4), target="y").column()) == ["Intercept", "x"]


@pytest.mark.parametrize(
    ("cell", "code"), [("9,999", "9,999"), ("999%", "999%"), ("1000000000", "1e9"), ("#VALEUR!", "-1"), ("0", "0")]
)
def test_codes_for_missing_apply_as_written_and_spare_the_outcomes(cell, code):
    table = text(x=[1] * 4 + [2] * 4 + [cell], y=[*OUTCOMES, 1])

    model = train(table, target="y", missing="drop", missing_values=[code, "-7"])

    assert model.column()["x"] == pytest.approx(LOG_NINE)


def test_the_accounting_dash_is_zero():
    assert train(two_by_two(" $-   ", " $1.00 "), target="y").column()["x"] == pytest.approx(LOG_NINE)


@pytest.mark.parametrize("flag", ["Y", 1])
def test_a_constant_column_costs_no_rows(flag):
    model = train(two_by_two(0, 1, flag=[flag, ""] * 4), target="y", missing="drop")

    assert model["data"]["rows_used"] == 8
    assert list(model.column()) == ["Intercept", "x"]


def test_an_id_that_is_also_a_feature_keeps_its_digits():
    model = train(two_by_two(0, 1), target="y")

    assert model.predict({"x": 12345678901234567}, id_column="x")[0]["id"] == "12345678901234567"
