"""Errors as RFC 9457 problems. This is the only place that gives them statuses."""

from http import HTTPStatus

from app import errors, logs
from app.errors import CellError, OddsmithError
from app.schema import Schema, omitted

_STATUSES: dict[type[OddsmithError], int] = {
    errors.UnreadableBody: 400,
    errors.Unauthorized: 401,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    errors.MethodNotAllowed: 405,
    errors.Conflict: 409,
    errors.TooLarge: 413,
    errors.UnsupportedEncoding: 415,
    errors.Internal: 500,
    errors.Busy: 503,
    errors.Unavailable: 503,
    errors.Interrupted: 503,
}


class Problem(Schema):
    """What went wrong."""

    type: str
    """Always `about:blank`; go by `code`."""
    title: str
    """The status, in words."""
    status: int
    """The HTTP status."""
    code: str
    """A stable name for the kind of error."""
    detail: str
    """The cause, and what settles it."""
    request_id: str | None
    """Finds this request in the logs."""
    errors: list[CellError] | None = omitted()
    """The first 100 faulty cells."""


class ProtocolError(Schema):
    """An error of the Open Inference Protocol."""

    error: str
    """The cause, and what settles it."""


def status_of(kind: type[OddsmithError]) -> int:
    return next((status for base, status in _STATUSES.items() if issubclass(kind, base)), 422)


def protocol_status(status: int) -> int:
    """The Open Inference Protocol has no 422."""
    return 400 if status == 422 else status


def problem_of(error: OddsmithError) -> Problem:
    status = status_of(type(error))
    return Problem(
        type="about:blank",
        title=HTTPStatus(status).phrase,
        status=status,
        code=error.code,
        detail=error.detail.encode(errors="replace").decode(),
        request_id=logs.request_id.get(),
        errors=list(error.errors) or None,
    )
