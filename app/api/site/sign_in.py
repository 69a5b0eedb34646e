"""Signing in and out. These paths are at the root, since a cookie's scope is the folder of the path that sets it.

That confines the cookie to whatever prefix a proxy adds.
"""

import re
from typing import Annotated
from urllib.parse import parse_qs

from fastapi import APIRouter, Query, Request
from starlette.responses import Response

from app.api.access import NO_KEY, Access, Role, refuse_other_sites
from app.api.dependencies import ServiceDep
from app.api.sessions import COOKIE, SESSION_SECONDS
from app.api.site.frame import redirect, render, to_sign_in
from app.errors import TooLarge

router = APIRouter()
LARGEST_FORM = 2**14  # Bytes. Anyone may send one.
# A report is drawn without knowing who asks, so this tells its script to offer a sign-out. It grants nothing.
HINT_COOKIE = "oddsmith_signed_in"
WRONG_KEY = "That is not a key of this service. Check that all of it was copied."
WEAK_KEY = "That is a predict key, which can only score. This page needs an admin key."
# A path below the root, with any query. It can name no scheme, host or parent folder.
_OWN_PAGE = re.compile(r"([\w-]+(/[\w-]+)*(\.json)?)?(\?[!-~]*)?", re.ASCII)
_SCORING_PAGE = re.compile(r"site/models/[^/?]+/versions/[^/?]+/score(\?.*)?")
NextPage = Annotated[str, Query(alias="next")]


def _own(page: str) -> str:
    return page if _OWN_PAGE.fullmatch(page) else ""


def _takes_predict_key(page: str) -> bool:
    return _SCORING_PAGE.fullmatch(_own(page)) is not None


async def _form(request: Request, page: str, refusal: str | None = None) -> Response:
    context = {"next_page": _own(page), "takes_predict_key": _takes_predict_key(page), "refusal": refusal}
    return await render(request, "sign_in.html", status=403 if refusal else 200, **context)


async def _posted_key(request: Request) -> bytes:
    body = b""
    async for piece in request.stream():
        body += piece
        if len(body) > LARGEST_FORM:
            raise TooLarge(f"The body of this request is at most {LARGEST_FORM:,} bytes.")
    return parse_qs(body.decode(errors="replace")).get("key", [""])[0].strip().encode()


def _set_cookies(request: Request, response: Response, token: str, seconds: int) -> None:
    """They are `lax`, so that a link to a report opens from a message."""
    over_tls = request.headers.get("origin", "").startswith("https:")  # The browser's side of any proxy.
    response.set_cookie(COOKIE, token, seconds, path=None, secure=over_tls, httponly=True, samesite="lax")
    response.set_cookie(HINT_COOKIE, "1", seconds, path=None, secure=over_tls, samesite="lax")


@router.get("/sign-in", dependencies=[NO_KEY])
async def sign_in_page(request: Request, next_page: NextPage = "") -> Response:
    if not request.app.state.access.has_keys:
        return redirect(request.scope, _own(next_page))
    return await _form(request, next_page)


@router.post("/sign-in", dependencies=[NO_KEY])
async def sign_in(request: Request, service: ServiceDep, next_page: NextPage = "") -> Response:
    refuse_other_sites(dict(request.scope["headers"]))
    access: Access = request.app.state.access
    key = await _posted_key(request)
    role = access.role_of(key)
    if role is None:
        return await _form(request, next_page, WRONG_KEY)
    if role is Role.PREDICT and not _takes_predict_key(next_page):
        return await _form(request, next_page, WEAK_KEY)
    response = redirect(request.scope, _own(next_page))
    _set_cookies(request, response, await service.sessions.start(key), SESSION_SECONDS)
    return response


@router.post("/sign-out", dependencies=[NO_KEY])
async def sign_out(request: Request, service: ServiceDep, next_page: NextPage = "") -> Response:
    headers = dict(request.scope["headers"])
    refuse_other_sites(headers)
    await service.sessions.end(headers)
    response = to_sign_in(request.scope, _own(next_page))
    _set_cookies(request, response, "", 0)
    return response
