"""/predict: throughput, footprint, isolation and a soak."""

import gzip
import io
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import polars as pl
from skl2onnx import to_onnx
from sklearn.linear_model import LogisticRegression

from benchmarks import data
from benchmarks.harness import (
    SERVER_CORE,
    meanwhile,
    megabytes,
    oddsmith,
    process,
    request,
    show,
    train,
    worker_peak,
    wrk,
)
from benchmarks.peers.splines import spline_of_array
from tests.servers import free_port

MLSERVER = Path(os.environ.get("MLSERVER_VENV", ".venv-mlserver")).resolve() / "bin"
ROUNDS = 3
SOAK_MINUTES = 5
MANY_MODELS = 2000
SMALL_REQUESTS = 100  # Of each kind.


class Case:
    """A table, scikit-learn's fit to it, and what the peer needs to serve that."""

    def __init__(self, numbers, levels=()):
        self.frame = data.make(100_000, numbers, levels)
        self.features = self.frame.drop("y")
        self.matrix, _ = data.design(self.frame)
        knots = np.quantile(self.frame["x0"], np.linspace(0, 1, 5)).tolist()
        self.options = {}
        if levels:
            self.matrix = np.column_stack([self.matrix, spline_of_array(self.frame["x0"].to_numpy(), knots)])
            self.options = {"formula": "y ~ ns(x0, 4) + " + " + ".join(self.features.columns[1:])}
        self.model = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-10).fit(self.matrix, self.frame["y"])
        named = {name: self.frame[name].unique().sort().to_list() for name in self.features.columns[numbers:]}
        self.spec = {"numbers": self.features.columns[:numbers], "levels": named, "knots": knots}

    def body(self, rows, *, arrays=False, model="m"):
        some = self.features.head(rows)
        table = {"columns": some.columns, "rows": some.rows()} if arrays else {"rows": some.to_dicts()}
        return json.dumps({"model": model} | table).encode()

    def check(self, answer):
        if "outputs" in answer:
            found = answer["outputs"][0]["data"][1::2]
        else:
            found = [row["probability"] for row in answer["predictions"]]
        np.testing.assert_allclose(found, self.model.predict_proba(self.matrix[: len(found)])[:, 1], atol=1e-5)

    @contextmanager
    def ours(self, *, pinned=True):
        with oddsmith(pinned=pinned) as server:
            train(server, data.csv(self.frame), **self.options)
            yield server

    def copies(self, server, count):
        """Import the model under this many names. Gives a one-row body for each."""
        exported = request(server.port, "/models/m/versions/1/export")
        for at in range(count):
            request(server.port, f"/models/m{at}/versions", exported)
        return [self.body(1, model=f"m{at}") for at in range(count)]

    @contextmanager
    def tuned_peer(self, *, pinned=True):
        with tempfile.TemporaryDirectory() as folder:
            graph = to_onnx(self.model, self.matrix[:1].astype(np.float32), options={"zipmap": False})
            Path(folder, "model.onnx").write_bytes(graph.SerializeToString())
            Path(folder, "spec.json").write_text(json.dumps(self.spec))
            port = free_port()
            command = [sys.executable, "-m", "uvicorn", "benchmarks.peers.onnx_service:app", f"--port={port}"]
            command += ["--host=127.0.0.1", "--no-access-log", "--no-proxy-headers", "--no-server-header"]
            with process(SERVER_CORE * pinned + command, port, "/health", env=os.environ | {"PEER_FOLDER": folder}):
                yield port

    @contextmanager
    def mlserver(self):
        """Its own scikit-learn fits the model that it loads."""
        with tempfile.TemporaryDirectory() as folder:
            port = free_port()
            settings = {"host": "127.0.0.1", "http_port": port, "grpc_port": free_port(), "metrics_port": free_port()}
            model = {"name": "m", "implementation": "mlserver_sklearn.SKLearnModel", "parameters": {"uri": "m.joblib"}}
            Path(folder, "settings.json").write_text(json.dumps(settings | {"parallel_workers": 0, "debug": False}))
            Path(folder, "model-settings.json").write_text(json.dumps(model))
            np.savez(Path(folder, "data.npz"), X=self.matrix, y=self.frame["y"])
            fit = (
                "import joblib, numpy; from sklearn.linear_model import LogisticRegression as L; "
                "joblib.dump(L(C=1e12, solver='newton-cholesky', tol=1e-10).fit(**numpy.load('data.npz')), 'm.joblib')"
            )
            subprocess.run([MLSERVER / "python", "-c", fit], cwd=folder, check=True)
            with process([*SERVER_CORE, MLSERVER / "mlserver", "start", "."], port, "/v2/models/m/ready", cwd=folder):
                yield port


