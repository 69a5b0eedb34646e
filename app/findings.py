"""Things that a caller should know about a result."""

from collections.abc import Iterable
from typing import Literal

from app.schema import Schema


class Finding(Schema):
    """Something to know about the data or the fit, with its remedy."""

    code: str
    """A stable name for the kind of finding."""
    severity: Literal["info", "warning"]
    """`warning` if the result may mislead; `info` for a choice made on the caller's behalf."""
    message: str
    """What was found and what to do about it."""
    columns: list[str]
    """The columns concerned."""


def info(code: str, message: str, columns: Iterable[str] = ()) -> Finding:
    return Finding(code=code, severity="info", message=message, columns=list(dict.fromkeys(columns)))


def warning(code: str, message: str, columns: Iterable[str] = ()) -> Finding:
    return Finding(code=code, severity="warning", message=message, columns=list(dict.fromkeys(columns)))


def plural(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}" + ("" if count == 1 else "s")
