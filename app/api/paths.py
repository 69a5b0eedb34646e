"""A request's address, as the routes see it."""

from starlette.types import Scope


def route_path(scope: Scope) -> str:
    path: str = scope["path"].removeprefix(scope.get("root_path", ""))
    return path