def _medians(rounds):
    return [statistics.median(side) for side in zip(*rounds, strict=True)]


def race(*sides, seconds=3):
    """The median rate of each side, in alternating rounds. A side is the arguments of `wrk`."""
    return _medians([wrk(*side, seconds=seconds)["rate"] for side in sides] for _ in range(ROUNDS))


def predict():
    for name, case in (("20 numbers", Case(20)), ("16 numbers, 4 categories, a spline", Case(16, (50, 12, 5, 3)))):
        with case.ours() as server, case.tuned_peer() as peer:
            for rows in (1, 1000):
                ours, theirs = race(*((port, "/predict", case.body(rows), case.check) for port in (server.port, peer)))
                path, unit = ("one row", "requests/s") if rows == 1 else ("1,000 named rows", "rows/s")
                figures = f"{ours * rows:,.0f} {unit}", f"{theirs * rows:,.0f} (FastAPI, ONNX)"
                show(f"`/predict`, {path}: {name}", *figures, ours / theirs, "2×", ours >= 2 * theirs)
            held = megabytes(server.process.pid)
    show("Serving process, after that load", f"{held:.0f} MB", target="130 MB", met=held <= 130)


def arrays():
    case = Case(20)
    tensor = {"name": "x", "shape": [1000, 20], "datatype": "FP64", "data": case.matrix[:1000].ravel().tolist()}
    body = json.dumps({"id": "1", "inputs": [tensor], "outputs": [{"name": "predict_proba"}]}).encode()
    with case.ours() as server, case.mlserver() as peer:
        ours, theirs = race(
            (server.port, "/predict", case.body(1000, arrays=True), case.check),
            (peer, "/v2/models/m/infer", body, case.check),
        )
    figures = f"{ours * 1000:,.0f} rows/s", f"{theirs * 1000:,.0f} (MLServer)"
    show("`/predict`, 1,000 rows as arrays", *figures, ours / theirs, "ahead", ours > theirs)


def start():
    times = []
    for _ in range(3):
        began = time.perf_counter()
        with oddsmith(pinned=True):
            times.append(time.perf_counter() - began)
    seconds = statistics.median(times)
    show("Ready, on a new registry", f"{seconds:.2f} s", target="2 s", met=seconds < 2)


def isolation():
    case, million = Case(20), data.csv(data.make(1_000_000, 20))
    batch = case.body(100_000)

    def p99(port, work):
        with meanwhile(work) as answers:
            found = wrk(port, "/predict", case.body(1), case.check, seconds=5, connections=4, pinned=False)["p99"]
        assert len(answers) > 1
        return found, answers[-1]

    def beside_batches(port):
        found, answer = p99(port, lambda: request(port, "/predict", batch))
        case.check(json.loads(answer))
        return found

    def beside_trainings(server):
        found, version = p99(server.port, lambda: train(server, million, "other"))
        assert version["data"]["rows_used"] == 1_000_000
        return found

    with case.ours(pinned=False) as server, case.tuned_peer(pinned=False) as peer:
        for port in (server.port, peer):
            request(port, "/predict", batch)  # Each starts its worker.
        ours, theirs = _medians([beside_batches(server.port), beside_batches(peer)] for _ in range(ROUNDS))
        training = statistics.median(beside_trainings(server) for _ in range(ROUNDS))
    figures = f"{ours:.1f} ms", f"{theirs:.1f} (FastAPI, ONNX)", theirs / ours
    show("One row's p99 beside 100,000-row batches", *figures, "25 ms, 10×", ours < 25 and theirs >= 10 * ours)
    show("One row's p99 beside million-row trainings", f"{training:.1f} ms", target="25 ms", met=training < 25)


