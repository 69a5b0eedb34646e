"""The index page, jobs, probes and metrics."""

import asyncio
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Path, Request
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from sqlalchemy import Connection
from starlette.responses import Response

from app.api import metrics
from app.api.answers import HTML, TEXT, Bytes, json_of, page
from app.api.exchange import Call, NoOptions
from app.api.jobs import Job, job_document
from app.api.openapi import declared
from app.api.service import Service
from app.errors import NotFound, Unavailable
from app.registry import versions
from app.registry.schemas import ModelDetail, ModelPage, VersionPage
from app.schema import Schema
from app.views import render
from app.workflows.predict import JSON

router = APIRouter(tags=["Operations"])
VERSIONS_ON_INDEX = 20
PROBE_SECONDS = 0.8


class Health(Schema):
    """The process is answering."""

    live: bool
    """Always true."""


class Readiness(Schema):
    """The replica can score."""

    ready: bool
    """Always true; a replica that cannot score answers 503."""
    database: bool
    """Whether the database answers. If not, only the loaded models score."""


@router.get("/", **declared({200: None}, also=[HTML], query=ModelPage))
async def index(call: Call, request: Request) -> Response:
    """A page of the models, their versions and their aliases, linked to their reports."""
    wanted = call.query(ModelPage)

    def read(connection: Connection) -> tuple[list[ModelDetail], str | None]:
        listed, recent = versions.list_models(connection, wanted), VersionPage(limit=VERSIONS_ON_INDEX)
        return [versions.describe_model(connection, model.model, recent) for model in listed.models], listed.next

    return page(await asyncio.to_thread(render.index_page, *await call.service.read(read), str(request.base_url)))


@router.get("/jobs/{id}", **declared({200: Job}, raises=[NotFound]))
async def get_job(call: Call, id: Annotated[str, Path(description="The job's id.")]) -> Response:
    """A job's state and stage, and then its result or its error."""
    call.query(NoOptions)
    return Bytes(await job_document(call.service, id if id.isalnum() else ""), media_type=JSON)


async def readiness(service: Service) -> Readiness:
    """A replica that has lost the database stays ready if it has models, or an outage would stop all scoring."""
    with suppress(Unavailable, TimeoutError):
        await asyncio.wait_for(
            service.read(lambda connection: connection.exec_driver_sql("SELECT 1").all()), PROBE_SECONDS
        )
        return Readiness(ready=True, database=True)
    if not service.cache.has_models:
        raise Unavailable("The registry's database cannot be reached, and no model is loaded.")
    return Readiness(ready=True, database=False)


@router.get("/v2/health/live", operation_id="protocol_live", **declared({200: Health}))
@router.get("/health", **declared({200: Health}))
async def health() -> Response:
    """The liveness probe. It needs no key."""
    return json_of(Health(live=True))


@router.get("/v2/health/ready", operation_id="protocol_ready", **declared({200: Readiness}))
@router.get("/ready", **declared({200: Readiness}))
async def ready(call: Call) -> Response:
    """The readiness probe. It needs no key."""
    return json_of(await readiness(call.service))


@router.get("/metrics", **declared({200: None}, also=[TEXT]))
async def get_metrics() -> Response:
    """Prometheus metrics."""
    return Bytes(await asyncio.to_thread(metrics.exposition), media_type=CONTENT_TYPE_PLAIN_0_0_4)
