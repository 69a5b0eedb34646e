"""The Python client of Oddsmith. The types of its answers are in `oddsmith_client.schemas`."""

from oddsmith_client.answer import records
from oddsmith_client.async_client import AsyncClient
from oddsmith_client.client import Client
from oddsmith_client.errors import (
    Conflict,
    ConnectionFailed,
    InvalidOption,
    InvalidRows,
    NotFound,
    NotLoggedWarning,
    OddsmithError,
    Unauthorized,
    Unavailable,
    UnexpectedAnswer,
)
from oddsmith_client.progress import Progress

__all__ = [
    "AsyncClient",
    "Client",
    "Conflict",
    "ConnectionFailed",
    "InvalidOption",
    "InvalidRows",
    "NotFound",
    "NotLoggedWarning",
    "OddsmithError",
    "Progress",
    "Unauthorized",
    "Unavailable",
    "UnexpectedAnswer",
    "records",
]
