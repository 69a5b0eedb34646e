"""The pages that confirm a change. Each shows what is true now, and its script sends that as `expected`."""

from contextlib import suppress

from fastapi import APIRouter, Request
from sqlalchemy import Connection
from starlette.responses import Response

from app.api.access import ADMIN_KEY
from app.api.dependencies import DatabaseDep, ModelName, VersionPath
from app.api.site.frame import render
from app.api.site.model import load_brief
from app.errors import NotFound
from app.registry import versions
from app.registry.aliases import aliases_of
from app.registry.names import PRODUCTION, Reference
from app.registry.schemas import VersionPage
from app.views.briefs import Brief
from app.views.history import rollback_target

router = APIRouter(prefix="/site/models/{name}")


def _production(connection: Connection, name: str) -> Brief | None:
    number = aliases_of(connection, name).get(PRODUCTION)
    return None if number is None else load_brief(connection, Reference(name, number))


@router.get("/versions/{version}/promote", dependencies=[ADMIN_KEY])
async def promote_page(reference: VersionPath, request: Request, database: DatabaseDep) -> Response:
    after = await database.read(load_brief, reference)
    now = await database.read(_production, after.model)
    return await render(request, "promote.html", name=after.model, now=now, after=after)


@router.get("/rollback", dependencies=[ADMIN_KEY])
async def rollback_page(name: ModelName, request: Request, database: DatabaseDep) -> Response:
    model = await database.read(versions.describe_model, name, VersionPage(limit=1))
    now = await database.read(_production, name)
    earlier, after = rollback_target(model), None
    if earlier is not None:
        with suppress(NotFound):  # The page says that it is deleted.
            after = await database.read(load_brief, Reference(name, earlier))
    expected = model.aliases.get(PRODUCTION, 0)  # As of the history that gave `earlier`.
    return await render(request, "rollback.html", name=name, now=now, earlier=earlier, after=after, expected=expected)


@router.get("/versions/{version}/threshold", dependencies=[ADMIN_KEY])
async def threshold_page(
    reference: VersionPath, request: Request, database: DatabaseDep, threshold: str = ""
) -> Response:
    version = await database.read(load_brief, reference)
    return await render(request, "threshold.html", name=version.model, version=version, threshold=threshold)
