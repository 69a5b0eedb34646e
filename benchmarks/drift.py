"""`POST /monitor` on a table without outcomes: beside Evidently, NannyML and a polars script, and as it grows."""

import json
import os
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import polars as pl
import pytest

from benchmarks import data
from benchmarks.harness import ROOMY, best, in_turns, oddsmith, request, show, show_lead, train, worker_peak
from benchmarks.peers.drift_script import DriftScript

LIBRARIES_SCRIPT = Path(__file__).parent / "peers" / "drift_libraries.py"
ENVIRONMENTS = {
    "Evidently, tuned": ".venv-evidently",
    "Evidently, its preset": ".venv-evidently",
    "NannyML": ".venv-nannyml",
}
NO_TELEMETRY = {"DO_NOT_TRACK": "1", "NML_DISABLE_USAGE_LOGGING": "1"}
TRAINING_ROWS = 50_000  # No more than the service takes its bins from, so that every side has the same reference.
ROWS, FEW_ROWS = 1_000_000, 5000
DRIFTED = {"x0", "x7", "x13"}
LEAD_ON_EVIDENTLY = 20
GROWTH, MOST_GROWTH = 10, 12  # Of the rows; and of the time and the memory.


def _tables():
    """Rows to train on, and later ones in which three inputs have moved by 0.6 of their deviation."""
    frame = data.make(TRAINING_ROWS + ROWS, 20)
    moved = [(pl.col(name) + 0.6 * pl.col(name).std()).round(4) for name in DRIFTED]
    return frame.head(TRAINING_ROWS), frame.tail(ROWS).drop("y").with_columns(moved)


def _estimates(version):
    return {row["term"]: row["estimate"] for row in version["coefficients"]}


def _monitor(server, body):
    answer = json.loads(request(server.port, "/monitor", body, model="m"))
    assert {own["column"] for own in answer["drift"]["features"] if own["drifted"]} == DRIFTED
    return answer


@contextmanager
def _library(name, training, estimates, folder):
    """Yields a function that has the library judge a file. Its imports and its first call are over by then."""
    path = Path(folder, "training.csv")
    training.drop("y").write_csv(path)
    python = Path(ENVIRONMENTS[name]).resolve() / "bin" / "python"
    command = [python, "-W", "ignore", LIBRARIES_SCRIPT, name, path, json.dumps(estimates)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=os.environ | NO_TELEMETRY, **pipes) as child:

        def judge(file, expected=DRIFTED):
            print(file, file=child.stdin, flush=True)
            assert set(json.loads(child.stdout.readline())) - {"score"} == expected

        judge(path, expected=set())
        yield judge


def drift():
    training, later = _tables()
    with oddsmith() as server, tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        estimates, file = _estimates(train(server, data.csv(training))), Path(folder, "later.csv")
        script = DriftScript(training, estimates)
        libraries = {
            name: stack.enter_context(_library(name, training, estimates, folder))
            for name in ("Evidently, tuned", "NannyML")
        }
        _monitor(server, data.csv(later.head(FEW_ROWS)))  # The worker's imports.
        for rows in (FEW_ROWS, ROWS):
            body = data.csv(later.head(rows))
            file.write_bytes(body)
            works = {"ours": partial(_monitor, server, body), "polars": partial(script, body)}
            seconds, found = in_turns(works | {name: partial(judge, file) for name, judge in libraries.items()})

            stability = found["ours"]["drift"]
            for own in [stability["score"] | {"column": "score"}, *stability["features"]]:
                expected = found["polars"][own["column"]]
                assert {figure: own[figure] for figure in expected} == pytest.approx(expected, rel=1e-6)
            for name in [*libraries, "polars"]:
                target = LEAD_ON_EVIDENTLY if (name, rows) == ("Evidently, tuned", ROWS) else None
                show_lead(f"`POST /monitor`, CSV, {rows:,} × 20", seconds["ours"], {name: seconds[name]}, target, 3)


def drift_preset():
    (training, later), name = _tables(), "Evidently, its preset"
    with oddsmith() as server, tempfile.TemporaryDirectory() as folder:
        estimates, file = _estimates(train(server, data.csv(training))), Path(folder, "later.csv")
        file.write_bytes(body := data.csv(later))
        _monitor(server, data.csv(later.head(FEW_ROWS)))
        with _library(name, training, estimates, folder) as judge:
            seconds, _ = in_turns({"ours": partial(_monitor, server, body), name: partial(judge, file)})
    show_lead(f"`POST /monitor`, CSV, {ROWS:,} × 20", seconds.pop("ours"), seconds, LEAD_ON_EVIDENTLY)


def drift_growth():
    """The larger body is three times the default limit, so that is raised, and so is the memory of a worker."""
    training, later = _tables()
    header, lines = data.csv(later).split(b"\n", 1)
    figures = []
    with oddsmith(**ROOMY) as server:
        train(server, data.csv(training))
        for copies in (1, GROWTH):
            body = b"".join([header, b"\n", *[lines] * copies])
            seconds, answer = best(partial(_monitor, server, body))
            assert answer["n"] == copies * ROWS
            figures.append((seconds, worker_peak(server)))
    (seconds, peak), (large_seconds, large_peak) = figures
    show(f"`POST /monitor`, CSV, {ROWS:,} × 20", f"{seconds:.2f} s, peak {peak:,.0f} MB")
    slower, larger = large_seconds / seconds, large_peak / peak
    grown = f"{large_seconds:.1f} s, peak {large_peak:,.0f} MB: {slower:.1f} and {larger:.1f} times that"
    show(f"… {GROWTH * ROWS:,} × 20", grown, target=f"{MOST_GROWTH} times", met=max(slower, larger) <= MOST_GROWTH)
