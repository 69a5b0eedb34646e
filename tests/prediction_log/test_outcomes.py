"""Which prediction an outcome belongs to, and when it is known."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from app.prediction_log.matching import NO_OUTCOME_ROW, PostedOutcomes, match
from tests.operations.calls import problem
from tests.prediction_log.logs import Log, customers, passed

EVENTS = st.lists(st.tuples(st.integers(-2, 2), st.integers(0, 12)), min_size=1, max_size=12)


def days_ago(days):
    return (datetime.now(UTC) - timedelta(days=days)).isoformat()


@given(EVENTS, EVENTS, st.integers(0, 5))
def test_matching_follows_the_rule_as_it_is_worded(predictions, outcomes, horizon):
    expected, matched = [NO_OUTCOME_ROW] * len(predictions), [False] * len(outcomes)
    for row, (key, time) in sorted(enumerate(outcomes), key=lambda pair: pair[1][1]):
        earlier = [(at, place) for place, (own, at) in enumerate(predictions) if own == key and at <= time]
        for at, place in earlier:
            if (at, place) == max(earlier) or (horizon and at >= time - horizon):
                expected[place], matched[row] = row, True
    posted = PostedOutcomes(None, *np.array(outcomes).T, values=None, groups={})

    found = match(*np.array(predictions).T, np.arange(len(predictions)), posted, horizon)

    assert (found.outcome_of.tolist(), found.is_matched.tolist()) == (expected, matched)


def test_outcomes_are_matched_reported_and_corrected(log):
    log.predict({"id": "007", "x": 1}, {"id": "7", "x": 0}, {"id": "c", "x": 0})

    rows = [{"id": "007", "y": 1}, {"id": "late", "y": 1}, {"id": "c", "y": None}, {"id": 7, "y": True}]
    assert log.post(*rows).json() == {"matched": 2, "unmatched": 1, "blank": 1, "unmatched_rows": [1]}
    log.post({"id": "7", "y": 0}, {"id": "007", "y": None})
    log.predict({"id": "late", "x": 0})

    assert log.shown("outcome") == [None, None, 0, 1]


def test_an_outcome_goes_to_the_latest_prediction_and_a_date_ends_its_day(log):
    log.predict(*({"id": "a", "x": 0, "on": on} for on in ("2020-01-01", "2020-01-02T23:59:59Z", "2020-01-03")))

    assert log.post({"id": "a", "y": 1, "on": "2019-12-31"}).json()["unmatched"] == 1
    log.post({"id": "a", "y": 1, "on": "2020-01-02"})
    assert log.shown("outcome") == [None, 1, None]
    log.post({"id": "a", "y": 0})
    assert log.shown("outcome") == [0, 1, None]


def test_a_predictions_own_time_names_it(log):
    for _ in range(3):
        log.predict({"id": "a", "x": 0})

    log.post({"id": "a", "y": 1, "on": log.shown("at")[1]})

    assert log.shown("outcome") == [None, 1, None]


def test_the_horizon_spreads_an_outcome_and_holds_back_the_young(log):
    log.turn_on(horizon_days=30)
    log.predict(*({"id": "a", "x": 0, "on": days_ago(days)} for days in (100, 70, 60, 5)))
    log.post({"id": "a", "y": 1, "on": days_ago(50)}, {"id": "a", "y": 1, "on": days_ago(1)})

    assert log.shown("outcome_state") == ["pending", "known", "known", "unknown"]
    assert log.shown("outcome") == [None, 1, 1, None]
    assert log.turn_on(silence="negative").frame()["y"].to_list() == [None, "1", "1", "0"]


def test_a_table_with_a_bad_row_changes_nothing(log):
    log.predict({"id": "a", "x": 0})

    for bad, code in (({"id": "b", "y": "maybe"}, "unknown_outcome"), ({"id": " ", "y": 1}, "missing_value")):
        assert [(e["row"], e["code"]) for e in log.post({"id": "a", "y": 1}, bad).json()["errors"]] == [(1, code)]
    assert problem(log.post({"id": "a", "z": 1})) == (422, "unknown_column")
    assert problem(log.post({"id": "a", "y": 1}, groups=["sex"])) == (422, "unknown_column")
    assert problem(log.post({"id": "a", "y": 1}, id_column="y")) == (422, "invalid_option")
    assert log.shown("outcome") == [None]


def test_a_retry_does_not_reach_a_later_prediction(log, replicas):
    key = {"Idempotency-Key": log.name}
    log.predict({"id": "a", "x": 0})
    first = log.post({"id": "a", "y": 1}, headers=key)
    log.predict({"id": "a", "x": 0})

    assert Log(replicas[1], log.name).post({"id": "a", "y": 1}, headers=key).json() == first.json()
    assert problem(log.post({"id": "a", "y": 0}, headers=key)) == (409, "conflict")
    assert log.shown("outcome") == [None, 1]


def test_an_outcome_does_not_go_to_a_version_of_another_target(log):
    log.predict({"id": "a", "x": 0})
    log.publish(equation={"target": "z"}, promote=True, force=True)

    assert log.post({"id": "a", "z": 1}).json()["unmatched"] == 1
    assert log.post({"id": "a", "y": 1}, version=1).json()["matched"] == 1


def test_groups_can_come_with_the_outcomes(replicas, name):
    log = Log(replicas[0], name)
    log.train(customers(200), features="x", groups="region")
    log.turn_on().predict({"id": "a", "x": 0, "region": "north"}, {"id": "b", "x": 0})

    rows = [{"id": "a", "y": "no", "region": None, "sex": "f"}, {"id": "b", "y": "yes", "region": "south", "sex": "m"}]
    passed(log.post(*(row | {"note": "private"} for row in rows), groups=["sex"]))

    assert log.shown("groups") == [{"region": "south", "sex": "m"}, {"region": "north", "sex": "f"}]


def test_a_numeric_target_is_exported_as_it_was_posted(replicas, name):
    log = Log(replicas[0], name)
    log.train(customers(200).with_columns(y=pl.int_range(200) % 60), features="x", positive_above=30)
    log.turn_on(silence="negative").predict(*({"id": each, "x": 0} for each in "abc"))

    log.post({"id": "c", "y": 45}, {"id": "b", "y": 1})

    assert log.shown("outcome") == [1, 0, 0]
    assert log.frame()["y"].to_list() == [45, 1, 30]
