"""Where the service is, and how to be let in."""

import os
from typing import Any

import httpx

DEFAULT_URL = "http://127.0.0.1:8000"
CONNECT_SECONDS = 10


def http_settings(url: str | None, key: str | None, timeout: float | None, others: dict[str, Any]) -> dict[str, Any]:
    """The keywords of an httpx client."""
    address = httpx.URL(url or os.environ.get("ODDSMITH_URL") or DEFAULT_URL)
    if address.scheme not in ("http", "https") or not address.host:
        raise ValueError(f"The service's URL must begin with http:// or https://, as {DEFAULT_URL} does.")
    key = (os.environ.get("ODDSMITH_KEY", "") if key is None else key).strip()
    if not key.isprintable():  # httpx would refuse it later, in a message that shows it.
        raise ValueError("The key holds a line end or another control character.")
    headers = httpx.Headers({b"Authorization": f"Bearer {key}".encode()} if key else {})
    headers.update(others.get("headers"))
    timeouts = httpx.Timeout(timeout, connect=min(timeout or CONNECT_SECONDS, CONNECT_SECONDS))
    return others | {"base_url": address, "headers": headers, "timeout": timeouts}
