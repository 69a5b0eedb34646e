"""A scoring request from end to end, and the choice of where it runs."""

from collections.abc import Awaitable, Callable
from typing import Any, Protocol

from msgspec import Struct

from app.model.inputs import DecodedRows
from app.registry.served import Served
from app.scoring.batch import Observation, ScoredBatch, observe, score

# The event loop answers a request itself if that takes a few milliseconds at most: up to this many rows, where
# explaining one coefficient costs as much as a row for each row, and `EXPLAINING_OVERHEAD` rows besides.
INLINE_ROWS = 2000
EXPLAINING_OVERHEAD = 10


class Encoded(Struct):
    body: bytes
    media_type: str
    headers: dict[str, int] = {}


class Answer(Struct):
    encoded: Encoded
    observation: Observation


class Decoded(Protocol):
    """A request whose rows are decoded, and which knows how they are to be answered."""

    rows: DecodedRows

    @property
    def threshold(self) -> float | None: ...

    @property
    def explain(self) -> bool: ...

    def encode(self, batch: ScoredBatch, observation: Observation) -> Encoded:
        """Raises if the batch has faults that the request does not allow."""


class ScoringRequest(Protocol):
    def decode(self, served: Served) -> Decoded:
        """In a worker."""

    def decode_if_small(self, served: Served) -> Decoded | None:
        """On the event loop, so only if that is quick and neither it nor the answer needs polars."""


def _answer(decoded: Decoded, served: Served) -> Answer:
    batch = score(served, decoded.rows, decoded.threshold)
    observation = observe(batch)
    return Answer(decoded.encode(batch, observation), observation)


def decode_and_answer(request: ScoringRequest, served: Served) -> Answer:
    return _answer(request.decode(served), served)


def _cost_in_rows(decoded: Decoded, served: Served) -> int:
    height = decoded.rows.height
    return height + (height + EXPLAINING_OVERHEAD) * len(served.scorer.means) if decoded.explain else height


async def answer(request: ScoringRequest, served: Served, run_in_worker: Callable[..., Awaitable[Any]]) -> Answer:
    """On the event loop if the request is small, and otherwise in a worker."""
    decoded = request.decode_if_small(served)
    if decoded is not None and _cost_in_rows(decoded, served) <= INLINE_ROWS:
        return _answer(decoded, served)
    answered: Answer = await run_in_worker(decode_and_answer, request, served)
    return answered
