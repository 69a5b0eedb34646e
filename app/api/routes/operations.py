"""Jobs, probes and metrics."""

import asyncio
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Path
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.responses import PlainTextResponse, Response

from app.api import metrics
from app.api.access import ADMIN_KEY, NO_KEY
from app.api.dependencies import NO_QUERY, CacheDep, DatabaseDep, JobsDep, ServiceDep
from app.api.openapi import problems
from app.errors import NotFound, Unavailable
from app.jobs.schemas import Job
from app.registry.checks import latest_checks
from app.registry.database import ping
from app.schema import Schema

router = APIRouter(tags=["Operations"])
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


@router.get("/jobs/{id}", dependencies=[ADMIN_KEY, NO_QUERY], responses=problems(NotFound))
async def get_job(id: Annotated[str, Path(description="The job's id.")], jobs: JobsDep) -> Job:
    """A job's state and stage, and then its result or its error."""
    return await jobs.find(id if id.isalnum() else "")


@router.get("/v2/health/live", operation_id="protocol_live", dependencies=[NO_KEY])
@router.get("/health", dependencies=[NO_KEY])
async def health() -> Health:
    """The liveness probe. It needs no key."""
    return Health(live=True)


@router.get("/v2/health/ready", operation_id="protocol_ready", dependencies=[NO_KEY])
@router.get("/ready", dependencies=[NO_KEY])
async def ready(database: DatabaseDep, cache: CacheDep) -> Readiness:
    """The readiness probe. It needs no key."""
    with suppress(Unavailable, TimeoutError):
        await asyncio.wait_for(database.read(ping), PROBE_SECONDS)
        return Readiness(ready=True, database=True)
    # A replica that has lost the database stays ready if it has models, or an outage would stop all scoring.
    if not cache.has_models:
        raise Unavailable("The registry's database cannot be reached, and no model is loaded.")
    return Readiness(ready=True, database=False)


@router.get("/metrics", response_class=PlainTextResponse, dependencies=[ADMIN_KEY])
async def get_metrics(service: ServiceDep) -> Response:
    """Prometheus metrics."""
    metrics.restore_files()
    scrape = await asyncio.to_thread(metrics.scrape)
    deleted: set[str] = set()
    with suppress(Unavailable, TimeoutError):
        deleted = await asyncio.wait_for(service.forget_deleted(scrape.versions), PROBE_SECONDS)
        scrape.add_checks(await asyncio.wait_for(service.database.read(latest_checks), PROBE_SECONDS))
    return Response(await asyncio.to_thread(scrape.exposition, deleted), media_type=CONTENT_TYPE_PLAIN_0_0_4)
