"""Making a change once, however often its request is retried."""

import asyncio
import hashlib
import json
import time
import uuid
from collections.abc import Awaitable, Callable
from contextlib import suppress

from sqlalchemy import Connection

from app.api.exchange import SMALL_JSON, Exchange
from app.api.jobs import accepted_job
from app.api.problems import problem_of
from app.api.service import Service
from app.errors import Internal, InvalidOption, OddsmithError, Unavailable
from app.registry import tickets
from app.registry.cache import outlast_leases
from app.registry.tickets import Receipt
from app.workflows.upload import Upload

LONGEST_KEY = 255
# Makes the change, and gives its answer and whether replicas may still hold what it replaced.
Change = Callable[[Connection], tuple[Receipt, bool]]


def _canonical(content: bytes) -> bytes:
    if len(content) <= SMALL_JSON:
        with suppress(ValueError, RecursionError):
            return json.dumps(json.loads(content), sort_keys=True).encode()
    return content


def _fingerprint(path: str, upload: Upload) -> str:
    """Of the request's meaning: a form's boundary and the order of different options do not count."""
    digest = hashlib.sha256(json.dumps([path, sorted(upload.pairs, key=lambda pair: pair[0])]).encode())
    if isinstance(upload.content, bytes):
        digest.update(_canonical(upload.content))
    else:
        with upload.content.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()


async def _identify(call: Exchange) -> tuple[str | None, str | None]:
    """The hashes of the request's key and of its meaning, if it has a key."""
    key = call.headers.get(b"idempotency-key")
    if key is None or call.scope["method"] != "POST":
        return None, None
    if not 0 < len(key) <= LONGEST_KEY:
        raise InvalidOption(f"An Idempotency-Key has 1 to {LONGEST_KEY} characters.")
    assert call.upload is not None
    return hashlib.sha256(key).hexdigest(), await asyncio.to_thread(_fingerprint, call.scope["path"], call.upload)


class Ticket:
    """The record of one change. It is opened only for a job or a request with a key."""

    def __init__(self, service: Service) -> None:
        self._service, self.id, self.created_at = service, uuid.uuid4().hex, time.time()

    @property
    def _is_open(self) -> bool:
        return self.id in self._service.stages

    async def open(self, call: Exchange, *, is_job: bool) -> Receipt | None:
        """The earlier answer, if this request has been made before."""
        key, fingerprint = await _identify(call)
        if key is None and not is_job:
            return None
        earlier = await self._service.write(
            lambda c: tickets.open_ticket(c, self.id, key, fingerprint, self.created_at, is_job=is_job)
        )
        if earlier is None:
            self._service.stages[self.id] = None
            return None
        if earlier.is_job:
            return accepted_job(earlier.id, earlier.created_at)
        await outlast_leases()  # The first request may still be waiting for the same.
        return Receipt(earlier.status, earlier.answer, earlier.location)

    def report(self, stage: str) -> None:
        if self._is_open:
            self._service.stages[self.id] = stage

    def _commit(self, change: Change, connection: Connection) -> tuple[Receipt, bool]:
        receipt, replaces = change(connection)
        if self._is_open:
            tickets.succeed(connection, self.id, receipt)
        return receipt, replaces

    async def _fail(self, error: Exception) -> None:
        shown = error if isinstance(error, OddsmithError) else Internal("The service failed on this request.")
        problem = problem_of(shown).model_dump_json().encode()
        with suppress(Unavailable):  # Then the ticket runs out by itself.
            await self._service.write(lambda connection: tickets.fail(connection, self.id, problem))

    async def complete(self, prepared: Awaitable[Change]) -> Receipt:
        """Make the change and close the ticket in one transaction."""
        try:
            change = await prepared
            self.report("storing")
            receipt, replaces = await self._service.write(lambda connection: self._commit(change, connection))
        except Exception as error:
            if self._is_open:
                await self._fail(error)
            raise
        finally:
            self._service.stages.pop(self.id, None)
        if replaces:
            await outlast_leases()
        return receipt
