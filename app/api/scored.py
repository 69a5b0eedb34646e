"""The last step of every route that scores."""

from app.api import metrics
from app.api.responses import PredictionResponse
from app.recording.recorder import Recorder
from app.registry.served import Served
from app.scoring.pipeline import Answer


def deliver(answer: Answer, served: Served, recorder: Recorder) -> PredictionResponse:
    """Count the rows, and then answer or refuse."""
    recorder.record(served, answer)
    response = PredictionResponse(answer.encoded, served.label)
    metrics.count_predictions(served, answer.observation)
    return response
