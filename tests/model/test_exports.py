"""Each export, run where it is meant to run, against the service's own scores."""

import io
import json
import math
import sqlite3
import subprocess
import sys
from contextlib import closing

import joblib
import numpy as np
import pandas as pd
import psycopg
import pytest

from app.errors import InvalidOption, TooLarge
from app.model.importing import Equation, equation_artifact
from app.workflows.schemas import ExportOptions
from app.workflows.transfer import export
from tests.direct import train

ODD = "o'd\"d; --"
LEVELS = ["O'Brien", 'say "hi"', "back\\slash", "İzmir", "ÉTÉ", "None", "100%"]
TYPES = {"x": "FLOAT", "w": "FLOAT", "gap": "NUMERIC(20, 3)", "flag": "BOOLEAN", "grade": "NUMERIC(5, 3)"}
MAIN_EFFECTS = {
    "numbers": {"features": ["x", "w", "flag"]},
    "quotes": {"features": ["x", ODD]},
    "transforms": {"formula": "y ~ poly(x, 3) + log(w) + sqrt(w) + log1p(w)"},
    "nulls": {"features": ["gap", "plan"], "missing_values": ["-999", "-1", "unknown"]},
    "pooled": {"features": ["x", "town"], "min_level_count": 10},
    "numeric levels": {"formula": "y ~ C(grade) + C(flag)", "threshold": 0.4},
    "lasso": {"features": ["x", "w", "grade", ODD], "method": "lasso", "C": 0.02},
}
MODELS = MAIN_EFFECTS | {
    "splines": {"formula": "y ~ ns(x, 5) + ns(gap, 3)", "missing_values": ["-999"]},
    "interactions": {"formula": "y ~ ns(x, 3)*plan + log(w)*flag + C(grade)*plan", "method": "ridge", "C": 1},
    "gam": {"method": "gam", "features": ["x", "w", "gap", "flag", "plan", "town"], "min_level_count": 10},
}


def make_rows(count, seed):
    rng = np.random.default_rng(seed)

    def pick(*values):
        return values[rng.integers(len(values))]

    rows = [
        {
            "x": rng.normal(),
            "w": rng.lognormal(),
            "gap": pick(None, -999, *rng.normal(50, 9, 6).round(3).tolist()),
            "flag": pick(True, False),
            "grade": pick(1, 2, 2.5),
            "plan": pick("basic", "pro", "Max", "unknown", None),
            "town": pick("a", "b", "c", f"rare {rng.integers(60)}"),
            ODD: pick(*LEVELS),
        }
        for _ in range(count)
    ]
    return [row | {"y": int(rng.logistic() < row["x"] - row["flag"])} for row in rows]


FRESH = make_rows(80, seed=1)
FAULTY = [FRESH[0] | change for change in ({"x": None}, {"w": 0.0}, {"w": -3.0}, {"grade": 9}, {"flag": None})]
FAULTY += [FRESH[0] | {column: value} for column in (ODD, "town", "plan") for value in ("new", None, " ", " PRO ")]


def exported(model, **options):
    return export(model.new.artifact, ExportOptions(**options))


@pytest.fixture(params=["sqlite", "postgresql"])
def select(request):
    """Runs a query on a table of the rows, and gives its result in their order."""
    is_sqlite = request.param == "sqlite"
    connection = sqlite3.connect(":memory:") if is_sqlite else psycopg.connect(request.getfixturevalue("postgres_url"))

    def run(query, rows, types=TYPES):
        columns = ", ".join('"{}" {}'.format(name.replace('"', '""'), types.get(name, "TEXT")) for name in rows[0])
        cursor, marks = connection.cursor(), ", ".join(["?" if is_sqlite else "%s"] * (len(rows[0]) + 1))
        cursor.execute(f"CREATE TABLE data (n INTEGER, {columns})")
        cursor.executemany(f"INSERT INTO data VALUES ({marks})", [(n, *row.values()) for n, row in enumerate(rows)])
        return [row[1:] for row in sorted(cursor.execute(query.decode()).fetchall())]

    with closing(connection):
        yield run


def assert_agree(found, predictions):
    ours, theirs = np.array([[row["probability"] for row in predictions], [row[0] for row in found]], float)
    np.testing.assert_allclose(theirs, ours, rtol=0, atol=1e-12)
    assert [row[1] for row in found] == [row["label"] for row in predictions]


