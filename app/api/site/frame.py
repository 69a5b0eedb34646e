"""What every page of the site shares: its way back to the root, and its headers."""

import asyncio
from typing import Any, TypeVar
from urllib.parse import urlencode

from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.types import Scope

from app.api.access import SIGNED_IN
from app.api.paths import route_path
from app.options import parse_options
from app.schema import Schema
from app.views import pages

S = TypeVar("S", bound=Schema)

# Scripts are the service's own files, and talk only to it. No other site may frame a page to steer its clicks.
SITE_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'self'; connect-src 'self'; img-src data:; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
SITE_HEADERS = {"Content-Security-Policy": SITE_POLICY, "Cache-Control": "no-store", "Referrer-Policy": "same-origin"}


def root_of(scope: Scope) -> str:
    """The service's root, relative to this request. Links made from it work under any prefix that a proxy adds."""
    depth: int = scope["raw_path"].count(b"/") - scope.get("root_path", "").count("/") - 1
    return "../" * depth or "./"


def filled_in(request: Request, schema: type[Schema]) -> dict[str, str]:
    """A form sends its empty fields too, and a link may gain parameters on its way. Neither is an option."""
    return {name: text for name, text in request.query_params.items() if text and name in schema.model_fields}


def options_of(request: Request, schema: type[S], **defaults: object) -> S:
    texts = {name: str(value) for name, value in defaults.items()} | filled_in(request, schema)
    return parse_options(schema, texts.items())


def redirect(scope: Scope, page: str) -> Response:
    """To a page such as `site/train`."""
    return RedirectResponse(root_of(scope) + page, 303, SITE_HEADERS)


def to_sign_in(scope: Scope, next_page: str) -> Response:
    return redirect(scope, f"sign-in?{urlencode({'next': next_page}, safe='/')}" if next_page else "sign-in")


async def render(request: Request, template: str, /, *, status: int = 200, **context: Any) -> Response:
    """A page from `views/templates/site`. Its template also gets `root`, `path` and the `role` of any session."""
    scope, role = request.scope, request.scope.get(SIGNED_IN)
    frame = {"root": root_of(scope), "path": route_path(scope), "role": role and role.value}
    html = await asyncio.to_thread(pages.site_page, template, frame | context)
    return HTMLResponse(html, status, SITE_HEADERS)
