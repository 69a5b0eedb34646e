"""Commits that are shared, a server that is killed, and a database that is away."""

import itertools
import json
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import httpx

from app.prediction_log import storage
from app.prediction_log.storage import VersionLog
from app.registry.database import Database
from tests.forked import ForkedServer
from tests.operations.calls import problem
from tests.postgres import Postgres
from tests.prediction_log.logs import Log, append, chunk_of, passed, stored_ids
from tests.servers import wait_until


def test_kill_9_loses_nothing_that_was_acknowledged(tmp_path, database_url):
    logged, posted, serials = [], [], itertools.count()

    def score(log):
        with suppress(httpx.TransportError):
            while True:
                row_id = str(next(serials))
                if log.predict({"id": row_id, "x": 1})["logged"]:
                    logged.append(row_id)

    def post(log):
        with suppress(httpx.TransportError):
            while True:
                row_id = wait_until(lambda: logged[-1:])[0]
                assert log.post({"id": row_id, "y": 1}).json()["matched"] == 1
                posted.append(row_id)

    with ForkedServer(tmp_path, database_url=database_url) as server, ThreadPoolExecutor(9) as callers:
        log = Log(server, "m").publish().turn_on()
        calls = [callers.submit(call, log) for call in [score] * 8 + [post]]
        try:
            wait_until(lambda: (len(logged) > 1000 and len(posted) > 5) or any(call.done() for call in calls))
        finally:
            server.kill()
        for call in calls:
            call.result()

    # As a deletion would leave it, had the server been killed in the middle of one.
    with closing(Database(f"{database_url}-log" if database_url.startswith("sqlite") else database_url)) as database:
        assert len(database.read(storage.heads)) < len(logged) / 4
        append(database, chunk_of("orphan"), own=VersionLog("deleted", 1))
        with ForkedServer(tmp_path, database_url=database_url) as server:
            frame = Log(server, "m").frame()
            wait_until(lambda: "orphan" not in stored_ids(database))

    assert frame["id"].is_unique().all()
    assert set(logged) <= set(frame["id"])
    assert set(posted) <= set(frame.drop_nulls("y")["id"])


def test_scoring_goes_on_while_postgresql_is_down(tmp_path, postgres):
    with Postgres() as own, ForkedServer(tmp_path, database_url=own.new_database()) as server:
        log = Log(server, "m").publish().turn_on()
        assert log.predict({"id": "before", "x": 0})["logged"] is True
        own.stop()

        answer = log.predict({"id": '"logged":true', "x": 0})
        x = {"name": "x", "shape": [1], "datatype": "FP64", "data": [0]}
        binary = log.client.post("/v2/models/m/infer", json={"inputs": [x], "parameters": {"binary_data_output": True}})
        head = json.loads(binary.content[: int(binary.headers["Inference-Header-Content-Length"])])

        assert (answer["logged"], answer["predictions"][0]["id"]) == (False, '"logged":true')
        assert (head["parameters"]["logged"], binary.headers["Oddsmith-Logged"]) == (False, "false")
        assert problem(log.post({"id": "before", "y": 1})) == (503, "unavailable")
        assert server.metric("oddsmith_unlogged_rows_total") == 2
        own.start()
        wait_until(lambda: log.predict({"id": "after", "x": 0})["logged"])
        assert log.shown("id") == ["after", "before"]


def test_a_log_that_hangs_holds_up_neither_scoring_nor_the_registry(server, name):
    log = Log(server, name).publish().turn_on()
    with closing(sqlite3.connect(server.folder / "registry.db-log", isolation_level=None)) as holder:
        holder.execute("BEGIN IMMEDIATE")

        assert log.predict({"x": 0})["logged"] is False
        began = time.monotonic()
        assert [log.predict({"x": 0})["logged"] for _ in range(5)] == [False] * 5
        assert time.monotonic() - began < 2  # What the first one waited.
        log.publish(promote=True)

    wait_until(lambda: log.predict({"x": 0})["logged"])


def test_a_predict_key_writes_and_never_reads(tmp_path):
    with ForkedServer(tmp_path, admin_keys="admin", predict_keys="scorer") as server:
        server.client.headers["Authorization"] = "Bearer admin"
        log = Log(server, "m").publish()
        assert not (tmp_path / "registry.db-log").exists()
        log.turn_on()
        server.client.headers["Authorization"] = "Bearer scorer"

        assert log.predict({"id": "a", "x": 0})["logged"] is True
        routes = {"log": ["GET", "PUT", "DELETE"], "predictions?id=a": ["GET", "DELETE"], "outcomes": ["POST"]}
        for route, methods in routes.items():
            for method in methods:
                passed(server.client.request(method, f"{log.path}/{route}"), 403)
