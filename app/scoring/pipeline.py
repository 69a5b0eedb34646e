"""A scoring request from end to end, and the choice of where it runs."""

import math
from collections.abc import Callable, Sequence
from enum import Enum, auto
from pathlib import Path
from typing import Any, Protocol, Self, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from app.errors import InvalidRows, TooLarge
from app.model.inputs import DecodedRows
from app.monitoring.counts import CountsByDay
from app.prediction_log.chunk_file import ChunkFile
from app.prediction_log.chunks import Chunk
from app.registry.served import Handle, Served
from app.scoring.batch import LogNote, Observation, ScoredBatch, observe, score_as_asked
from app.scoring.log_entries import LogEntry, LogStamp
from app.scoring.schemas import PredictOptions
from app.scoring.seen import count_by_day
from app.settings import MIB
from app.tables.limits import Limits
from app.tables.upload import Upload

R = TypeVar("R")
Texts = tuple[str, ...]  # The columns whose cells are kept as they were sent, for the log.
# Work is counted in rows. A reason costs a row for each row. Explaining a term costs that and
# `EXPLAINING_OVERHEAD` rows besides, as does each `COVARIANCES_PER_ROW` of the covariance, for the interval.
EXPLAINING_OVERHEAD = 10
COVARIANCES_PER_ROW = 25_000
INLINE_ROWS = 2000  # A few milliseconds, on the event loop.
LANE_ROWS = 15_000  # A few tens of milliseconds.
LANE_BYTES = 2 * MIB  # Of a body, as sent and once unpacked.
LANE_ODD_CELLS = 12_000  # Numbers written as "1,5" or "$3", which take twenty times as long as plain ones.
LANE_MEMORY = 8 * MIB  # As the readers and encoders estimate it.


class Encoded(Struct):
    body: bytes
    media_type: str
    headers: dict[str, int] = {}


class Answer(Struct):
    """A request that is refused for its rows has one too, since those rows are counted."""

    outcome: Encoded | InvalidRows
    observation: Observation
    traffic: ScoredBatch | CountsByDay | None  # A worker sends back counts. None for a what-if.
    chunks: Sequence[Chunk] | ChunkFile = ()  # For the log. The answer says that they are in it.
    expired: int = 0

    @property
    def is_refused(self) -> bool:
        return isinstance(self.outcome, InvalidRows)

    @property
    def encoded(self) -> Encoded:
        """Raises the refusal, if that is the outcome."""
        if isinstance(self.outcome, InvalidRows):
            raise self.outcome
        return self.outcome


class Declined(Enum):
    """Why a worker gave no answer."""

    TOO_MUCH_WORK = auto()
    NEEDS_COVARIANCE = auto()


class Workers(Protocol):
    async def run_in_lane(self, task: Callable[..., R], *args: Any, size: int) -> R: ...

    async def run_in_worker(self, task: Callable[..., R], *args: Any) -> R: ...


class Covariances(Protocol):
    """The serving cache. To import it would make every worker import the database's libraries."""

    async def with_covariance(self, served: Served) -> Served: ...


class Decoded(Protocol):
    """A request whose rows are decoded, and which knows how they are to be answered."""

    rows: DecodedRows
    options: PredictOptions

    def encode(self, batch: ScoredBatch, observation: Observation) -> Encoded:
        """Raises if the batch has faults that the request does not allow."""


class ScoringRequest(Protocol):
    upload: Upload

    def with_upload(self, upload: Upload) -> Self:
        """The same request, under that upload's limits."""

    def decode(self, served: Served, texts: Texts) -> Decoded:
        """In a worker."""

    def decode_if_small(self, served: Served, texts: Texts) -> Decoded | None:
        """On the event loop, so only if that is quick and neither it nor the answer needs polars."""


def _answer(decoded: Decoded, batch: ScoredBatch) -> Answer:
    observation = observe(batch)
    outcome: Encoded | InvalidRows
    try:
        outcome = decoded.encode(batch, observation)
    except InvalidRows as refusal:
        outcome = refusal
    return Answer(outcome, observation, batch if decoded.options.record else None)


def _spare_file(upload: Upload) -> Path | None:
    """A body that is too large for the lane is not read again once it is scored, so its file may be written over."""
    return upload.content if isinstance(upload.content, Path) and upload.size > LANE_BYTES else None


def _texts(served: Served, stamp: LogStamp | None) -> Texts:
    return () if stamp is None else served.logged_columns.texts


