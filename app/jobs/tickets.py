"""Tickets: the record of a job, or of a request with an idempotency key.

A ticket is closed in the transaction that makes its change, so a crash cannot leave one without the other. Its server
keeps renewing it, and one that is not renewed belongs to a server that died.
"""

import time
from collections.abc import Mapping
from typing import Literal, NamedTuple, TypeVar

from sqlalchemy import ColumnElement, Connection, delete, select, update

from app.errors import Busy, Conflict, Interrupted, NotFound
from app.jobs.idempotency import IdempotencyKey
from app.registry.database import insert_if_absent
from app.registry.tables import tickets
from app.schema import Schema

S = TypeVar("S", bound=Schema)
State = Literal["queued", "running", "succeeded", "failed"]
ALIVE_SECONDS = 8
KEY_SECONDS = 24 * 3600
JOB_SECONDS = 7 * 24 * 3600
OPEN_STATES = ("queued", "running")
_OPEN = tickets.c.state.in_(OPEN_STATES)


class StoredTicket(NamedTuple):
    """A ticket as the registry has it."""

    id: str
    fingerprint: str | None
    is_job: bool
    state: State
    stage: str | None
    created_at: float
    alive_until: float
    answer: bytes | None  # The result as JSON, or the problem.

    @property
    def is_abandoned(self) -> bool:
        return self.state in OPEN_STATES and self.alive_until < time.time()

    def answer_as(self, schema: type[S]) -> S:
        assert self.answer is not None
        return schema.model_validate_json(self.answer)


def _find(connection: Connection, which: ColumnElement[bool]) -> StoredTicket | None:
    row = connection.execute(select(*(tickets.c[name] for name in StoredTicket._fields)).where(which)).first()
    return None if row is None else StoredTicket(*row)


def _fail_abandoned(connection: Connection, which: ColumnElement[bool]) -> None:
    connection.execute(
        update(tickets).where(which, _OPEN, tickets.c.alive_until < time.time()).values(state="failed", key=None)
    )


def open_ticket(
    connection: Connection, ticket: str, idempotency: IdempotencyKey | None, now: float, *, is_job: bool
) -> StoredTicket | None:
    """None if the ticket is opened; or else the earlier one with this key, whose answer stands."""
    key, fingerprint = idempotency or (None, None)
    connection.execute(delete(tickets).where(tickets.c.created_at < now - KEY_SECONDS, ~tickets.c.is_job))
    connection.execute(delete(tickets).where(tickets.c.created_at < now - JOB_SECONDS))
    if key is not None:
        _fail_abandoned(connection, tickets.c.key == key)
        connection.execute(
            update(tickets).where(tickets.c.key == key, tickets.c.created_at < now - KEY_SECONDS).values(key=None)
        )
    row = {"id": ticket, "key": key, "fingerprint": fingerprint, "is_job": is_job, "state": "queued"}
    if insert_if_absent(connection, tickets, **row, created_at=now, alive_until=time.time() + ALIVE_SECONDS):
        return None
    earlier = _find(connection, tickets.c.key == key)
    if earlier is not None and earlier.fingerprint != fingerprint:
        raise Conflict("This Idempotency-Key was used with other data or options. Send a new key.")
    if earlier is None or not (earlier.is_job or earlier.state == "succeeded"):
        raise Busy("The first request with this Idempotency-Key is still running. Retry for its answer.")
    return earlier


def renew(connection: Connection, stages: Mapping[str, str | None]) -> None:
    for ticket, stage in stages.items():
        values = {"alive_until": time.time() + ALIVE_SECONDS, "stage": stage, "state": "running" if stage else "queued"}
        connection.execute(update(tickets).where(tickets.c.id == ticket, _OPEN).values(values))


def succeed(connection: Connection, ticket: str, answer: bytes) -> None:
    values = {"state": "succeeded", "stage": None, "answer": answer}
    if not connection.execute(update(tickets).where(tickets.c.id == ticket, _OPEN).values(values)).rowcount:
        raise Interrupted(
            "This work lost touch with the database and was given up, so nothing was stored. Send it again."
        )


def fail(connection: Connection, ticket: str, problem: bytes) -> None:
    """A failure frees the key."""
    connection.execute(
        update(tickets).where(tickets.c.id == ticket, _OPEN).values(state="failed", key=None, answer=problem)
    )


def find_job(connection: Connection, ticket: str) -> StoredTicket:
    row = _find(connection, (tickets.c.id == ticket) & tickets.c.is_job)
    if row is None:
        raise NotFound("There is no such job. Jobs are kept for seven days.")
    return row


def settle_job(connection: Connection, ticket: str) -> StoredTicket:
    """The job, which is first marked as failed if its server has died."""
    _fail_abandoned(connection, tickets.c.id == ticket)
    return find_job(connection, ticket)
