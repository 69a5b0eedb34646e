"""Changes to the registry: made once however often they are retried, at once or as a job."""

import asyncio
import hashlib
import json
import re
import uuid
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, Literal

from sqlalchemy import Connection, Row

from app import logs
from app.api.exchange import Exchange
from app.api.problems import Problem, problem_of
from app.api.receiving import discard, query_pairs
from app.api.service import Service
from app.errors import Internal, Interrupted, InvalidOption, OddsmithError, Unavailable
from app.registry import tickets
from app.registry.cache import LEASE
from app.registry.records import NewVersion, version_document
from app.registry.tickets import Receipt
from app.registry.versions import add_version
from app.schema import Schema
from app.workflows.schemas import Version

LONGEST_KEY = 255
# Makes the change, and gives its answer and whether replicas may still hold what it replaced.
Change = Callable[[Connection], tuple[Receipt, bool]]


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


def job_document(row: Row[Any] | None, ticket: str) -> bytes:
    """The job as JSON, or a new one without a row. Its result is spliced in unparsed."""
    state = row.state if row else "queued"
    created = datetime.fromtimestamp(row.created_at, UTC) if row else datetime.now(UTC)
    head = {
        "id": ticket,
        "state": state,
        "stage": row.stage if row and state == "running" else None,
        "created_at": created.isoformat(),
    }
    result = row.answer if row and state == "succeeded" else b"null"
    error = b"null"
    if row and state == "failed":
        error = (
            row.answer
            or problem_of(Interrupted("The server died before this job ended. Send it again."))
            .model_dump_json()
            .encode()
        )
    return b'%s, "result": %s, "error": %s}' % (json.dumps(head).encode()[:-1], result, error)


def _fingerprint(call: Exchange) -> str:
    """Of the request's meaning: a form's boundary and the order of different options do not count."""
    upload = call.upload
    pairs = upload.pairs if upload else query_pairs(call.scope["query_string"])
    digest = hashlib.sha256(json.dumps([call.scope["path"], sorted(pairs, key=lambda pair: pair[0])]).encode())
    if upload and isinstance(upload.content, bytes):
        content = upload.content
        with suppress(ValueError, RecursionError):
            content = json.dumps(json.loads(content), sort_keys=True).encode() if len(content) < 2**16 else content
        digest.update(content)
    elif upload and not isinstance(upload.content, bytes):
        with upload.content.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()


class _Ticket:
    """The record of one change, if it needs one."""

    def __init__(self, service: Service) -> None:
        self.service, self.id, self.is_open = service, uuid.uuid4().hex, False

    async def open(self, call: Exchange, *, is_job: bool) -> Receipt | None:
        """The earlier answer, if this request has been made before."""
        key = call.headers.get(b"idempotency-key") if call.scope["method"] == "POST" else None
        if key is not None and not 0 < len(key) <= LONGEST_KEY:
            raise InvalidOption(f"An Idempotency-Key has 1 to {LONGEST_KEY} characters.")
        if key is None and not is_job:
            return None
        hashed = hashlib.sha256(key).hexdigest() if key else None
        fingerprint = await asyncio.to_thread(_fingerprint, call) if key else None
        earlier = await self.service.write(
            lambda c: tickets.open_ticket(c, self.id, hashed, fingerprint, is_job=is_job)
        )
        if earlier is None:
            self.is_open, self.service.stages[self.id] = True, None
            return None
        if earlier.is_job:
            return Receipt(202, job_document(earlier, earlier.id), f"/jobs/{earlier.id}")
        await asyncio.sleep(LEASE)  # The first request may still be waiting out its own.
        return Receipt(earlier.status, earlier.answer, earlier.location)

    def report(self, stage: str) -> None:
        if self.is_open:
            self.service.stages[self.id] = stage

    async def complete(self, prepared: Awaitable[Change]) -> Receipt:
        """Make the change and close the ticket in one transaction."""
        try:
            change = await prepared
            self.report("storing")

            def commit(connection: Connection) -> tuple[Receipt, bool]:
                receipt, replaces = change(connection)
                if self.is_open:
                    tickets.succeed(connection, self.id, receipt)
                return receipt, replaces

            receipt, replaces = await self.service.write(commit)
        except Exception as error:
            if self.is_open:
                shown = error if isinstance(error, OddsmithError) else Internal("The service failed on this request.")
                with suppress(Unavailable):  # Then the ticket runs out by itself.
                    await self.service.write(
                        lambda c: tickets.fail(c, self.id, problem_of(shown).model_dump_json().encode())
                    )
            raise
        finally:
            self.service.stages.pop(self.id, None)
        if replaces:
            await asyncio.sleep(LEASE + 0.005)  # The loop's timers may fire a millisecond early.
        return receipt


async def change(call: Exchange, work: Callable[[Connection], Schema | None]) -> Receipt:
    """Move or delete something. It answers once no replica can still serve what was there."""

    def made(connection: Connection) -> tuple[Receipt, bool]:
        answer = work(connection)
        return Receipt(204, b"") if answer is None else Receipt(200, answer.model_dump_json().encode()), True

    async def prepared() -> Change:
        return made

    ticket = _Ticket(call.service)
    return await ticket.open(call, is_job=False) or await ticket.complete(prepared())


def _storing(new: NewVersion) -> Change:
    def store(connection: Connection) -> tuple[Receipt, bool]:
        identity, replaces = add_version(connection, new)
        location = f"/models/{identity.model}/versions/{identity.version}"
        return Receipt(201, version_document(identity, new.summary), location), replaces

    return store


async def make_version(
    call: Exchange,
    task: Callable[..., NewVersion],
    arguments: Callable[[], Awaitable[tuple[Any, ...]]],
    *,
    training: bool = False,
) -> Receipt:
    """Run a task that makes a version, and store it. The arguments are not fetched for a request that is a retry."""
    service, ticket = call.service, _Ticket(call.service)
    is_job = training and re.search(r"(?i)(^|,)\s*respond-async", call.header(b"prefer")) is not None
    if earlier := await ticket.open(call, is_job=is_job):
        return earlier
    accepted: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    async def prepared() -> Change:
        args = await arguments()

        async def run() -> NewVersion:
            return await service.pool.run(
                task, *args, training=training, queued=lambda: accepted.set_result(None), report=ticket.report
            )

        return _storing(await (run() if is_job else call.while_connected(run())))

    if not is_job:
        return await ticket.complete(prepared())
    upload, call.upload = call.upload, None  # The job outlives the request, and takes over its file.

    async def job() -> None:
        try:
            await ticket.complete(prepared())
        except Exception as error:
            if not accepted.done():
                accepted.set_exception(error)
            elif not isinstance(error, OddsmithError):
                logs.log_crash(error)
        finally:
            if upload is not None:
                discard(upload)

    service.start_job(job())
    await accepted
    return Receipt(202, job_document(None, ticket.id), f"/jobs/{ticket.id}")
