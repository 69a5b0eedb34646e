"""Resolving references from memory, without ever serving a version that an answered change has replaced.

An answer from the database is good for one lease, counted from before the read. A change waits a lease before it
answers, so by then every replica's older answer has run out. While there is scoring, one read renews all the leases
that are in use, however many they are. The same reads say which models keep a log, so that is as fresh as any lease.
"""

import asyncio
import math
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import lru_cache
from time import monotonic
from typing import Any, TypeVar

from sqlalchemy import Connection

from app.errors import NotFound, Unavailable
from app.registry import census
from app.registry.covariance import read_covariance
from app.registry.database import Database
from app.registry.loaded import Lease, LoadedVersions
from app.registry.log_settings import open_logs_text, parse_open_logs
from app.registry.logged import OpenLog
from app.registry.names import LATEST, Reference
from app.registry.served import Served
from app.registry.versions import load, resolve

R = TypeVar("R")
LEASE = 0.25
PATIENCE = 2.0  # With a database that neither answers nor refuses.
IN_USE_SECONDS = 10  # A lease that is asked for less often costs less to read singly than to renew.
MOST_SPELLINGS = 2**15
_parse = lru_cache(maxsize=MOST_SPELLINGS)(Reference.parse)


async def outlast_leases() -> None:
    """Wait until no replica can still serve what a committed change has replaced."""
    await asyncio.sleep(LEASE + 0.005)  # The loop's timers may fire a millisecond early.


def _ignore_error(task: "asyncio.Task[Any]") -> None:
    if not task.cancelled():
        task.exception()  # asyncio logs one that was never looked at.


def _in_background(work: Coroutine[Any, Any, R]) -> "asyncio.Task[R]":
    """A task whose error may have no one waiting for it."""
    task = asyncio.create_task(work)
    task.add_done_callback(_ignore_error)
    return task


def _true_facts(connection: Connection, leases: list[Lease]) -> set[str]:
    by_alias = {lease.reference.model for lease in leases if isinstance(lease.reference.version, str)}
    by_number = {lease.reference.model for lease in leases if isinstance(lease.reference.version, int)}
    return census.alias_targets(connection, by_alias) | census.version_labels(connection, by_number)


@dataclass(slots=True)
class _Reading:
    """The look-up of one reference."""

    began: float
    is_loading: bool = False  # The database has named another version, so the known one must not be served.
    task: "asyncio.Task[Served]" = field(init=False)


