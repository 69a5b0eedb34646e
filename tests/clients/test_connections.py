"""Clients that offer HTTP/2, half-close, stall or compress, against a real server."""

import gzip
import http.client
import json
import shutil
import socket
import subprocess
import time
import zlib

import numpy as np
import pytest
import tritonclient.http as triton

from app.api.negotiation import preferred
from tests.forked import ForkedServer
from tests.operations.calls import problem, publish, table
from tests.servers import Server, not_installed, wait_until

IDLE = 0.5
ROW = b'{"x": 0}'


def head(path, length, *more):
    return "\r\n".join(
        [f"POST {path} HTTP/1.1", "Host: localhost", f"Content-Length: {length}", *more, "", ""]
    ).encode()


def connect(server):
    return socket.create_connection(("127.0.0.1", server.port), timeout=60)


def read_answer(connection):
    answer = http.client.HTTPResponse(connection)
    answer.begin()
    return answer.status, json.loads(answer.read())


def read_to_end(connection):
    received = b""
    try:
        while piece := connection.recv(2**20):
            received += piece
    except ConnectionResetError:
        pass
    return received


@pytest.fixture
def model(server, name):
    publish(server, name).raise_for_status()
    return name


H2C = ("Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: AAMAAABkAAQCAAAAAAIAAAAA")


@pytest.mark.parametrize("cut", [20, -len(ROW), -3, None])
def test_an_offer_to_upgrade_is_ignored_however_the_request_is_cut(server, model, cut):
    request = head(f"/predict?model={model}", len(ROW), *H2C) + ROW
    with connect(server) as connection:
        for _ in range(2):
            connection.sendall(request[:cut])
            time.sleep(0.02)
            connection.sendall(request[cut:] if cut else b"")
            status, answer = read_answer(connection)

            assert (status, answer["predictions"][0]["probability"]) == (200, 0.5)


def test_connect_is_refused(server):
    with connect(server) as connection:
        connection.sendall(b"CONNECT 127.0.0.1:1 HTTP/1.1\r\nHost: localhost\r\n\r\n")

        assert read_to_end(connection).startswith(b"HTTP/1.1 400")


@pytest.mark.parametrize("framing", [[], ["-H", "Transfer-Encoding: chunked"]])
def test_curl_with_http2_sends_a_large_file(server, model, tmp_path, framing):
    (tmp_path / "rows.csv").write_text("x\n" + "0.000000\n" * 200_000)
    command = ["curl", "-sS", "--noproxy", "*", "--http2", *framing, "--data-binary", f"@{tmp_path}/rows.csv"]
    done = subprocess.run([*command, f"{server.url}/predict?model={model}"], capture_output=True, check=True)

    assert len(json.loads(done.stdout)["predictions"]) == 200_000


JAVA = """
import java.net.URI;
import java.net.http.*;

public class Post {
    public static void main(String[] arguments) throws Exception {
        var client = HttpClient.newBuilder().proxy(HttpClient.Builder.NO_PROXY).build();
        var body = HttpRequest.BodyPublishers.ofString(arguments[1]);
        var request = HttpRequest.newBuilder(URI.create(arguments[0])).POST(body).build();
        for (int time = 0; time < 2; time++) {
            System.out.println(client.send(request, HttpResponse.BodyHandlers.ofString()).body());
        }
    }
}
"""


def test_javas_default_client_can_post(server, model, tmp_path):
    if shutil.which("javac") is None:
        not_installed("A Java development kit")
    (tmp_path / "Post.java").write_text(JAVA)
    command = ["java", tmp_path / "Post.java", f"{server.url}/predict?model={model}", ROW]
    answers = subprocess.run(command, capture_output=True, check=True).stdout.splitlines()

    assert [json.loads(answer)["predictions"][0]["probability"] for answer in answers] == [0.5, 0.5]


def test_a_client_that_half_closes_gets_every_answer(server, model):
    with connect(server) as connection:
        connection.sendall(2 * (head(f"/predict?model={model}", len(ROW)) + ROW))
        connection.shutdown(socket.SHUT_WR)

        assert read_to_end(connection).count(b"HTTP/1.1 200 OK") == 2


def test_a_client_that_half_closes_waits_for_slow_work(server, name):
    body = table(100_000)
    with connect(server) as connection:
        connection.sendall(head(f"/train?model={name}&target=y", len(body)) + body)
        connection.shutdown(socket.SHUT_WR)
        received = read_to_end(connection)

    assert received.startswith(b"HTTP/1.1 201 Created\r\n")
    assert json.loads(received.partition(b"\r\n\r\n")[2])["data"]["rows"] == 100_000


@pytest.fixture(scope="module")
def impatient(tmp_path_factory):
    with ForkedServer(tmp_path_factory.mktemp("impatient"), client_idle_seconds=IDLE) as running:
        publish(running, "m").raise_for_status()
        yield running


