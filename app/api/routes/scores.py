"""Describe, train, predict and evaluate: the routes that take a table."""

from typing import Annotated

from fastapi import APIRouter, Depends
from starlette.responses import Response

from app import errors, tasks
from app.api.access import ADMIN_KEY, PREDICT_KEY
from app.api.dependencies import (
    Accept,
    CacheDep,
    ClientDep,
    DatabaseDep,
    Idempotency,
    IsJob,
    JobsDep,
    RawBody,
    ScoringDep,
)
from app.api.model_option import optional_model, required_model
from app.api.new_versions import store_or_accept
from app.api.openapi import answer_headers, problems
from app.api.responses import MODEL_HEADER, as_answered_before, negotiated
from app.api.scored import EXPIRED_HEADER, LOGGED_HEADER
from app.evaluation.options import EvaluateOptions
from app.evaluation.schemas import Evaluation
from app.evaluation.several_schemas import OutcomesEvaluation
from app.fitting.options import TrainOptions
from app.jobs.schemas import Job
from app.media_types import CSV, HTML, JSON, NDJSON, PARQUET, TEXT
from app.registry.aliases import production_of
from app.registry.names import model_name
from app.registry.summary import Version
from app.scoring.predict import SKIPPED_HEADER, PredictRequest
from app.scoring.schemas import OutcomesPredictions, Predictions, PredictOptions
from app.tables.upload import Upload
from app.workflows.describe_schemas import DescribeOptions, Description

router = APIRouter(tags=["Scores"])
PREDICTION_TYPES = (JSON, CSV, NDJSON, PARQUET)


@router.post("/describe", response_model=Description, dependencies=[ADMIN_KEY])
async def describe(
    upload: Annotated[Upload, Depends(RawBody(table=DescribeOptions))],
    media_type: Annotated[str, Depends(Accept(JSON, TEXT))],
    client: ClientDep,
) -> Response:
    """Show how `/train` would read a table. It needs no target, and stores nothing."""
    return negotiated(await client.run_in_worker(tasks.describe, upload, media_type), media_type)


@router.post(
    "/train",
    status_code=201,
    response_model=Version,
    dependencies=[ADMIN_KEY],
    responses={202: {"model": Job}}
    | problems(errors.AmbiguousPositive, errors.OneClass, errors.Separated, errors.NotConverged, errors.Conflict),
)
async def train(
    upload: Annotated[Upload, Depends(RawBody(table=TrainOptions, is_training=True))],
    media_type: Annotated[str, Depends(Accept(JSON, TEXT))],
    key: Idempotency,
    database: DatabaseDep,
    jobs: JobsDep,
    client: ClientDep,
    is_job: IsJob,
) -> Response:
    """Fit a model to a table, validate it, and store it as a new version."""
    async with await jobs.open_ticket(key, is_job=is_job) as ticket:
        if ticket.earlier:
            return await as_answered_before(ticket.earlier, media_type)
        production = await database.read(production_of, model_name(await required_model(upload, TrainOptions)))
        training = client.pool.submit(tasks.train, upload, production, training=True, report=ticket.report)
        client.lane.keep_warm()  # By the time that the first version can score.
        return await store_or_accept(training, ticket, upload, jobs, client, media_type)


@router.post(
    "/predict",
    response_model=Predictions | OutcomesPredictions,
    dependencies=[PREDICT_KEY],
    responses=problems(errors.NotFound)
    | answer_headers(
        {
            MODEL_HEADER: "The version that scored, such as `churn@3`.",
            SKIPPED_HEADER: "With `on_error=skip`, the number of rows that were not scored.",
            LOGGED_HEADER: "If the model keeps a log: `true` if the scored rows are durable in it, or else `false`.",
            EXPIRED_HEADER: "With `time_column`, the number of rows that are older than the log keeps, if any are.",
        }
    ),
)
async def predict(
    upload: Annotated[Upload, Depends(RawBody(table=PredictOptions))],
    media_type: Annotated[str, Depends(Accept(*PREDICTION_TYPES))],
    scoring: ScoringDep,
    client: ClientDep,
) -> Response:
    """Score rows. With `model` in the query, the body may also be one bare row, or any file."""
    request = PredictRequest(upload, media_type)
    name = request.clean.options.model if request.clean else await required_model(upload, PredictOptions)
    served = scoring.cache.fresh(name) or await scoring.cache.get(name)
    return await scoring.respond(request, served, client)


@router.post(
    "/evaluate",
    response_model=Evaluation | OutcomesEvaluation,
    dependencies=[ADMIN_KEY],
    responses=problems(errors.NotFound, errors.AmbiguousPositive, errors.OneClass),
)
async def evaluate(
    upload: Annotated[Upload, Depends(RawBody(table=EvaluateOptions))],
    media_type: Annotated[str, Depends(Accept(JSON, TEXT, HTML))],
    cache: CacheDep,
    client: ClientDep,
) -> Response:
    """Measure a model, or another system's scores, against outcomes: overall and for each group."""
    name = await optional_model(upload, EvaluateOptions)
    served = None if name is None else await cache.get(name)
    response = negotiated(await client.run_in_worker(tasks.evaluate, upload, served, media_type), media_type)
    if served:
        response.headers[MODEL_HEADER] = served.label
    return response
