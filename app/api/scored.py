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
        if served.name in self.cache.logs:
            return await self._respond_and_log(request, served, client)
        return self._deliver(await pipeline.answer(request, served, client, self.cache), served)

    def _deliver(self, answer: Answer, served: Served) -> PredictionResponse:
        """Count the rows, and then answer or refuse."""
        self.recorder.record(served, answer)
        response = PredictionResponse(answer.encoded, served.label)
        metrics.count_predictions(served, answer.observation)
        return response

    async def _respond_and_log(self, request: ScoringRequest, served: Served, client: Client) -> PredictionResponse:
        """It answers once the rows are durable, or have failed to become so."""
        stamp = LogStamp.new(self.cache.logs[served.name])
        answer = await pipeline.answer(request, served, client, self.cache, stamp)
        is_logged = await self.writer.write(VersionLog(stamp.log.token, served.version), answer.chunks)
        if answer.chunks and not is_logged:
            _take_back_logged(answer.encoded)
            metrics.count_unlogged(answer.observation.scored)
        if answer.expired:
            answer.encoded.headers[EXPIRED_HEADER] = answer.expired
        response = self._deliver(answer, served)
        response.raw_headers.append((_LOGGED_NAME, b"true" if is_logged else b"false"))
        return response
