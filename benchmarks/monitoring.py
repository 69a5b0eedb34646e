"""What the counts cost scoring, and how soon live drift is answered."""

import json
import statistics
from datetime import UTC, datetime, timedelta

import polars as pl

from benchmarks import data
from benchmarks.harness import best, request, show, wrk
from benchmarks.serving import Case

ROUNDS = 11  # The difference is smaller than that between two runs.
DAYS, ROWS = 400, 1_000_000


def counting():
    case = Case(20)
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


def live_drift():
    case, today = Case(20), datetime.now(UTC).date()
    days = pl.Series("on", [today - timedelta(days=row % DAYS) for row in range(ROWS)])
    body = data.csv(data.make(ROWS, 20).drop("y").with_columns(days))
    with case.ours(pinned=False) as server:
        request(server.port, "/predict", body, accept="text/csv", model="m", time_column="on")
        seconds, answer = best(lambda: request(server.port, "/models/m/monitor"), 5)
        assert json.loads(answer)["n"] == ROWS
        show(f"Live drift: {DAYS} days, 20 features", f"{seconds:.2f} s", target="0.3 s", met=seconds <= 0.3)
        seconds, answer = best(lambda: request(server.port, "/monitor", body, model="m", time_column="on"))
        assert json.loads(answer)["n"] == ROWS
        show(f"`POST /monitor`, CSV, {ROWS:,} × 20 over {DAYS} days", f"{seconds:.2f} s")
