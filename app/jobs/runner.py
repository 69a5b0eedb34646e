"""Making a change once, however often it is retried, and finishing it after its request has been answered."""

import asyncio
import time
import uuid
from collections.abc import Awaitable, Callable
from contextlib import suppress
from types import TracebackType
from typing import Concatenate, ParamSpec, Self, TypeVar

from sqlalchemy import Connection

from app import logs
from app.errors import Internal, OddsmithError, Unavailable
from app.jobs import tickets
from app.jobs.erasing import Eraser
from app.jobs.idempotency import IdempotencyKey
from app.jobs.schemas import Job
from app.problems import problem_of
from app.registry.cache import outlast_leases
from app.registry.database import AsyncDatabase
from app.registry.names import PRODUCTION
from app.registry.records import NewVersion, StoredVersion
from app.registry.summary import Version
from app.registry.versions import add_version
from app.schema import Schema
from app.tables.upload import Upload

P = ParamSpec("P")
S = TypeVar("S", bound=Schema)
RENEWAL_SECONDS = 0.5


def _add_version(connection: Connection, new: NewVersion) -> Version:
    return StoredVersion(add_version(connection, new), new.fingerprint, new.summary).as_version()


def _may_replace_production(version: Version) -> bool:
    """Even if `production` did not exist before a later version, its deletion may be a moment old."""
    return PRODUCTION in version.aliases and version.version > 1


class Ticket:
    """One change. It is recorded only for a job or a request with a key. As a context, it records a failure."""

    def __init__(self, database: AsyncDatabase, stages: dict[str, str | None], *, is_job: bool) -> None:
        self._database, self._stages, self.is_job = database, stages, is_job
        self.id, self.created_at = uuid.uuid4().hex, time.time()
        self.earlier: tickets.StoredTicket | None = None  # If the request is a retry: the first one's ticket.

    @property
    def _is_recorded(self) -> bool:
        return self.id in self._stages

    def report(self, stage: str) -> None:
        if self._is_recorded:
            self._stages[self.id] = stage

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, _: object, error: BaseException | None, __: TracebackType | None) -> None:
        if error is None or not self._is_recorded:
            return
        shown = error if isinstance(error, OddsmithError) else Internal("The service failed on this request.")
        try:
            with suppress(Unavailable):  # Then the ticket runs out by itself.
                await self._database.write(tickets.fail, self.id, problem_of(shown).model_dump_json().encode())
        finally:
            del self._stages[self.id]

    async def commit(self, change: Callable[Concatenate[Connection, P], S], *args: P.args, **kwargs: P.kwargs) -> S:
        """Make the change and close the ticket, in one transaction."""

        def change_and_close(connection: Connection) -> S:
            answer = change(connection, *args, **kwargs)
            if self._is_recorded:
                tickets.succeed(connection, self.id, answer.model_dump_json().encode())
            return answer

        self.report("storing")
        answer = await self._database.write(change_and_close)
        self._stages.pop(self.id, None)
        return answer

    async def store(self, new: NewVersion) -> Version:
        version = await self.commit(_add_version, new)
        if _may_replace_production(version):
            await outlast_leases()
        return version


class Jobs:
    """This server's open tickets, the jobs that it has accepted, and its deletions."""

    def __init__(self, database: AsyncDatabase) -> None:
        self._database = database
        self._stages: dict[str, str | None] = {}  # By ticket; None while one is queued.
        self._running: set[asyncio.Task[None]] = set()
        self._renewing = asyncio.create_task(self._renew_tickets())
        self.eraser = Eraser(database)

    async def _renew_tickets(self) -> None:
        while True:
            await asyncio.sleep(RENEWAL_SECONDS)
            if self._stages:
                with suppress(Unavailable):
                    await self._database.write(tickets.renew, self._stages.copy())

    async def open_ticket(self, key: IdempotencyKey | None, *, is_job: bool = False) -> Ticket:
        ticket = Ticket(self._database, self._stages, is_job=is_job)
        if key is None and not is_job:
            return ticket
        ticket.earlier = await self._database.write(
            tickets.open_ticket, ticket.id, key, ticket.created_at, is_job=is_job
        )
        if ticket.earlier is None:
            self._stages[ticket.id] = None
        elif not ticket.earlier.is_job:
            await outlast_leases()  # The first request may still be waiting for the same.
        return ticket

    def accept(self, ticket: Ticket, training: Awaitable[NewVersion], upload: Upload) -> Job:
        """Store the version when its training ends. The job takes over the request's upload."""
        upload.belongs_to_job = True
        task = asyncio.create_task(self._finish(ticket, training, upload))
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        return Job.accepted(ticket.id, ticket.created_at)

    async def _finish(self, ticket: Ticket, training: Awaitable[NewVersion], upload: Upload) -> None:
        try:
            async with ticket:
                await ticket.store(await training)
            logs.log("job", state="succeeded")
        except OddsmithError as error:
            logs.log("job", state="failed", code=error.code)
        except Exception as error:
            logs.log_crash(error)
        finally:
            upload.discard()

    async def find(self, job_id: str) -> Job:
        stored = await self._database.read(tickets.find_job, job_id)
        if stored.is_abandoned:
            stored = await self._database.write(tickets.settle_job, job_id)
        job = await asyncio.to_thread(Job.of, stored)
        if job.result is not None and _may_replace_production(job.result):
            await outlast_leases()  # Success is the answer to a promotion, and may have been committed just now.
        return job

    async def close(self) -> None:
        """Jobs that were accepted finish first."""
        await asyncio.gather(*self._running, return_exceptions=True)
        self._renewing.cancel()
        self.eraser.close()
