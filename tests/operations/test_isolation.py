"""One request's trouble is not another's."""

import os

import pytest

from tests.forked import ForkedServer
from tests.operations.calls import (
    ASYNC,
    ended,
    frozen,
    large_table,
    numbers,
    open_request,
    problem,
    publish,
    served,
    table,
    train,
    wait_for_running_ticket,
)
from tests.servers import is_gone, wait_until


@pytest.fixture(scope="module")
def tight(tmp_path_factory):
    with ForkedServer(tmp_path_factory.mktemp("tight"), queue_size=1, worker_memory_bytes=2**26) as running:
        yield running


@pytest.fixture
def server(tight):
    """Without workers, so that a test knows which one has its work."""
    for worker in tight.workers():
        worker.kill()
    wait_until(lambda: not tight.workers())
    return tight


def test_a_full_queue_answers_busy_and_leaves_a_slot_for_scoring(server, name):
    publish(server, name)
    with frozen(server):
        jobs = [train(server, name, headers=ASYNC) for _ in range(2)]
        refused = [train(server, name, data, headers) for data in (table(), large_table()) for headers in (None, ASYNC)]

        assert [problem(answer) for answer in refused] == [(503, "busy")] * 4
        assert all("Retry-After" in answer.headers for answer in refused)
        assert server.metric("oddsmith_queue_depth") == 1
        assert len(server.client.post(f"/predict?model={name}", content=table()).json()["predictions"]) == 200

    assert [ended(server, job)["state"] for job in jobs] == ["succeeded", "succeeded"]
    assert server.metric("oddsmith_queue_depth") == 0


def test_a_worker_killed_while_idle_fails_no_request(server, name):
    train(server, name)
    (worker,) = server.workers()
    worker.kill()

    assert train(server, name).json()["version"] == 2


def test_a_worker_killed_with_a_job_fails_that_job_only(server, name):
    publish(server, name)
    # A worker opens its body after it has taken the task, and waits there if the body is an empty pipe.
    with frozen(server):
        first = train(server, name, headers=ASYNC)
        doomed = train(server, name, large_table(), ASYNC)
        (body,) = server.temporary_files()
        body.unlink()
        os.mkfifo(body)
    ended(server, first)
    with body.open("wb"):
        behind = train(server, name, headers=ASYNC)
        (worker,) = server.workers()
        worker.kill()
        error = ended(server, doomed)["error"]

    assert (error["status"], error["code"]) == (503, "unavailable")
    assert ended(server, behind)["result"]["version"] == 3
    assert served(server, name) == 1


def test_a_client_that_leaves_frees_its_slot_file_and_key(server, name):
    target = f"/train?model={name}&target=y"
    with open_request(server, target, large_table(), length=2**22):
        wait_until(server.temporary_files)
    wait_until(lambda: not server.temporary_files())

    with frozen(server) as (worker,):
        with open_request(server, target, large_table(), key=name):
            wait_for_running_ticket(server)
            assert len(server.temporary_files()) == 1
        wait_until(lambda: is_gone(worker) and not server.temporary_files())

    assert train(server, name, headers={"Idempotency-Key": name}).json()["version"] == 1
    assert server.metric("oddsmith_requests_total", status="499") == 2


def test_work_that_would_not_fit_in_memory_is_refused(server, name):
    answer = train(server, name, b"x,y\n" + b"1,0\n2,1\n" * 500_000)

    assert problem(answer) == (413, "too_large")
    assert "ODDSMITH_WORKER_MEMORY_BYTES" in answer.json()["detail"]
    assert train(server, name).status_code == 201


def test_work_is_stopped_at_its_deadline(tmp_path, name):
    with ForkedServer(tmp_path, deadline_seconds=0.001) as server:
        answer = train(server, name)

        assert problem(answer) == (503, "unavailable")
        assert "ODDSMITH_DEADLINE_SECONDS" in answer.json()["detail"]
        assert numbers(server, name) == []
        wait_until(lambda: not server.workers())
