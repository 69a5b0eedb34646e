"""Jobs, as their callers see them."""

import json
import time
from datetime import UTC, datetime
from typing import Literal

from app.api.problems import Problem, problem_of
from app.api.service import Service
from app.errors import Interrupted
from app.registry import tickets
from app.registry.cache import outlast_leases
from app.registry.tickets import Receipt
from app.schema import Schema
from app.workflows.schemas import Version


class Job(Schema):
    """Work that was accepted with `Prefer: respond-async`."""

    id: str
    """Its id."""
    state: Literal["queued", "running", "succeeded", "failed"]
    """Where it stands."""
    stage: str | None
    """While it runs: reading, fitting, validating, diagnosing, evaluating or storing."""
    created_at: datetime
    """When it was accepted."""
    result: Version | None = None
    """The version, once it has succeeded."""
    error: Problem | None = None
    """The problem, if it has failed; `interrupted` if its server died."""


def _document(
    ticket: str, state: str, created_at: float, stage: str | None = None, answer: bytes | None = None
) -> bytes:
    """The job as JSON. Its result or error is spliced in unparsed."""
    created = datetime.fromtimestamp(created_at, UTC).isoformat()
    head = {"id": ticket, "state": state, "stage": stage if state == "running" else None, "created_at": created}
    if state == "failed" and answer is None:
        died = Interrupted("The server died before this job ended. Send it again.")
        answer = problem_of(died).model_dump_json().encode()
    result, error = (answer if state == end else b"null" for end in ("succeeded", "failed"))
    return b'%s, "result": %s, "error": %s}' % (json.dumps(head).encode()[:-1], result, error)


def accepted_job(ticket: str, created_at: float) -> Receipt:
    """The first answer, which a retry gets too."""
    return Receipt(202, _document(ticket, "queued", created_at), f"/jobs/{ticket}")


async def job_document(service: Service, ticket: str) -> bytes:
    row = await service.read(lambda connection: tickets.find_job(connection, ticket))
    if row.state in ("queued", "running") and row.alive_until < time.time():
        row = await service.write(lambda connection: tickets.find_job(connection, ticket, settle=True))
    if row.state == "succeeded":
        await outlast_leases()  # Success is the answer to a promotion, and may have been committed just now.
    return _document(ticket, row.state, row.created_at, row.stage, row.answer)
