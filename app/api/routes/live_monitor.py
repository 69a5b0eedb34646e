"""The monitor of live traffic."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query
from starlette.responses import Response

from app.api.access import ADMIN_KEY
from app.api.dependencies import Accept, ClientDep, ModelName, ServiceDep, StoredWorkDep
from app.api.openapi import problems
from app.api.responses import negotiated
from app.errors import NotFound
from app.media_types import JSON
from app.monitoring.schemas import LiveMonitorOptions, Monitoring
from app.registry.names import Reference

router = APIRouter(tags=["Monitoring"])


@router.get("/models/{name}/monitor", response_model=Monitoring, dependencies=[ADMIN_KEY], responses=problems(NotFound))
async def monitor_live(
    name: ModelName,
    options: Annotated[LiveMonitorOptions, Query()],
    media_type: Annotated[str, Depends(Accept(JSON))],
    service: ServiceDep,
    work: StoredWorkDep,
    client: ClientDep,
) -> Response:
    """Judge a version on the rows that it has scored, and on their outcomes if its model keeps a log."""
    identity = await work.find(Reference.of(name, options.version))
    judging = service.watch.judge(Reference(name, identity.version), options, media_type)
    return negotiated(await client.wait_for(judging), media_type)
