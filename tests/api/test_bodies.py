import gzip
import urllib.error
import urllib.request

import pytest

from tests.forked import ForkedServer
from tests.operations.calls import large_table, problem, table, train
from tests.servers import wait_until

FORM = {"Content-Type": "multipart/form-data; boundary=b"}
PART = b'--b\r\nContent-Disposition: form-data; name="%s"\r\n\r\n%s\r\n'


def test_the_limit_holds_however_the_body_is_sent(tmp_path, name):
    data = large_table()
    with ForkedServer(tmp_path, max_body_bytes=len(data)) as server:
        over = data + b"\n"
        answers = [train(server, name, body) for body in (over, iter([data, b"\n"]), gzip.compress(over))]
        answers.append(server.client.post(f"/train?model={name}&target=y", files={"data": over}))

        assert [problem(answer) for answer in answers] == [(413, "too_large")] * 4
        assert train(server, name, data).status_code == 201
        wait_until(lambda: not server.temporary_files())


@pytest.mark.parametrize("data", [table, large_table])
def test_a_form_trains_scores_and_evaluates_as_the_bare_file_does(server, client, name, data):
    bare, files = train(server, name, data()).json(), {"data": ("tablé.csv", data(), "text/csv")}

    form = client.post(f"/train?model={name}", data={"target": "y", "description": "café"}, files=files).json()

    assert (form["data"], form["coefficients"], form["description"]) == (bare["data"], bare["coefficients"], "café")
    for path in ("/predict", "/evaluate"):
        answer = client.post(path, data={"model": name}, files=files)
        assert (answer.status_code, answer.content) == (
            200,
            client.post(f"{path}?model={name}", content=data()).content,
        )


@pytest.mark.parametrize(
    ("request_parts", "expected"),
    [
        ({"files": {"file": b"x,y"}}, (422, "invalid_option")),
        ({"files": [("data", b"x,y"), ("data", b"x,y")]}, (422, "invalid_option")),
        ({"files": {"data": table()}, "data": {"target": "y"}}, (422, "invalid_option")),
        ({"content": PART % (b"seed", b"1") + b"--b--\r\n", "headers": FORM}, (422, "no_rows")),
        ({"content": PART % (b"data", table()), "headers": FORM}, (400, "unreadable_body")),
        ({"content": table(), "headers": FORM}, (400, "unreadable_body")),
        ({"content": table(), "headers": {"Content-Type": "multipart/form-data"}}, (400, "unreadable_body")),
        ({"content": table(), "headers": {"Content-Type": FORM["Content-Type"] * 30}}, (400, "unreadable_body")),
        ({"content": PART % (b"tags", b"") * 6000, "headers": FORM}, (413, "too_large")),
        ({"content": PART % (b"description", b"x" * 2**21), "headers": FORM}, (413, "too_large")),
    ],
)
def test_a_faulty_form_is_explained(client, name, request_parts, expected):
    assert problem(client.post(f"/train?model={name}&target=y", **request_parts)) == expected


def test_a_client_that_closes_after_one_request_still_reads_an_early_refusal(server):
    request = urllib.request.Request(f"{server.url}/train", bytes(2**25), {"Origin": "https://elsewhere.example"})

    with pytest.raises(urllib.error.HTTPError, match="403"):
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request)
