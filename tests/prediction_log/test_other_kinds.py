"""The log of a model of several outcomes, and of one with a random intercept."""

import io

import numpy as np
import polars as pl
import pytest

from app.model.artifact import checksum
from tests.prediction_log.logs import PARQUET, Log, passed

GRADES = ["low", "mid", "high"]
OF_THE_LOG = {"at", "version", "inputs", "groups", "outcome", "outcome_name", "outcome_state"}
OPTIONS = {"ordinal": {"order": "low,mid,high"}, "multinomial": {}}


def cases(count, seed=0):
    rng = np.random.default_rng(seed)
    x, plan = rng.normal(size=count).round(3), rng.choice(["basic", "pro"], count)
    grade = np.digitize(x + (plan == "pro") + rng.logistic(size=count), [-0.5, 1.5])
    ids = [f"{seed}{row:06}" for row in range(count)]
    return pl.DataFrame({"id": ids, "x": x, "plan": plan, "y": np.array(GRADES)[grade]})


def graded(server, name, method="ordinal", features="x,plan"):
    log = Log(server, name)
    log.train(cases(400), method=method, features=features, **OPTIONS[method])
    return log.turn_on()


def as_told(row):
    return {field: value for field, value in row.items() if field not in OF_THE_LOG}


@pytest.mark.parametrize(("method", "features"), [("ordinal", "x,plan"), ("multinomial", "x"), ("ordinal", "plan")])
def test_each_row_shows_what_it_was_told(server, name, method, features):
    log, rows, told = graded(server, name, method, features), cases(12, seed=1).to_dicts(), []
    questions = [{}, {"positive": "high", "threshold": 0.2}, {"positive": ["low", "high"]}, {}]
    for at, question in enumerate(questions):
        for some in (rows[3 * at : 3 * at + 1], rows[3 * at + 1 : 3 * at + 3]):
            answer = log.predict(*some, **question)
            terms = {field: answer[field] for field in ("positive", "threshold") if field in answer}
            told += [prediction | terms for prediction in answer["predictions"]]

    assert list(map(as_told, log.rows()))[::-1] == told
    assert log.shown("inputs")[::-1] == [{column: row[column] for column in features.split(",")} for row in rows]


def test_a_row_that_cannot_be_explained_says_so_beside_those_that_can(server, name):
    log, row = graded(server, name), {"id": "a", "x": 2, "plan": "pro"}
    [all_outcomes] = log.predict(row, explain=True)["predictions"]
    [high] = log.predict(row, positive="high", explain=True, reasons=2)["predictions"]
    log.predict(row, positive="mid")

    of_mid, of_high, of_all = log.rows(explain=True, reasons=2)

    assert as_told(of_high) == high | {"positive": "high", "threshold": 0.5}
    assert of_all["contributions"] == all_outcomes["contributions"]
    assert "need a yes/no question" in of_all["not_explained"]
    assert "not a sum of terms" in of_mid["not_explained"]
    assert log.frame(explain=True, reasons=2)["oddsmith_not_explained"].is_null().to_list() == [False, True, False]


def test_outcomes_are_positions_and_a_silence_is_none_of_them(server, name):
    log = graded(server, name).turn_on(silence="negative")
    log.predict(*({"id": row_id, "x": 0, "plan": "pro"} for row_id in "abc"), positive="high")

    assert log.post({"id": "a", "y": "other"}).status_code == 422
    passed(log.post({"id": "a", "y": "HIGH"}, {"id": "b", "y": "low"}))

    shown = [(row["outcome"], row["outcome_name"], row["outcome_state"]) for row in log.rows()]
    assert shown == [(None, None, "unknown"), (0, "low", "known"), (2, "high", "known")]
    assert log.frame()["y"].to_list() == [None, "low", "high"]


@pytest.mark.parametrize("accept", ["text/csv", PARQUET])
def test_the_export_trains_and_compares_as_the_rows_themselves_do(server, name, accept):
    log, later = graded(server, name), cases(300, seed=2)
    assert log.frame().height == 0
    told = pl.read_csv(io.BytesIO(log.predict_file(later.head(200)).content))
    log.predict_file(later.tail(100), positive="mid,high")
    passed(log.client.post(f"{log.path}/outcomes?id_column=id", content=later.write_csv()))

    exported, frame = log.export(accept), log.frame().reverse()

    assert frame["oddsmith_probability:mid"].to_list() == [*told["probability:mid"], *[None] * 100]
    assert frame["oddsmith_positive"].to_list() == [None] * 200 + ["mid or high"] * 100
    options = {"model": name, "target": "y", "method": "ordinal", "order": "low,mid,high", "exclude": "id"}
    fits = [
        passed(log.client.post("/train", params=options, content=table), 201).json()["coefficients"]
        for table in (exported, later.write_csv())
    ]
    from_export, from_rows = ({row["term"]: row["estimate"] for row in fit} for fit in fits)
    assert from_export == pytest.approx(from_rows)
    pair = {"models": f"{name}@1,{name}@2", "positive": "high"}
    assert passed(log.client.post("/compare", params=pair, content=exported)).json()["evaluations"][0]["n"] == 300


def with_wards(server, name, groups=()):
    artifact = {
        "format": 1,
        "method": "mixed",
        "target": {"column": "y", "positive": "1", "negative": "0", "positive_values": ["1"], "negative_values": ["0"]},
        "threshold": 0.5,
        "grouping": {"groups": list(groups)},
        "features": [{"column": "x", "type": "numeric"}],
        "intercept": {"position": 0, "estimate": 0},
        "terms": [{"factors": [{"column": "x", "kind": "linear"}], "coefficients": [{"position": 0, "estimate": 1}]}],
        "random_intercept": {"column": "ward", "std_deviation": 1, "clusters": 2, "ids": ["A", "B"], "modes": [2, -1]},
    }
    passed(server.client.post(f"/models/{name}/versions", json=artifact | {"checksum": checksum(artifact)}), 201)
    return Log(server, name).turn_on()


@pytest.mark.parametrize("groups", [(), ["Ward"]])
def test_a_row_is_explained_by_the_cluster_that_it_was_scored_with(server, name, groups):
    log, told = with_wards(server, name, groups), []
    for row in [{"id": "a", "ward": "A"}, {"id": "b", "ward": "new"}, {"id": "c"}]:
        told += log.predict(row | {"x": 1}, explain=True, reasons=1)["predictions"]

    passed(log.post(*({"id": row_id, "y": 1, "WARD": "B"} for row_id in "abc"), groups=["WARD"]))

    rows = log.rows(explain=True, reasons=1)[::-1]
    assert rows[0]["log_odds"] == 3
    assert list(map(as_told, rows)) == [prediction | {"threshold": 0.5} for prediction in told]
    assert [row["groups"] for row in rows] == [{"ward": "A"}, {"ward": "new"}, {}]
    assert log.frame()["ward"].to_list() == [None, "new", "A"]
