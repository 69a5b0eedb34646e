"""What can go wrong, each kind under a stable code. Only the API knows their HTTP statuses."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from typing import ClassVar, Literal

from app.schema import Schema

CellCode = Literal[
    "missing_column", "missing_value", "not_a_number", "unknown_level", "unknown_outcome", "out_of_domain"
]


class CellError(Schema):
    """A fault in one cell."""

    row: int
    """The data row, counted from 0."""
    column: str
    """The column."""
    code: CellCode
    """The kind of fault."""
    message: str
    """The cause, and what settles it."""


class OddsmithError(Exception):
    """A failure that the caller is told about in plain words."""

    code: ClassVar[str]

    def __init__(self, detail: str, errors: Sequence[CellError] = ()) -> None:
        super().__init__(detail, errors)
        self.detail = detail
        self.errors = errors


class UnreadableBody(OddsmithError):
    code = "unreadable_body"


class Unauthorized(OddsmithError):
    code = "unauthorized"


class Forbidden(OddsmithError):
    code = "forbidden"


class NotFound(OddsmithError):
    code = "not_found"


class MethodNotAllowed(OddsmithError):
    code = "method_not_allowed"

    def __init__(self, allowed: str) -> None:
        super().__init__(f"This path takes only {allowed}.")
        self.allowed = allowed


class Conflict(OddsmithError):
    code = "conflict"


class TooLarge(OddsmithError):
    code = "too_large"


class UnsupportedEncoding(OddsmithError):
    code = "unsupported_encoding"


class InvalidOption(OddsmithError):
    code = "invalid_option"


class UnknownColumn(OddsmithError):
    code = "unknown_column"


class DuplicateColumn(OddsmithError):
    code = "duplicate_column"


class NoRows(OddsmithError):
    code = "no_rows"


class InvalidRows(OddsmithError):
    code = "invalid_rows"


class AmbiguousPositive(OddsmithError):
    code = "ambiguous_positive"


class OneClass(OddsmithError):
    code = "one_class"


class Separated(OddsmithError):
    code = "separation"


class NotConverged(OddsmithError):
    code = "not_converged"


class NotComparable(OddsmithError):
    code = "not_comparable"


class Internal(OddsmithError):
    code = "internal"


class Busy(OddsmithError):
    code = "busy"


class Unavailable(OddsmithError):
    code = "unavailable"


class Interrupted(OddsmithError):
    code = "interrupted"


def quote(value: object) -> str:
    """A caller's value, cut to fit in a message."""
    text = str(value)
    return f"'{text[:57]}...'" if len(text) > 60 else f"'{text}'"


def listing(values: Iterable[object], most: int = 8) -> str:
    """The first few of a caller's values, quoted."""
    items = list(values)
    shown = ", ".join(map(quote, items[:most]))
    return f"{shown} and {len(items) - most:,} more" if len(items) > most else shown


def suggestion(name: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    """A sentence that offers the nearest known name, or nothing if none is near."""
    nearest = get_close_matches(name[:100], list(known), n=1, cutoff=cutoff)
    return f" Did you mean {quote(nearest[0])}?" if nearest else ""
