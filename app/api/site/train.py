"""The page that trains a model from a file, and the sample that it offers."""

from fastapi import APIRouter, Request
from starlette.responses import FileResponse, Response

from app.api.access import ADMIN_KEY
from app.api.openapi import EXAMPLES
from app.api.site.frame import render
from app.media_types import CSV
from app.registry.names import NAME_PATTERN

router = APIRouter()
SAMPLE = "churn.csv"


@router.get("/site/train", dependencies=[ADMIN_KEY])
async def train_page(request: Request) -> Response:
    has_keys = request.app.state.access.has_keys
    return await render(request, "train.html", sample=SAMPLE, name_pattern=NAME_PATTERN, needs_key=has_keys)


@router.get(f"/site/{SAMPLE}", dependencies=[ADMIN_KEY])
async def sample_table() -> Response:
    return FileResponse(EXAMPLES / SAMPLE, media_type=CSV, filename=SAMPLE)
