"""Columns and options as moments. Expected values come from the standard library's datetime."""

import io
import random
import subprocess
import sys
from datetime import UTC, date, datetime, timedelta, timezone

import numpy as np
import openpyxl
import polars as pl
import pytest

from app.errors import InvalidOption
from app.tables.body import Body
from app.tables.columns import ListColumn, Needs, Table
from app.tables.faults import Faults
from app.tables.frames import column_of
from app.tables.times import TimeOptions, parse_moment, read_times
from tests.direct import LIMITS


def at(*parts):
    return datetime(*parts, tzinfo=UTC).timestamp()


def read(cells, time_format=None):
    """By Python and by polars, which must agree to the bit."""
    answers = []
    for column in (ListColumn("t", cells), column_of("t", pl.Series(cells))):
        faults = Faults()
        answers.append((read_times(Table([column], len(cells)), "t", time_format, faults), faults.errors()))
    (moments, errors), (other, other_errors) = answers
    np.testing.assert_array_equal(moments.seconds, other.seconds)
    assert (moments.is_date.tolist(), errors) == (other.is_date.tolist(), other_errors)
    return moments, errors


def test_a_long_column_of_few_dates_is_read_by_its_different_cells():
    moments, errors = read(["2018-03-31", "Mar-2018", "2018-04-01 12:00"] * 4000 + ["soon", None, "2018-03-31"])

    assert moments.seconds[-6:-3].tolist() == [at(2018, 3, 31), at(2018, 3, 1), at(2018, 4, 1, 12)]
    assert moments.is_date[-6:].tolist() == [True, True, False, False, False, True]
    assert [(error.row, error.code) for error in errors] == [(12_000, "out_of_domain"), (12_001, "missing_value")]


DATES = {
    at(2018, 3, 31): "2018-03-31|20180331|2018/3/31|31MAR2018|31. März 2018|March 31st, 2018|2018-W13-6|2018-090",
    at(2018, 3, 1): " 2018-03 |Mar-2018|2018-Mar|03/2018|2018m3|marzo de 2018|2018年3月",
    at(2018, 1, 1): "2018|2018Q1|Q1 2018|2018-W01",
}
TIMES = "2018-03-31T13:30|2018-03-31 15:30:00.000+02:00|20180331T083000-05|Sat, 31 Mar 2018 1:30 PM GMT"


def test_unambiguous_forms_need_no_format():
    expected = [(text, moment, True) for moment, texts in DATES.items() for text in texts.split("|")]
    expected += [(text, at(2018, 3, 31, 13, 30), False) for text in TIMES.split("|")]
    texts = [text for text, _, _ in expected]

    moments, errors = read(texts)

    assert (list(zip(texts, moments.seconds, moments.is_date, strict=True)), errors) == (expected, [])
    assert (moments.ends[0], moments.ends[-1]) == (at(2018, 4, 1), at(2018, 3, 31, 13, 30))


@pytest.mark.parametrize(
    "time_format",
    ["%d/%m/%Y", "%m/%d/%y %I:%M %p", "%Y%m%d%H%M%S", "%a %d %B %Y (%H.%M)", "%Y-%d-%m %H:%M:%S.%f%z", "%Y%j", "%b-%y"],
)
def test_formats_read_as_strptime_does(time_format):
    rng, zone = random.Random(0), timezone(timedelta(hours=-3, minutes=-30))
    texts = [datetime.fromtimestamp(rng.uniform(0, 3e9), zone).strftime(time_format) for _ in range(200)]
    parsed = [datetime.strptime(text, time_format) for text in texts]

    moments, _ = read(texts, time_format)

    assert moments.seconds == pytest.approx([t.replace(tzinfo=t.tzinfo or UTC).timestamp() for t in parsed], abs=1e-6)


def test_numbers_are_read_by_their_digits():
    assert read([1032018, 31032018], "%d%m%Y")[0].seconds.tolist() == [at(2018, 3, 1), at(2018, 3, 31)]
    assert read([1522454400.5], "%s")[0].seconds.tolist() == [at(2018, 3, 31) + 0.5]


def test_each_bad_cell_has_a_fault():
    bad = ["2018-02-29", "2018-13-01", "2018-03-31T25:00", "2018-W53", "0000-01-01", "Mar-18", "01/02/2018", "soon"]

    moments, errors = read(["2020-02-29", None, " ", "NA", *bad])

    assert [error.code for error in errors] == ["missing_value"] * 3 + ["out_of_domain"] * len(bad)
    assert np.isnan(moments.seconds[1:]).all()


def test_the_order_of_day_and_month_is_never_guessed():
    with pytest.raises(InvalidOption, match="time_format"):
        read(["31/03/2018", "01/04/2018"])


@pytest.mark.parametrize("time_format", ["dd/mm/yyyy", "%d/%M/%Y", "%Y %Q", "%Y%", "%Y %y", "%F %I:%M", ""])
def test_a_format_that_gives_no_moment_is_refused(time_format):
    with pytest.raises(InvalidOption, match="time_format"):
        TimeOptions(time_column="t", time_format=time_format)


@pytest.mark.parametrize("time_format", [None, "%d/%m/%Y"])
@pytest.mark.parametrize("kind", ["parquet", "xlsx"])
def test_typed_dates(kind, time_format):
    day, noon, file = date(2018, 3, 31), datetime(2018, 3, 31, 12), io.BytesIO()
    if kind == "parquet":
        frame = pl.DataFrame({"day": [day], "noon": [noon.replace(tzinfo=UTC)]})
        frame.with_columns(pl.col("noon").dt.convert_time_zone("Asia/Tokyo")).write_parquet(file)
    else:
        book = openpyxl.Workbook()
        for row in (["day", "noon", "amount"], [day, noon, "1,5"]):
            book.active.append(row)
        book.save(file)
    table = Body.open(file.getvalue(), LIMITS).table(Needs(["day", "noon"], text=["day", "noon"]))

    found = [read_times(table, name, time_format, Faults()) for name in ("day", "noon")]

    assert [(m.seconds[0], m.is_date[0]) for m in found] == [(at(2018, 3, 31), True), (at(2018, 3, 31, 12), False)]


def test_options_are_iso_8601_only():
    assert parse_moment("2018-03-31T14:00:00+02:00") == parse_moment("2018-03-31T14:00 02:00") == at(2018, 3, 31, 12)
    with pytest.raises(ValueError, match="ISO 8601"):
        parse_moment("Mar-2018")


def test_json_is_read_without_polars():
    code = (
        "import sys; from app.tables import columns, faults, times\n"
        "table = columns.Table([columns.ListColumn('t', ['Mar-2018', None])], 2)\n"
        "times.read_times(table, 't', None, faults.Faults()); assert 'polars' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
