import asyncio
import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from app import tasks
from tests.direct import upload
from tests.forked import ForkedServer
from tests.operations.calls import ASYNC, ended, job_in, large_table, problem, served, table, train
from tests.prediction_log.logs import Log
from tests.servers import free_port, wait_until

pytest.importorskip("distributed")


class Node:
    def __init__(self, folder):
        self.folder, self.port, self.log = folder, free_port(), folder / "dask.log"
        self.address = f"tcp://127.0.0.1:{self.port}"

    def start(self):
        command = [sys.executable, Path(__file__).with_name("dask_node.py"), str(self.port)]
        with self.log.open("wb") as log:
            self.process = psutil.Popen(
                command, env=os.environ | {"TMPDIR": str(self.folder)}, stdout=log, stderr=subprocess.STDOUT
            )
        wait_until(lambda: "ready" in self.log.read_text().splitlines() or self.process.poll() is not None)
        assert self.process.poll() is None, self.log.read_text()

    def kill(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    running = Node(tmp_path_factory.mktemp("dask"))
    running.start()
    yield running
    running.kill()


@pytest.fixture(scope="module")
def on_dask(node):
    with ForkedServer(node.folder, dask_scheduler=node.address) as running:
        yield running


def test_the_cluster_gives_the_answers_of_a_local_worker(on_dask, server, name):
    def answers(where):
        version = train(where, name, large_table()).json()
        scores = where.client.post(f"/predict?model={name}", content=large_table(), headers={"Accept": "text/csv"})
        evaluation = where.client.post(f"/evaluate?model={name}", content=table()).json()
        drift = where.client.get(f"/models/{name}/monitor").json()["drift"]
        return version["coefficients"], scores.content, evaluation["metrics"], drift

    assert answers(on_dask) == answers(server)
    assert on_dask.workers() == []


def test_an_error_on_the_cluster_reaches_the_caller_and_not_the_logs(on_dask, node, name):
    answer = train(on_dask, name, table() + b"a-private-cell,1\n")

    assert problem(answer) == (422, "invalid_rows")
    assert "a-private-cell" in answer.text
    assert "a-private-cell" not in node.log.read_text() + on_dask.log.read_text()


def test_stages_come_back_from_the_cluster(node):
    from app.workers.dask_cluster import DaskCluster

    async def stages_of_training():
        cluster, stages = DaskCluster(node.address), []
        await cluster.run(tasks.train, [upload(large_table(), model="m", target="y")], stages.append)
        await cluster.close()
        return list(dict.fromkeys(stages))

    stages = asyncio.run(stages_of_training())

    # The last ones may arrive after the result, when nobody is listening.
    assert stages == ["reading", "fitting", "validating", "diagnosing", "evaluating"][: max(len(stages), 1)]


def test_a_lost_cluster_fails_its_work_and_is_found_again(on_dask, node, name):
    assert ended(on_dask, train(on_dask, name, headers=ASYNC))["state"] == "succeeded"
    node.process.suspend()
    lost = train(on_dask, name, headers=ASYNC)
    job_in(on_dask, lost, "running")

    node.kill()

    assert ended(on_dask, lost)["error"]["code"] == "unavailable"
    assert served(on_dask, name) == 1
    node.start()
    assert wait_until(lambda: train(on_dask, name).json().get("version"), pause=0.5) == 2


def test_stored_scores_that_wait_in_a_file_reach_the_cluster(on_dask, name):
    trained = train(on_dask, name, table(80_000)).json()
    path = f"/models/{name}/versions/1"

    derived = on_dask.client.post(f"{path}/threshold", json={"threshold": trained["threshold"]}).json()

    assert derived["evaluation"]["confusion"] == trained["evaluation"]["confusion"]
    assert on_dask.client.get(f"{path}/report").status_code == 200


def test_what_the_cluster_scores_is_logged_and_read_here(node, tmp_path):
    with ForkedServer(tmp_path, dask_scheduler=node.address) as server:
        log = Log(server, "m").publish().turn_on()

        scores = server.client.post("/predict?model=m", content=table(120_000), headers={"Accept": "text/csv"})

        assert (scores.headers["Oddsmith-Logged"], server.workers()) == ("true", [])
        assert log.frame().height == 120_000
