"""Columns that are not what they seem: dates, codes, ticked boxes and identifiers."""

import json
import sqlite3

import numpy as np
import pandas as pd
import pytest

from app.errors import InvalidOption, InvalidRows
from app.model.sql.query import to_sql
from tests.direct import evaluate, train
from tests.fitting.reference import design, draw, glm, values

ROWS = 240


def patients(rows=ROWS):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"age": rng.integers(18, 90, rows), "visits": rng.poisson(1.5, rows)})
    return table.assign(y=draw(rng, 0.04 * (table.age - 50) + 0.3 * table.visits))


def cycle(cells, rows=ROWS):
    return [cells[at % len(cells)] for at in range(rows)]


def assert_is_the_fit_of(model, table):
    expected = glm(design(table, ["Intercept", "age", "visits"]), table.y).params
    assert values(model) == pytest.approx(expected, rel=1e-6)


MONTHS = pd.date_range("2018-01-01", periods=6, freq="MS")
PERIODS = [
    *(
        list(MONTHS.strftime(pattern))
        for pattern in (
            *("%b-%Y", "%b-%y", "%b %Y", "%B %Y", "%b%Y", "%b '%y", "%y-%b", "%Y-%b", "%Y %B", "%b/%Y", "%b. %Y"),
            *("%m/%Y", "%m-%Y", "%m.%Y", "%Y/%m", "%Y-%m", "%YM%m", "%Y-W%V", "%d%b%Y", "%B %d, %Y", "%Y年%m月"),
        )
    ),
    ["2018Q1", "2018Q2", "2018Q3"],
    ["Q1 2018", "Q2 2018"],
    ["2018m1", "2018m2"],
    ["FY2018", "FY2019"],
    ["janv.-18", "févr.-18", "août-18"],
    ["ene-2018", "abr-2018", "dic-2018"],
    ["Mär 2018", "Okt 2018"],
    [*["Jan-2018", "Feb-2018", "Mar-2018"] * 10, "unknown"],
]


@pytest.mark.parametrize("periods", PERIODS, ids=lambda periods: periods[0])
def test_a_month_or_quarter_is_a_date_so_later_ones_can_be_scored(periods):
    model = train(patients().assign(issued=cycle(periods)), target="y")

    assert [feature["column"] for feature in model["features"]] == ["age", "visits"]
    assert model.finding("ignored_column")["columns"] == ["issued"]
    assert model.probabilities([{"age": 40, "visits": 1, "issued": "Dec-2030"}])[0] > 0


@pytest.mark.parametrize(
    "levels",
    [["Jan", "Feb", "Mar"], ["Q1", "Q2"], ["market 10", "market 11"], ["1 out", "2 out"], ["1990-1999", "2000-2009"]],
    ids=lambda levels: levels[0],
)
def test_levels_that_only_resemble_dates_stay_levels(levels):
    model = train(patients().assign(kind=cycle(levels)), target="y")

    assert sorted(model["features"][-1]["levels"]) == sorted(levels)


@pytest.mark.parametrize("codes", [[".a", ".b"], [".z", "."], [".A", "._"]])
def test_stata_and_sas_codes_are_missing_among_numbers(codes):
    table = patients()
    coded = table.astype({"visits": object})
    coded.loc[:59, "visits"] = cycle(codes, 60)
    model = train(coded, target="y", missing="drop")

    assert_is_the_fit_of(model, table[60:])


def test_a_code_for_one_column_leaves_the_others_alone():
    table = patients()
    table.loc[:29, "age"] = 0
    model = train(table, target="y", missing_values="Age:0", missing="drop")

    assert (table.visits[30:] == 0).any()
    assert_is_the_fit_of(model, table[30:])


def test_a_version_keeps_its_codes_by_column_in_every_way_of_scoring():
    table = patients().assign(plan=cycle(["a", "b", "none"]), tier=cycle(["none", "x"]))
    table.loc[:29, "age"] = 0
    model = train(table, target="y", missing_values="age:0,plan:none")
    coded, blank = (
        {"age": age, "visits": 0, "plan": plan, "tier": "none"} for age, plan in [(0, "none"), (None, None)]
    )
    database = sqlite3.connect(":memory:")
    pd.DataFrame([coded]).to_sql("data", database)
    expected = model.probabilities([blank])

    assert model["features"][-1]["levels"] == ["none", "x"]
    assert model.probabilities([coded]) == model.probabilities(pd.DataFrame([coded])) == expected
    assert model.probabilities([coded, coded]) == expected * 2
    assert database.execute(to_sql(model.served.scorer, "data", None)).fetchone()[0] == pytest.approx(expected[0])
    database.close()


def test_a_code_by_column_applies_to_a_group_and_to_the_target():
    table = patients().assign(site=cycle([1, 2, 9]), y=cycle([0, 1, 1, 9]), s=0.5)
    found = evaluate(table, score="s", target="y", groups="site", missing_values="site:9,y:9")

    assert {level["level"]: level["n"] for level in found["groups"][0]["levels"]} == {"1": 60, "2": 60, "(missing)": 60}


@pytest.mark.parametrize("code", ["agee:0", "glucose:0", "vists:none", "age:"])
def test_a_code_for_no_column_is_refused(code):
    with pytest.raises(InvalidOption, match="missing_values"):
        train(patients(), target="y", missing_values=code)


def test_a_code_may_hold_a_colon():
    table = patients().assign(**{"a:b": cycle([1, 2, 3, 0])}, answer=cycle(["yes", "no", "code:9"]))
    model = train(table, target="y", missing_values="code:9,a:b:0,99:99")

    assert [feature["nullable"] for feature in model["features"]] == [False, False, True, True]


