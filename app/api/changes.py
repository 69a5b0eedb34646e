"""Changes to the registry, made at once or as a job."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from typing import Any

from sqlalchemy import Connection

from app import logs
from app.api.exchange import Exchange, is_small_json
from app.api.jobs import accepted_job
from app.api.receiving import discard
from app.api.retries import Change, Ticket
from app.api.service import Service
from app.errors import OddsmithError
from app.registry.names import NAME_PATTERN
from app.registry.production import production_of
from app.registry.records import NewVersion, version_document
from app.registry.tickets import Receipt
from app.registry.versions import add_version
from app.schema import Schema
from app.workflows import tasks
from app.workflows.upload import Upload

_RESPOND_ASYNC = re.compile(r"(^|,)\s*respond-async", re.IGNORECASE)


async def change(call: Exchange, work: Callable[[Connection], Schema | None]) -> Receipt:
    """Move or delete something. It answers once no replica can still serve what was there."""

    def made(connection: Connection) -> tuple[Receipt, bool]:
        answer = work(connection)
        return Receipt(204, b"") if answer is None else Receipt(200, answer.model_dump_json().encode()), True

    async def prepared() -> Change:
        return made

    ticket = Ticket(call.service)
    return await ticket.open(call, is_job=False) or await ticket.complete(prepared())


def _storing(new: NewVersion) -> Change:
    def store(connection: Connection) -> tuple[Receipt, bool]:
        identity, replaces = add_version(connection, new)
        location = f"/models/{identity.model}/versions/{identity.version}"
        return Receipt(201, version_document(identity, new.summary), location), replaces

    return store


async def make_version(
    call: Exchange, task: Callable[..., NewVersion], arguments: Callable[[], Awaitable[tuple[Any, ...]]]
) -> Receipt:
    """Run a task that makes a version, and store it. The arguments are not fetched for a request that is a retry."""

    async def prepared() -> Change:
        return _storing(await call.run(task, *await arguments()))

    ticket = Ticket(call.service)
    return await ticket.open(call, is_job=False) or await ticket.complete(prepared())


async def _model_to_train(call: Exchange, upload: Upload) -> str:
    """The name that the options give, or nothing. The worker checks it with the other options."""
    name: Any = dict(upload.pairs).get("model")
    if name is None:
        given = upload.body_options() if is_small_json(upload) else await call.run(Upload.body_options, upload)
        name = given.get("model")
    return name.lower() if isinstance(name, str) and re.fullmatch(NAME_PATTERN, name) else ""


async def train_version(call: Exchange, upload: Upload) -> Receipt:
    """Train and store a version, as a job if the client prefers."""
    name = await _model_to_train(call, upload)
    ticket, is_job = Ticket(call.service), _RESPOND_ASYNC.search(call.header(b"prefer")) is not None
    if earlier := await ticket.open(call, is_job=is_job):
        return earlier
    queued = asyncio.Event()

    async def prepared() -> Change:
        production = await call.service.read(lambda connection: production_of(connection, name))
        work = call.service.pool.run(
            tasks.train, upload, production, training=True, queued=queued.set, report=ticket.report
        )
        return _storing(await (work if is_job else call.while_connected(work)))

    if not is_job:
        return await ticket.complete(prepared())
    call.upload = None  # The job outlives the request, and takes over its file.
    await _start_job(call.service, ticket.complete(prepared()), upload, queued)
    return accepted_job(ticket.id, ticket.created_at)


async def _start_job(service: Service, work: Awaitable[Receipt], upload: Upload, queued: asyncio.Event) -> None:
    """Return once the work has its place in the queue. An error before that, such as `busy`, is the request's own."""
    refusals: list[Exception] = []

    async def job() -> None:
        try:
            await work
            logs.log("job", state="succeeded")
        except Exception as error:
            if not queued.is_set():
                refusals.append(error)
            elif isinstance(error, OddsmithError):
                logs.log("job", state="failed", code=error.code)
            else:
                logs.log_crash(error)
        finally:
            queued.set()
            discard(upload)

    service.start_job(job())
    await queued.wait()
    if refusals:
        raise refusals[0]
