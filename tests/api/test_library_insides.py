"""The private parts of libraries that the service relies on. `pyproject.toml` bounds their versions."""

import asyncio

import pytest
import uvicorn
from starlette.responses import Response
from uvicorn.server import ServerState

from app.api.http_protocol import HttpProtocol
from app.api.responses import PredictionResponse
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
