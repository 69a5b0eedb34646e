"""Versions: showing, deriving, importing, exporting and comparing them."""

from functools import partial
from typing import Any

from fastapi import APIRouter
from starlette.responses import JSONResponse, Response

from app.api.answers import HTML, TEXT, Bytes, from_receipt, json_or_text, page, version_response
from app.api.changes import change, make_version
from app.api.exchange import Call, Exchange, NoOptions
from app.api.openapi import declared
from app.api.routes.paths import ModelName, VersionName
from app.errors import Conflict, NotComparable, NotFound
from app.model.artifact import ExportedArtifact
from app.model.importing import Equation
from app.model.row_schema import row_schema
from app.registry import versions
from app.registry.names import Reference, model_name
from app.registry.records import version_document
from app.registry.schemas import Promotion
from app.registry.tickets import Receipt
from app.views import render
from app.workflows import tasks
from app.workflows.predict import JSON
from app.workflows.schemas import (
    CompareOptions,
    Comparison,
    ExportOptions,
    ThresholdOptions,
    Version,
    VersionOptions,
)

router = APIRouter(tags=["Versions"])
ONE = "/models/{name}/versions/{version}"
EXPORTS = {"json": JSON, "sql": TEXT, "joblib": "application/octet-stream"}
_makes_version = partial(declared, {201: Version}, also=[TEXT], headers=["Idempotency-Key"])


async def _document(call: Exchange, reference: Reference, *, curves: bool) -> bytes:
    if not curves:
        stored = await call.service.read(lambda connection: versions.load(connection, reference, "summary"))
        return version_document(stored.identity, stored.summary)
    stored = await call.service.read(lambda connection: versions.load(connection, reference, "summary", "scores"))
    return version_document(stored.identity, await call.run(tasks.summary_with_curves, stored))


@router.post(
    "/models/{name}/versions", **_makes_version(body=[Equation, ExportedArtifact], query=Promotion, raises=[Conflict])
)
async def import_version(call: Call, name: ModelName) -> Response:
    """Store an exported artifact, or a published equation, as a new version."""
    model, upload = model_name(name), await call.body()

    async def arguments() -> tuple[Any, ...]:
        return model, upload

    return await version_response(call, await make_version(call, tasks.import_version, arguments))


@router.get(ONE, **declared({200: Version}, also=[TEXT], query=VersionOptions, raises=[NotFound]))
async def get_version(call: Call, name: ModelName, version: VersionName) -> Response:
    """What `/train` returned, with the aliases that the version has now."""
    document = await _document(call, Reference.of(name, version), curves=call.query(VersionOptions).curves)
    return await version_response(call, Receipt(200, document))


@router.delete(ONE, **declared({204: None}, raises=[NotFound, Conflict]))
async def delete_version(call: Call, name: ModelName, version: VersionName) -> Response:
    """Delete a version that has no alias, with the scores that it keeps."""
    reference = Reference.of(name, version)
    call.query(NoOptions)
    return from_receipt(await change(call, lambda connection: versions.delete_version(connection, reference)))


@router.post(f"{ONE}/threshold", **_makes_version(body=[ThresholdOptions], raises=[NotFound, Conflict]))
async def set_threshold(call: Call, name: ModelName, version: VersionName) -> Response:
    """Make a new version with the same coefficients and another threshold. Nothing is refitted."""
    reference, options = Reference.of(name, version), await call.options(ThresholdOptions)

    async def arguments() -> tuple[Any, ...]:
        return await call.service.read(lambda c: versions.load(c, reference, "summary", "artifact", "scores")), options

    return await version_response(call, await make_version(call, tasks.rethreshold, arguments))


@router.get(
    f"{ONE}/export",
    **declared({200: ExportedArtifact}, also=[TEXT, EXPORTS["joblib"]], query=ExportOptions, raises=[NotFound]),
)
async def export_version(call: Call, name: ModelName, version: VersionName) -> Response:
    """The model, to run elsewhere."""
    reference, options = Reference.of(name, version), call.query(ExportOptions)
    stored = await call.service.read(lambda connection: versions.load(connection, reference, "artifact"))
    headers = {"Content-Disposition": f'attachment; filename="{stored.model}-{stored.version}.{options.format}"'}
    return Bytes(await call.run(tasks.export, stored.artifact, options), 200, headers, EXPORTS[options.format])


@router.get(f"{ONE}/schema", **declared({200: None}, also=[JSON], raises=[NotFound]))
async def get_schema(call: Call, name: ModelName, version: VersionName) -> Response:
    """The JSON Schema of one input row, with an example."""
    call.query(NoOptions)
    served = await call.service.cache.get("{}@{}".format(*Reference.of(name, version)))
    return JSONResponse(row_schema(served.artifact, served.label))


@router.get(f"{ONE}/report", **declared({200: None}, also=[HTML], raises=[NotFound]))
async def get_report(call: Call, name: ModelName, version: VersionName) -> Response:
    """One self-contained page on the version, for people who do not read JSON."""
    call.query(NoOptions)
    return page(await call.run(render.version_report, await _document(call, Reference.of(name, version), curves=True)))


@router.get(
    "/compare", **declared({200: Comparison}, also=[TEXT], query=CompareOptions, raises=[NotFound, NotComparable])
)
async def compare(call: Call) -> Response:
    """AIC, BIC and validated AUC of versions fitted to the same rows; for two nested fits, their likelihood ratio."""
    references = [Reference.parse(text) for text in call.query(CompareOptions).models]
    stored = await call.service.read(
        lambda c: [versions.load(c, reference, "summary", "artifact") for reference in references]
    )
    return await json_or_text(call, Receipt(200, await call.run(tasks.compare, stored)), render.comparison_text)
