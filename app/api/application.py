"""Putting the application together: its routes, its error handlers, and the start and end of its service."""

import gc
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache, partial
from importlib.metadata import version

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from app import logs
from app.api.access import ACCESS_RULES, Access, Role
from app.api.front import Front
from app.api.openapi import build_document
from app.api.paths import route_path
from app.api.routes import mending, models, monitor, operations, prediction_log, protocol, scores, versions
from app.api.service import Service
from app.api.site.refusals import refusal
from app.api.site.routers import SITE_ROUTERS
from app.errors import InvalidOption, MethodNotAllowed, NotFound, OddsmithError
from app.options import describe_fault
from app.settings import Settings

DESCRIPTION = "Train, version, serve and audit logistic risk scores. The numbered examples run in order."
YOUNG_OBJECTS = 10_000  # Before a collection. The requests of one turn of the loop alone make Python's usual 700.
ROUTERS = (
    scores.router,
    models.router,
    versions.router,
    mending.router,
    monitor.router,
    prediction_log.router,
    operations.router,
    protocol.router,
)
ROUTES = [route for router in ROUTERS for route in router.routes if isinstance(route, APIRoute)]
ALL_ROUTES = ROUTES + [route for router in SITE_ROUTERS for route in router.routes if isinstance(route, APIRoute)]


def _unrouted(request: Request, status: int) -> OddsmithError:
    """The error for a path or a method that no route takes. A caller with no key does not learn which paths exist."""
    path = route_path(request.scope)
    request.app.state.access.check(
        Role.PREDICT if path.startswith("/v2") else Role.ADMIN, request.scope, dict(request.scope["headers"])
    )
    if status != 405:
        return NotFound("There is no such path. See /docs.")
    allowed = {method for route in ALL_ROUTES if route.path_regex.match(path) for method in route.methods or ()}
    return MethodNotAllowed(", ".join(sorted(allowed)) or "GET")


async def _as_problem(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        error = _unrouted(request, error.status_code)
    elif isinstance(error, RequestValidationError):
        fault = error.errors()[0]
        error = InvalidOption(describe_fault(fault | {"loc": fault["loc"][1:]}))  # Less "query".
    if not isinstance(error, OddsmithError):
        raise error  # Raising keeps Starlette from sending a plain-text answer before the front can send a problem.
    return await refusal(error, request.scope)


def create_app(settings: Settings) -> Front:
    @asynccontextmanager
    async def lifespan(api: FastAPI) -> AsyncIterator[None]:
        logs.configure()
        api.state.service = front.service = Service(settings)
        gc.set_threshold(YOUNG_OBJECTS)
        gc.freeze()  # A full collection would otherwise walk every imported library, and stall scoring meanwhile.
        try:
            yield
        finally:
            await front.service.close()

    api = FastAPIOffline(
        title="Oddsmith",
        version=version("oddsmith"),
        description=DESCRIPTION,
        docs_url=None,  # `site/explorer.py` has the page, on the files that this serves.
        redoc_url=None,
        lifespan=lifespan,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers=dict.fromkeys(
            (HTTPException, RequestValidationError, OddsmithError, Exception), _as_problem
        ),
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    for route in ALL_ROUTES:
        if not route.dependencies or route.dependencies[0] not in ACCESS_RULES:
            raise TypeError(f"The first dependency of {route.path} must say who may call it.")
    for router in ROUTERS:
        api.include_router(router)
    for router in SITE_ROUTERS:
        api.include_router(router, include_in_schema=False)
    api.openapi = cache(partial(build_document, api, ROUTES))  # type: ignore[method-assign]
    api.state.access = Access(settings)
    front = Front(api, api.state.access)
    return front
