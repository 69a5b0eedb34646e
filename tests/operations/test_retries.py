from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.operations.calls import (
    ASYNC,
    ended,
    frozen,
    job_in,
    large_table,
    numbers,
    problem,
    publish,
    served,
    table,
    train,
    wait_for_running_ticket,
)
from tests.servers import wait_until


@pytest.fixture
def key(name):
    return {"Idempotency-Key": name}


@pytest.mark.parametrize("data", [table, large_table])
def test_a_retry_gets_the_first_answer_from_any_replica(replicas, name, key, data):
    first, again = (train(server, name, data(), key) for server in replicas)

    assert (again.status_code, again.content) == (201, first.content)
    assert again.headers["Location"] == f"/models/{name}/versions/1"
    assert problem(train(replicas[0], name, data() + b"1,1\n", key)) == (409, "conflict")
    assert numbers(replicas[0], name) == [1]


def test_a_key_with_other_options_or_on_another_path_is_a_conflict(server, name, key):
    train(server, name, headers=key)

    assert problem(train(server, name, headers=key, threshold=0.3)) == (409, "conflict")
    assert problem(publish(server, name, key)) == (409, "conflict")


def test_a_retry_is_busy_while_the_first_runs(replicas, name, key):
    first, second = replicas
    with ThreadPoolExecutor(1) as thread, frozen(first):
        running = thread.submit(train, first, name, headers=key)
        wait_for_running_ticket(first)
        retry = train(second, name, headers=key)

    assert problem(retry) == (503, "busy")
    assert "Retry-After" in retry.headers
    assert train(second, name, headers=key).content == running.result().content


def test_a_failure_frees_the_key(replicas, name, key):
    assert problem(train(replicas[0], name, headers=key, target="absent")) == (422, "unknown_column")
    assert train(replicas[1], name, headers=key).status_code == 201


def test_a_form_is_the_same_request_under_another_boundary_and_order(server, name, key):
    fields = [("model", name), ("target", "y")]
    first, again = (
        server.client.post("/train", data=dict(order), files={"data": table()}, headers=key)
        for order in (fields, fields[::-1])
    )

    assert first.request.headers["Content-Type"] != again.request.headers["Content-Type"]
    assert (again.status_code, again.content) == (201, first.content)


def test_a_retried_rollback_goes_back_once(replicas, name, key):
    for _ in range(3):
        publish(replicas[0], name, promote=True)

    answers = [server.client.post(f"/models/{name}/aliases/production/rollback", headers=key) for server in replicas]

    assert [answer.json()["version"] for answer in answers] == [2, 2]
    assert served(replicas[0], name) == 2


def test_a_retried_change_of_threshold_is_answered_after_its_parent_is_deleted(server, name, key):
    publish(server, name, promote=False)
    path = f"/models/{name}/versions/1"
    first = server.client.post(f"{path}/threshold", json={"threshold": 0.3}, headers=key)
    assert server.client.delete(path).status_code == 204

    again = server.client.post(f"{path}/threshold", json={"threshold": 0.3}, headers=key)

    assert (again.status_code, again.content) == (201, first.content)


def test_an_overlong_key_is_refused(server, name):
    assert problem(train(server, name, headers={"Idempotency-Key": "k" * 256})) == (422, "invalid_option")


def test_a_retried_job_is_the_same_job(replicas, name, key):
    first, again = (train(server, name, headers=key | ASYNC) for server in replicas)

    assert (again.headers["Location"], again.content) == (first.headers["Location"], first.content)
    assert ended(replicas[1], again)["result"]["version"] == 1
    assert numbers(replicas[0], name) == [1]


def test_a_job_goes_from_queued_through_running_to_its_version(replicas, name):
    first, second = replicas
    with frozen(first):
        accepted, behind = (train(first, name, large_table(), ASYNC) for _ in range(2))
        assert job_in(second, accepted, "running")["stage"] == "reading"
        assert job_in(second, behind, "queued")["stage"] is None

    job = ended(second, accepted)

    assert accepted.headers["Preference-Applied"] == "respond-async"
    assert (job["state"], job["stage"], job["error"]) == ("succeeded", None, None)
    assert job["result"] == second.client.get(f"/models/{name}/versions/1").json()
    assert ended(second, behind)["result"]["version"] == 2
    wait_until(lambda: not first.temporary_files())


def test_a_failed_job_holds_its_problem_and_frees_its_key(replicas, name, key):
    job = ended(replicas[1], train(replicas[0], name, headers=key | ASYNC, target="absent"))

    assert (job["state"], job["result"], job["error"]["code"]) == ("failed", None, "unknown_column")
    assert train(replicas[0], name, headers=key).status_code == 201


@pytest.mark.parametrize("job", ["0" * 32, "%00", "é"])
def test_an_unknown_job_is_not_found(replicas, job):
    assert problem(replicas[0].client.get(f"/jobs/{job}")) == (404, "not_found")
