"""What is logged, and how it is shown."""

import io
import json
import math
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from app.scoring.pipeline import LANE_BYTES
from tests.operations.calls import problem
from tests.prediction_log.logs import PARQUET, Log, customers, passed


@pytest.fixture
def trained(replicas, name):
    log = Log(replicas[0], name)
    log.train(customers(400), features="x,plan", groups="region")
    return log.turn_on()


def test_nothing_is_logged_or_said_until_the_log_is_on(replicas, name):
    log = Log(replicas[0], name).publish()

    answer = log.client.post(f"/predict?model={name}", json={"x": 1})

    assert "Oddsmith-Logged" not in answer.headers
    assert "logged" not in answer.json()
    assert "id" not in answer.json()["predictions"][0]
    assert problem(log.client.get(f"{log.path}/log")) == (404, "not_found")
    assert problem(log.client.get(f"{log.path}/predictions")) == (404, "not_found")
    assert problem(log.post({"id": "a", "y": 1})) == (404, "not_found")
    assert problem(log.client.put("/models/nobody/log")) == (404, "not_found")
    assert log.turn_on().rows() == []
    assert log.export().startswith(b"id,x,y,oddsmith_at,")


def test_a_term_that_is_left_out_keeps_its_value(log):
    log.turn_on(horizon_days=30)

    assert log.client.get(f"{log.path}/log").json() == {"retain_days": 36500, "horizon_days": 30, "silence": "unknown"}
    for settings in ({"retain_days": 30}, {"retain_days": True}, {"silence": "no"}, {"days": 1}):
        assert problem(log.client.put(f"{log.path}/log", json=settings)) == (422, "invalid_option")


@pytest.mark.parametrize("version", ["production", "latest", "1"])
def test_a_change_reaches_every_replica_before_it_is_answered(replicas, name, version):
    here, there = Log(replicas[0], name).publish(), Log(replicas[1], name)

    def is_logged():
        return there.predict({"x": 1}, model=f"{name}@{version}").get("logged")

    assert is_logged() is None
    here.turn_on()
    assert is_logged() is True
    passed(here.client.delete(f"{here.path}/log"), 204)
    assert is_logged() is None
    assert here.turn_on().rows() == []


def test_a_decision_is_found_by_its_id_as_text(log):
    before = datetime.now(UTC)
    answer = log.predict({"id": "007", "x": 2}, {"id": 7, "x": -1}, {"id": "Zoë\n\u0000", "x": 0}, threshold=0.9)

    [row] = log.rows(id="007")
    assert answer["logged"] is True
    assert before <= datetime.fromisoformat(row.pop("at")) <= datetime.now(UTC)
    assert row == {
        "id": "007",
        "version": 1,
        "inputs": {"x": 2},
        "groups": {},
        "threshold": 0.9,
        "probability": pytest.approx(1 / (1 + math.exp(-2))),
        "label": 0,
        "label_name": "0",
        "outcome": None,
        "outcome_state": "unknown",
    }
    assert log.shown("inputs", id="7") == [{"x": -1}]
    assert log.shown("inputs", id="Zoë\n\u0000") == [{"x": 0}]
    assert log.rows(id="07") == []


def test_a_row_without_an_id_gets_one_and_a_skipped_row_is_not_logged(log):
    one = log.predict({"x": 1})["predictions"]
    several = log.predict({"id": "", "x": 2}, {"id": None, "x": 3}, {"id": "bad", "x": "?!"}, on_error="skip")

    assert log.shown("id") == [row["id"] for row in reversed(one + several["predictions"][:2])]
    assert len(set(log.shown("id"))) == 3


def test_what_ifs_and_refused_requests_are_not_logged(log):
    assert log.predict({"x": 1}, record=False)["logged"] is False
    assert log.client.post(f"/predict?model={log.name}", json=[{"x": 1}, {"x": "?!"}]).status_code == 422
    assert log.rows() == []


@pytest.mark.parametrize("accept", ["text/csv", "application/x-ndjson", PARQUET])
def test_formats_without_an_envelope_say_it_in_a_header(log, accept):
    answer = log.predict_file(pl.DataFrame({"x": [1, 2]}), accept)

    read = {"text/csv": pl.read_csv, PARQUET: pl.read_parquet}.get(accept, pl.read_ndjson)
    assert answer.headers["Oddsmith-Logged"] == "true"
    assert read(io.BytesIO(answer.content))["id"].to_list() == log.shown("id")[::-1]


