"""What every page of the site shares: its way back to the root, and its headers."""

import asyncio
from typing import Any

from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.types import Scope

from app.api.paths import route_path
from app.views import pages

# Scripts are the service's own files, and talk only to it. No other site may frame a page to steer its clicks.
SITE_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'self'; connect-src 'self'; img-src data:; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
SITE_HEADERS = {"Content-Security-Policy": SITE_POLICY, "Cache-Control": "no-store", "Referrer-Policy": "same-origin"}


def root_of(scope: Scope) -> str:
    """The service's root, relative to this request. Links made from it work under any prefix that a proxy adds."""
    return "../" * (route_path(scope).count("/") - 1) or "./"


async def render(request: Request, template: str, /, *, status: int = 200, **context: Any) -> Response:
    """A page from `views/templates/site`. Its template also gets `root` and `path`."""
    frame = {"root": root_of(request.scope), "path": route_path(request.scope)}
    html = await asyncio.to_thread(pages.site_page, template, frame | context)
    return HTMLResponse(html, status, SITE_HEADERS)
