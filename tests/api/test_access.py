import re

import pytest

from app.api.access import Access, Role
from app.errors import Forbidden
from app.settings import Settings
from tests.forked import ForkedServer
from tests.operations.calls import predict, problem, publish

PROBES = {"/health", "/ready", "/v2/health/live", "/v2/health/ready"}


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


@pytest.fixture(scope="module")
def keyed(tmp_path_factory):
    with ForkedServer(tmp_path_factory.mktemp("keyed"), admin_keys="admin, spare", predict_keys="scorer") as running:
        yield running


def test_no_route_is_reached_without_the_right_key(keyed):
    paths = keyed.client.get("/openapi.json", headers=bearer("admin")).json()["paths"]
    routes = [(method, path) for path in paths for method in paths[path]]
    routes += [("get", path) for path in ("/docs", "/openapi.json", "/static-offline-docs/swagger-ui.css", "/absent")]
    assert len(routes) > 30

    for method, path in routes:
        callers = [{}, bearer(""), bearer("admi"), {"Authorization": "Basic !"}, bearer("scorer"), bearer("spare")]
        url = re.sub(r"{\w+}", "schema", path)  # A name that a careless pattern would take for the open route.
        sent = [{name: value.strip() for name, value in headers.items()} for headers in callers]
        statuses = [keyed.client.request(method, url, headers=headers).status_code for headers in sent]
        scores = path in ("/predict", "/models/{name}/versions/{version}/schema") or path.startswith("/v2")
        expected = [None] * 6 if path in PROBES else [401] * 4 + [None if scores else 403, None]
        assert [status if status in (401, 403) else None for status in statuses] == expected, (method, path)


def test_a_browser_is_asked_for_the_key_as_a_password(keyed):
    assert keyed.client.get("/models").headers["WWW-Authenticate"].startswith("Basic ")
    assert keyed.client.get("/models", auth=("anyone", "admin")).status_code == 200
    assert keyed.client.get("/models", auth=("admin", "")).status_code == 401


def test_a_key_works_through_a_proxy_but_not_from_another_site(keyed, name):
    assert publish(keyed, name, bearer("admin") | {"Host": "scores.example", "X-Forwarded-For": "192.0.2.1"}).is_success
    assert predict(keyed, name, bearer("scorer")).status_code == 200
    assert problem(publish(keyed, name, bearer("admin") | {"Origin": "https://other.example"})) == (403, "forbidden")


@pytest.mark.parametrize(
    ("header", "value", "status"),
    [
        ("Host", "localhost:8000", 200),
        ("Host", "[::1]:8000", 200),
        ("Host", "scores.example", 403),
        ("Host", "localhost.example", 403),
        ("Host", "127.0.0.1.example", 403),
        ("Forwarded", "for=192.0.2.1", 403),
        ("X-Forwarded-For", "127.0.0.1", 403),
        ("X-Forwarded-Proto", "https", 403),
    ],
)
def test_without_keys_only_direct_local_requests_are_answered(client, header, value, status):
    assert client.get("/models", headers={header: value}).status_code == status
    assert client.get("/ready", headers={header: value}).status_code == 200


@pytest.mark.parametrize("peer", [("192.0.2.1", 1), ("::ffff:192.0.2.1", 1), None])
def test_without_keys_another_machine_is_refused_whatever_host_it_names(peer):
    access = Access(Settings(admin_keys=[], predict_keys=[]))

    with pytest.raises(Forbidden):
        access.check(Role.ADMIN, {"client": peer, "method": "GET"}, {b"host": b"localhost"})


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_a_page_on_another_host_may_link_here_but_change_nothing(server, name, headers):
    assert problem(publish(server, name, headers)) == (403, "forbidden")
    assert server.client.get(f"/models/{name}", headers=headers).status_code == 404
    assert publish(server, name, {"Origin": server.url}).status_code == 201