def test_tensors_are_logged(log):
    x = {"name": "all", "shape": [2, 1], "datatype": "FP64", "data": [1, 2]}
    ids = {"name": "who", "shape": [2], "datatype": "BYTES", "data": ["a", "b"]}

    unnamed = passed(log.client.post(f"/v2{log.path}/infer", json={"inputs": [x]}))
    passed(log.client.post(f"/v2{log.path}/infer", json={"inputs": [x, ids], "parameters": {"id_column": "who"}}))

    said = unnamed.json()["parameters"]
    assert (said["logged"], unnamed.headers["Oddsmith-Logged"]) == (True, "true")
    assert log.shown("id") == ["b", "a", said["id_prefix"] + "1", said["id_prefix"] + "0"]


def test_every_decoder_logs_the_features_and_groups_and_nothing_else(trained):
    frame = customers(3, seed=1).with_columns(plan=pl.Series(["pro", " PRO ", "basic"]))
    trained.predict(frame.row(0, named=True))
    trained.predict(*frame.to_dicts())
    trained.predict(*frame.cast({"x": pl.String}).to_dicts())
    trained.predict_file(frame)

    sent = [frame.row(0, named=True), *frame.to_dicts() * 3][::-1]
    assert trained.shown("inputs") == [{"x": row["x"], "plan": row["plan"]} for row in sent]
    assert trained.shown("groups") == [{"region": row["region"]} for row in sent]
    assert b"private" not in trained.export()


def test_a_logged_decision_is_explained_as_it_was_then(replicas, name):
    log, frame = Log(replicas[0], name), customers(400)
    log.train(frame.with_columns(x=pl.when(pl.col("x") < 1.5).then("x")), features="x,plan")
    rows = [{"id": "a", "x": None, "plan": "pro"}, {"id": "b", "x": 9, "plan": "basic"}]
    told = log.turn_on().predict(*rows, explain=True, reasons=2)["predictions"]
    log.train(frame, features="x")

    shown = log.rows(explain=True, reasons=2)[::-1]
    assert [{field: row[field] for field in then} for row, then in zip(shown, told, strict=True)] == told
    assert shown[0]["inputs"]["x"] is None
    assert log.frame(explain=True, reasons=1)["oddsmith_log_odds"].to_list() == [row["log_odds"] for row in told[::-1]]


def test_pages_are_newest_first_and_miss_nothing(log):
    days = ["2020-01-03", "2020-01-01", "2020-01-02"]
    for batch in range(3):
        log.predict(*({"id": f"{day}/{batch}{row}", "x": 0, "on": day} for row in range(3) for day in days))
        log.publish(promote=True)

    ids, page = [], {"next": None}
    for _ in range(7):
        params = {"limit": 4} | ({"after": page["next"]} if page["next"] else {})
        page = passed(log.client.get(f"{log.path}/predictions", params=params)).json()
        ids += [row["id"] for row in page["predictions"]]

    assert page["next"] is None
    assert ids == sorted(set(ids), reverse=True) == log.frame()["id"].to_list()
    assert len(ids) == 27
    assert log.shown("id", since="2020-01-02", until="2020-01-02") == ids[9:18]
    assert set(log.shown("version", version=2)) == {2}


@pytest.mark.parametrize("query", ["after=x", "after=1_9999999999999999999_1", "since=soon", "id=", "id=a&id=b", "n=1"])
def test_bad_options_are_refused(log, query):
    assert problem(log.client.get(f"{log.path}/predictions?{query}")) == (422, "invalid_option")


@pytest.mark.parametrize("accept", ["text/csv", PARQUET])
def test_the_export_trains_and_evaluates_as_the_rows_themselves_do(trained, accept):
    later = customers(600, seed=2)
    trained.predict_file(later.drop("y"))
    passed(trained.client.post(f"{trained.path}/outcomes?id_column=id", content=later.head(500).write_csv()))

    def fitted(table, **options):
        params = {"model": f"{trained.name}-next", "target": "y"} | options
        version = passed(trained.client.post("/train", params=params, content=table), 201).json()
        evaluation = passed(trained.client.post(f"/evaluate?model={trained.name}", content=table)).json()
        estimates = [row["estimate"] for row in version["coefficients"]]
        return [feature["column"] for feature in version["features"]], pytest.approx(estimates), evaluation["confusion"]

    columns, estimates, confusion = fitted(trained.export(accept))
    assert fitted(later.head(500).write_csv(), features="x,plan,region") == (columns, estimates.expected, confusion)