@pytest.mark.parametrize("rows", [ROWS, 30_000])
@pytest.mark.parametrize(
    ("column", "codes"),
    [("age", [8888]), ("age", [8888, 9999]), ("age", [-999, 999]), ("age", [1234]), ("visits", [97, 98, 99])],
)
def test_a_repeated_value_far_from_the_others_is_named(rows, column, codes):
    table = patients(rows)
    table.loc[1 : 2 * len(codes), column] = cycle(codes, 2 * len(codes))
    found = train(table, target="y").finding("suspect_code")

    assert found["columns"] == [column]
    assert [code for code in codes if f"{code} in 2 rows" not in found["message"]] == []
    assert not train(table, target="y", missing_values=[f"{column}:{code}" for code in codes]).finding("suspect_code")


def test_skewed_and_capped_numbers_are_no_codes():
    rng = np.random.default_rng(0)
    table = patients(2000).assign(
        income=rng.lognormal(10, 1.5, 2000).round(-3),
        dose=cycle([0, 1, 10, 100], 2000),
        capped=rng.integers(0, 150, 2000).clip(max=99),
        claims=rng.exponential(500, 2000).round() * (rng.random(2000) < 0.1),
    )

    assert not train(table, target="y").finding("suspect_code")


BOXES = ["1", "2", "3", "1,2", "1,3", "2,3"]


def test_ticked_boxes_are_not_read_as_decimals():
    table = patients().assign(channels=cycle(BOXES))
    with pytest.raises(InvalidRows, match="ticked boxes"):
        train(table, target="y")
    model = train(table, target="y", categorical="channels")

    assert model["features"][-1]["levels"] == ["1", "1,2", "1,3", "2", "2,3", "3"]
    assert len(set(model.probabilities([{"age": 40, "visits": 1, "channels": box} for box in BOXES]))) == len(BOXES)
    assert train(table, target="y", decimal=",")["features"][-1]["maximum"] == 3


def test_two_lists_are_never_one_level():
    with pytest.raises(InvalidOption, match="would be one level"):
        train(patients().assign(channels=cycle(["1", "1,2", "1,20"])), target="y", categorical="channels")


@pytest.mark.parametrize(
    ("cells", "separator", "other", "is_assumed"),
    [
        (["1", "2", "1,2"], ",", 1, True),
        (["3,25", "7,5", "12"], "\t", 1, True),
        (BOXES, ";", 1, True),
        (["3,25", "7,5", "12"], ";", 1, False),
        (["3,25", "7,5", "12"], ",", "0,75", False),
    ],
)
def test_a_decimal_comma_that_nothing_else_bears_out_is_reported(cells, separator, other, is_assumed):
    table = patients().assign(x=cycle(cells), other=other)
    model = train(table.to_csv(index=False, sep=separator), target="y", features="age,x")

    assert bool(model.finding("decimal_comma")) == is_assumed


@pytest.mark.parametrize("ids", [list(range(80)), [f"p{at}" for at in range(80)]])
def test_an_identifier_that_repeats_points_to_cluster(ids):
    repeated = train(patients().assign(patient_id=cycle(ids)), target="y").finding("ignored_column")
    unique = train(patients().assign(patient_id=range(ROWS)), target="y").finding("ignored_column")

    assert (repeated["severity"], "`cluster`" in repeated["message"]) == ("warning", True)
    assert (unique["severity"], "`cluster`" in unique["message"]) == ("info", False)


def test_a_cause_is_reported_once_with_all_its_columns_and_the_weightiest_come_first():
    rng, table = np.random.default_rng(0), patients(2000)
    blanks = {f"b{at}": np.where(table.index <= at, np.nan, rng.normal(size=2000)) for at in range(12)}
    rare = {f"r{at}": np.where(table.index == at, "odd", rng.choice(["u", "v"], 2000)) for at in range(12)}
    findings = train(table.assign(**blanks, **rare, after=table.y * 3 + rng.random(2000)), target="y")["findings"]
    codes = [finding["code"] for finding in findings]
    by_code = dict(zip(codes, findings, strict=True))

    assert len(codes) == len(set(codes))
    assert codes[0] == "possible_leakage"
    assert (by_code["imputed"]["columns"], by_code["rare_level"]["columns"]) == (list(blanks), list(rare))
    assert by_code["imputed"]["message"].startswith("12 rows with no 'b11'")
    assert max(len(json.dumps(finding["message"])) for finding in findings) < 700


@pytest.mark.parametrize("penalty", [{}, {"C": 100}])
def test_a_penalised_fit_is_not_told_to_use_ridge(penalty):
    rng, table = np.random.default_rng(0), patients(150)
    table = table.join(pd.DataFrame(rng.normal(size=(150, 60))).add_prefix("n")).assign(
        twin=table.age + rng.random(150)
    )
    messages = " ".join(f["message"] for f in train(table, target="y", method="ridge", **penalty)["findings"])

    assert "method=ridge" not in messages
    assert "too extreme" not in messages


def test_the_outcomes_that_the_rest_took_are_named():
    table = patients().assign(y=cycle(["default", "paid", "paid", "current"]))
    message = train(table, target="y", positive="default", negative="*").finding("negative_outcomes")["message"]

    assert "'paid' (120 rows), 'current' (60 rows)" in message


@pytest.mark.parametrize(("rare", "is_typo"), [("Secnd victory", True), ("Seventh victory", False)])
def test_only_a_near_spelling_is_called_a_typo(rare, is_typo):
    table = patients().assign(note=[rare, *cycle(["First victory", "Second victory"], ROWS - 1)])

    assert ("typo" in train(table, target="y").finding("rare_level")["message"]) == is_typo
