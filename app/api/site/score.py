"""The page that scores one case or a file with a version."""

from fastapi import APIRouter, Request
from starlette.responses import Response

from app.api.access import PREDICT_KEY, Role
from app.api.dependencies import CacheDep, VersionPath
from app.api.site.frame import render
from app.errors import Forbidden
from app.views.case_form import case_form

router = APIRouter()


def _is_admin(request: Request) -> bool:
    try:
        request.app.state.access.check(Role.ADMIN, request.scope, dict(request.scope["headers"]))
    except Forbidden:
        return False
    return True


@router.get("/site/models/{name}/versions/{version}/score", dependencies=[PREDICT_KEY])
async def score_page(request: Request, reference: VersionPath, cache: CacheDep) -> Response:
    """An alias is resolved once, so the form and its answers are always of the version that the heading names."""
    served = await cache.get(str(reference))
    form, is_admin = case_form(served.artifact), _is_admin(request)
    return await render(request, "score.html", model=served.name, number=served.version, form=form, is_admin=is_admin)
