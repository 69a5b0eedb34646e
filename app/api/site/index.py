"""The index: every model, a page at a time."""

from fastapi import APIRouter, Request
from starlette.responses import Response

from app.api.access import ADMIN_KEY
from app.api.dependencies import DatabaseDep
from app.api.site.frame import options_of, redirect, render
from app.registry import versions
from app.registry.checks import latest_checks
from app.registry.schemas import ModelPage, VersionPage

router = APIRouter()
MODELS_A_PAGE = 25
VERSIONS_OF_EACH = 5


@router.get("/", dependencies=[ADMIN_KEY])
async def index(request: Request, database: DatabaseDep) -> Response:
    page = options_of(request, ModelPage, limit=MODELS_A_PAGE)
    models, more = await database.read(versions.describe_models, page, VersionPage(limit=VERSIONS_OF_EACH))
    checks = await database.read(latest_checks, [model.model for model in models])
    return await render(request, "index.html", models=models, checks=checks, page=page, more=more)


@router.get("/site", dependencies=[ADMIN_KEY])
@router.get("/site/", dependencies=[ADMIN_KEY])
@router.get("/site/models", dependencies=[ADMIN_KEY])
async def to_index(request: Request) -> Response:
    """For someone who shortens an address."""
    return redirect(request.scope, "")
