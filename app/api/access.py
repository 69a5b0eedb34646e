"""Who may do what. Each route names one of the rules at the end of this file, or the application will not start."""

import base64
import ipaddress
import re
from enum import Enum
from functools import lru_cache
from hmac import compare_digest

from fastapi import Depends, Request
from starlette.types import Scope

from app.errors import Forbidden, Unauthorized
from app.settings import Settings

Headers = dict[bytes, bytes]

SAFE_METHODS = frozenset({"GET", "HEAD", "OPTIONS"})
SIGNED_IN = "oddsmith.signed_in"  # In the scope of a request with a session: the role of its key.


class Role(Enum):
    PREDICT = "predict"
    ADMIN = "admin"


def _presented(authorization: bytes) -> bytes:
    scheme, _, credentials = authorization.partition(b" ")
    if scheme.lower() == b"bearer":
        return credentials.strip()
    try:
        return base64.b64decode(credentials).partition(b":")[2] if scheme.lower() == b"basic" else b""
    except ValueError:
        return b""


@lru_cache(maxsize=64)
def _is_loopback(address: str) -> bool:
    try:
        parsed = ipaddress.ip_address(address)
    except ValueError:
        return False
    return (getattr(parsed, "ipv4_mapped", None) or parsed).is_loopback


@lru_cache(maxsize=64)
def _names_loopback(host: bytes) -> bool:
    """A page whose own name resolves to 127.0.0.1 still sends that name, which is how DNS rebinding is stopped."""
    name = re.sub(r":[0-9]*$", "", host.decode("latin-1").lower()).strip("[]").rstrip(".")
    return name == "localhost" or name.endswith(".localhost") or _is_loopback(name)


def refuse_other_sites(headers: Headers) -> None:
    if (site := headers.get(b"sec-fetch-site")) is not None:
        is_own = site in (b"same-origin", b"none")
    else:
        origin = headers.get(b"origin")
        is_own = origin is None or origin.partition(b"://")[2].lower() == headers.get(b"host", b"").lower()
    if not is_own:
        raise Forbidden("A web page from another host may not send this request.")


class Access:
    def __init__(self, settings: Settings) -> None:
        self.roles = [(key.encode(), Role.ADMIN) for key in settings.admin_keys]
        self.roles += [(key.encode(), Role.PREDICT) for key in settings.predict_keys]
        self.has_keys = bool(self.roles)

    def check(self, needed: Role, scope: Scope, headers: Headers) -> None:
        if self.has_keys:
            role = scope.get(SIGNED_IN) or self.role_of(_presented(headers.get(b"authorization", b"")))
            if role is None:
                raise Unauthorized(
                    "Send a valid key, as `Authorization: Bearer KEY` or as the password of Basic authentication."
                )
            if role is not needed and role is not Role.ADMIN:
                raise Forbidden("A predict key reaches scoring and schemas only. This needs an admin key.")
        elif (
            not _is_loopback((scope.get("client") or ("",))[0])
            or not _names_loopback(headers.get(b"host", b""))
            or b"forwarded" in headers
            or b"\nx-forwarded-" in b"\n" + b"\n".join(headers)
        ):
            raise Forbidden("Without keys, only this machine is answered, at localhost. Set ODDSMITH_ADMIN_KEYS.")
        if scope["method"] not in SAFE_METHODS:
            refuse_other_sites(headers)

    def role_of(self, key: bytes) -> Role | None:
        for known, role in self.roles:
            if compare_digest(key, known):
                return role
        return None


async def _admin_key(request: Request) -> None:
    request.app.state.access.check(Role.ADMIN, request.scope, dict(request.scope["headers"]))


async def _predict_key(request: Request) -> None:
    request.app.state.access.check(Role.PREDICT, request.scope, dict(request.scope["headers"]))


async def _no_key() -> None:
    """For the probes, which an orchestrator calls from another machine, for signing in and out, and scripts."""


ADMIN_KEY = Depends(_admin_key)
PREDICT_KEY = Depends(_predict_key)  # An admin key will do as well.
NO_KEY = Depends(_no_key)
ACCESS_RULES = (ADMIN_KEY, PREDICT_KEY, NO_KEY)
