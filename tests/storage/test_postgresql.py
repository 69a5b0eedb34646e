"""PostgreSQL as others run it: behind a pooler, in another encoding, frozen, or merely slow."""

import os
import shutil
import socket
import subprocess
import tempfile
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import psycopg
import pytest
from sqlalchemy import make_url

from app.errors import Unavailable
from app.registry.database import ping
from tests.forked import ForkedServer
from tests.operations.calls import predict, problem, publish, served, table, train
from tests.postgres import Postgres
from tests.prediction_log.logs import Log
from tests.servers import free_port, is_listening, not_installed, wait_until
from tests.storage.registries import MIB, add, noise, opened, scores_of

PGBOUNCER = shutil.which("pgbouncer", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
POOLER_SETTINGS = """
[databases]
* = host=127.0.0.1 port={server} user=postgres
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 3
"""


def at_port(url, port):
    return make_url(url).set(port=port).render_as_string()


@pytest.fixture
def pooled_url(postgres, postgres_url):
    if PGBOUNCER is None:
        not_installed("PgBouncer")
    port, user = free_port(), "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.
    with tempfile.NamedTemporaryFile("w", suffix=".ini") as settings:
        Path(settings.name).write_text(POOLER_SETTINGS.format(server=postgres.port, port=port))
        Path(settings.name).chmod(0o644)
        with subprocess.Popen([PGBOUNCER, "--quiet", settings.name], user=user) as pooler:
            try:
                wait_until(lambda: is_listening(port))
                yield at_port(postgres_url, port)
            finally:
                pooler.kill()


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr("app.registry.postgresql.SILENT_SECONDS", 1)


class Proxy:
    """Forwards to a port. Once stalled, its connections stay open and carry nothing; later ones work."""

    def __init__(self, target):
        self._target, self._sockets, self._stalled = target, [], set()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while True:
                ends = self._listener.accept()[0], socket.create_connection(("127.0.0.1", self._target))
                self._sockets += ends
                for pair in (ends, ends[::-1]):
                    threading.Thread(target=self._forward, args=pair, daemon=True).start()

    def _forward(self, source, sink):
        with suppress(OSError):
            while (data := source.recv(2**16)) and source not in self._stalled:
                sink.sendall(data)

    def stall(self):
        self._stalled.update(self._sockets)

    def close(self):
        for end in (self._listener, *self._sockets):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
            end.close()


@pytest.fixture
def proxy(postgres):
    yield (running := Proxy(postgres.port))
    running.close()


@contextmanager
def frozen(url):
    """Every process of this server is stopped."""
    with psycopg.connect(url) as connection:
        postmaster = psutil.Process(connection.info.backend_pid).parent()
    postmaster.suspend()
    processes = [postmaster, *postmaster.children()]
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.suspend()
    try:
        yield
    finally:
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.resume()


def test_everything_works_behind_a_transaction_pooler(tmp_path, pooled_url):
    with ForkedServer(tmp_path, database_url=pooled_url) as server, ThreadPoolExecutor(8) as threads:
        assert train(server, "m").status_code == 201
        log = Log(server, "m").turn_on()
        assert all(threads.map(lambda row: log.predict({"id": row, "x": 1})["logged"], range(40)))
        log.erase("0")
        assert log.post({"id": 0, "y": 1}, {"id": 1, "y": 1}).json()["matched"] == 1

        def mixed(turn):
            return [
                server.client.get("/models/m"),
                predict(server, "m@latest"),
                server.client.get("/models/m/versions/1/report"),
                publish(server, "m", headers={"Idempotency-Key": str(turn)}),
            ]

        statuses = {answer.status_code for answers in threads.map(mixed, range(40)) for answer in answers}
        assert statuses == {200, 201}
        assert server.client.delete("/models/m?force=true").status_code == 204


@pytest.mark.parametrize("encoding", ["SQL_ASCII", "LATIN1"])
def test_any_text_is_kept_in_a_database_of_another_encoding(tmp_path, postgres_url, encoding):
    name, words = f"test_{uuid.uuid4().hex}", "Größe 年齢 🙂"
    with psycopg.connect(postgres_url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name} ENCODING '{encoding}' TEMPLATE template0")

    with ForkedServer(tmp_path, database_url=make_url(postgres_url).set(database=name).render_as_string()) as server:
        data = table().replace(b"x,y", "年齢,détresse".encode())
        options = {"target": "détresse", "description": words, "promote": True, "reason": words}
        made = train(server, "m", data, {"Idempotency-Key": "k"}, **options).json()

        assert server.client.get("/models/m/versions/1").json() == made
        model = server.client.get("/models/m").json()
        assert model["versions"][0]["description"] == model["history"][0]["reason"] == words
        log = Log(server, "m").turn_on()
        log.predict({"id": words, "年齢": 1})
        assert log.shown("inputs", id=words) == [{"年齢": 1}]


@pytest.mark.usefixtures("postgres")  # For its skip: the one that is frozen here is this test's own.
def test_a_frozen_database_gives_503_within_seconds_and_blocks_nothing(tmp_path):
    with Postgres() as postgres, ForkedServer(tmp_path, database_url=(url := postgres.new_database())) as server:
        for name in ("loaded", *(f"cold{number}" for number in range(12))):
            publish(server, name)
        assert served(server, "loaded") == 1

        with frozen(url), ThreadPoolExecutor(60) as threads:
            began = time.monotonic()
            asked = [threads.submit(server.client.get, "/models") for _ in range(40)]
            asked += [threads.submit(predict, server, f"cold{number}") for number in range(12)]
            asked.append(threads.submit(publish, server, "new", {"Idempotency-Key": "k"}))
            assert {problem(answer.result()) for answer in asked} == {(503, "unavailable")}
            assert time.monotonic() - began < 10
            assert served(server, "loaded") == 1

        wait_until(lambda: server.client.get("/ready").json()["database"])
        wait_until(lambda: server.metric("oddsmith_stale_leases") == 0)
        wait_until(lambda: publish(server, "new").status_code == 201)

        with frozen(url):
            assert served(server, "loaded") == 1
            server.process.terminate()
            server.process.wait(15)


@pytest.mark.usefixtures("impatient")
def test_a_connection_that_stalls_is_given_up_though_the_server_lives(postgres_url, proxy):
    def stall_midway(connection):
        proxy.stall()
        ping(connection)

    with opened(at_port(postgres_url, proxy.port)) as database:
        proxy.stall()
        assert add(database, "m", noise(MIB)) == 1  # An idle connection is replaced unnoticed.

        began = time.monotonic()
        with pytest.raises(Unavailable):
            database.write(stall_midway)
        assert time.monotonic() - began < 5

        time.sleep(0.6)
        assert scores_of(database, "m") == noise(MIB)
        assert database.engine.pool.checkedout() == 0


@pytest.mark.usefixtures("impatient")
@pytest.mark.parametrize("route", ["postgres_url", "pooled_url"])
def test_slow_work_is_waited_for(request, route):
    with opened(request.getfixturevalue(route)) as database:
        assert database.read(lambda c: c.exec_driver_sql("SELECT 7 FROM pg_sleep(2.5)").scalar()) == 7
