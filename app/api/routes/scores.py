"""Train, predict and evaluate: the routes that take a table."""

from fastapi import APIRouter
from starlette.responses import Response

from app import errors
from app.api import metrics
from app.api.answers import HTML, TEXT, Scored, json_or_text, page, version_response
from app.api.changes import train_version
from app.api.exchange import Call, Exchange, is_small_json
from app.api.jobs import Job
from app.api.openapi import declared
from app.evaluation.options import EvaluateOptions
from app.evaluation.schemas import Evaluation
from app.fitting.options import TrainOptions
from app.registry.records import Served
from app.registry.tickets import Receipt
from app.views import render
from app.workflows import quick, tasks
from app.workflows.predict import CSV, JSON, NDJSON, PARQUET, Answer, predict
from app.workflows.schemas import Predictions, PredictOptions, Version
from app.workflows.upload import Upload

router = APIRouter(tags=["Scores"])
# What the event loop scores itself, in a few milliseconds at most.
CLEAN_ROWS_INLINE = 2000
OTHER_ROWS_INLINE = 50
EXPLAINED_TERMS_INLINE = 200
_FIT_ERRORS = (errors.AmbiguousPositive, errors.OneClass, errors.Separated, errors.NotConverged, errors.Conflict)


@router.post(
    "/train",
    **declared(
        {201: Version, 202: Job},
        also=[TEXT],
        table=TrainOptions,
        raises=_FIT_ERRORS,
        headers=["Idempotency-Key", "Prefer"],
    ),
)
async def train(call: Call) -> Response:
    """Fit a model to a table, validate it, and store it as a new version."""
    upload = await call.body(training=True)
    return await version_response(call, await train_version(call, upload))


def _is_light(served: Served, rows: int) -> bool:
    return rows <= OTHER_ROWS_INLINE and len(served.scorer.means) <= EXPLAINED_TERMS_INLINE


async def _scored(call: Exchange, upload: Upload, media_type: str) -> tuple[Served, Answer]:
    data, cache, inline = upload.content, call.service.cache, media_type in (JSON, NDJSON)
    request = quick.parse(data, upload.pairs) if isinstance(data, bytes) else None
    if request:
        served: Served | None = cache.fresh(request.options.model) or await cache.get(request.options.model)
        assert served is not None
        rows = request.count
        fits = _is_light(served, rows) if request.options.explain else rows <= CLEAN_ROWS_INLINE
        if inline and fits and (answer := quick.answer(request, served, media_type)):
            return served, answer
    else:
        served = await call.model_of(upload, PredictOptions)
        if served is None:
            raise errors.InvalidOption("`model` is required.")
    if inline and isinstance(data, bytes) and is_small_json(upload):
        most_rows = data.count(b"{") + data.count(b"[")
        if _is_light(served, most_rows):
            return served, predict(upload, served, media_type)
    return served, await call.run(tasks.score, upload, served, media_type)


@router.post(
    "/predict",
    operation_id="predict",
    **declared(
        {200: Predictions},
        also=[CSV, NDJSON, PARQUET],
        table=PredictOptions,
        raises=[errors.NotFound],
        answer_headers=["Oddsmith-Model", "Oddsmith-Skipped"],
    ),
)
async def predict_rows(call: Call) -> Response:
    """Score rows. With `model` in the query, the body may also be one bare row, or any file."""
    media_type = call.accepts(JSON, CSV, NDJSON, PARQUET)
    served, answer = await _scored(call, await call.body(), media_type)
    metrics.count_predictions(served.name, served.version, answer.rows, answer.positives)
    return Scored(answer.body, media_type, served.label, answer.skipped)


@router.post(
    "/evaluate",
    **declared(
        {200: Evaluation},
        also=[TEXT, HTML],
        table=EvaluateOptions,
        raises=[errors.NotFound, errors.AmbiguousPositive, errors.OneClass],
    ),
)
async def evaluate(call: Call) -> Response:
    """Measure a model, or another system's scores, against outcomes: overall and for each group."""
    upload = await call.body()
    served = await call.model_of(upload, EvaluateOptions)
    as_page = call.accepts(JSON, TEXT, HTML) == HTML
    document = await call.run(tasks.evaluate, upload, served, as_page)
    if as_page:
        response = page(await call.run(render.evaluation_report, document))
    else:
        response = await json_or_text(call, Receipt(200, document), render.evaluation_text)
    if served:
        response.headers["oddsmith-model"] = served.label
    return response
