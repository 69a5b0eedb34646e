"""A database that goes away, and a disk that fills."""

import sqlite3
from contextlib import closing

import psutil
import pytest

from tests.forked import ForkedServer
from tests.operations.calls import large_table, numbers, predict, problem, publish, served, table, train
from tests.postgres import Postgres
from tests.servers import wait_until


@pytest.mark.usefixtures("postgres")  # For its skip: the one that is stopped here is this test's own.
def test_loaded_models_score_while_postgresql_is_stopped(tmp_path):
    with Postgres() as postgres, ForkedServer(tmp_path, database_url=postgres.new_database()) as server:
        publish(server, "loaded")
        publish(server, "cold")
        assert served(server, "loaded@production") == 1
        publish(server, "loaded", promote=True)
        assert served(server, "loaded") == 2

        postgres.stop()

        wait_until(lambda: served(server, "loaded") == 2 and server.metric("oddsmith_stale_leases") == 1)
        assert served(server, "loaded@production") == served(server, "loaded@2") == 2
        assert server.client.post("/predict?model=loaded", content=table()).status_code == 200
        assert server.client.get("/ready").json() == {"ready": True, "database": False}
        refused = [predict(server, "cold"), train(server, "new"), server.client.delete("/models/cold?force=true")]
        assert [problem(answer) for answer in refused] == [(503, "unavailable")] * 3
        assert all("Retry-After" in answer.headers for answer in refused)

        postgres.start()

        wait_until(lambda: server.metric("oddsmith_stale_leases") == 0)
        assert train(server, "loaded", promote=True).json()["version"] == served(server, "loaded") == 3
        assert served(server, "cold") == 1


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_FSIZE"), reason="needs prlimit")
def test_a_full_disk_gives_a_clear_error_and_an_intact_registry(tmp_path, name):
    with ForkedServer(tmp_path) as server:
        train(server, name)
        process = psutil.Process(server.process.pid)
        usual = process.rlimit(psutil.RLIMIT_FSIZE)
        # Room for a part of the next version, and for no large body.
        process.rlimit(psutil.RLIMIT_FSIZE, ((tmp_path / "registry.db-wal").stat().st_size + 20_000, usual[1]))

        for data in (table(20_000), large_table()):
            answer = train(server, name, data, promote=True)
            assert problem(answer) == (503, "unavailable")
            assert "disk is full" in answer.json()["detail"]
        assert (numbers(server, name), served(server, name), server.temporary_files()) == ([1], 1, [])

        process.rlimit(psutil.RLIMIT_FSIZE, usual)

        assert train(server, name).json()["version"] == 2
    with closing(sqlite3.connect(tmp_path / "registry.db")) as registry:
        assert registry.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
