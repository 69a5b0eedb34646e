"""Resolving references from memory, without ever serving a version that an answered change has replaced.

An answer from the database is good for one lease, counted from before the read. A change waits a lease before it
answers, so by then every replica's older answer has run out.
"""

import asyncio
from collections import OrderedDict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from time import monotonic

from sqlalchemy import Connection

from app.errors import NotFound, Unavailable
from app.registry.database import Database
from app.registry.names import LATEST, Reference
from app.registry.served import Served
from app.registry.versions import load, resolve

LEASE = 0.25
PATIENCE = 2.0  # With a database that neither answers nor refuses.
MOST_LOADED = 256


async def outlast_leases() -> None:
    """Wait until no replica can still serve what a committed change has replaced."""
    await asyncio.sleep(LEASE + 0.005)  # The loop's timers may fire a millisecond early.


@dataclass(slots=True)
class _Lease:
    reference: Reference
    served: Served
    renew_at: float
    expires: float
    stale: bool = False


class ServingCache:
    def __init__(self, database: Database, on_stale: Callable[[int], None]) -> None:
        self._database, self._on_stale = database, on_stale
        self._readers = ThreadPoolExecutor(4, "leases")  # Its own, so that slow writes cannot hold up scoring.
        self._leases: OrderedDict[str, _Lease] = OrderedDict()
        self._reading: dict[str, tuple[float, asyncio.Task[Served]]] = {}

    def fresh(self, text: str) -> Served | None:
        """The version, if its lease still holds. A lease in use is renewed before it runs out."""
        lease = self._leases.get(text)
        if lease is None or (now := monotonic()) >= lease.expires:
            return None
        if now >= lease.renew_at:
            lease.renew_at = lease.expires
            self._read(text, lease.reference)
        return lease.served

    async def get(self, text: str) -> Served:
        if served := self.fresh(text):
            return served
        reference, asked = Reference.parse(text), monotonic()
        # A new version does not wait for a lease, so only a read that began after this request can say what is latest.
        earliest = asked - (0 if reference.version == LATEST else LEASE)
        while True:
            began, reading = self._read(text, reference)
            known = self._loaded(reference)
            if known and not reading.done() and monotonic() - began > PATIENCE:
                return self._keep(text, reference, known, began, stale=True)
            await asyncio.wait([reading], timeout=PATIENCE if known else None)
            # An absence is never leased: the model may have been made since that read began.
            if reading.done() and began >= (asked if reading.exception() else earliest):
                return reading.result()

    def _spellings(self, reference: Reference) -> list[str]:
        """The leases that answer a reference: `churn` and `churn@production` are one, and may be `churn@3` too."""
        return [
            text
            for text, lease in self._leases.items()
            if reference in (lease.reference, (lease.served.name, lease.served.version))
        ]

    def _loaded(self, reference: Reference) -> Served | None:
        """The last that the database said, under any spelling."""
        leases = [self._leases[text] for text in self._spellings(reference)]
        return max(leases, key=lambda lease: lease.expires).served if leases else None

    def _forget(self, reference: Reference) -> None:
        for text in self._spellings(reference):
            del self._leases[text]

    def _read(self, text: str, reference: Reference) -> tuple[float, "asyncio.Task[Served]"]:
        """The read under way, or a new one, with the time that it began."""
        if text not in self._reading:
            began = monotonic()
            task = asyncio.create_task(self._refresh(text, reference, began))
            task.add_done_callback(lambda done: done.cancelled() or done.exception())  # A renewal has no one waiting.
            self._reading[text] = began, task
        return self._reading[text]

    async def _refresh(self, text: str, reference: Reference, began: float) -> Served:
        known = self._loaded(reference)

        def fetch(connection: Connection) -> Served:
            if known and known.version == resolve(connection, reference):
                return known
            stored = load(connection, reference, "artifact")
            return Served(stored.identity.model, stored.identity.version, stored.artifact)

        try:
            served = await asyncio.get_running_loop().run_in_executor(self._readers, self._database.read, fetch)
            return self._keep(text, reference, served, began, stale=False)
        except Unavailable:
            if known is None:
                raise
            return self._keep(text, reference, known, began, stale=True)
        except NotFound:
            self._forget(reference)
            raise
        finally:
            del self._reading[text]
            self._count_stale()

    def _keep(self, text: str, reference: Reference, served: Served, began: float, *, stale: bool) -> Served:
        length = 0.0 if reference.version == LATEST and not stale else LEASE
        was_stale = text in self._leases and self._leases[text].stale
        self._leases[text] = _Lease(reference, served, began + length / 2, began + length, stale)
        self._leases.move_to_end(text)
        if len(self._leases) > MOST_LOADED:
            self._leases.popitem(last=False)
        if stale != was_stale:
            self._count_stale()
        return served

    def _count_stale(self) -> None:
        self._on_stale(sum(lease.stale for lease in self._leases.values()))

    def recover(self) -> None:
        """Try the stale leases again, so that one that nobody asks for does not stay stale."""
        for text, lease in self._leases.items():
            if lease.stale:
                self._read(text, lease.reference)

    @property
    def has_models(self) -> bool:
        return bool(self._leases)

    def close(self) -> None:
        self._readers.shutdown(wait=False, cancel_futures=True)
