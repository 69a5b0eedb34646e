"""The pages' scripts, which are JavaScript modules in `views/scripts`.

They hold nothing of a service's own, and the sign-in page needs them, so they take no key.
"""

from importlib.resources import files

from fastapi import APIRouter
from starlette.responses import Response

from app.api.access import NO_KEY
from app.errors import NotFound

router = APIRouter()
SCRIPTS = {file.name: file for file in (files("app.views") / "scripts").iterdir()}


@router.get("/site/scripts/{file}", dependencies=[NO_KEY])
def script(file: str) -> Response:
    if file not in SCRIPTS:
        raise NotFound("There is no such script.")
    return Response(SCRIPTS[file].read_bytes(), headers={"Cache-Control": "no-cache"}, media_type="text/javascript")
