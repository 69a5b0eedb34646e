"""Mending a version on later rows, and judging it there against another."""

from typing import Annotated

from fastapi import APIRouter, Depends
from starlette.responses import Response

from app import errors
from app.api.access import ADMIN_KEY
from app.api.dependencies import (
    ClientDep,
    DatabaseDep,
    Idempotency,
    IsJob,
    JobsDep,
    RawBody,
    StoredWorkDep,
    VersionPath,
)
from app.api.model_option import compared_models
from app.api.new_versions import store_or_accept
from app.api.openapi import problems
from app.api.responses import as_answered_before, negotiated
from app.api.routes.versions import ONE, JsonOrText
from app.jobs.schemas import Job
from app.registry.aliases import production_of
from app.registry.names import Reference
from app.registry.summary import Version
from app.tables.upload import Upload
from app.workflows.mending_schemas import PairedComparison, PairedOptions, RecalibrateOptions

router = APIRouter(tags=["Versions"])
OF_OUTCOMES = (errors.NotFound, errors.AmbiguousPositive, errors.OneClass)


@router.post(
    f"{ONE}/recalibrate",
    status_code=201,
    response_model=Version,
    dependencies=[ADMIN_KEY],
    responses={202: {"model": Job}} | problems(*OF_OUTCOMES, errors.Separated, errors.NotConverged, errors.Conflict),
)
async def recalibrate(
    reference: VersionPath,
    upload: Annotated[Upload, Depends(RawBody(table=RecalibrateOptions, is_training=True))],
    media_type: JsonOrText,
    key: Idempotency,
    is_job: IsJob,
    database: DatabaseDep,
    work: StoredWorkDep,
    jobs: JobsDep,
    client: ClientDep,
) -> Response:
    """Make a new version that ranks as this one does, with probabilities that fit these rows' outcomes."""
    async with await jobs.open_ticket(key, is_job=is_job) as ticket:
        if ticket.earlier:
            return await as_answered_before(ticket.earlier, media_type)
        parent = await work.find(reference)
        production = await database.read(production_of, parent.model)
        recalibrating = work.recalibrate(parent, upload, production, ticket.report)
        return await store_or_accept(recalibrating, ticket, upload, jobs, client, media_type)


@router.post(
    "/compare",
    response_model=PairedComparison,
    dependencies=[ADMIN_KEY],
    responses=problems(*OF_OUTCOMES, errors.NotComparable),
)
async def compare_on_rows(
    upload: Annotated[Upload, Depends(RawBody(table=PairedOptions))],
    media_type: JsonOrText,
    work: StoredWorkDep,
    client: ClientDep,
) -> Response:
    """Judge two versions, or a column of scores and a version, on the same rows with outcomes."""
    identities = [await work.find(Reference.parse(text)) for text in await compared_models(upload)]
    return negotiated(await client.wait_for(work.compare_on_rows(identities, upload, media_type)), media_type)
