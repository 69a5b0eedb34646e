"""What the counts cost scoring, how soon live drift is answered, and the routes that take rows with outcomes."""

import json
import statistics
from datetime import UTC, datetime

import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from benchmarks import data
from benchmarks.harness import best, oddsmith, request, show, train, wrk
from benchmarks.serving import Case

ROUNDS = 11  # The difference is smaller than that between two runs.
DAYS, ROWS, TRAINING_ROWS, FEATURES = 400, 1_000_000, 100_000, 20


def counting():
    case = Case(FEATURES)
    with case.ours() as server:
        for rows in (1, 1000):
            bodies = [json.dumps({"record": record} | json.loads(case.body(rows))).encode() for record in (True, False)]
            rounds = [
                [wrk(server.port, "/predict", body, case.check, seconds=2)["rate"] for body in bodies]
                for _ in range(ROUNDS)
            ]
            cost = 1 - statistics.median(counted / uncounted for counted, uncounted in rounds)
            target = {"target": "5%", "met": cost <= 0.05} if rows == 1 else {}
            show(f"Counting's cost to `/predict`, in requests of {rows:,}", f"{cost:.1%} of the rate", **target)


def _dated(frame):
    """Each row is a day older than the one before, round and round."""
    return frame.with_columns(on=datetime.now(UTC).date() - pl.duration(days=pl.int_range(pl.len()) % DAYS))


def live_drift():
    case, body = Case(FEATURES), data.csv(_dated(data.make(ROWS, FEATURES).drop("y")))
    with case.ours(pinned=False) as server:
        request(server.port, "/predict", body, accept="text/csv", model="m", time_column="on")
        seconds, answer = best(lambda: request(server.port, "/models/m/monitor"), 5)
        assert json.loads(answer)["n"] == ROWS
        show(f"Live drift: {DAYS} days, {FEATURES} features", f"{seconds:.2f} s", target="0.3 s", met=seconds <= 0.3)


def _with_outcomes(server, later, version):
    """The monitor, a recalibration, and the comparison of its version with the first."""
    body, rate = data.csv(later), later["y"].mean()
    auc = roc_auc_score(later["y"], data.probabilities(version, later[:, :FEATURES]))

    def timed(title, path, **options):
        seconds, answer = best(lambda: request(server.port, path, body, **options))
        show(f"{title}, CSV, {later.height:,} × {FEATURES} with outcomes and a group", f"{seconds:.2f} s")
        return json.loads(answer)

    judged = timed(f"`POST /monitor` over {DAYS} days", "/monitor", model="m", time_column="on")
    assert judged["evaluation"]["metrics"]["auc"]["value"] == pytest.approx(auc)
    assert sum(period["known"] for period in judged["periods"]) == later.height
    child = timed("`recalibrate`", "/models/m/versions/1/recalibrate")
    assert data.probabilities(child, later[:, :FEATURES]).mean() == pytest.approx(rate)
    compared = timed("`POST /compare`", "/compare", models=f"m@1,m@{child['version']}")
    assert [own["metrics"]["auc"]["value"] for own in compared["evaluations"]] == pytest.approx([auc, auc])


def mending():
    frame = _dated(data.make(TRAINING_ROWS + ROWS, FEATURES, (5,)))
    with oddsmith() as server:
        features = ",".join(frame.columns[:FEATURES])
        version = train(server, data.csv(frame.head(TRAINING_ROWS)), features=features, groups="c0")
        for rows in (1000, ROWS):
            _with_outcomes(server, frame.tail(rows), version)
