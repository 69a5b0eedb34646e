"""A model's log: its settings, and a search of its past decisions."""

from fastapi import APIRouter, Request
from sqlalchemy import Connection
from starlette.responses import Response

from app import tasks
from app.api.access import ADMIN_KEY
from app.api.dependencies import ClientDep, DatabaseDep, LogsDep, ModelName
from app.api.site.frame import filled_in, options_of, render
from app.errors import InvalidOption, NotFound
from app.media_types import JSON
from app.problems import problem_of
from app.registry.aliases import decision_of
from app.registry.log_settings import LogSettings
from app.tables.outcomes import Target
from app.workflows.log_schemas import ListingOptions, LoggedPredictions

router = APIRouter()
ROWS_A_PAGE = 50


def _targets(connection: Connection, name: str, found: LoggedPredictions) -> dict[int, Target]:
    """By version, to give each outcome its name."""
    numbers = {row.version for row in found.predictions}
    return {number: decision_of(connection, name, number).target for number in numbers}


@router.get("/site/models/{name}/log", dependencies=[ADMIN_KEY])
async def log_page(
    name: ModelName, request: Request, database: DatabaseDep, logs: LogsDep, client: ClientDep
) -> Response:
    log = await logs.find(name)
    if log is None:
        return await render(request, "log_off.html", name=name, settings=LogSettings())
    found, targets, problem = None, {}, None
    try:
        options = options_of(request, ListingOptions, limit=ROWS_A_PAGE)
        answer = await client.wait_for(logs.run(tasks.list_predictions, name, options, JSON))
        found = LoggedPredictions.model_validate_json(answer)
        targets = await database.read(_targets, name, found)
    except (InvalidOption, NotFound) as error:
        problem = problem_of(error)
    context = {"name": name, "settings": log.as_settings(), "search": filled_in(request, ListingOptions)}
    status = problem.status if problem else 200
    return await render(request, "log.html", status=status, found=found, targets=targets, problem=problem, **context)
