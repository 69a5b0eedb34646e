import asyncio

import httpx
import pytest

from app.api.application import create_app
from app.settings import Settings


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "code"),
    [
        ("GET", "/absent", None, 404, "not_found"),
        ("GET", "/models/absent/versions/1", None, 404, "not_found"),
        ("GET", "/models/a%00b", None, 422, "invalid_option"),
        ("GET", "/models?limt=1", None, 422, "invalid_option"),
        ("GET", "/models?limit=1&limit=2", None, 422, "invalid_option"),
        ("GET", "/models/absent/monitor?version=1&version=2", None, 422, "invalid_option"),
        ("GET", "/models/absent/monitor?groups=a&groups=b&positive=c&positive=d", None, 404, "not_found"),
        ("GET", "/predict", None, 405, "method_not_allowed"),
        ("POST", "/predict?model=absent", b"{", 400, "unreadable_body"),
        ("PUT", "/models/absent/aliases/a", b"[1]", 400, "unreadable_body"),
        ("PUT", "/models/absent/aliases/latest", b'{"version": 1}', 422, "invalid_option"),
        ("PUT", "/models/absent/aliases/a", b'{"version": 99999999999}', 422, "invalid_option"),
    ],
)
def test_an_error_is_a_problem_that_names_its_request(client, method, path, body, status, code):
    answer = client.request(method, path, content=body)
    problem = answer.json()

    assert answer.headers["Content-Type"] == "application/problem+json"
    assert (answer.status_code, problem["status"], problem["code"]) == (status, status, code)
    assert problem["request_id"] == answer.headers["X-Request-Id"]


def test_a_wrong_method_is_told_all_the_right_ones(client):
    assert client.post("/models/m/aliases/a").headers["Allow"] == "DELETE, PUT"


def test_a_crash_is_a_problem_without_its_message(monkeypatch):
    application = create_app(Settings(admin_keys=[], predict_keys=[]))
    application.api.state.service = None
    monkeypatch.setattr("app.api.metrics.scrape", lambda: int("a-private-cell"))

    async def ask():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(application)) as client:
            return await client.get("http://localhost/metrics", headers={"X-Request-Id": "r1"})

    answer = asyncio.run(ask())

    assert (answer.status_code, answer.json()["code"], answer.json()["request_id"]) == (500, "internal", "r1")
    assert "private" not in answer.text
