"""Servers that are stopped, or killed."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import psutil

from tests.forked import ForkedServer
from tests.operations.calls import (
    ASYNC,
    ended,
    frozen,
    job_in,
    numbers,
    publish,
    served,
    train,
    wait_for_running_ticket,
)
from tests.servers import Server, is_gone, is_listening, wait_until


def test_sigterm_finishes_open_requests_and_accepted_jobs(tmp_path, name):
    with Server(tmp_path) as server, ThreadPoolExecutor(1) as thread:
        with frozen(server) as workers:
            request = thread.submit(train, server, name, headers={"Idempotency-Key": name})
            wait_for_running_ticket(server)
            job, family = train(server, name, headers=ASYNC), server.descendants()
            for process in (server.process, *workers):  # As systemd signals every process of a service.
                process.terminate()
            wait_until(lambda: not is_listening(server.port))

        assert request.result().status_code == 201
        server.process.wait(60)
        wait_until(lambda: all(map(is_gone, family)))
        assert list(tmp_path.glob("oddsmith-*")) == []
        assert ended(server.start(), job)["result"]["version"] == 2


def test_a_killed_server_takes_its_workers_along_and_its_job_is_interrupted(tmp_path, name):
    key = {"Idempotency-Key": name}
    with Server(tmp_path) as server:
        with frozen(server):
            accepted, family = train(server, name, headers=key | ASYNC), server.descendants()
            job_in(server, accepted, "running")
            server.kill()

        wait_until(lambda: all(map(is_gone, family)))
        assert list(tmp_path.glob("oddsmith-*")) == []
        assert ended(server.start(), accepted)["error"]["code"] == "interrupted"
        assert train(server, name, headers=key).json()["version"] == 1


def test_serving_processes_do_not_outlive_their_supervisor(tmp_path, name):
    with Server(tmp_path, workers=2) as server:
        publish(server, name)
        family = server.descendants()
        server.kill()
        try:
            wait_until(lambda: all(map(is_gone, family)))
        finally:
            for process in family:
                with suppress(psutil.NoSuchProcess):
                    process.kill()

    assert len(family) >= 3


def write_until_killed(server, name, acknowledged):
    with suppress(httpx.TransportError):
        for _ in range(300):
            version = publish(server, name).json()
            acknowledged[version["version"]] = version


def test_kill_9_loses_no_acknowledged_version_and_leaves_no_partial_one(tmp_path, database_url, name):
    acknowledged, draw = {}, random.Random(0)
    with ForkedServer(tmp_path, database_url=database_url) as server, ThreadPoolExecutor(3) as threads:
        for _ in range(3):
            enough = len(acknowledged) + 5
            writers = [threads.submit(write_until_killed, server, name, acknowledged) for _ in range(3)]
            wait_until(lambda enough=enough: len(acknowledged) >= enough, pause=0.005)
            time.sleep(draw.uniform(0, 0.02))  # Varies where in a write the kill lands.
            server.kill()
            for writer in writers:
                writer.result()
            server.start()

        stored = {n: server.client.get(f"/models/{name}/versions/{n}").json() for n in numbers(server, name)}
        assert list(stored) == list(range(1, len(stored) + 1))
        assert {number: stored.get(number) for number in acknowledged} == acknowledged
        assert [served(server, f"{name}@{number}") for number in stored] == list(stored)
        assert served(server, name) == 1
