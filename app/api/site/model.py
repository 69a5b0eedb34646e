"""A model's page, and the comparison of its versions."""

import re
from contextlib import suppress

from fastapi import APIRouter, Request
from sqlalchemy import Connection
from starlette.responses import Response

from app.api.access import ADMIN_KEY
from app.api.dependencies import ClientDep, DatabaseDep, ModelName, StoredWorkDep
from app.api.site.frame import options_of, render
from app.errors import InvalidOption, NotComparable, NotFound
from app.media_types import JSON
from app.options import parse_options
from app.problems import problem_of
from app.registry import versions
from app.registry.aliases import decision_of
from app.registry.checks import latest_checks
from app.registry.names import LATEST, Reference
from app.registry.schemas import VersionPage
from app.views.briefs import Brief
from app.workflows.schemas import CompareOptions, Comparison

router = APIRouter(prefix="/site/models/{name}")
VERSIONS_A_PAGE = 20


def load_brief(connection: Connection, reference: Reference) -> Brief:
    return Brief.of(versions.load(connection, reference, "summary"))


@router.get("", dependencies=[ADMIN_KEY])
async def model_page(name: ModelName, request: Request, database: DatabaseDep) -> Response:
    page = options_of(request, VersionPage, limit=VERSIONS_A_PAGE)
    model = await database.read(versions.describe_model, name, page)
    shown = []
    for listed in model.versions:
        with suppress(NotFound):  # It was deleted just now.
            shown.append(await database.read(load_brief, Reference(name, listed.version)))
    check = (await database.read(latest_checks, [name])).get(name)
    return await render(request, "model.html", model=model, versions=shown, check=check, page=page)


@router.get("/compare", dependencies=[ADMIN_KEY])
async def compare_page(
    name: ModelName, request: Request, database: DatabaseDep, work: StoredWorkDep, client: ClientDep
) -> Response:
    """`versions` has numbers, aliases, or for another model's versions such references as `other@2`."""
    await work.find(Reference(name, LATEST))
    chosen = re.findall(r"[^\s,]+", " ".join(request.query_params.getlist("versions")))
    references = [text if "@" in text else f"{name}@{text}" for text in chosen]
    identities, comparison, problem = [], None, None
    try:
        if len(references) > 1:
            options = parse_options(CompareOptions, [], {"models": references})
            identities = [await work.find(Reference.parse(text)) for text in options.models]
            comparison = Comparison.model_validate_json(await client.wait_for(work.compare(identities, JSON)))
    except (InvalidOption, NotComparable, NotFound) as error:
        problem = problem_of(error)
    context = {"name": name, "chosen": chosen, "identities": identities, "comparison": comparison, "problem": problem}
    decisions = [await database.read(decision_of, own.model, own.version) for own in identities]
    has_several = any(decision.target.outcomes for decision in decisions)
    status = problem.status if problem else 200
    return await render(request, "compare.html", status=status, has_several=has_several, **context)
