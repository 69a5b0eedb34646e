"""The ASGI application: a thin front that checks, times and answers errors, and FastAPI behind it."""

import gc
import logging
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache, partial
from importlib.metadata import version
from random import getrandbits
from time import perf_counter

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import compile_path
from starlette.types import Message, Receive, Scope, Send

from app import logs
from app.api import metrics
from app.api.access import Access
from app.api.exchange import Exchange
from app.api.openapi import build_document
from app.api.problems import error_response
from app.api.routes import models, operations, protocol, scores, versions
from app.api.service import Service
from app.errors import Internal, MethodNotAllowed, NotFound, OddsmithError
from app.settings import Settings

DESCRIPTION = "Train, version, serve and audit logistic models of yes/no risks."
CLIENT_LEFT = 499
_REQUEST_ID = re.compile(rb"[A-Za-z0-9_.-]{1,64}")
_METHODS = frozenset({"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"})
_ROUTERS = (scores.router, models.router, versions.router, operations.router, protocol.router)


def _allowed_methods(path: str) -> str:
    routes = (route for router in _ROUTERS for route in router.routes)
    matching = (route for route in routes if compile_path(getattr(route, "path", ""))[0].match(path))
    return ", ".join(sorted({method for route in matching for method in getattr(route, "methods", ())})) or "GET"


async def _as_response(request: Request, error: Exception) -> Response:
    path = request.scope["path"].removeprefix(request.scope.get("root_path", ""))
    if isinstance(error, HTTPException):
        error = (
            MethodNotAllowed(_allowed_methods(path))
            if error.status_code == 405
            else NotFound("There is no such path. See /docs.")
        )
    if not isinstance(error, OddsmithError):
        raise error  # Raising keeps Starlette from sending a plain-text answer before the front can send a problem.
    return error_response(error, path)


class Application:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._access = settings, Access(settings)
        self.api = FastAPIOffline(
            title="Oddsmith",
            version=version("oddsmith"),
            description=DESCRIPTION,
            redoc_url=None,
            lifespan=self._lifespan,
            redirect_slashes=False,
            generate_unique_id_function=lambda route: route.name,
            swagger_ui_parameters={"validatorUrl": None, "defaultModelsExpandDepth": 0},
            exception_handlers=dict.fromkeys((HTTPException, OddsmithError, Exception), _as_response),
            telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        )
        for router in _ROUTERS:
            self.api.include_router(router)
        self.api.openapi = cache(partial(build_document, self.api))  # type: ignore[method-assign]

    @asynccontextmanager
    async def _lifespan(self, _: FastAPI) -> AsyncIterator[None]:
        logs.configure()
        self._service = Service(self._settings)
        gc.freeze()  # A full collection would otherwise walk every imported library, and stall scoring meanwhile.
        try:
            yield
        finally:
            await self._service.close()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.api(scope, receive, send)
        if scope["type"] != "http":
            return await send({"type": "websocket.close"})
        began, headers, method, status = perf_counter(), dict(scope["headers"]), scope["method"], 0
        path = scope["path"].removeprefix(scope.get("root_path", ""))
        request_id = headers.get(b"x-request-id")
        if not request_id or not _REQUEST_ID.fullmatch(request_id):
            request_id = b"%016x" % getrandbits(64)
        logs.request_id.set(request_id.decode())
        call, is_scoring = Exchange(self._service, scope, headers, receive), path == "/predict" and method == "POST"
        if not is_scoring:
            scope["exchange"] = call

        async def stamped(message: Message) -> None:
            nonlocal status
            if not status:
                status = message["status"]
                if status >= 400:
                    await call.drain()
                message["headers"].append((b"x-request-id", request_id))
                if not is_scoring:
                    message["headers"].append((b"x-content-type-options", b"nosniff"))
            await send(message)

        try:
            self._access.check(scope, path, headers)
            # Scoring is a route like any other, but skips FastAPI's middleware and dependency solver.
            await (await scores.predict_rows(call) if is_scoring else self.api)(scope, receive, stamped)
        except ClientDisconnect:
            status = CLIENT_LEFT
        except Exception as error:
            if not isinstance(error, OddsmithError):
                logs.log_crash(error)
                error = Internal("The service failed on this request.")
            if not status:
                await error_response(error, path)(scope, receive, stamped)
        finally:
            call.close()
            scope.pop("exchange", None)  # Or the cycle would hold the body until the next collection.
            route = "/predict" if is_scoring else getattr(scope.get("route"), "path", "other")
            _record(method if method in _METHODS else "other", route, status, perf_counter() - began)


def _record(method: str, route: str, status: int, seconds: float) -> None:
    """Successful scoring, probes and scrapes are counted but not logged: they would drown the rest."""
    metrics.count_request(method, route, status, seconds)
    if status != 200 or not route.endswith(("/predict", "/infer", "/health", "/live", "/ready", "/metrics")):
        level = logging.ERROR if status == 500 else logging.INFO
        logs.log("request", level, method=method, route=route, status=status, seconds=round(seconds, 4))
