"""Versions: showing, deriving, importing, exporting and comparing them."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query
from starlette.responses import HTMLResponse, Response

from app import tasks
from app.api.access import ADMIN_KEY, PREDICT_KEY
from app.api.dependencies import (
    EACH_OPTION_ONCE,
    NO_QUERY,
    Accept,
    CacheDep,
    ClientDep,
    DatabaseDep,
    Idempotency,
    JobsDep,
    JsonOptions,
    LogsDep,
    ModelName,
    RawBody,
    StoredWorkDep,
    VersionPath,
)
from app.api.openapi import also_as, problems
from app.api.responses import as_answered_before, created, negotiated, page, version_response
from app.errors import Conflict, NotComparable, NotFound
from app.media_types import BINARY, HTML, JSON, TEXT
from app.model.artifact import ExportedArtifact
from app.model.importing import Equation
from app.model.row_schema import row_schema
from app.registry import versions
from app.registry.names import Reference
from app.registry.schemas import Promotion, VersionDeletion
from app.registry.summary import Version
from app.tables.upload import Upload
from app.workflows.schemas import CompareOptions, Comparison, ExportOptions, ThresholdOptions, VersionOptions

router = APIRouter(tags=["Versions"])
ONE = "/models/{name}/versions/{version}"
EXPORT_TYPES = {"json": JSON, "sql": TEXT, "joblib": BINARY}
JsonOrText = Annotated[str, Depends(Accept(JSON, TEXT))]


@router.post(
    "/models/{name}/versions",
    status_code=201,
    response_model=Version,
    dependencies=[ADMIN_KEY],
    responses=problems(Conflict),
)
async def import_version(
    name: ModelName,
    upload: Annotated[Upload, Depends(RawBody(json=(Equation, ExportedArtifact), query=Promotion))],
    media_type: JsonOrText,
    key: Idempotency,
    jobs: JobsDep,
    client: ClientDep,
) -> Response:
    """Store an exported artifact, or a published equation, as a new version."""
    async with await jobs.open_ticket(key) as ticket:
        if ticket.earlier:
            return await as_answered_before(ticket.earlier, media_type)
        version = await ticket.store(await client.run_in_worker(tasks.import_version, name, upload))
    return await created(version, media_type)


@router.get(ONE, response_model=Version, dependencies=[ADMIN_KEY, EACH_OPTION_ONCE], responses=problems(NotFound))
async def get_version(
    reference: VersionPath,
    options: Annotated[VersionOptions, Query()],
    media_type: JsonOrText,
    database: DatabaseDep,
    work: StoredWorkDep,
    client: ClientDep,
) -> Response:
    """What `/train` returned, with the aliases that the version has now."""
    if not options.curves:
        return await version_response(await database.read(versions.load_version, reference), media_type)
    return negotiated(await client.wait_for(work.with_curves(await work.find(reference), media_type)), media_type)


@router.delete(ONE, status_code=204, dependencies=[ADMIN_KEY, EACH_OPTION_ONCE], responses=problems(NotFound, Conflict))
async def delete_version(reference: VersionPath, deletion: Annotated[VersionDeletion, Query()], logs: LogsDep) -> None:
    """Delete a version that has no alias, with its scores unless another version shares them."""
    await logs.delete_version(reference, force=deletion.force)


@router.post(
    f"{ONE}/threshold",
    status_code=201,
    response_model=Version,
    dependencies=[ADMIN_KEY],
    responses=problems(NotFound, Conflict),
)
async def set_threshold(
    reference: VersionPath,
    options: Annotated[ThresholdOptions, Depends(JsonOptions(ThresholdOptions))],
    media_type: JsonOrText,
    key: Idempotency,
    work: StoredWorkDep,
    jobs: JobsDep,
    client: ClientDep,
) -> Response:
    """Make a new version with the same coefficients and another threshold. Nothing is refitted."""
    async with await jobs.open_ticket(key) as ticket:
        if ticket.earlier:
            return await as_answered_before(ticket.earlier, media_type)
        parent = await work.find(reference)
        version = await ticket.store(await client.wait_for(work.rethreshold(parent, options)))
    return await created(version, media_type)


@router.get(
    f"{ONE}/export",
    response_model=ExportedArtifact,
    dependencies=[ADMIN_KEY, EACH_OPTION_ONCE],
    responses=problems(NotFound) | also_as(TEXT, BINARY),
)
async def export_version(
    reference: VersionPath, options: Annotated[ExportOptions, Query()], work: StoredWorkDep, client: ClientDep
) -> Response:
    """The model, to run elsewhere."""
    identity = await work.find(reference)
    file_name = f"{identity.model}-{identity.version}.{options.format}"
    exported = await client.wait_for(work.export(identity, options))
    headers = {"Content-Disposition": f'attachment; filename="{file_name}"'}
    return Response(exported, headers=headers, media_type=EXPORT_TYPES[options.format])


@router.get(f"{ONE}/schema", dependencies=[PREDICT_KEY, NO_QUERY], responses=problems(NotFound))
async def get_schema(reference: VersionPath, cache: CacheDep) -> dict[str, Any]:
    """The JSON Schema of one input row, with an example."""
    served = await cache.get(str(reference))
    return row_schema(served.artifact, served.label)


@router.get(
    f"{ONE}/report", response_class=HTMLResponse, dependencies=[ADMIN_KEY, NO_QUERY], responses=problems(NotFound)
)
async def get_report(reference: VersionPath, work: StoredWorkDep, client: ClientDep) -> Response:
    """One self-contained page on the version, for people who do not read JSON."""
    return page(await client.wait_for(work.with_curves(await work.find(reference), HTML)))


@router.get(
    "/compare", response_model=Comparison, dependencies=[ADMIN_KEY], responses=problems(NotFound, NotComparable)
)
async def compare(
    options: Annotated[CompareOptions, Query()], media_type: JsonOrText, work: StoredWorkDep, client: ClientDep
) -> Response:
    """AIC, BIC and validated AUC of versions fitted to the same rows; for two nested fits, their likelihood ratio."""
    identities = [await work.find(Reference.parse(text)) for text in options.models]
    return negotiated(await client.wait_for(work.compare(identities, media_type)), media_type)