def many_models():
    case = Case(20)
    with case.ours(pinned=True) as server:
        bodies = case.copies(server, MANY_MODELS)
        many, one = race(*((server.port, "/predict", body, case.check) for body in (bodies, bodies[0])))
        held = megabytes(server.process.pid)
    figures = f"{many:,.0f} requests/s, in {held:.0f} MB", f"{one:,.0f} (one model)", many / one
    show(f"`/predict`, one row: {MANY_MODELS:,} models in rotation", *figures, "0.5×", many >= one / 2)


def _small_requests(case):
    """By name: the body, and the other arguments of `request`."""
    row, workbook = case.features.head(1), io.BytesIO()
    row.write_excel(workbook)
    quoted = case.features.head(51).to_dicts()
    quoted[0]["x0"] = str(quoted[0]["x0"])
    return {
        "one CSV row": (data.csv(row), {}),
        "one row answered as CSV": (row.write_json().encode(), {"accept": "text/csv"}),
        "51 rows with a quoted number": (json.dumps(quoted).encode(), {}),
        "2,001 clean rows": (case.features.head(2001).write_json().encode(), {}),
        "one row of gzip": (gzip.compress(data.csv(row)), {}),
        "one row of Parquet": (data.parquet(row), {}),
        "one row of xlsx": (workbook.getvalue(), {}),
        "100 rows explained": (case.features.head(100).write_json().encode(), {"explain": "true"}),
    }


def small_requests():
    """Beside more evaluations and reports than there are slots."""
    case = Case(20)
    table = data.csv(case.frame)
    with case.ours(pinned=False) as server, ExitStack() as heavy:
        for _ in range(3):
            heavy.enter_context(meanwhile(lambda: len(request(server.port, "/evaluate", table, model="m"))))
            heavy.enter_context(meanwhile(lambda: len(request(server.port, "/models/m/versions/1/report"))))
        for name, (body, options) in _small_requests(case).items():
            times = []
            for _ in range(SMALL_REQUESTS):
                began = time.perf_counter()
                answer = request(server.port, "/predict", body, model="m", **options)
                times.append(1000 * (time.perf_counter() - began))
                is_csv = "accept" in options
                case.check({"predictions": pl.read_csv(answer).to_dicts()} if is_csv else json.loads(answer))
            median, p99 = np.percentile(times, [50, 99])
            figures = f"{median:.1f} ms, p99 {p99:.0f} ms"
            show(f"Beside evaluations and reports: {name}", figures, target="50 ms", met=p99 < 50)


def soak():
    """Single rows for many models without pause, beside every other kind of work. Any wrong answer stops it."""
    case = Case(20)
    batch, table = case.body(5000), data.csv(case.frame.head(5000))
    with case.ours(pinned=False) as server:
        rows = case.copies(server, MANY_MODELS)

        def mixed():
            case.check(json.loads(request(server.port, "/predict", batch)))
            assert json.loads(request(server.port, "/evaluate", table, model="m"))["n"] == 5000
            version = train(server, table, "other")
            assert version["data"]["rows_used"] == 5000
            assert b"</html>" in request(server.port, f"/models/other/versions/{version['version']}/report")
            assert len(json.loads(request(server.port, "/predict", table, model="other"))["predictions"]) == 5000
            request(server.port, "/models/other", verb="DELETE", force="true")

        held, count = [], 0
        with meanwhile(mixed) as rounds:
            for _ in range(SOAK_MINUTES):
                count += 60 * wrk(server.port, "/predict", rows, case.check, seconds=60, pinned=False)["rate"]
                held.append((megabytes(server.process.pid), worker_peak(server)))
    (first, first_worker), (last, last_worker) = held[1], held[-1]
    figures = f"server {first:.0f} to {last:.0f} MB, worker {first_worker:.0f} to {last_worker:.0f} MB, no error"
    path = f"Soak, minute 2 to {SOAK_MINUTES}: {count / 1e6:.1f} million rows for {MANY_MODELS:,} models"
    path += f", and {len(rounds):,} versions trained, reported on and deleted"
    show(path, figures, target="flat", met=last < 1.05 * first and last_worker < 1.1 * first_worker)
