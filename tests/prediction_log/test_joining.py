"""The live monitor's outcomes, against the evaluation of the same rows."""

import polars as pl
import pytest

from tests.operations.calls import problem
from tests.prediction_log.logs import Log, customers, passed


def codes(answer):
    return [finding["code"] for finding in answer["findings"]]


def with_age(frame):
    return frame.with_columns(age=20 + pl.int_range(frame.height) * 7 % 50)


@pytest.mark.parametrize("groups", [None, "plan*region,x"])
def test_logged_outcomes_are_evaluated_as_the_posted_rows_are(replicas, name, groups):
    log, later = Log(replicas[0], name), with_age(customers(900, seed=1))
    log.train(with_age(customers(400)), features="x,plan", groups="region,plan,age")
    log.turn_on().predict_file(later.drop("y", "age"))
    known, options = later.head(700).write_csv(), {"groups": groups} if groups else {}
    passed(log.client.post(f"{log.path}/outcomes?id_column=id", content=known))

    live = Log(replicas[1], name).monitor(**options)

    posted = passed(log.client.post("/evaluate", params={"model": name} | options, content=known)).json()
    assert live["outcomes"] == {"known": 700, "pending": 0, "unknown": 200}
    assert live["evaluation"]["confusion"] == posted["confusion"]
    assert live["evaluation"]["groups"] == posted["groups"] != []


def test_only_the_versions_rows_within_the_window_are_joined(log):
    log.predict(*({"id": day, "x": 1, "on": f"2020-01-0{day}"} for day in (1, 2, 3)))
    log.publish(promote=True).predict({"id": 4, "x": 1, "on": "2020-01-02"})
    log.post(*({"id": day, "y": day % 2} for day in (1, 2, 3, 4)))

    assert log.monitor()["outcomes"]["known"] == 1
    assert log.monitor(version=1)["outcomes"]["known"] == 3
    assert log.monitor(version=1, since="2020-01-02", until="2020-01-02")["evaluation"]["confusion"]["fp"] == 1
    assert log.monitor(since="2021-01-01")["outcomes"] == {"known": 0, "pending": 0, "unknown": 0}


def test_the_monitor_says_what_it_cannot_judge(replicas, name):
    log = Log(replicas[0], name)
    log.train(customers(200), features="x", groups="region")
    assert "log_off" in codes(log.monitor())

    log.turn_on().predict({"id": "a", "x": 0})
    log.post({"id": "a", "y": "no"})

    assert {"log_off", "group_absent"} & set(codes(log.monitor())) == {"group_absent"}
    assert problem(log.client.get(f"{log.path}/monitor?groups=sex")) == (422, "unknown_column")


def test_a_group_whose_feed_is_broken_is_left_out(server, name):
    log, frame = Log(server, name), customers(600)
    log.train(frame, features="x", groups="region,plan")
    log.turn_on().predict_file(frame.with_columns(region="code-" + pl.col("id")))
    passed(log.client.post(f"{log.path}/outcomes?id_column=id", content=frame.select("id", "y").write_csv()))

    answer = log.monitor()

    assert [group["column"] for group in answer["evaluation"]["groups"]] == ["plan"]
    assert [finding["columns"] for finding in answer["findings"] if finding["code"] == "group_absent"] == [["region"]]
    passed(log.client.get(f"{log.path}/monitor?groups=region"), 413)
