"""What every request passes through: its id, its errors as problems, its metrics, and the short way to /predict."""

import asyncio
import logging
import re
from contextlib import suppress
from random import getrandbits
from time import perf_counter

from fastapi import FastAPI
from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from app import logs
from app.api import metrics
from app.api.access import Access, Headers, Role
from app.api.client import Client
from app.api.negotiation import preferred
from app.api.paths import route_path, without_tracking
from app.api.receiving import BODY_WAS_READ, receive_upload
from app.api.routes.scores import PREDICTION_TYPES, predict
from app.api.service import Service
from app.api.site.refusals import refusal
from app.api.transport import SEND_AT_ONCE, SMALL
from app.errors import Internal, OddsmithError

CLIENT_LEFT = 499
PIECE = 2**18  # Bytes.
DRAIN_SECONDS = 2
SENT_AT_ONCE = 2**16  # Bytes. A client has sent a body of this size before it can be refused.
EXPLORER_PATHS = ("/openapi.json", "/static-offline-docs")
_REQUEST_ID = re.compile(rb"[A-Za-z0-9_.-]{1,64}")
_METHODS = frozenset({"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"})
_UNLOGGED = ("/predict", "/infer", "/health", "/live", "/ready", "/metrics")


async def _drain(scope: Scope, headers: Headers, receive: Receive) -> None:
    """Before refusing a body unread. Closing on a client that is still sending resets it, and loses the answer."""
    is_closing = headers.get(b"connection", b"").lower() == b"close" and b"expect" not in headers
    if is_closing and BODY_WAS_READ not in scope and int(headers.get(b"content-length") or 0) > SENT_AT_ONCE:
        with suppress(TimeoutError):
            async with asyncio.timeout(DRAIN_SECONDS):
                while (await receive()).get("more_body"):
                    pass


async def _send_in_pieces(message: Message, send: Send) -> None:
    """So that other requests are served while a large answer goes out."""
    body = message["body"]
    for start in range(0, len(body), PIECE):
        has_more = start + PIECE < len(body) or message.get("more_body", False)
        await send({"type": "http.response.body", "body": body[start : start + PIECE], "more_body": has_more})
        await asyncio.sleep(0)


def _sent_at_once(response: Response, scope: Scope) -> bool:
    send_at_once = scope["state"].get(SEND_AT_ONCE) if "state" in scope and len(response.body) <= SMALL else None
    return send_at_once is not None and bool(send_at_once(scope, response.raw_headers, response.body))


def _record(method: str, route: str, status: int, seconds: float) -> None:
    """Successful scoring, probes and scrapes are counted but not logged: they would drown the rest."""
    metrics.count_request(method, route, status, seconds)
    if status != 200 or not route.endswith(_UNLOGGED):
        level = logging.ERROR if status == 500 else logging.INFO
        logs.log("request", level, method=method, route=route, status=status, seconds=round(seconds, 4))


class Front:
    """The ASGI application, with FastAPI behind it."""

    service: Service  # From the start of the lifespan.

    def __init__(self, api: FastAPI, access: Access) -> None:
        self.api, self._access = api, access

    async def _raw_predict(self, scope: Scope, headers: Headers, receive: Receive) -> Response:
        """The route `predict` with its dependencies solved by hand, since FastAPI takes longer than the scoring."""
        self._access.check(Role.PREDICT, scope, headers)
        service = self.service
        upload = await receive_upload(service, scope, headers, receive)
        try:
            media_type = preferred(headers.get(b"accept", b""), PREDICTION_TYPES)
            return await predict(upload, media_type, service.scoring, Client(service.pool, service.lane, receive))
        finally:
            upload.discard()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.api(scope, receive, send)
        if scope["type"] != "http":
            return await send({"type": "websocket.close"})
        began, headers, method, path = perf_counter(), dict(scope["headers"]), scope["method"], route_path(scope)
        request_id = headers.get(b"x-request-id")
        if not request_id or not _REQUEST_ID.fullmatch(request_id):
            request_id = b"%016x" % getrandbits(64)
        logs.request_id.set(request_id.decode())
        is_prediction, status = path == "/predict" and method == "POST", 0

        async def send_stamped(message: Message) -> None:
            nonlocal status
            if not status:
                status = message["status"]
                if status >= 400:
                    await _drain(scope, headers, receive)
                message["headers"].append((b"x-request-id", request_id))
                message["headers"].append((b"x-content-type-options", b"nosniff"))
            elif len(message.get("body", b"")) > PIECE:
                return await _send_in_pieces(message, send)
            return await send(message)

        try:
            if b"cookie" in headers:
                await self.service.sessions.recognise(scope, headers)
            if is_prediction:
                response = await self._raw_predict(scope, headers, receive)
                response.raw_headers.append((b"x-request-id", request_id))
                status = response.status_code
                if not _sent_at_once(response, scope):
                    await send({"type": "http.response.start", "status": status, "headers": response.raw_headers})
                    await send_stamped({"type": "http.response.body", "body": response.body})
            else:
                if method == "GET":
                    scope["query_string"] = without_tracking(scope["query_string"])
                if path.startswith(EXPLORER_PATHS):  # These routes are FastAPI's own, so they cannot name a key.
                    self._access.check(Role.ADMIN, scope, headers)
                    await asyncio.to_thread(self.api.openapi)  # FastAPI would build it on the event loop.
                await self.api(scope, receive, send_stamped)
        except ClientDisconnect:
            status = CLIENT_LEFT
        except Exception as error:
            if not isinstance(error, OddsmithError):
                logs.log_crash(error)
                error = Internal("The service failed on this request.")
            if not status:
                response = await refusal(error, scope)
                await response(scope, receive, send_stamped)
        finally:
            route = "/predict" if is_prediction else getattr(scope.get("route"), "path", "other")
            _record(method if method in _METHODS else "other", route, status, perf_counter() - began)
