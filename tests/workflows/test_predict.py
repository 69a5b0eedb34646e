"""Scoring over HTTP. In the two-by-two table, the probabilities are 1/4 and 3/4 by hand."""

import csv
import io
import json

import polars as pl
import pytest

TABLE = "x,y\n0,yes\n0,no\n0,no\n0,no\n1,yes\n1,yes\n1,yes\n1,no\n"
ROWS = [{"ref": "007", "x": 0}, {"ref": "=cmd()", "x": "many"}, {"ref": -5, "x": 2}]
SKIPPING = {"on_error": "skip", "id_column": "ref", "rows": ROWS}


@pytest.fixture
def model(client, name):
    client.post("/train", params={"model": name, "target": "y"}, content=TABLE).raise_for_status()
    return name


def test_the_answer_names_its_version_and_labels_at_the_threshold(client, model):
    answer = client.post("/predict", params={"model": model.upper()}, content='{"x": 1}')
    (row,) = answer.json()["predictions"]
    at_threshold = client.post("/predict", json={"model": model, "threshold": row["probability"], "rows": [{"x": 1}]})

    assert answer.headers["Oddsmith-Model"] == f"{model}@1"
    assert row == {"probability": pytest.approx(0.75), "label": 1, "label_name": "yes"}
    assert at_threshold.json()["predictions"][0]["label"] == 1


def test_csv_keeps_the_order_and_defuses_formulas(client, model):
    answer = client.post("/predict", json={"model": model, **SKIPPING}, headers={"Accept": "text/csv"})

    rows = list(csv.DictReader(io.StringIO(answer.text)))
    assert [row["id"] for row in rows] == ["007", "'=cmd()", "-5"]
    assert [row["label"] for row in rows] == ["0", "", "1"]
    assert [(row["warnings"], row["errors"]) for row in rows] == [
        ("", ""),
        ("", "not_a_number:x"),
        ("extrapolation:x", ""),
    ]


def test_json_lines_and_parquet_hold_the_same_scores(client, model):
    def ask(kind):
        return client.post("/predict", json={"model": model, "explain": True, **SKIPPING}, headers={"Accept": kind})

    expected = ask("application/json").json()["predictions"]
    frame = pl.read_parquet(ask("application/vnd.apache.parquet").content)

    assert [row["probability"] for row in expected] == [pytest.approx(0.25), None, pytest.approx(27 / 28)]
    assert [json.loads(line) for line in ask("application/x-ndjson").text.splitlines()] == expected
    for column in ("id", "probability", "label", "label_name", "log_odds"):
        assert frame[column].to_list() == [row.get(column) for row in expected]


@pytest.mark.parametrize("count", [1, 60, 3000, 200_000])
@pytest.mark.parametrize("last", [1, "1"])
def test_a_batch_of_any_size_with_the_model_named_last(client, model, count, last):
    rows = [{"x": 0}] * (count - 1) + [{"x": last}]

    scored = client.post("/predict", json={"rows": rows, "model": model}).json()["predictions"]

    assert [row["label"] for row in scored] == [0] * (count - 1) + [1]


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ('{"x": 0, "x": 1}', "duplicate_column"),
        ('{"x": 0, "X": 1}', "duplicate_column"),
        ('{"rows": [{"x": 0}], "treshold": 0.1}', "invalid_option"),
        ('{"rows": [{"x": 0}], "threshold": 0.1, "threshold": 0.2}', "invalid_option"),
        ('{"rows": [{"x": 0}], "model": "other"}', "invalid_option"),
        ('{"rows": [{"x": 0}], "id_column": "ref"}', "unknown_column"),
        ('{"x": 1e308}', "invalid_rows"),
        ('{"rows": []}', "no_rows"),
        ('{"x": 0}, {"x": 1}', "unreadable_body"),
        ('{"rows": [{"x": 0}], "rows": [{"x": 1}]}', "invalid_option"),
    ],
)
def test_the_short_cut_lets_no_fault_through(client, model, body, code):
    assert client.post("/predict", params={"model": model}, content=body).json()["code"] == code


@pytest.mark.parametrize(
    "body",
    [
        '{"rows": [[0], [1]], "columns": ["x"]}',
        '{"columns": ["x"], "rows": [\n  [0],\n  [1]\n]}',
        '{"rows": [{"x": 0, "a]": "}"}, {"x": 1, "a]": "]"}], "id_column": "a]"}',
        '{"rows": [{"x": 0, "rows": [1]}, {"x": 1, "rows": []}]}',
        '[{"x": 0, "at": "10:30"}, {"at": {"a": 1}, "x": 1}]',
        '{"x": 0}\n{"x": 1}\n',
    ],
)
def test_brackets_and_order_do_not_mislead_the_short_cut(client, model, body):
    scored = client.post("/predict", params={"model": model}, content=body).json()["predictions"]

    assert [row["probability"] for row in scored] == pytest.approx([0.25, 0.75])


def test_only_the_first_hundred_faults_are_listed(client, model):
    problem = client.post("/predict", params={"model": model}, content="x\n" + "word\n" * 250).json()

    assert [error["row"] for error in problem["errors"]] == list(range(100))
    assert "250 cells" in problem["detail"]
