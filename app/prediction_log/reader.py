"""Reading a model's log, in a worker on the server's own machine, which opens the databases for itself."""

from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from app.errors import TooLarge
from app.numerics.arrays import Bools, Floats, Ints
from app.prediction_log import storage
from app.prediction_log.chunks import PARTS, Chunk, Part, key_array, key_of
from app.prediction_log.location import Addresses
from app.prediction_log.spans import MICROSECONDS_A_DAY, Span, earliest_kept, now
from app.prediction_log.storage import EVERY_VERSION, ChunkHead, Condition, VersionLog
from app.registry import census, versions
from app.registry.aliases import aliases_of
from app.registry.database import Database
from app.registry.log_settings import ModelLog
from app.registry.names import PRODUCTION, Reference
from app.registry.served import Served
from app.registry.tables import log_chunks
from app.tables.limits import Limits
from app.tables.outcomes import Target

ORDER = np.dtype([("at", "i8"), ("serial", "i8"), ("key", "i8")])


class TooManyLogged(TooLarge):
    """The rows that were asked for do not fit in a worker."""


class Place(NamedTuple):
    """Where a row stands among all of a log's, which are in this order."""

    at: int
    serial: int
    key: int


def places(chunk: Chunk) -> NDArray[Any]:
    """Each row's `Place`."""
    found, decisions = np.empty(chunk.height, ORDER), chunk.decision_array()
    found["at"], found["serial"], found["key"] = decisions["at"], decisions["serial"], key_array(chunk.keys)
    return found


def newest_first(rows: NDArray[Any]) -> NDArray[np.intp]:
    """The order of some `places`."""
    return np.lexsort((rows["key"], rows["serial"], rows["at"]))[::-1]


def _are_before(rows: NDArray[Any], place: Place) -> Bools:
    at, serial = rows["at"], rows["serial"]
    is_logged_before = (serial < place.serial) | ((serial == place.serial) & (rows["key"] < place.key))
    return np.asarray((at < place.at) | ((at == place.at) & is_logged_before))


@dataclass(frozen=True)
class LogAddress:
    """All that a worker needs to read one log. It may hold a password, so it never goes to a cluster."""

    databases: Addresses
    log: ModelLog
    limits: Limits


@dataclass(frozen=True)
class Selection:
    """Which rows are wanted."""

    span: Span
    version: int = EVERY_VERSION
    row_id: str | None = None


class OutcomeStates(NamedTuple):
    """What is known of each row's outcome. A row that is neither pending nor known is unknown."""

    is_pending: Bools
    is_known: Bools
    labels: Ints  # Of the known: 1 if positive and 0 if negative, or the position among several outcomes.


