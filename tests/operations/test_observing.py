"""Metrics, logs, and what the serving process holds."""

import json
import signal
import subprocess
import sys

from tests.forked import ForkedServer
from tests.operations.calls import ASYNC, ended, large_table, predict, publish, table, train
from tests.servers import Server, wait_until

SERVE_AND_LIST_MODULES = """
import signal, sys
from app.cli import cli
signal.signal(signal.SIGUSR1, lambda *_: print("modules:", *list(sys.modules), "end-of-modules", flush=True))
cli()
"""


def test_a_scrape_of_any_serving_process_counts_them_all(tmp_path, name):
    with Server(tmp_path, workers=2) as server:
        wait_until(lambda: server.log.read_text().count("Application startup complete") == 2)
        close = {"Connection": "close"}
        publish(server, name, close)
        rows = {"model": name, "rows": [{"x": 1}, {"x": 2}, {"x": -1}]}
        for idle in server.workers():
            idle.suspend()  # So that the other one takes the connections.
            try:
                for _ in range(5):
                    server.client.post("/predict", json=rows, headers=close)
            finally:
                idle.resume()

        wait_until(lambda: server.metric("oddsmith_request_duration_seconds_count", route="/predict") == 10)
        assert server.metric("oddsmith_requests_total", route="/predict", status="200") == 10
        assert server.metric("oddsmith_predictions_total", model=name, version="1") == 30
        assert server.metric("oddsmith_positives_total", model=name, version="1") == 20

    assert list(tmp_path.glob("oddsmith-*")) == []


def test_routes_are_counted_by_pattern_and_not_by_path(server, name):
    before = server.metric("oddsmith_requests_total", route="/models/{name}", status="404")
    server.client.get(f"/models/{name}")
    server.client.get(f"/{name}")

    assert server.metric("oddsmith_requests_total", route="/models/{name}", status="404") == before + 1
    assert name not in server.client.get("/metrics").text


def test_logs_name_the_request_and_hold_no_value_or_key(tmp_path):
    with ForkedServer(tmp_path, admin_keys="private-key") as server:
        server.client.headers["Authorization"] = "Bearer private-key"
        answers = [
            train(server, "m", headers={"Idempotency-Key": "private-retry"}, description="private-option"),
            train(server, "m", table() + b"private-cell,1\n", {"X-Request-Id": "from-the-proxy"}),
            server.client.post("/predict?model=m", json={"x": "private-cell"}),
            server.client.post(
                "/train", content=b"private", headers={"Content-Type": "multipart/form-data; boundary=b"}
            ),
            predict(server, "m", {"Authorization": "Bearer private-guess"}),
        ]

    text = server.log.read_text()
    events = [json.loads(line) for line in text.splitlines() if line.startswith("{")]
    logged = {event["request_id"]: event["status"] for event in events if event["event"] == "request"}
    assert logged == {answer.headers["X-Request-Id"]: answer.status_code for answer in answers}
    assert logged["from-the-proxy"] == 422
    assert "private" not in text.replace(str(tmp_path), "")


def test_the_serving_process_imports_no_heavy_library(tmp_path):
    server = Server(tmp_path)
    server.command = [sys.executable, "-c", SERVE_AND_LIST_MODULES, *server.command[1:]]
    with server:
        version, text = "/models/m/versions/1", {"Accept": "text/plain"}
        ended(server, train(server, "m", headers=ASYNC))
        answers = [
            train(server, "m", headers=text, formula="y ~ ns(x, 3)"),
            server.client.post("/predict?model=m@2&explain=true", json={"x": "1.5"}),
            server.client.post("/predict?model=m", json={"x": 1}, headers={"Accept": "text/csv"}),
            server.client.post("/predict?model=m", content=large_table()),
            server.client.post("/evaluate?model=m", content=table(), headers=text),
            *map(server.client.get, ["/", "/openapi.json", f"{version}/schema", f"{version}/report"]),
            server.client.get(f"{version}/export?format=joblib"),
        ]
        server.process.send_signal(signal.SIGUSR1)
        wait_until(lambda: "end-of-modules" in server.log.read_text())

    modules = set(server.log.read_text().partition("modules:")[2].split())
    assert [answer.request.url.path for answer in answers if not answer.is_success] == []
    assert "numpy" in modules
    assert modules & {"scipy", "polars", "pandas", "sklearn", "statsmodels"} == set()


def test_a_bad_setting_is_named_without_a_trace(tmp_path):
    server = Server(tmp_path, max_body_bytes="lots")
    done = subprocess.run(server.command, env=server.environment, cwd=tmp_path, capture_output=True, text=True)

    assert done.returncode == 2
    assert done.stderr.startswith("ODDSMITH_MAX_BODY_BYTES: ")


def test_a_worker_starts_without_the_database_or_the_views():
    script = "import sys, app.tasks; [*map(__import__, app.tasks.PRELOADED)]; print(*sys.modules)"

    modules = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())

    assert "polars" in modules
    assert modules & {"sqlalchemy", "alembic", "app.views", "sklearn", "statsmodels"} == set()