class ServingCache:
    def __init__(self, database: Database, most_bytes: int, on_stale: Callable[[int], None]) -> None:
        self._database, self._on_stale = database, on_stale
        self.loaded = LoadedVersions(most_bytes)
        # Threads of its own, so that neither slow writes nor large versions can hold up scoring.
        self._readers, self._loaders = ThreadPoolExecutor(2, "leases"), ThreadPoolExecutor(4, "versions")
        self._readings: dict[Reference, _Reading] = {}
        self._covariances: dict[str, asyncio.Task[Served]] = {}  # Those being loaded, by label.
        self._stale: set[Reference] = set()
        self._renewal: asyncio.Task[None] | None = None
        self._renewal_began = self._renew_at = 0.0
        self.logs: dict[str, OpenLog] = {}  # By model. Ask for a version first, which brings this up to date.
        self._logs_text, self._logs_read = "", -math.inf

    def fresh(self, text: str) -> Served | None:
        """The version, if its lease still holds. The leases in use are renewed before they run out."""
        lease = self.loaded.leases.get(_parse(text))
        if lease is None:
            return None
        lease.used = now = monotonic()
        if now >= self._renew_at:
            self._start_renewal()
        return lease.served if now < lease.expires else None

    async def get(self, text: str) -> Served:
        if served := self.fresh(text):
            return served
        reference, asked = _parse(text), monotonic()
        # A new version does not wait for a lease, so only a read that began after this request can say what is latest.
        earliest = asked - (0 if reference.version == LATEST else LEASE)
        while True:
            reading = self._read(reference)
            known = None if reading.is_loading else self.loaded.last_known(reference)
            if known and self._has_waited_too_long(reading):
                return self._keep(reference, known, reading.began, stale=True)
            await asyncio.wait([reading.task], timeout=PATIENCE if known else None)
            # An absence is never leased: the model may have been made since that read began.
            if reading.task.done() and reading.began >= (asked if reading.task.exception() else earliest):
                return reading.task.result()

    async def with_covariance(self, served: Served) -> Served:
        """For a version that `lacks_covariance`."""
        if whole := self.loaded.find_with_covariance(served.label):
            return whole
        if served.label not in self._covariances:
            self._covariances[served.label] = _in_background(self._load_covariance(served))
        return await asyncio.shield(self._covariances[served.label])

    def _has_waited_too_long(self, reading: _Reading) -> bool:
        """A renewal that hangs counts too, so that each of many models need not wait in its turn."""
        began = min(reading.began, self._renewal_began) if self._renewal else reading.began
        return monotonic() - began > PATIENCE

    async def _ask(self, question: Callable[[Connection], R]) -> R:
        return await asyncio.get_running_loop().run_in_executor(self._readers, self._database.read, question)

    async def _ask_with_logs(self, question: Callable[[Connection], R]) -> R:
        began = monotonic()
        answer, text = await self._ask(lambda connection: (question(connection), open_logs_text(connection)))
        if began > self._logs_read:
            self._logs_read = began
            if text != self._logs_text:
                self._logs_text, self.logs = text, parse_open_logs(text)
        return answer

    async def _from_artifact(self, reference: Reference, build: Callable[[str], R]) -> R:
        def read_and_build() -> R:
            return build(self._database.read(lambda connection: load(connection, reference, "artifact")).artifact)

        return await asyncio.get_running_loop().run_in_executor(self._loaders, read_and_build)

    async def _load_covariance(self, served: Served) -> Served:
        try:
            covariance = await self._from_artifact(Reference(served.name, served.version), read_covariance)
        finally:
            del self._covariances[served.label]
        whole = served.with_covariance(covariance)
        self.loaded.keep_with_covariance(whole)
        return whole

    # One reference at a time: when it is first asked for, when its lease has run out, and when it has changed.

    def _read(self, reference: Reference) -> _Reading:
        """The reading under way, or a new one."""
        if reference not in self._readings:
            reading = self._readings[reference] = _Reading(monotonic())
            reading.task = _in_background(self._refresh(reference, reading))
        return self._readings[reference]

    async def _look_up(self, reference: Reference, reading: _Reading) -> Served:
        # `latest` is looked up for every request and gets no lease, so a recent reading of the logs will do for it.
        knows_logs = reference.version == LATEST and monotonic() < self._logs_read + LEASE
        ask = self._ask if knows_logs else self._ask_with_logs
        number = await ask(lambda connection: resolve(connection, reference))
        exact = Reference(reference.model, number)
        if served := self.loaded.find(str(exact)):
            return served
        reading.is_loading = True
        try:
            return await self._from_artifact(exact, lambda text: Served.lean(reference.model, number, text))
        except NotFound:  # It was deleted meanwhile, and the reference may now mean another.
            return await self._look_up(reference, reading)

    async def _refresh(self, reference: Reference, reading: _Reading) -> Served:
        try:
            return self._keep(reference, await self._look_up(reference, reading), reading.began, stale=False)
        except Unavailable:
            known = self.loaded.last_known(reference)
            if known is None:
                raise
            return self._keep(reference, known, reading.began, stale=True)
        except NotFound:
            self.loaded.forget(reference)
            self.loaded.forget_versions([str(reference)])
            self._mark(reference, stale=False)
            raise
        finally:
            del self._readings[reference]

    def _keep(self, reference: Reference, served: Served, began: float, *, stale: bool) -> Served:
        length = 0.0 if reference.version == LATEST and not stale else LEASE
        self.loaded.keep(reference, served, began + length, used=began)
        self._mark(reference, stale=stale)
        return served

    def _mark(self, reference: Reference, *, stale: bool) -> None:
        if stale == (reference in self._stale):
            return
        if stale:
            self._stale.add(reference)
        else:
            self._stale.remove(reference)
        self._on_stale(len(self._stale))

    # All the leases in use at once.

    def _start_renewal(self) -> None:
        self._renewal_began, self._renew_at = monotonic(), math.inf
        self._renewal = _in_background(self._renew(self._renewal_began))

    async def _renew(self, began: float) -> None:
        since, stale = began - IN_USE_SECONDS, self._stale
        leases = [
            lease
            for lease in self.loaded.leases.values()
            if (lease.used > since and lease.reference.version != LATEST) or lease.reference in stale
        ]
        try:
            facts = await self._ask_with_logs(lambda connection: _true_facts(connection, leases))
        except Unavailable:
            for lease in leases:
                if lease.reference in stale:
                    lease.expires = max(lease.expires, began + LEASE)
        else:
            self._extend(leases, facts, began + LEASE)
        finally:
            self._renewal, self._renew_at = None, began + LEASE / 2

    def _extend(self, leases: list[Lease], facts: set[str], expires: float) -> None:
        for lease in leases:
            if lease.fact not in facts:
                self._read(lease.reference)
                continue
            if lease.expires < expires:
                lease.expires = expires
            if self._stale:
                self._mark(lease.reference, stale=False)

    def recover(self) -> None:
        """Try the stale leases again, so that one that nobody asks for does not stay stale."""
        for reference in self._stale - self.loaded.leases.keys():
            self._mark(reference, stale=False)
        if self._stale and self._renewal is None:
            self._start_renewal()

    @property
    def has_models(self) -> bool:
        return bool(self.loaded.leases)

    def close(self) -> None:
        for threads in (self._readers, self._loaders):
            threads.shutdown(wait=False, cancel_futures=True)
