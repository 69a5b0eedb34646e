"""What the prediction log costs scoring, and how soon it is joined, searched and erased."""

import json
import statistics

import polars as pl

from benchmarks import data
from benchmarks.harness import best, oddsmith, request, show, train, wrk
from benchmarks.serving import Case

CONNECTIONS, IDS_IN_ROTATION, ROUNDS = 64, 200, 7
ROWS = 1_000_000


def _set_log(server, *, is_on):
    request(server.port, "/models/m/log", verb="PUT" if is_on else "DELETE")


def logged_requests():
    case = Case(20)
    [row] = case.features.head(1).to_dicts()
    envelopes = ({"model": "m", "id_column": "id", "rows": [row | {"id": f"c{at}"}]} for at in range(IDS_IN_ROTATION))
    bodies = [json.dumps(envelope).encode() for envelope in envelopes]

    def rate(server, *, is_on):
        def check(answer):
            case.check(answer)
            assert answer.get("logged", False) is is_on

        _set_log(server, is_on=is_on)
        return wrk(server.port, "/predict", bodies, check, seconds=2, connections=CONNECTIONS)["rate"]

    with case.ours() as server:
        rounds = [(rate(server, is_on=False), rate(server, is_on=True)) for _ in range(ROUNDS)]
    kept, logged = statistics.median(on / off for off, on in rounds), statistics.median(on for _, on in rounds)
    path = f"`/predict`, one row, logged, {CONNECTIONS} connections"
    show(path, f"{logged:,.0f} requests/s, {kept:.0%} of unlogged", target="50%", met=kept >= 0.5)


def logged_file():
    ids = pl.select(id="customer-" + pl.int_range(ROWS).shuffle(seed=0).cast(pl.String)).to_series()
    frame = data.make(ROWS, 20, (5,)).with_columns(ids)
    rows, outcomes = data.csv(frame.drop("y")), data.csv(frame.select("id", "y"))
    with oddsmith() as server:

        def timed(path, *body, repeats=3, **options):
            return best(lambda: request(server.port, path, *body, **options), repeats)

        def logging_seconds():
            _set_log(server, is_on=False)
            _set_log(server, is_on=True)
            return timed("/predict", rows, repeats=1, accept="text/csv", model="m", id_column="id")[0]

        train(server, data.csv(frame.head(100_000).drop("id")), features=",".join(frame.columns[:20]), groups="c0")
        rate = ROWS / min(logging_seconds() for _ in range(3))
        held = sum(file.stat().st_size for file in server.folder.glob("registry.db-log*")) / ROWS
        figure = f"{rate:,.0f} rows/s, {held:.0f} bytes a row"
        show(f"`/predict`, CSV to CSV, logged, 20 features × {ROWS:,}", figure, target="200,000", met=rate >= 200_000)

        seconds, answer = timed("/models/m/outcomes", outcomes, id_column="id")
        assert json.loads(answer)["matched"] == ROWS
        show("… posting their outcomes", f"{seconds:.1f} s")
        seconds, answer = timed("/models/m/monitor")
        assert json.loads(answer)["evaluation"]["positives"] == frame["y"].sum()
        show("… the live monitor, with those outcomes and a group", f"{seconds:.1f} s", target="3 s", met=seconds <= 3)
        seconds, answer = timed("/models/m/predictions", id=ids[0])
        assert [row["outcome"] for row in json.loads(answer)["predictions"]] == [frame["y"][0]]
        show("… finding one id", f"{seconds * 1000:.0f} ms")
        seconds, answer = timed("/models/m/predictions", accept="application/vnd.apache.parquet")
        assert pl.read_parquet(answer, columns=["id"]).height == ROWS
        show("… exporting them as Parquet", f"{seconds:.1f} s")
        seconds, _ = timed("/models/m/predictions", repeats=1, verb="DELETE", id=ids[0])
        show("… erasing one id", f"{seconds * 1000:.0f} ms")
        seconds, _ = timed("/models/m/log", repeats=1, verb="DELETE")
        show("… erasing the log", f"{seconds:.1f} s")