@pytest.mark.parametrize("case", MODELS)
def test_sql_scores_as_the_service_does_and_is_null_where_it_cannot(select, case):
    model = train(make_rows(500, seed=0), target="y", **MODELS[case])
    predictions = model.predict(FRESH + FAULTY, on_error="skip")

    assert_agree(select(exported(model, format="sql", id_column="n"), FRESH + FAULTY), predictions)
    assert all(row["probability"] is not None for row in predictions[: len(FRESH)])


@pytest.mark.parametrize("method", ["auto", "scorecard"])
def test_sql_selects_points(select, method):
    model = train(make_rows(900, seed=0), target="y", features=["x", "flag", "gap"], method=method, points="600:50:20")
    rows = [*FRESH, FRESH[0] | {"x": None}]
    predictions, found = (
        model.predict(rows, on_error="skip"),
        select(exported(model, format="sql", id_column="n"), rows),
    )

    assert_agree(found, predictions)
    assert [row[2] for row in found] == pytest.approx([row.get("points") for row in predictions], abs=1e-9)
    assert isinstance(found[0][2], int) == (method == "scorecard")


@pytest.mark.parametrize("method", ["ordinal", "multinomial"])
def test_sql_gives_every_outcome(select, method):
    rng, names = np.random.default_rng(0), ["O'Brien", 'say "hi"', "100%"]
    rows = [row | {"y": names[np.searchsorted([-1, 1], row["x"] + rng.logistic())]} for row in make_rows(500, seed=0)]
    model = train(rows, formula="y ~ ns(x, 3) + log(w) + plan", method=method, order=names)
    fresh = FRESH + FAULTY + [FRESH[0] | {"x": x} for x in (-1e9, 1e9)]
    predictions = model.predict(fresh, on_error="skip")

    found = select(exported(model, format="sql", id_column="n"), fresh)

    ours = [list(row["probabilities"].values()) if row["probabilities"] else [None] * 3 for row in predictions]
    np.testing.assert_allclose(np.array([row[:3] for row in found], float), np.array(ours, float), rtol=0, atol=1e-12)
    assert [row[3:] for row in found] == [(row["label"], row["label_name"]) for row in predictions]


def test_sql_scores_every_kind_of_pair(select):
    rng, rows = np.random.default_rng(0), make_rows(3000, seed=0)
    for row in rows:
        pairs = row["x"] * (math.log(row["w"]) + 2 * (row["plan"] == "pro")) + 3 * (
            (row["town"] == "a") ^ (row["plan"] == "Max")
        )
        row["y"] = int(rng.logistic() < pairs - 1)
    model = train(
        rows, target="y", method="gam", features=["x", "w", "plan", "town"], min_level_count=30, validation="none"
    )
    fresh = FRESH + FAULTY + [FRESH[0] | {"x": x} for x in (-1e30, 1e30)]

    assert {("x", "w"), ("x", "plan"), ("plan", "town")} <= {tuple(pair["columns"]) for pair in model["pairs"]}
    assert_agree(select(exported(model, format="sql", id_column="n"), fresh), model.predict(fresh, on_error="skip"))


def test_sql_reads_numbers_from_text_and_no_word_fails_the_query(select):
    model = train(make_rows(200, seed=0), target="y", features=["x"])
    numbers = ["1", "-1.5", "+2", " .5 ", "3.", "1e2", "1.5E-3", "007", "TRUE", "-900", "900"]
    words = ["", "abc", "1..2", "1.2.3", "--1", "1-2", "e-5", "1e", "1e-2.5", "1e+999", "-", "inf", "NaN", "1e2e3"]
    rows = [{"x": text} for text in numbers + words]

    found = select(exported(model, format="sql", id_column="n"), rows, types={})

    assert_agree(found, model.predict(rows, on_error="skip"))
    assert [row[0] is None for row in found] == [False] * len(numbers) + [True] * len(words)


def equation_sql(coefficients):
    artifact = equation_artifact(Equation(coefficients={"Intercept": 0.5} | coefficients))
    return export(artifact.model_dump_json(), ExportOptions(format="sql", id_column="n"))


def test_sql_of_a_wide_equation_takes_a_boolean_column(select):
    names = [f"x{at}" for at in range(300)]
    query = equation_sql(dict.fromkeys(names, 0.001) | {"flag": 1})

    found = select(query, [dict.fromkeys(names, 2) | {"flag": True}], dict.fromkeys(names, "INTEGER") | TYPES)

    assert found == [(pytest.approx(1 / (1 + math.exp(-2.1)), abs=1e-12), 1)]


