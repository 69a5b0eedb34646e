"""The export stays a table to train on, whatever the callers sent."""

import io

import polars as pl
import pytest

from tests.operations.calls import problem
from tests.prediction_log.logs import PARQUET, Log, customers, passed


@pytest.fixture
def new_log(server, name):
    return Log(server, name)


def post_table(log, frame):
    passed(log.client.post(f"{log.path}/outcomes?id_column=id", content=frame.write_csv()))


@pytest.mark.parametrize("negative", ["paid,early", "*"])
def test_each_of_several_outcomes_is_exported_as_it_was_posted(new_log, negative):
    frame = customers(120).with_columns(y=pl.Series(["late", "default", "paid", "early"] * 30))
    new_log.train(frame, features="x", positive="late,default", negative=negative)
    new_log.turn_on().predict_file(frame.head(5))
    post_table(new_log, frame.head(4))

    passed(new_log.post({"id": frame["id"][0], "y": "early"}))

    assert new_log.frame()["y"].reverse().to_list() == ["early", "default", "paid", "early", None]
    assert new_log.shown("outcome") == [None, 0, 0, 1, 0]
    assert new_log.shown("groups") == [{}] * 5


def test_a_correction_through_another_version_outdates_the_text(new_log):
    frame = customers(120).with_columns(y=pl.Series(["late", "paid", "early"] * 40))
    new_log.train(frame, features="x", positive="late", negative="paid,early")
    new_log.turn_on().predict({"id": "a", "x": 0})
    passed(new_log.post({"id": "a", "y": "early"}))
    new_log.train(frame.filter(pl.col("y") != "early"), features="x", positive="late")

    passed(new_log.post({"id": "a", "y": "late"}))

    assert new_log.frame()["y"].to_list() == ["late"]


@pytest.mark.parametrize("accept", ["text/csv", PARQUET])
def test_a_successor_takes_the_feeds_percentages(new_log, accept):
    frame = customers(120).with_columns(share=pl.Series(["12.5%", "-3%", "0.0000001%", None, "40%", "7%"] * 20))
    new_log.train(frame, features="x,share")
    told = pl.read_csv(io.BytesIO(new_log.turn_on().predict_file(frame).content))["probability"]
    post_table(new_log, frame)

    params = {"model": new_log.name, "target": "y"}
    passed(new_log.client.post("/train", params=params, content=new_log.export(accept)), 201)

    again = pl.read_csv(io.BytesIO(new_log.predict_file(frame, model=f"{new_log.name}@2").content))["probability"]
    assert again.to_list() == pytest.approx(told.to_list())


def test_a_successor_reads_the_feeds_decimal_commas(new_log):
    frame = customers(120).with_columns(income=pl.Series(["1.234,5", "980,25", "2.100", "15.000,75"] * 30))
    new_log.train(frame, features="x,income")
    new_log.turn_on().predict_file(frame)
    post_table(new_log, frame)
    passed(new_log.client.post("/train", params={"model": new_log.name, "target": "y"}, content=new_log.export()), 201)

    rows = [{"x": 0, "income": "2.100"}, {"x": 0, "income": 2100}]
    written, plain = passed(new_log.client.post(f"/predict?model={new_log.name}@2&record=false", json=rows)).json()[
        "predictions"
    ]

    assert written["probability"] == plain["probability"]


def test_a_bad_cell_that_scoring_took_does_not_spoil_the_export(new_log):
    frame = customers(120).with_columns(age=pl.int_range(120) % 60 + 18)
    new_log.train(frame, features="x", groups="age")
    new_log.turn_on().predict_file(frame)
    post_table(new_log, frame)
    new_log.predict({"id": "word", "x": 0, "age": "old"}, {"id": "nul\0", "x": 0, "age": "30"})
    passed(new_log.post({"id": "word", "y": "yes"}))

    evaluation = passed(new_log.client.post(f"/evaluate?model={new_log.name}", content=new_log.export())).json()

    assert evaluation["n"] == 121
    assert new_log.frame().select("id", "age").head(2).rows() == [("nul\0", 30), ("word", None)]
    assert new_log.shown("groups", id="word") == [{"age": "old"}]


def test_columns_keep_their_order_across_versions(new_log):
    frame = customers(120)
    for features in ("x,plan", "x"):
        new_log.train(frame, features=features, groups="region")
        new_log.turn_on().predict_file(frame.head(1))
    new_log.train(frame, features="plan", promote=False)

    assert new_log.frame().columns[:6] == ["id", "x", "region", "plan", "y", "oddsmith_at"]
    assert new_log.frame(version=3).columns[:4] == ["id", "plan", "y", "oddsmith_at"]
    assert problem(new_log.client.get(f"{new_log.path}/predictions?version=4")) == (404, "not_found")


def test_a_group_is_one_column_however_it_was_spelt(new_log):
    new_log.publish().turn_on().predict(*({"id": each, "x": 0} for each in "abc"))
    passed(new_log.post(*({"id": each, "y": 1, "Shop": "old"} for each in "abc"), groups=["Shop"]))

    passed(new_log.post({"id": "a", "y": 1, "shop": "new"}, {"id": "b", "y": 1, "shop": " "}, groups=["shop"]))

    assert new_log.shown("groups") == [{"Shop": "old"}, {"Shop": "old"}, {"shop": "new"}]
    assert new_log.frame()["Shop"].to_list() == ["old", "old", "new"]
