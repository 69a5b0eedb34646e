"""The private parts of libraries that the service relies on. `pyproject.toml` bounds their versions."""

import asyncio

import pytest
import uvicorn
from starlette.responses import Response
from uvicorn.server import ServerState

from app.api.http_protocol import HttpProtocol
from app.api.responses import PredictionResponse
from app.api.transport import SEND_AT_ONCE
from app.scoring.pipeline import Encoded


async def messages_of(response):
    sent = []

    async def send(message):
        sent.append(message | {"headers": sorted(message["headers"])} if "headers" in message else message)

    await response({"type": "http"}, None, send)
    return sent


@pytest.mark.parametrize("media_type", ["application/json", "text/csv"])
def test_a_prediction_is_sent_as_starlette_would_send_it(media_type):
    ours = PredictionResponse(Encoded(b"body", media_type, {"Oddsmith-Skipped": 2}), "m@1")
    theirs = Response(b"body", 200, {"Oddsmith-Model": "m@1", "Oddsmith-Skipped": "2"}, media_type)

    assert asyncio.run(messages_of(ours)) == asyncio.run(messages_of(theirs))


class Recorder(asyncio.Transport):
    def __init__(self):
        super().__init__()
        self.writes = []

    def write(self, data):
        self.writes.append(data)

    def close(self):
        self.writes.append(b"(closed)")

    def pause_reading(self):
        pass

    def resume_reading(self):
        pass

    def is_closing(self):
        return False


def test_uvicorn_writes_through_the_joining_transport_so_an_answer_is_one_packet():
    async def exchange():
        config = uvicorn.Config(Response(b"body"), interface="asgi3", lifespan="off", ws="none", log_config=None)
        protocol, transport = HttpProtocol(config, ServerState(), {}), Recorder()
        protocol.connection_made(transport)
        protocol.data_received(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
        for _ in range(10):
            await asyncio.sleep(0)
        return transport.writes

    (packet,) = asyncio.run(exchange())

    assert packet.startswith(b"HTTP/1.1 200")
    assert packet.endswith(b"\r\n\r\nbody")


@pytest.mark.parametrize(
    ("requests", "sent_at_once"),
    [
        ([b"", b""], [True, True]),
        ([b"Connection: close\r\n"], [False]),
        ([b"\r\nGET / HTTP/1.1\r\n", b""], [False, True, True]),
    ],
    ids=["in turn", "closing", "pipelined"],
)
def test_an_answer_sent_at_once_is_what_uvicorn_would_send(requests, sent_at_once):
    async def exchange(tries_at_once):
        async def application(scope, receive, send):
            response = Response(b"body", headers={"Oddsmith-Model": "m@1"})
            taken.append(tries_at_once and scope["state"][SEND_AT_ONCE](scope, response.raw_headers, response.body))
            if not taken[-1]:
                await response(scope, receive, send)

        config = uvicorn.Config(application, interface="asgi3", lifespan="off", ws="none", log_config=None)
        state, transport, taken = ServerState(), Recorder(), []
        state.default_headers = [(b"date", b"today")]
        protocol = HttpProtocol(config, state, {})
        protocol.connection_made(transport)
        for headers in requests:
            protocol.data_received(b"GET / HTTP/1.1\r\n%b\r\n" % headers)
            for _ in range(10):
                await asyncio.sleep(0)
        return b"".join(transport.writes), taken

    (ours, taken), (theirs, _) = asyncio.run(exchange(True)), asyncio.run(exchange(False))

    assert (ours, taken) == (theirs, sent_at_once)
    assert ours.count(b"200 OK") == len(sent_at_once)
