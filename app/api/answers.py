"""Responses, in the form that the client asked for."""

import asyncio
from collections.abc import Callable
from functools import lru_cache

from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from app.api.exchange import Exchange
from app.registry.tickets import Receipt
from app.schema import Schema
from app.views import render
from app.workflows.predict import JSON

TEXT, HTML = "text/plain", "text/html"
PIECE = 2**18
# A page holds all that it needs, so a browser may refuse it everything else.
PAGE_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:; base-uri 'none'"
)


class Bytes(Response):
    """A large body goes out in pieces, so that other requests are served in between."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await send({"type": "http.response.start", "status": self.status_code, "headers": self.raw_headers})
        body, start = self.body, 0
        while len(body) - start > PIECE:
            await send({"type": "http.response.body", "body": body[start : start + PIECE], "more_body": True})
            start += PIECE
            await asyncio.sleep(0)
        await send({"type": "http.response.body", "body": body[start:]})


class Scored(Bytes):
    """The answer of /predict, with its headers ready-made: Starlette would spend as long on them as scoring takes."""

    def __init__(self, body: bytes, media_type: str, label: str, skipped: int | None) -> None:
        self.status_code, self.body = 200, body
        self.raw_headers = [(b"content-length", b"%d" % len(body)), *_scored_headers(media_type, label)]
        if skipped is not None:
            self.raw_headers.append((b"oddsmith-skipped", b"%d" % skipped))


@lru_cache(maxsize=1024)
def _scored_headers(media_type: str, label: str) -> list[tuple[bytes, bytes]]:
    return Response(None, 204, {"oddsmith-model": label}, media_type).raw_headers


def json_of(answer: Schema) -> Response:
    return Bytes(answer.model_dump_json(), media_type=JSON)


def page(html: str) -> Response:
    return Bytes(html, media_type=HTML, headers={"Content-Security-Policy": PAGE_POLICY})


def from_receipt(receipt: Receipt) -> Response:
    headers = {"Location": receipt.location} if receipt.location else {}
    if receipt.status == 202:
        headers["Preference-Applied"] = "respond-async"
    return Bytes(receipt.body, receipt.status, headers, JSON if receipt.body else None)


async def json_or_text(call: Exchange, receipt: Receipt, as_text: Callable[[bytes], str]) -> Response:
    response = from_receipt(receipt)
    if receipt.status != 202 and call.accepts(JSON, TEXT) == TEXT:
        # A version is already stored by now, so its answer must not depend on a free worker.
        text = await asyncio.to_thread(as_text, receipt.body)
        response = Bytes(text, receipt.status, {"Location": receipt.location} if receipt.location else {}, TEXT)
    response.headers["Vary"] = "Accept"
    return response


async def version_response(call: Exchange, receipt: Receipt) -> Response:
    return await json_or_text(call, receipt, render.version_text)
