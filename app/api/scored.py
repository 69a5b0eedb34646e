"""The last step of every route that scores."""

from dataclasses import dataclass

from app.api import metrics
from app.api.client import Client
from app.api.responses import PredictionResponse
from app.media_types import BINARY, JSON
from app.prediction_log.storage import VersionLog
from app.prediction_log.writer import LogWriter
from app.recording.recorder import Recorder
from app.registry.cache import ServingCache
from app.registry.served import Served
from app.scoring import pipeline
from app.scoring.log_entries import LogStamp
from app.scoring.pipeline import Answer, Encoded, ScoringRequest
from app.scoring.tensors import HEADER_LENGTH

LOGGED_HEADER = "Oddsmith-Logged"
EXPIRED_HEADER = "Oddsmith-Expired"
_LOGGED_NAME = LOGGED_HEADER.lower().encode()
_LOGGED, _NOT_LOGGED = b'"logged":true', b'"logged":false'


def _take_back_logged(encoded: Encoded) -> None:
    """An answer is written before its rows are committed. Within a JSON string, these quotes would be escaped."""
    if encoded.media_type in (JSON, BINARY):
        encoded.body = encoded.body.replace(_LOGGED, _NOT_LOGGED, 1)
    if HEADER_LENGTH in encoded.headers:
        encoded.headers[HEADER_LENGTH] += len(_NOT_LOGGED) - len(_LOGGED)


@dataclass(frozen=True)
class Scoring:
    """Scores a request, logs and counts its rows, and answers."""

    cache: ServingCache
    recorder: Recorder
    writer: LogWriter

    async def respond(self, request: ScoringRequest, served: Served, client: Client) -> PredictionResponse:
        log = self.cache.logs.get(served.name)
        stamp = None if log is None else LogStamp.new(log)
        answer = await pipeline.answer(request, served, client, self.cache, stamp)
        self.recorder.record(served, answer)
        encoded = answer.encoded  # Rows that are refused have been counted too.
        metrics.count_predictions(served, answer.observation)
        if log is None:
            return PredictionResponse(encoded, served.label)
        return await self._respond_once_logged(answer, VersionLog(log.token, served.version), served.label)

    async def _respond_once_logged(self, answer: Answer, log: VersionLog, label: str) -> PredictionResponse:
        """Once the rows are durable, or have failed to become so."""
        encoded = answer.encoded
        answer.traffic = None  # Freed now, the next request gets its memory while that is in the processor's cache.
        is_logged = await self.writer.write(log, answer.chunks)
        if answer.chunks and not is_logged:
            _take_back_logged(encoded)
            metrics.count_unlogged(answer.observation.scored)
        if answer.expired:
            encoded.headers[EXPIRED_HEADER] = answer.expired
        response = PredictionResponse(encoded, label)
        response.raw_headers.append((_LOGGED_NAME, b"true" if is_logged else b"false"))
        return response
