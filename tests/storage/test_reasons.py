"""The reason for a change of an alias."""

import pytest

from tests.forked import ForkedServer
from tests.operations.calls import problem, publish, train


def reasons(server, name):
    return [move["reason"] for move in server.client.get(f"/models/{name}").json()["history"]][::-1]


def test_every_change_keeps_its_reason_and_none_is_logged(tmp_path, database_url):
    odd = "secret \0 <b>'; -- 年\n"
    with ForkedServer(tmp_path, database_url=database_url) as server:
        client, alias = server.client, "/models/m/aliases/production"
        train(server, "m", promote=True, reason="secret training")
        publish(server, "m", promote=True, reason="secret import")
        client.post("/models/m/versions/1/threshold", json={"threshold": 0.3, "promote": True, "reason": "secret cut"})
        client.put(alias, json={"version": 1, "reason": odd})
        client.post(f"{alias}/rollback", json={"reason": "secret rollback"})
        client.delete(alias, params={"reason": "secret query"})
        client.post(f"{alias}/rollback")
        client.request("DELETE", alias, json={"reason": "é" * 1000})

        given = ["secret training", "secret import", "secret cut", odd, "secret rollback", "secret query"]
        assert reasons(server, "m") == [*given, None, "é" * 1000]
    assert "secret" not in server.log.read_text()


@pytest.mark.parametrize("reason", [f'"{"x" * 1001}"', "7", '["a"]', r'"\ud800"'], ids=range(4))
def test_a_reason_is_a_short_text(server, name, reason):
    publish(server, name)

    answer = server.client.put(f"/models/{name}/aliases/a", content=f'{{"version": 1, "reason": {reason}}}')

    assert answer.status_code in (400, 422)
    assert reasons(server, name) == [None]


def test_a_reason_without_a_promotion_is_refused(server, name):
    for answer in (train(server, name, reason="why"), publish(server, name, reason="why")):
        assert problem(answer) == (422, "invalid_option")
        assert "promote=true" in answer.json()["detail"]