@pytest.mark.parametrize(
    "sent", [b"", b"POST /predict HT", head("/predict", 100) + b"{", head("/train", 3 * 2**20) + b"x" * 2**21], ids=len
)
def test_a_client_that_stops_sending_is_dropped_and_its_file_deleted(impatient, sent):
    with connect(impatient) as connection:
        connection.sendall(sent)

        assert read_to_end(connection) == b""
    wait_until(lambda: not impatient.temporary_files())


LARGE = b"x\n" + b"0\n" * 400_000


def test_a_client_that_stops_reading_is_dropped(impatient):
    with connect(impatient) as connection:
        connection.sendall(head("/predict?model=m", len(LARGE)) + LARGE)
        connection.recv(1, socket.MSG_PEEK)
        time.sleep(4 * IDLE)

        assert 0 < read_to_end(connection).count(b"probability") < 400_000


def test_a_slow_client_a_resting_one_and_long_work_are_not_idle(impatient):
    request = head("/predict?model=m", len(ROW)) + ROW
    with connect(impatient) as connection:
        connection.sendall(request[: -len(ROW)])
        for byte in ROW:
            time.sleep(IDLE / 4)
            connection.sendall(bytes([byte]))
        assert read_answer(connection)[0] == 200

        time.sleep(2 * IDLE)
        body = table(30_000)
        connection.sendall(head("/train?model=slow&target=y&method=lasso&folds=20", len(body)) + body)
        assert read_answer(connection)[0] == 201


def test_a_stalled_upload_does_not_block_sigterm(tmp_path):
    with Server(tmp_path, client_idle_seconds=IDLE) as server, connect(server) as connection:
        connection.sendall(head("/train", 100) + b"x")
        server.client.get("/health")
        server.process.terminate()

        assert server.process.wait(20) is not None


@pytest.mark.parametrize("rows", [1, 300_000])
@pytest.mark.parametrize(
    ("encoding", "pack"),
    [
        ("deflate", zlib.compress),
        ("GZIP", gzip.compress),
        ("gzip", lambda body: gzip.compress(body[:3]) + gzip.compress(body[3:])),
        ("identity", bytes),
    ],
)
def test_a_content_encoding_is_undone(client, model, encoding, pack, rows):
    body = pack(b"x\n" + b"0.000000\n" * rows)
    answer = client.post(
        f"/predict?model={model}", content=body, headers={"Content-Encoding": encoding, "Accept": "text/csv"}
    )

    assert answer.text.count("\n0.5,") == rows


def test_a_form_may_be_compressed_whole(client, model):
    form = client.build_request("POST", "/predict", data={"model": model}, files={"data": b"x\n0\n"})
    headers = {"Content-Type": form.headers["Content-Type"], "Content-Encoding": "gzip"}

    assert client.post("/predict", content=gzip.compress(form.read()), headers=headers).status_code == 200


@pytest.mark.parametrize("algorithm", ["deflate", "gzip"])
def test_tritons_client_may_compress(server, model, algorithm):
    x = triton.InferInput("x", [2], "FP64").set_data_from_numpy(np.zeros(2))
    with triton.InferenceServerClient(f"127.0.0.1:{server.port}") as client:
        answer = client.infer(model, [x], request_compression_algorithm=algorithm)

    assert answer.as_numpy("probability").tolist() == [0.5, 0.5]


@pytest.mark.parametrize(
    ("encoding", "body", "refusal"),
    [
        ("br", ROW, (415, "unsupported_encoding")),
        ("deflate", ROW, (400, "unreadable_body")),
        ("deflate", zlib.compress(ROW)[:-3], (400, "unreadable_body")),
    ],
)
def test_an_encoding_that_cannot_be_undone_is_named(client, model, encoding, body, refusal):
    answer = client.post(f"/predict?model={model}", content=body, headers={"Content-Encoding": encoding})

    assert problem(answer) == refusal
    assert "Content-Encoding" in answer.json()["detail"]


def test_the_limit_on_a_body_counts_it_once_inflated(tmp_path):
    with ForkedServer(tmp_path, max_body_bytes=2**21) as server:
        answer = server.client.post(
            "/train", content=zlib.compress(bytes(2**25)), headers={"Content-Encoding": "deflate"}
        )

        assert problem(answer) == (413, "too_large")
        assert not server.temporary_files()


@pytest.mark.parametrize(
    ("accept", "chosen"),
    [
        ("", "application/json"),
        ("*/*", "application/json"),
        ("image/png", "application/json"),
        ("application/json;q=0, */*", "text/csv"),
        ("application/json;q=0", "text/csv"),
        ("*/*, application/*;q=0.1", "text/csv"),
        ("text/*, text/csv;q=0", "text/html"),
        ("*/*, text/html", "text/html"),
        ("text/csv, application/json", "text/csv"),
        ("text/html;q=0.4, application/json;q=0.3, text/csv;q=x", "text/html"),
    ],
)
def test_the_most_exact_range_gives_an_offer_its_weight(accept, chosen):
    assert preferred(accept.encode(), ("application/json", "text/csv", "text/html")) == chosen
