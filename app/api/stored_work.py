"""Work on stored versions. Their large parts are read only once a worker is free, so a queue of it holds none."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from typing import Any, TypeVar

from sqlalchemy import Connection

from app import tasks
from app.api.folders import unwritable
from app.api.receiving import Spool
from app.api.service import Service
from app.registry import versions
from app.registry.names import Reference
from app.registry.production import Production
from app.registry.records import NewVersion, StoredVersion
from app.registry.schemas import Identity
from app.tables.upload import Upload
from app.workers.progress import Report
from app.workflows.schemas import ExportOptions, ThresholdOptions

R = TypeVar("R")
Arguments = Sequence[Any]
Reader = Callable[[Connection, Spool], Arguments]


def _exact(identity: Identity) -> Reference:
    """An alias may move while the work waits."""
    return Reference(identity.model, identity.version)


class StoredWork:
    def __init__(self, service: Service) -> None:
        self._service = service

    async def find(self, reference: Reference) -> Identity:
        return (await self._service.database.read(versions.load, reference)).identity

    @asynccontextmanager
    async def _arguments(self, read: Reader) -> AsyncIterator[Arguments]:
        spool = Spool(self._service.scratch)
        reading = asyncio.create_task(self._service.database.read(read, spool))
        try:
            yield await asyncio.shield(reading)  # Its thread cannot be stopped, and may still be writing the file.
        finally:
            reading.add_done_callback(lambda _: spool.discard())

    async def _run(self, task: Callable[..., R], read: Reader) -> R:
        return await self._service.pool.submit_unloaded(task, self._arguments(read))

    def _scores(self, connection: Connection, identity: Identity, spool: Spool) -> Upload:
        """They reach the worker as a posted body does: through a temporary file, if they are large."""
        try:
            for piece in versions.read_scores(connection, _exact(identity)):
                spool.write(piece)
            return Upload(spool.finish(), (), self._service.limits)
        except OSError as error:
            raise unwritable(error, "The version's scores") from None

    async def rethreshold(self, parent: Identity, options: ThresholdOptions) -> NewVersion:
        def read(connection: Connection, spool: Spool) -> tuple[StoredVersion, Upload, ThresholdOptions]:
            stored = versions.load(connection, _exact(parent), "summary", "artifact")
            return stored, self._scores(connection, parent, spool), options

        return await self._run(tasks.rethreshold, read)

    async def export(self, identity: Identity, options: ExportOptions) -> bytes:
        def read(connection: Connection, _: Spool) -> tuple[str, ExportOptions]:
            return versions.load(connection, _exact(identity), "artifact").artifact, options

        return await self._run(tasks.export, read)

    async def compare(self, identities: list[Identity], media_type: str) -> str:
        def read(connection: Connection, _: Spool) -> tuple[list[StoredVersion], str]:
            return versions.load_all(connection, list(map(_exact, identities))), media_type

        return await self._run(tasks.compare, read)

    def recalibrate(
        self, parent: Identity, upload: Upload, production: Production | None, report: Report
    ) -> asyncio.Task[NewVersion]:
        """It queues as a training does."""

        def read(connection: Connection, _: Spool) -> tuple[Upload, StoredVersion, Production | None]:
            return upload, versions.load(connection, _exact(parent), "summary", "artifact"), production

        return self._service.pool.submit_unloaded(
            tasks.recalibrate, self._arguments(read), training=True, report=report
        )

    async def compare_on_rows(self, identities: list[Identity], upload: Upload, media_type: str) -> str:
        def read(connection: Connection, _: Spool) -> tuple[Upload, list[StoredVersion], str]:
            return upload, versions.load_all(connection, list(map(_exact, identities))), media_type

        return await self._run(tasks.compare_on_rows, read)

    async def monitor(self, identity: Identity, upload: Upload, media_type: str, base_url: str) -> str:
        def read(connection: Connection, _: Spool) -> tuple[StoredVersion, Upload, str, str]:
            return versions.load(connection, _exact(identity), "summary", "artifact"), upload, media_type, base_url

        return await self._run(tasks.monitor_posted, read)

    async def with_curves(self, identity: Identity, media_type: str) -> str:
        """The version with its curves. Those never change, but the aliases shown beside them do."""
        answers, version = self._service.answers, _exact(identity)

        def read(connection: Connection, spool: Spool) -> tuple[StoredVersion, Upload]:
            return versions.load(connection, version, "summary"), self._scores(connection, identity, spool)

        async def render() -> str:
            document = await answers.get(version, lambda: self._run(tasks.add_curves, read))
            return await self._service.pool.submit(tasks.render_version, document, identity.aliases, media_type)

        return await answers.get((version, tuple(identity.aliases), media_type), render)