class LogReader:
    def __init__(self, address: LogAddress, registry: Database, database: Database) -> None:
        self.log, self.limits, self.database = address.log, address.limits, database
        self._registry, self._served = registry, dict[int, Served]()
        self._now, self._earliest = now(), earliest_kept(self.log.as_open())
        labels = registry.read(lambda connection: census.version_labels(connection, [self.log.model]))
        self._versions = {int(label.rpartition("@")[2]) for label in labels}

    def served(self, version: int) -> Served:
        if version not in self._served:
            reference = Reference(self.log.model, version)
            stored = self._registry.read(lambda connection: versions.load(connection, reference, "artifact"))
            self._served[version] = Served(self.log.model, version, stored.artifact)
        return self._served[version]

    def usual_version(self) -> Served:
        """`production`, or without one, the latest."""
        pointing = self._registry.read(lambda connection: aliases_of(connection, self.log.model))
        return self.served(pointing.get(PRODUCTION) or max(self._versions, default=1))

    def kept(self, span: Span) -> Span:
        """Less what has expired, whether or not that has been erased yet."""
        return Span(max(span.since, self._earliest), span.until)

    def heads(self, connection: Connection, selection: Selection, *conditions: Condition) -> list[ChunkHead]:
        """Of the chunks that may hold such rows."""
        own = [VersionLog(self.log.token, selection.version).condition, storage.during(*self.kept(selection.span))]
        if selection.row_id is not None:
            own.append(storage.holding(connection.dialect, key_of(selection.row_id)))
        return [head for head in storage.heads(connection, *own, *conditions) if head.version in self._versions]

    def _wanted(self, chunk: Chunk, selection: Selection) -> Bools:
        at, span = chunk.decision_array()["at"], self.kept(selection.span)
        wanted: Bools = (at >= span.since) & (at <= span.until)
        return wanted if selection.row_id is None else wanted & chunk.has_id(selection.row_id)

    def read_all(self, selection: Selection, parts: Collection[Part], copies: float) -> dict[int, list[Chunk]]:
        """By version. They are refused if a worker's memory cannot hold them that many times over."""

        def read(connection: Connection) -> dict[int, list[Chunk]]:
            version_of = {head.number: head.version for head in self.heads(connection, selection)}
            found: dict[int, list[Chunk]] = {}
            size = 0
            for number, chunk in storage.read(connection, list(version_of), {"decisions", *parts}):
                if (rows := chunk.only(self._wanted(chunk, selection))).height:
                    found.setdefault(version_of[number], []).append(rows)
                    size += rows.size
                    self.check_memory(copies * size)
            return found

        return self.database.read(read)

    def check_memory(self, estimate: float) -> None:
        if estimate > self.limits.memory_bytes:
            raise TooManyLogged(
                "These logged predictions are too many for a worker's memory (ODDSMITH_WORKER_MEMORY_BYTES). Ask for "
                "fewer, with `since` and `until`."
            )

    def read_newest(self, selection: Selection, before: Place | None, most: int) -> dict[int, list[Chunk]]:
        """By version. Chunks are read from the newest on, until no other can hold a newer row than those found."""

        def candidates(chunk: Chunk) -> Bools:
            wanted = self._wanted(chunk, selection)
            return wanted if before is None else wanted & _are_before(places(chunk), before)

        def read(connection: Connection) -> dict[int, list[Chunk]]:
            earlier = [] if before is None else [log_chunks.c.first_at <= before.at]
            heads = {head.number: head for head in self.heads(connection, selection, *earlier)}
            searched: list[Part] = ["decisions"] if selection.row_id is None else ["decisions", "ids"]
            newest, numbers = np.empty(0, ORDER), np.empty(0, np.int64)
            for head in sorted(heads.values(), key=lambda head: (head.last_at, head.last_serial), reverse=True):
                if len(newest) == most and (head.last_at, head.last_serial) < newest[-1].item()[:2]:
                    break
                for number, chunk in storage.read(connection, [head.number], searched):
                    own = places(chunk)[candidates(chunk)]
                    newest, numbers = np.append(newest, own), np.append(numbers, np.full(len(own), number))
                    order = newest_first(newest)[:most]
                    newest, numbers = newest[order], numbers[order]
            found: dict[int, list[Chunk]] = {}
            for number, chunk in storage.read(connection, np.unique(numbers).tolist(), PARTS):
                is_newest = ~_are_before(places(chunk), Place(*newest[-1].item()))
                found.setdefault(heads[number].version, []).append(chunk.only(candidates(chunk) & is_newest))
            return found

        return self.database.read(read)

    def outcome_states(self, chunk: Chunk, target: Target) -> OutcomeStates:
        posted: Floats = chunk.outcome_array()
        is_pending = chunk.decision_array()["at"] > self._now - self.log.horizon_days * MICROSECONDS_A_DAY
        is_silence_known = self.log.silence == "negative" and not target.outcomes  # None of several is the negative.
        is_known = ~is_pending if is_silence_known else ~is_pending & ~np.isnan(posted)
        labels = np.nan_to_num(posted) if target.positive_above is None else posted > target.positive_above
        return OutcomeStates(is_pending, is_known, labels.astype(np.intp))


@contextmanager
def open_reader(address: LogAddress) -> Iterator[LogReader]:
    with (
        closing(Database(address.databases.registry)) as registry,
        closing(Database(address.databases.log)) as database,
    ):
        yield LogReader(address, registry, database)
