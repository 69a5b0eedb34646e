"""A model's log of predictions, and their outcomes. Only an admin key reaches it; a predict key writes by scoring."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query
from starlette.responses import Response

from app import tasks
from app.api.access import ADMIN_KEY
from app.api.dependencies import (
    EACH_OPTION_ONCE,
    NO_QUERY,
    Accept,
    ClientDep,
    Idempotency,
    JobsDep,
    JsonOptions,
    LogsDep,
    ModelName,
    RawBody,
)
from app.api.openapi import problems
from app.api.responses import negotiated
from app.errors import Conflict, NotFound
from app.media_types import CSV, JSON, PARQUET
from app.prediction_log import spans
from app.prediction_log.schemas import Erasure, OutcomesOptions, PostedCounts
from app.registry.log_settings import LogSettings
from app.tables.upload import Upload
from app.workflows.log_schemas import ListingOptions, LoggedPredictions

router = APIRouter(prefix="/models/{name}", tags=["Prediction log"])


@router.put("/log", dependencies=[ADMIN_KEY], responses=problems(NotFound))
async def turn_log_on(
    name: ModelName, settings: Annotated[LogSettings, Depends(JsonOptions(LogSettings))], logs: LogsDep
) -> LogSettings:
    """Keep the model's predictions with their inputs, or change the terms. Once this answers, every replica does."""
    return (await logs.turn_on(name, settings)).as_settings()


@router.get("/log", dependencies=[ADMIN_KEY, NO_QUERY], responses=problems(NotFound))
async def get_log(name: ModelName, logs: LogsDep) -> LogSettings:
    """The terms of the model's log; 404 if it is off."""
    return (await logs.require(name)).as_settings()


@router.delete("/log", status_code=204, dependencies=[ADMIN_KEY, NO_QUERY], responses=problems(NotFound))
async def turn_log_off(name: ModelName, logs: LogsDep) -> None:
    """Turn the log off, and erase all that it holds. Once this answers, no replica adds to it."""
    await logs.turn_off(name)


@router.get(
    "/predictions",
    response_model=LoggedPredictions,
    dependencies=[ADMIN_KEY, EACH_OPTION_ONCE],
    responses=problems(NotFound),
)
async def list_predictions(
    name: ModelName,
    options: Annotated[ListingOptions, Query()],
    media_type: Annotated[str, Depends(Accept(JSON, CSV, PARQUET))],
    logs: LogsDep,
    client: ClientDep,
) -> Response:
    """Logged predictions, newest first. CSV and Parquet hold every matching row, as a table that `/train` takes."""
    reading = logs.run(tasks.list_predictions, name, options, media_type)
    return negotiated(await client.wait_for(reading), media_type)


@router.delete(
    "/predictions", status_code=204, dependencies=[ADMIN_KEY, EACH_OPTION_ONCE], responses=problems(NotFound)
)
async def erase_predictions(name: ModelName, erasure: Annotated[Erasure, Query()], logs: LogsDep) -> None:
    """Erase the predictions of one id, with their inputs and outcomes."""
    await logs.erase_id(name, erasure.id)


@router.post("/outcomes", dependencies=[ADMIN_KEY], responses=problems(NotFound, Conflict))
async def post_outcomes(
    name: ModelName,
    upload: Annotated[Upload, Depends(RawBody(table=OutcomesOptions))],
    key: Idempotency,
    jobs: JobsDep,
    logs: LogsDep,
) -> PostedCounts:
    """Give logged predictions their outcomes, or correct them. They are durable once this answers."""
    now = spans.now()
    async with await jobs.open_ticket(key) as ticket:
        if ticket.earlier:
            return ticket.earlier.answer_as(PostedCounts)
        # It is not stopped if the client leaves, which would store only some of them.
        counts = await logs.run(tasks.post_outcomes, name, upload, now)
        return counts if key is None else await ticket.commit(lambda _: counts)
