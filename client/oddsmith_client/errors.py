"""Failures, as exceptions with the service's `code`."""

from collections.abc import Sequence

import httpx
from pydantic import ValidationError

from oddsmith_client.display import printable
from oddsmith_client.schemas import CellError, Problem

CELLS_SHOWN = 5


class OddsmithError(Exception):
    """A call failed. Branch on `code`; `detail` gives the cause and the remedy."""

    def __init__(
        self,
        code: str,
        detail: str,
        *,
        status: int | None = None,
        cells: Sequence[CellError] = (),
        request_id: str | None = None,
    ) -> None:
        super().__init__(code, detail)
        self.code, self.detail, self.status = code, detail, status
        self.cells = list(cells)
        """The first 100 faulty cells. Each `row` is a position from 0, as `iloc` takes."""
        self.request_id = request_id
        """Finds the request in the service's logs."""
        self.may_have_run = False
        """Whether the service may have made the change, although no answer said so."""

    def __str__(self) -> str:
        lines = [f"{self.code}: {self.detail}"]
        lines += [f"  row {cell.row}, column {cell.column!r}: {cell.message}" for cell in self.cells[:CELLS_SHOWN]]
        if len(self.cells) > CELLS_SHOWN:
            lines.append("  More are in `cells`.")
        if self.may_have_run:
            lines.append("The service may have carried out this request. Check before you send it again.")
        return "\n".join(map(printable, lines))


class InvalidOption(OddsmithError):
    """An option is unknown, has a wrong value, or has no effect."""


class InvalidRows(OddsmithError):
    """Some cells cannot be read. They are in `cells`."""


class NotFound(OddsmithError):
    """There is no such model, version, alias, log or job."""


class Conflict(OddsmithError):
    """The change does not fit the state that the service is in."""


class Unauthorized(OddsmithError):
    """The key is missing or wrong (`unauthorized`), or too weak a kind (`forbidden`)."""


class Unavailable(OddsmithError):
    """The service cannot do it now: `busy`, `unavailable` or `interrupted`."""


class ConnectionFailed(OddsmithError):
    """No answer came: `connection_failed`."""


class UnexpectedAnswer(OddsmithError):
    """What answered was not Oddsmith, or not in a form that this client knows: `unexpected_answer`."""


class NotLoggedWarning(UserWarning):
    """The scores are good, but the model's log did not take them."""


KINDS: dict[str, type[OddsmithError]] = {
    "invalid_option": InvalidOption,
    "invalid_rows": InvalidRows,
    "not_found": NotFound,
    "conflict": Conflict,
    "unauthorized": Unauthorized,
    "forbidden": Unauthorized,
    "busy": Unavailable,
    "unavailable": Unavailable,
    "interrupted": Unavailable,
}


def invalid_option(detail: str) -> InvalidOption:
    """For what the client refuses before it sends anything."""
    return InvalidOption("invalid_option", detail)


def error_of_problem(problem: Problem) -> OddsmithError:
    kind = KINDS.get(problem.code, OddsmithError)
    cells = problem.errors or ()
    return kind(problem.code, problem.detail, status=problem.status, cells=cells, request_id=problem.request_id)


def unexpected_answer(response: httpx.Response, remark: str) -> UnexpectedAnswer:
    detail = f"{response.url.netloc.decode()} answered {response.status_code} {response.reason_phrase}, {remark}"
    return UnexpectedAnswer("unexpected_answer", detail, status=response.status_code)


def error_of_response(response: httpx.Response) -> OddsmithError:
    try:
        return error_of_problem(Problem.model_validate_json(response.content))
    except ValidationError:
        return unexpected_answer(response, "which is no answer of Oddsmith's. Check the URL, and any proxy.")