def test_the_export_recalibrates_and_compares(trained):
    later = customers(300, seed=2)
    trained.predict_file(later.drop("y"))
    passed(trained.client.post(f"{trained.path}/outcomes?id_column=id", content=later.head(250).write_csv()))

    made = passed(trained.client.post(f"{trained.path}/versions/1/recalibrate", content=trained.export()), 201).json()
    compared = trained.client.post(f"/compare?models={trained.name}@1,{trained.name}@2", content=trained.export())

    assert made["parent"] == 1
    assert [evaluation["n"] for evaluation in passed(compared).json()["evaluations"]] == [250, 250]


def test_an_export_keeps_users_text_as_text_and_their_names_their_own(replicas, name):
    equation = {"coefficients": {"Intercept": 0, "ID": 1, "=x": 1}, "target": "label"}
    log = Log(replicas[0], name).publish(equation=equation).turn_on()
    log.predict({"who": "=1+1", "ID": 1, "=x": 2}, id_column="who")

    header, row = log.export().decode().splitlines()

    assert header.startswith("oddsmith_id,ID,'=x,label,oddsmith_at,")
    assert row.startswith("'=1+1,1.0,2.0,,")
    assert log.frame()["oddsmith_id"].to_list() == ["=1+1"]
    again = log.client.post(f"/predict?model={name}&id_column=oddsmith_id", content=log.export())
    assert passed(again).json()["predictions"][0]["id"] == "=1+1"


def test_an_export_is_read_with_its_own_decimal_mark(replicas, name):
    log = Log(replicas[0], name)
    table = "x;y\n" + "".join(f"{row}.000,5;{row % 3 % 2}\n" for row in range(1, 40))
    passed(log.client.post(f"/train?model={name}&target=y", content=table), 201)
    [told] = log.turn_on().predict({"x": 1.234})["predictions"]

    again = passed(log.client.post(f"/predict?model={name}", content=log.export())).json()

    assert again["predictions"][0]["probability"] == told["probability"]


def test_a_large_file_is_logged_whole(trained):
    frame = customers(40_000, seed=3)

    scores = pl.read_csv(io.BytesIO(trained.predict_file(frame).content))

    logged = trained.frame().reverse()
    assert logged.select("id", "x", "plan", "region").equals(frame.select("id", "x", "plan", "region"))
    assert logged["oddsmith_probability"].to_list() == scores["probability"].to_list()
    assert trained.shown("id", limit=3) == frame["id"].tail(3).reverse().to_list()


def test_past_decisions_older_than_the_log_keeps_are_reported(log):
    recent = (datetime.now(UTC) - timedelta(days=9)).isoformat()
    rows = [{"id": "old", "x": 0, "on": "2001-01-01"}, {"id": "new", "x": 0, "on": recent}]

    answer = log.turn_on(retain_days=10).predict(*rows)

    assert (answer["logged"], answer["expired"]) == (True, 1)
    assert [datetime.fromisoformat(at) for at in log.shown("at")] == [datetime.fromisoformat(recent)]
    assert log.predict(rows[0])["logged"] is False


def test_ids_stay_out_of_the_servers_own_log(log):
    log.predict({"id": "secret-id", "x": 1})
    log.post({"id": "secret-id", "y": "secret-id"})
    log.rows(id="secret-id")
    log.erase("secret-id")

    events = [json.loads(line) for line in log.server.log.read_text().splitlines() if line.startswith("{")]
    assert any(event.get("route") == "/models/{name}/predictions" for event in events)
    assert "secret-id" not in log.server.log.read_text()


def test_a_file_too_large_for_the_lane_is_logged_whole_and_leaves_no_file(trained):
    frame = customers(90_000, seed=4).with_columns(region=pl.when(pl.col("x") < 1).then("region"))
    assert len(frame.write_csv()) > LANE_BYTES

    assert trained.predict_file(frame).headers["oddsmith-logged"] == "true"

    assert trained.frame().reverse().select("id", "x", "plan", "region").equals(frame.drop("note", "y"))
    files = [file for file in trained.server.folder.glob("*/**/*") if file.is_file()]
    assert not any(frame["id"][-1].encode() in file.read_bytes() for file in files)
