"""Folders that vanish, starts that fail, small machines and other systems."""

import errno
import gzip
import json
import os
import re
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from app import settings
from app.api.folders import unwritable
from app.errors import TooLarge
from app.settings import MIB, Settings
from app.tables.limits import Limits
from tests import direct
from tests.operations.calls import ASYNC, ended, frozen, large_table, predict, publish, served, table, train
from tests.running.test_lane import written
from tests.servers import Server, wait_until

CLOSE = {"Connection": "close"}
PROMPTLY = 40  # Seconds, on a loaded machine. A health check of a serving process waits for 60.
WITHOUT_POSIX = """
import ctypes, os, signal, socket, sys
for module, names in {
    os: "nice sched_getaffinity geteuid getuid fork",
    signal: "SIGHUP SIGQUIT SIGTTIN SIGTTOU SIGUSR1 SIGUSR2 SIGWINCH SIGALRM setitimer",
    socket: "TCP_NOTSENT_LOWAT",
}.items():
    for name in names.split():
        vars(module).pop(name, None)
sys.modules["uvloop"] = None
load = ctypes.CDLL.__init__
def load_by_name(self, name, *args, **options):
    if name is None:
        raise TypeError("argument of type 'NoneType' is not iterable")
    load(self, name, *args, **options)
ctypes.CDLL.__init__ = load_by_name
"""


def clean(folder):
    for made in folder.glob("oddsmith-*"):
        shutil.rmtree(made)


def test_the_scratch_and_working_folders_may_be_removed(tmp_path, name):
    working = tmp_path / "working"
    working.mkdir()
    server = Server(tmp_path)
    server.folder = working
    with server:
        server.folder = tmp_path
        working.rmdir()
        clean(tmp_path)

        assert train(server, name, large_table()).status_code == 201
        assert server.client.post(f"/predict?model={name}", content=table()).status_code == 200

        with frozen(server):
            job = train(server, name, large_table(), ASYNC)
            clean(tmp_path)
        error = ended(server, job)["error"]
        assert (error["status"], "temporary file was removed" in error["detail"]) == (503, True)


def test_the_metrics_folder_may_be_removed(tmp_path, name):
    with Server(tmp_path, workers=2) as server:
        wait_until(lambda: server.log.read_text().count("Application startup complete") == 2)
        publish(server, name)
        clean(tmp_path)

        assert [predict(server, name, CLOSE).status_code for _ in range(6)] == [200] * 6
        assert server.metric("oddsmith_predictions_total", model=name) == 6


def test_only_a_full_disk_is_called_one():
    assert "disk is full" in unwritable(OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))).detail
    assert "too many open files" in unwritable(OSError(errno.EMFILE, os.strerror(errno.EMFILE))).detail


def import_first_from(folder, server):
    server.environment["PYTHONPATH"] = os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))


def failed_start(server):
    done = subprocess.run(
        server.command, env=server.environment, cwd=server.folder, capture_output=True, text=True, timeout=PROMPTLY
    )
    server.client.close()
    assert done.returncode > 0
    return done.stderr


@pytest.mark.parametrize("workers", [1, 2])
def test_a_failed_start_exits_with_its_cause(tmp_path, workers):
    (tmp_path / "text.db").write_text("This is no database. " * 100)
    assert "not a database" in failed_start(
        Server(tmp_path, workers=workers, database_url=f"sqlite:///{tmp_path}/text.db")
    )

    server = Server(tmp_path, workers=workers)
    with socket.create_server(("127.0.0.1", server.port)):
        assert "already in use" in failed_start(server)


def test_serving_processes_that_cannot_import_the_application_end_the_start(tmp_path):
    (tmp_path / "msgspec.py").write_text("raise RuntimeError('a broken installation')")
    server = Server(tmp_path, workers=2)
    import_first_from(tmp_path, server)

    assert "a broken installation" in failed_start(server)


@pytest.mark.parametrize("workers", [1, 2])
def test_it_runs_without_what_windows_lacks(tmp_path, name, workers):
    (tmp_path / "sitecustomize.py").write_text(WITHOUT_POSIX)
    server = Server(tmp_path, workers=workers)
    import_first_from(tmp_path, server)
    with server:
        assert train(server, name, large_table()).status_code == 201
        assert served(server, name) == 1
        assert server.client.post(f"/predict?model={name}", content=table()).status_code == 200

    assert "Traceback" not in server.log.read_text()


@pytest.fixture
def container(tmp_path, monkeypatch):
    def limit(size):
        (tmp_path / "memory.max").write_text(f"{size}\n")
        monkeypatch.setattr(settings, "CONTAINER_MEMORY_FILES", [tmp_path / "memory.max"])
        monkeypatch.setattr(settings, "SHARE_OF_MACHINE", 1000)

    return limit


def test_the_kubernetes_file_stays_within_its_limit(container):
    deployment = (Path(__file__).parents[2] / "deploy/kubernetes.yaml").read_text()
    total = int(re.search(r"limits: .*memory: (\d+)Gi", deployment)[1]) * 1024 * MIB
    container(total)
    given = Settings()

    # The manual's sum: the server, its cache, the lane, and two slots with their libraries.
    assert (400 + 384 + 464 + 2 * 400) * MIB + 2 * given.worker_memory == total
    assert given.memory_shortfall == 0


def test_serving_processes_share_the_memory_and_a_shortfall_is_known(container, monkeypatch):
    container(8192 * MIB)
    monkeypatch.setenv("WEB_CONCURRENCY", "2")
    assert Settings().worker_memory == 1024 * MIB

    container(4096 * MIB)
    assert (Settings().worker_memory, Settings().memory_shortfall) == (128 * MIB, 512 * MIB)


@pytest.mark.parametrize("kind", ["csv", "json", "parquet", "xlsx"])
def test_long_text_cells_count_towards_the_memory(kind):
    rows, text = 300, "t" * 20_000
    records = [{"x": 1, "id": text}] * rows
    body = {
        "csv": lambda: "x,id\n" + f"1,{text}\n" * rows,
        "json": lambda: gzip.compress(json.dumps(records).encode()),
        "parquet": lambda: written("to_parquet", rows, id=[text] * rows),
        "xlsx": lambda: written("to_excel", rows, id=[text] * rows),
    }[kind]()
    model = direct.train(table(), target="y")

    # The text is held as it was read, as cells, and in the answer.
    with pytest.raises(TooLarge):
        model.predict(body, limits=Limits(2**29, int(2.5 * rows * len(text))), id_column="id")
    assert len(model.predict(body, limits=Limits(2**29, 8 * rows * len(text)), id_column="id")) == rows
