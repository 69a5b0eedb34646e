"""The pages' scripts, which are JavaScript modules in `views/scripts`."""

from importlib.resources import files

from fastapi import APIRouter
from starlette.responses import Response

from app.api.access import PREDICT_KEY
from app.errors import NotFound

router = APIRouter()
SCRIPTS = {file.name: file for file in (files("app.views") / "scripts").iterdir()}


@router.get("/site/scripts/{file}", dependencies=[PREDICT_KEY])
def script(file: str) -> Response:
    if file not in SCRIPTS:
        raise NotFound("There is no such script.")
    return Response(SCRIPTS[file].read_bytes(), headers={"Cache-Control": "no-cache"}, media_type="text/javascript")
