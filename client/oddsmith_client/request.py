"""A request, before any attempt to send it."""

import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode

from oddsmith_client.bodies import JSON, Body
from oddsmith_client.errors import invalid_option
from oddsmith_client.query import Pairs, option_pairs
from oddsmith_client.retries import Effect

LONGEST_QUERY = 4000  # Proxies refuse a line of 8 KiB.


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    options: Mapping[str, Any] = field(default_factory=dict)
    body: Body | None = None
    effect: Effect = Effect.NONE
    accept: str = JSON
    headers: Mapping[str, str] = field(default_factory=dict)

    def query_and_body(self) -> tuple[Pairs, Body | None]:
        """Options that are too many for a query go in a form, with the table."""
        pairs = option_pairs(self.options)
        if self.body is not None and len(urlencode(pairs)) > LONGEST_QUERY:
            return [], self.body.in_form(pairs)
        return pairs, self.body


def once(idempotency_key: str | None) -> dict[str, str]:
    """The header by which the service knows every attempt for one request."""
    key = uuid.uuid4().hex if idempotency_key is None else str(idempotency_key)
    if not (key.isascii() and key.isprintable() and key == key.strip()):
        raise invalid_option("`idempotency_key` must be printable ASCII, with no space at either end.")
    return {"Idempotency-Key": key}


def once_as_job(idempotency_key: str | None) -> dict[str, str]:
    return once(idempotency_key) | {"Prefer": "respond-async"}
