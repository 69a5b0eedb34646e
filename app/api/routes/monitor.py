"""The monitor: of a posted table, and of live traffic."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request
from starlette.responses import Response

from app.api.access import ADMIN_KEY
from app.api.dependencies import Accept, ClientDep, ModelName, RawBody, ServiceDep, StoredWorkDep, each_option_once
from app.api.model_option import required_model
from app.api.openapi import problems
from app.api.responses import negotiated
from app.errors import AmbiguousPositive, NotFound, OneClass
from app.media_types import HTML, JSON, TEXT
from app.monitoring.schemas import LiveMonitorOptions, Monitoring, MonitorOptions
from app.registry.names import Reference
from app.tables.upload import Upload

router = APIRouter(tags=["Monitoring"])


@router.post(
    "/monitor",
    response_model=Monitoring,
    dependencies=[ADMIN_KEY],
    responses=problems(NotFound, AmbiguousPositive, OneClass),
)
async def monitor_table(
    upload: Annotated[Upload, Depends(RawBody(table=MonitorOptions))],
    media_type: Annotated[str, Depends(Accept(JSON, TEXT, HTML))],
    work: StoredWorkDep,
    client: ClientDep,
    request: Request,
) -> Response:
    """Judge a version on later rows, with or without their outcomes. Nothing is stored."""
    identity = await work.find(Reference.parse(await required_model(upload, MonitorOptions)))
    judging = work.monitor(identity, upload, media_type, str(request.base_url))
    return negotiated(await client.wait_for(judging), media_type)


@router.get(
    "/models/{name}/monitor",
    response_model=Monitoring,
    dependencies=[ADMIN_KEY, each_option_once("groups", "positive")],
    responses=problems(NotFound),
)
async def monitor_live(
    name: ModelName,
    options: Annotated[LiveMonitorOptions, Query()],
    media_type: Annotated[str, Depends(Accept(JSON, TEXT, HTML))],
    service: ServiceDep,
    work: StoredWorkDep,
    client: ClientDep,
    request: Request,
) -> Response:
    """Judge a version on the rows that it has scored, and on their outcomes if its model keeps a log."""
    identity = await work.find(Reference.of(name, options.version))
    judging = service.watch.judge(Reference(name, identity.version), options, media_type, str(request.base_url))
    return negotiated(await client.wait_for(judging), media_type)
