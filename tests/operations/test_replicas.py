import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.operations.calls import ASYNC, ended, numbers, problem, publish, served, train


def test_trainings_of_one_name_get_distinct_numbers(replicas, name):
    with ThreadPoolExecutor(8) as threads:
        versions = [answer.json() for answer in threads.map(lambda server: train(server, name), replicas * 4)]

    assert sorted(version["version"] for version in versions) == list(range(1, 9))
    assert [version["version"] for version in versions if version["aliases"]] == [1]


def test_one_of_several_guarded_moves_wins(replicas, name):
    for _ in range(5):
        publish(replicas[0], name)

    def move(version):
        body = {"version": version, "expected": 1}
        return replicas[version % 2].client.put(f"/models/{name}/aliases/production", json=body).status_code

    with ThreadPoolExecutor(4) as threads:
        assert sorted(threads.map(move, range(2, 6))) == [200, 409, 409, 409]


@pytest.fixture
def traffic(replicas, name):
    """Keeps both replicas' leases on the model fresh, which is when a change is hardest to see."""
    over = threading.Event()

    def score():
        for _ in range(5000):
            if over.wait(0.01):
                return
            for server in replicas:
                served(server, name)

    thread = threading.Thread(target=score)
    thread.start()
    yield
    over.set()
    thread.join()


@pytest.mark.usefixtures("traffic")
def test_no_replica_serves_what_an_answered_change_replaced(replicas, name):
    first, second = replicas
    alias = f"/models/{name}/aliases/production"
    changes = [
        (lambda: publish(first, name), 1),
        (lambda: publish(second, name), 1),
        (lambda: first.client.put(alias, json={"version": 2}), 2),
        (lambda: second.client.post(f"{alias}/rollback"), 1),
        (lambda: train(first, name, promote=True), 3),
        (lambda: first.client.delete(alias), None),
        (lambda: second.client.post(f"{alias}/rollback"), 3),
        (lambda: second.client.delete(f"/models/{name}?force=true"), None),
        (lambda: publish(first, name), 4),
    ]
    for change, version in changes:
        assert change().is_success
        assert [served(server, name) for server in replicas] == [version, version]


@pytest.mark.usefixtures("traffic")
def test_a_job_that_promotes_succeeds_only_once_every_replica_serves_it(replicas, name):
    first, second = replicas
    for version in range(1, 5):
        assert ended(second, train(first, name, headers=ASYNC, promote=True))["state"] == "succeeded"
        assert [served(server, name) for server in replicas] == [version, version]


def test_latest_and_numbers_follow_new_and_deleted_versions(replicas, name):
    first, second = replicas
    for version in (1, 2, 3):
        assert served(second, f"{name}@{version}") is None
        publish(first, name)
        assert served(second, f"{name}@latest") == served(second, f"{name}@{version}") == version

    first.client.delete(f"/models/{name}/versions/3")

    assert (served(second, f"{name}@3"), served(second, f"{name}@latest")) == (None, 2)


def test_one_key_sent_to_both_replicas_at_once_makes_one_version(replicas, name):
    with ThreadPoolExecutor(6) as threads:
        answers = list(threads.map(lambda server: train(server, name, headers={"Idempotency-Key": name}), replicas * 3))

    assert {problem(answer) for answer in answers} - {(503, "busy")} == {(201, None)}
    assert numbers(replicas[0], name) == [1]
