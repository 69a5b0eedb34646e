"""The browsers that are signed in. Every replica sees a sign-in or a sign-out at once."""

import time
from collections.abc import Collection

from sqlalchemy import Connection, delete, insert, select

from app.registry.tables import sessions


def start(connection: Connection, digest: str, seconds: float) -> None:
    now = time.time()
    connection.execute(delete(sessions).where(sessions.c.expires_at <= now))
    connection.execute(insert(sessions), {"digest": digest, "expires_at": now + seconds})


def open_one(connection: Connection, digests: Collection[str]) -> str | None:
    """One of these that has neither ended nor expired."""
    query = select(sessions.c.digest).where(sessions.c.digest.in_(digests), sessions.c.expires_at > time.time())
    digest: str | None = connection.scalar(query.limit(1))
    return digest


def end(connection: Connection, digests: Collection[str]) -> None:
    connection.execute(delete(sessions).where(sessions.c.digest.in_(digests)))
