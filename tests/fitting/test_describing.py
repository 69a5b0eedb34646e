"""`/describe` tells how `/train` would read a table."""

import json

import numpy as np
import pandas as pd
import pytest

from app import tasks
from app.errors import InvalidRows
from app.media_types import JSON
from tests.direct import train, upload

rng = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "customer_id": [None, *(f"C{at}" for at in range(199))],
        "joined": pd.date_range("2020-01-01", periods=200).astype(str),
        "income": [None, -999, *rng.integers(100, 900, 196), 50, 950],
        "plan": ["Pro", "pro", "basic", None] * 50,
        "site": [3, 1, 2, 1] * 50,
        "country": "NL",
        "notes": None,
        "left": rng.choice(["Yes", "No"], 200),
    }
)


def describe(table, **options):
    return json.loads(tasks.describe(upload(table, **options), JSON))


def by_name(description):
    return {own["column"]: own for own in description["columns"]}


def test_each_column_is_described():
    description = describe(TABLE, missing_values="income:-999", categorical="site")
    columns = by_name(description)

    assert (description["rows"], list(columns)) == (200, list(TABLE))
    assert [own["missing"] for own in columns.values()] == [1, 0, 2, 50, 0, 0, 200, 0]
    assert [columns["income"][field] for field in ("type", "minimum", "maximum", "levels")] == [
        "numeric",
        50,
        950,
        None,
    ]
    assert (columns["plan"]["levels"], columns["site"]["levels"]) == (["basic", "Pro"], ["1", "2", "3"])
    assert [name for name, own in columns.items() if own["ignored"]] == ["customer_id", "joined", "country", "notes"]
    assert {name: own["positive"] for name, own in columns.items() if own["outcomes"]} == {
        "plan": None,
        "site": None,
        "left": "Yes",
    }
    assert columns["left"]["outcomes"] == TABLE.left.value_counts().to_dict()


@pytest.mark.parametrize("write", [lambda table: table.to_csv(sep=";", index=False), lambda table: table.to_parquet()])
def test_it_agrees_with_a_training(write):
    model, description = train(write(TABLE), target="left"), describe(write(TABLE))

    kept = [own for own in description["columns"] if not own["ignored"] and own["column"] != "left"]

    assert [(own["column"], own["type"]) for own in kept] == [(own["column"], own["type"]) for own in model["features"]]
    assert description["findings"]
    assert [finding for finding in description["findings"] if finding not in model["findings"]] == []


def test_a_bad_cell_is_named_beside_its_column():
    table = TABLE.assign(income=[*TABLE.income[:7], "twelve", *TABLE.income[8:]])
    with pytest.raises(InvalidRows) as refusal:
        train(table, target="left")

    income = by_name(describe(table))["income"]

    assert (income["refused"], income["missing"]) == (refusal.value.detail, 1)
    assert [(error["row"], error["code"]) for error in income["errors"]] == [(7, "not_a_number")]


def test_a_title_above_the_header_is_skipped_as_in_training():
    text = "Customers, as of March\n\n" + TABLE.to_csv(index=False)

    assert list(by_name(describe(text))) == list(TABLE)


def test_the_route_answers_text(client):
    answer = client.post("/describe", files={"data": TABLE.to_csv(index=False)}, headers={"Accept": "text/plain"})

    assert "200 rows of 8 columns" in answer.text
    assert "2 levels: 'basic', 'Pro'" in answer.text
