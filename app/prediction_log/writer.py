"""Making new rows durable. The requests that arrive during one commit share the next."""

import asyncio
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from time import monotonic
from typing import TypeVar

from sqlalchemy import Connection

from app import logs
from app.errors import Unavailable
from app.prediction_log import storage
from app.prediction_log.chunk_file import ChunkFile
from app.prediction_log.chunks import Chunk
from app.prediction_log.location import LogDatabase
from app.prediction_log.storage import VersionLog
from app.registry.database import ping

R = TypeVar("R")
PATIENCE = 2.0  # Seconds that a small request waits for a commit. Then none waits, until the database answers again.
PROBE_SECONDS = 0.2
CHUNKS_PER_COMMIT = 8  # Of one large request, so that small ones get their turn.
COMMITS_PER_MERGE = 64
QUIET_TURNS = 5  # Of the event loop. That many take it from the end of one commit to the same callers' next rows.
GATHERING_SECONDS = 0.01


@dataclass(slots=True)
class _Waiting:
    own: VersionLog
    is_patient: bool
    is_durable: "asyncio.Future[bool]"

    def settle(self, is_durable: bool) -> None:
        if not self.is_durable.done():
            self.is_durable.set_result(is_durable)


@dataclass(slots=True)
class _Commit:
    chunks: dict[VersionLog, list[Chunk]] = field(default_factory=dict)
    waiting: list[_Waiting] = field(default_factory=list)


async def _some_of(chunks: Sequence[Chunk] | ChunkFile, start: int, stop: int) -> Sequence[Chunk]:
    """None of them, if their file has been removed."""
    if not isinstance(chunks, ChunkFile):
        return chunks[start:stop]
    try:
        return await asyncio.to_thread(chunks.read, start, stop)
    except OSError:
        return ()


def _takes_writes(connection: Connection) -> bool:
    ping(connection)
    return True


class LogWriter:
    def __init__(self, database: LogDatabase) -> None:
        self._database, self._thread = database, ThreadPoolExecutor(1, "log-writer")
        self._next = _Commit()
        self._committing: asyncio.Task[None] | None = None
        self._is_stalled = False
        self._unmerged: Counter[VersionLog] = Counter()  # Commits since the last merge.

    async def write(self, own: VersionLog, chunks: Sequence[Chunk] | ChunkFile) -> bool:
        """Whether all of the rows are durable. If not, some may still be."""
        if self._is_stalled or not chunks:
            return False
        if not isinstance(chunks, ChunkFile) and len(chunks) <= CHUNKS_PER_COMMIT:
            return await self._join_next(own, chunks, is_patient=False)
        for start in range(0, len(chunks), CHUNKS_PER_COMMIT):
            some = await _some_of(chunks, start, start + CHUNKS_PER_COMMIT)
            if not some or not await self._join_next(own, some, is_patient=True):
                return False
        return True

    def _join_next(self, own: VersionLog, chunks: Sequence[Chunk], *, is_patient: bool) -> "asyncio.Future[bool]":
        waiting = _Waiting(own, is_patient, asyncio.get_running_loop().create_future())
        self._next.chunks.setdefault(own, []).extend(chunks)
        self._next.waiting.append(waiting)
        if self._committing is None:
            self._committing = asyncio.create_task(self._commit_all())
        return waiting.is_durable

    async def _commit_all(self) -> None:
        logs.request_id.set(None)
        try:
            while self._next.waiting or self._is_stalled:
                if self._next.waiting:
                    await self._gather()
                    commit, self._next = self._next, _Commit()
                    await self._commit(commit)
                else:
                    await self._probe()
        finally:
            self._committing = None

    async def _gather(self) -> None:
        """Let the requests that have already arrived join, since a commit costs as much as twenty of them.

        This never waits for the network: on an idle loop, the turns take microseconds.
        """
        deadline, quiet_turns = monotonic() + GATHERING_SECONDS, 0
        while quiet_turns < QUIET_TURNS and monotonic() < deadline:
            before = len(self._next.waiting)
            await asyncio.sleep(0)
            quiet_turns = quiet_turns + 1 if len(self._next.waiting) == before else 0

    async def _commit(self, commit: _Commit) -> None:
        timer = asyncio.get_running_loop().call_later(PATIENCE, self._stop_waiting, commit)
        taken = await self._try(lambda connection: storage.append(connection, commit.chunks)) or set()
        for waiting in commit.waiting:
            waiting.settle(waiting.own in taken)
        self._unmerged.update(taken)
        if due := next((own for own in taken if self._unmerged[own] >= COMMITS_PER_MERGE), None):
            del self._unmerged[due]
            await self._try(lambda connection: storage.merge_small(connection, due))
        timer.cancel()
        if taken:
            self._is_stalled = False

    def _stop_waiting(self, commit: _Commit) -> None:
        self._is_stalled = True
        for waiting in commit.waiting + self._next.waiting:
            if not waiting.is_patient:
                waiting.settle(False)

    async def _probe(self) -> None:
        if await self._try(_takes_writes):
            self._is_stalled = False
        else:
            await asyncio.sleep(PROBE_SECONDS)

    async def _try(self, work: Callable[[Connection], R]) -> R | None:
        """One transaction; None if it fails. Whatever keeps rows from the log, they are scored and get their answer."""
        try:
            return await asyncio.get_running_loop().run_in_executor(
                self._thread, lambda: self._database.open().write(work)
            )
        except Unavailable:
            return None
        except Exception as error:
            logs.log_crash(error)
            return None

    def close(self) -> None:
        if self._committing is not None:
            self._committing.cancel()
        self._thread.shutdown(wait=False, cancel_futures=True)
