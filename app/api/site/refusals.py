"""An error as a page for a person, and as a problem for a program or a page's script."""

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Scope

from app.api.paths import route_path
from app.api.responses import error_response
from app.api.site.frame import render, to_sign_in
from app.errors import OddsmithError, Unauthorized
from app.problems import problem_of


def _is_navigation(request: Request) -> bool:
    """Java asks for text/html by default, and programs that want a report do too. Only browsers add XHTML."""
    return "application/xhtml+xml" in request.headers.get("accept", "")


def _is_script(request: Request) -> bool:
    """Over plain HTTP, a browser sends only the second of these."""
    return "sec-fetch-site" in request.headers or "referer" in request.headers


def _page_to_return_to(request: Request) -> str:
    if request.method != "GET":
        return ""
    query = request.scope["query_string"].decode("latin-1")
    return route_path(request.scope)[1:] + (f"?{query}" if query else "")


async def refusal(error: OddsmithError, scope: Scope) -> Response:
    request, response = Request(scope), error_response(error, route_path(scope))
    if not _is_navigation(request):
        if isinstance(error, Unauthorized) and _is_script(request):
            # Offered Basic, a browser would open its own box, and then keep a key that no sign-out can remove.
            response.headers["WWW-Authenticate"] = 'Bearer realm="Oddsmith"'
        return response
    if isinstance(error, Unauthorized):
        return to_sign_in(scope, _page_to_return_to(request))
    problem = problem_of(error)
    page = await render(request, "error.html", status=problem.status, problem=problem)
    page.headers.update({name: response.headers[name] for name in ("Allow", "Retry-After") if name in response.headers})
    return page
