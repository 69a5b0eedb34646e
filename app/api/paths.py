"""A request's address, as the routes see it."""

import re

from starlette.types import Scope

# What mail, chat and advertising tools add to a link.
_TRACKING = re.compile(
    rb"(utm|mc|mtm|pk|hsa|vero|oly|gad)_\w+|\w*clid|[gw]braid|_ga|_gl|_hs\w+|__hs\w+|mkt_tok|igshid|srsltid|trk|ref"
)


def route_path(scope: Scope) -> str:
    path: str = scope["path"].removeprefix(scope.get("root_path", ""))
    return path


def without_tracking(query: bytes) -> bytes:
    return b"&".join(pair for pair in query.split(b"&") if not _TRACKING.fullmatch(pair.partition(b"=")[0]))
