"""Scoring over HTTP. In the two-by-two table, the probabilities are 1/4 and 3/4 by hand."""

import csv
import io
import json
import math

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
        ('{"x": 0, "x" : 1}', "duplicate_column"),
        ('{"x"\n:0, "\\u0078": 1, "at": "10:30"}', "duplicate_column"),
        ('{"x"\t: 0, "x" : 1, "a": "\\":"}', "duplicate_column"),
        pytest.param(
            "[" + '{"x": 0, "at": "10:30"},' * 500 + '{"x": 0, "at": "", "x"\r: 1}]', "duplicate_column", id="long"
        ),
        ('{"rows": [{"x": 0}], "threshold": 0.1, "threshold" : 0.2}', "invalid_option"),
        ('{"rows": [[0]], "columns" : ["z"], "columns": ["x"]}', "invalid_option"),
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


@pytest.mark.parametrize("body", ["x\n" + "word\n" * 250, json.dumps([{"x": "word"}] * 250)], ids=["CSV", "JSON"])
def test_only_the_first_hundred_faults_are_listed(client, model, body):
    problem = client.post("/predict", params={"model": model}, content=body).json()

    listed = [(error["row"], error["column"], error["code"]) for error in problem["errors"]]
    assert listed == [(row, "x", "not_a_number") for row in range(100)]
    assert "250 cells" in problem["detail"]


@pytest.mark.parametrize(("rows", "count"), [(ROWS, "1"), ([{"x": 0}], "0"), ([{"x": 0}, {"x": 1}], "0")])
@pytest.mark.parametrize("kind", ["application/json", "text/csv"])
def test_a_header_counts_the_skipped_rows(client, model, rows, count, kind):
    answer = client.post("/predict", json={"model": model, "on_error": "skip", "rows": rows}, headers={"Accept": kind})

    assert answer.headers["Oddsmith-Skipped"] == count
    assert "Oddsmith-Skipped" not in client.post("/predict", json={"model": model, "rows": [{"x": 0}]}).headers


def test_odds_are_true_or_null(client, name):
    client.post(f"/models/{name}/versions", json={"coefficients": {"Intercept": 0, "x": 1}}).raise_for_status()
    request = {"model": name, "explain": True, "rows": [{"x": 705}, {"x": 710}]}

    rows = client.post("/predict", json=request).json()["predictions"]
    table = pl.read_csv(client.post("/predict", json=request, headers={"Accept": "text/csv"}).content)

    assert [row["odds"] for row in rows] == table["odds"].to_list() == [pytest.approx(math.exp(705)), None]


def test_only_a_near_option_is_offered(client, model):
    def detail(option):
        return client.post("/predict", params={"model": model, option: "1"}, content='{"x": 1}').json()["detail"]

    assert "Did you mean 'threshold'?" in detail("treshold")
    assert "Did you mean" not in detail("verbose")
    assert "explain, id_column" in detail("verbose")


def test_columns_names_a_file_with_no_header_in_the_query_or_the_form(client, model):
    options = {"model": model, "columns": "ref,x"}
    answers = [
        client.post("/predict", params=options, content="a,0\nb,1\n"),
        client.post("/predict", data=options, files={"data": b"a,0\nb,1\n"}),
        client.post("/predict", params=options, json=[["a", 0], ["b", 1]]),
    ]

    assert [[row["label"] for row in answer.json()["predictions"]] for answer in answers] == [[0, 1]] * 3
    for body in ({"x": 1}, {"columns": ["x"], "rows": [[1]]}):
        assert client.post("/predict", params=options, json=body).json()["code"] == "invalid_option"


@pytest.mark.parametrize("count", [1, 20_000])
def test_options_go_beside_the_split_layout(client, model, count):
    body = {"columns": ["x"], "index": list(range(count)), "data": [[1]] * count, "model": model, "threshold": 0.9}

    assert [row["label"] for row in client.post("/predict", json=body).json()["predictions"]] == [0] * count


@pytest.mark.parametrize("term", ["log(x)", "log1p(x)", "sqrt(x)"])
def test_one_row_of_a_transformed_number_has_points(client, name, term):
    equation = {"coefficients": {"Intercept": 0, term: math.log(2)}, "points": "100:1:10"}
    client.post(f"/models/{name}/versions", json=equation).raise_for_status()
    x = {"log(x)": math.e**2, "log1p(x)": math.e**2 - 1, "sqrt(x)": 4}[term]

    (row,) = client.post("/predict", params={"model": name}, json={"x": x}).json()["predictions"]

    assert (row["probability"], row["points"]) == pytest.approx((0.8, 80))


def test_one_row_that_overflows_is_skipped_and_not_logged(client, name):
    client.post(f"/models/{name}/versions", json={"coefficients": {"Intercept": 0, "x": 10}}).raise_for_status()
    client.put(f"/models/{name}/log").raise_for_status()

    answer = client.post("/predict", params={"model": name, "on_error": "skip"}, json={"x": 1e308}).json()

    (row,) = answer["predictions"]
    assert (row["probability"], row["errors"][0]["code"], answer["logged"]) == (None, "out_of_domain", False)
    assert client.get(f"/models/{name}/predictions").json()["predictions"] == []