def _score_and_answer(decoded: Decoded, served: Served, stamp: LogStamp | None, upload: Upload) -> Answer:
    """With a stamp, the model keeps a log, and the rows are packed for it."""
    if stamp is None:
        return _answer(decoded, score_as_asked(served, decoded.rows, decoded.options))
    numbers = list(map(decoded.rows.values.__getitem__, served.logged_columns.numbers))
    batch = score_as_asked(served, decoded.rows, decoded.options)
    if not decoded.options.record:
        batch.log = LogNote(has_rows=False)
        return _answer(decoded, batch)
    numbers += batch.served.logged_question
    entry = LogEntry(stamp, batch, numbers)
    if decoded.rows.height > 1:
        upload.limits.check_memory(entry.estimated_bytes)
    batch.log = entry.note()
    answer = _answer(decoded, batch)
    if not answer.is_refused:
        answer.chunks, answer.expired = entry.chunks(_spare_file(upload)), batch.log.expired
    return answer


def _cost_in_rows(decoded: Decoded, served: Served) -> int:
    cost = height = decoded.rows.height * served.equations
    if decoded.options.reasons:
        cost += height * min(decoded.options.reasons, len(served.artifact.features))
    if not decoded.options.explain:
        return cost
    covariance = served.scorer.covariance
    interval = 0 if covariance is None else covariance.size // COVARIANCES_PER_ROW
    return cost + (height + EXPLAINING_OVERHEAD) * (len(served.scorer.terms) + interval)


def decode_and_answer(
    request: ScoringRequest, served: Served, most_rows: float = math.inf, stamp: LogStamp | None = None
) -> Answer | Declined:
    """In a worker."""
    decoded = request.decode(served, _texts(served, stamp))
    if served.lacks_covariance and decoded.options.explain:
        return Declined.NEEDS_COVARIANCE
    if _cost_in_rows(decoded, served) > most_rows:
        return Declined.TOO_MUCH_WORK
    served.check_can_score(decoded.rows.height, request.upload.limits)
    answer = _score_and_answer(decoded, served, stamp, request.upload)
    if isinstance(answer.traffic, ScoredBatch):
        answer.traffic = count_by_day(answer.traffic, is_refused=answer.is_refused)
    return answer


def answer_if_built(request: ScoringRequest, handle: Handle, stamp: LogStamp | None) -> Answer | Declined | None:
    """In the lane. None if it has to be sent the version."""
    served = handle.in_this_worker()
    return None if served is None else decode_and_answer(request, served, LANE_ROWS, stamp)


async def _try_lane(
    request: ScoringRequest, served: Served, workers: Workers, stamp: LogStamp | None
) -> Answer | Declined:
    """Every reader checks its limits before it does the work, so tight ones tell a small file from a packed one."""
    upload, size = request.upload, request.upload.size
    if size > LANE_BYTES:
        return Declined.TOO_MUCH_WORK
    usual = upload.limits
    limits = Limits(min(LANE_BYTES, usual.body_bytes), min(LANE_MEMORY, usual.memory_bytes), LANE_ODD_CELLS)
    limited = request.with_upload(replace(upload, limits=limits))
    try:
        if served.is_bulky:
            outcome = await workers.run_in_lane(answer_if_built, limited, served.handle, stamp, size=size)
            if outcome is not None:
                return outcome
        return await workers.run_in_lane(decode_and_answer, limited, served, LANE_ROWS, stamp, size=size)
    except TooLarge:
        return Declined.TOO_MUCH_WORK


async def answer(
    request: ScoringRequest, served: Served, workers: Workers, cache: Covariances, stamp: LogStamp | None = None
) -> Answer:
    """In the first place that it is small enough for: the event loop, the scoring lane, or a worker slot."""
    decoded = request.decode_if_small(served, _texts(served, stamp))
    if decoded is not None:
        if served.lacks_covariance and decoded.options.explain:
            served = await cache.with_covariance(served)
        if _cost_in_rows(decoded, served) <= INLINE_ROWS:
            return _score_and_answer(decoded, served, stamp, request.upload)
    outcome = await _try_lane(request, served, workers, stamp)
    if outcome is Declined.TOO_MUCH_WORK:
        outcome = await workers.run_in_worker(decode_and_answer, request, served, math.inf, stamp)
    if isinstance(outcome, Answer):
        return outcome
    return await answer(request, await cache.with_covariance(served), workers, cache, stamp)