def test_sql_refuses_what_no_database_would_run():
    with pytest.raises(TooLarge):
        equation_sql({f"x{at}": 1 for at in range(900)})
    with pytest.raises(InvalidOption, match="NUL"):
        equation_sql({"a\0b": 1})


def test_sql_fails_on_a_table_that_lacks_a_feature(select):
    with pytest.raises((sqlite3.OperationalError, psycopg.errors.UndefinedColumn), match="age"):
        select(equation_sql({"age": 1}), [{"x": 1.0}])


ELSEWHERE = """
import json, pathlib, sys
sys.modules["app"] = None
import joblib, pandas

rows, found = json.load(sys.stdin), {}
for file in pathlib.Path().glob("*.joblib"):
    pipeline = joblib.load(file)
    found[file.stem] = [
        list(zip(pipeline.predict_proba(frame)[:, 1].tolist(), pipeline.predict(frame).tolist()))
        for frame in (pandas.DataFrame(rows), pandas.DataFrame(rows, dtype=object))
    ]
assert "polars" not in sys.modules
print(json.dumps(found))
"""


def test_pipelines_score_as_the_service_does_where_it_is_not_installed(tmp_path):
    rows = make_rows(500, seed=0)
    models = {case: train(rows, target="y", **options) for case, options in MAIN_EFFECTS.items()}
    named_none = [row | {"plan": "None"} if row["plan"] == "pro" else row for row in rows]
    models["level named None"] = train(named_none, target="y", features=["plan"])
    fresh = [row | {"plan": "basic"} if row["plan"] == "pro" else row for row in FRESH]
    for case, model in models.items():
        (tmp_path / f"{case}.joblib").write_bytes(exported(model, format="joblib"))

    command = [sys.executable, "-I", "-W", "error::UserWarning", "-c", ELSEWHERE]
    done = subprocess.run(command, input=json.dumps(fresh), cwd=tmp_path, capture_output=True, text=True)

    assert done.returncode == 0, done.stderr
    for case, model in models.items():
        for found in json.loads(done.stdout)[case]:
            assert_agree(found, model.predict(fresh))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_pipeline_raises_on_a_row_that_it_cannot_score():
    model = train(make_rows(500, seed=0), target="y", formula="y ~ x + log(w) + C(grade) + flag", missing_values="-1")
    pipeline = joblib.load(io.BytesIO(exported(model, format="joblib")))

    for change in ({"x": None}, {"x": -1}, {"x": "abc"}, {"w": 0}, {"w": -3}, {"grade": 9}, {"grade": None}):
        with pytest.raises(ValueError, match=r"NaN|infinity|unknown categories|could not convert"):
            pipeline.predict_proba(pd.DataFrame([FRESH[0] | change]))


@pytest.mark.parametrize("formula", ["y ~ ns(x, 3)", "y ~ x*w"])
def test_a_pipeline_refuses_splines_and_interactions(formula):
    with pytest.raises(InvalidOption, match="Export json or sql"):
        exported(train(make_rows(200, seed=0), formula=formula), format="joblib")


@pytest.mark.parametrize("case", MODELS)
def test_an_artifact_imports_to_the_same_scores_explanations_and_bytes(client, name, case):
    trained = client.post("/train", json={"model": name, "target": "y", "rows": make_rows(500, 0)} | MODELS[case])
    artifact = client.get(f"/models/{name}/versions/1/export")

    imported = client.post(f"/models/{name}/versions", content=artifact.content)

    assert imported.status_code == 201, imported.text
    assert imported.json()["coefficients"] == trained.json()["coefficients"]
    assert client.get(f"/models/{name}/versions/2/export").content == artifact.content
    first, second = (client.post(f"/predict?model={name}@{n}&explain=true", json=FRESH).json() for n in (1, 2))
    assert first["predictions"] == second["predictions"]


def test_sql_is_served_as_a_file_for_the_named_table(client, name):
    client.post(f"/models/{name}/versions", json={"coefficients": {"Intercept": 0, "x": 1}})

    answer = client.get(f"/models/{name}/versions/1/export", params={"format": "sql", "table": 'main.my "rows"'})

    assert answer.headers["content-disposition"] == f'attachment; filename="{name}-1.sql"'
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute('CREATE TABLE "my ""rows""" AS SELECT 0 AS x')
        assert connection.execute(answer.text).fetchall() == [(0.5, 1)]
