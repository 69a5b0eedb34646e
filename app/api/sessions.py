"""A browser's session. Its cookie is a random token, and the registry keeps a digest of that with the key.

So the key is in no cookie, a sign-out ends every copy of the cookie, and withdrawing a key ends all of its sessions.
"""

import hmac
import re
import secrets

from starlette.types import Scope

from app.api.access import SIGNED_IN, Access, Headers, Role
from app.registry import sessions
from app.registry.database import AsyncDatabase

COOKIE = "oddsmith_session"
SESSION_SECONDS = 12 * 3600
MOST_TOKENS = 4  # A browser sends several where one host has services under nested prefixes.
_TOKEN = re.compile(rb"(?:^|;)\s*%b=([0-9a-f]{64})" % COOKIE.encode())


def _digest(token: bytes, key: bytes) -> str:
    return hmac.new(token, key, "sha256").hexdigest()


class Sessions:
    def __init__(self, access: Access, database: AsyncDatabase) -> None:
        self._access, self._database = access, database

    def _digests(self, headers: Headers) -> dict[str, Role]:
        """What the registry would hold, for each key. A key that is listed as both kinds is an admin key."""
        tokens = _TOKEN.findall(headers.get(b"cookie", b""))[:MOST_TOKENS]
        return {_digest(token, key): role for token in tokens for key, role in reversed(self._access.roles)}

    async def start(self, key: bytes) -> str:
        """Gives the cookie's value."""
        token = secrets.token_hex(32)
        await self._database.write(sessions.start, _digest(token.encode(), key), SESSION_SECONDS)
        return token

    async def recognise(self, scope: Scope, headers: Headers) -> None:
        """Marks the request if it is signed in. One with a Bearer key, as from /docs, is judged by that key alone."""
        if headers.get(b"authorization", b"").lower().startswith(b"bearer"):
            return
        digests = self._digests(headers)
        if not digests:
            return
        digest = await self._database.read(sessions.open_one, digests)
        if digest is not None:
            scope[SIGNED_IN] = digests[digest]

    async def end(self, headers: Headers) -> None:
        if digests := self._digests(headers):
            await self._database.write(sessions.end, digests)
