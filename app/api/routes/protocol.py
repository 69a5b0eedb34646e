"""The Open Inference Protocol, for the clients of Triton, KServe and MLServer."""

from contextlib import suppress
from importlib.metadata import version as installed_version
from typing import Annotated

from fastapi import APIRouter, Depends, Request
from starlette.responses import Response

from app.api.access import PREDICT_KEY
from app.api.dependencies import (
    CacheDep,
    ClientDep,
    DatabaseDep,
    ModelName,
    RawBody,
    ScoringDep,
    VersionPath,
)
from app.api.openapi import also_as, problems
from app.errors import NotFound, Unavailable
from app.media_types import BINARY
from app.registry import versions
from app.registry.names import PRODUCTION, Reference
from app.registry.schemas import VersionPage
from app.schema import Schema
from app.scoring.tensor_schemas import InferenceRequest, InferenceResponse, Tensor, inputs_of, outputs_of
from app.scoring.tensors import HEADER_LENGTH, TensorRequest
from app.tables.upload import Upload

router = APIRouter(prefix="/v2", tags=["Open Inference Protocol"], dependencies=[PREDICT_KEY])
VERSIONS_LISTED = 1000
Tensors = Annotated[Upload, Depends(RawBody(json=(InferenceRequest,)))]


class ServerMetadata(Schema):
    """What serves the protocol."""

    name: str
    """The product."""
    version: str
    """Its release."""
    extensions: list[str]
    """The protocol's extensions that it supports."""


class ModelMetadata(Schema):
    """A model's tensors."""

    name: str
    """The model's name."""
    versions: list[str]
    """Its newest 1,000 versions."""
    platform: str
    """Always `oddsmith`."""
    inputs: list[Tensor]
    """One for each feature, and an optional one for the cluster of a mixed model."""
    outputs: list[Tensor]
    """`probability`, or for several outcomes `probabilities`; `label`; and any `points`."""


class ModelReadiness(Schema):
    """A model that can score."""

    name: str
    """The model's name."""
    ready: bool
    """Always true; a model that does not exist is 404."""


@router.get("")
async def server_metadata() -> ServerMetadata:
    """The server's name, release and extensions."""
    return ServerMetadata(name="oddsmith", version=installed_version("oddsmith"), extensions=["binary_tensor_data"])


@router.get("/models/{name}/versions/{version}", responses=problems(NotFound))
async def version_metadata(reference: VersionPath, cache: CacheDep, database: DatabaseDep) -> ModelMetadata:
    """A version's input and output tensors."""
    served = await cache.get(str(reference))
    numbers = [served.version]
    with suppress(Unavailable):
        model = await database.read(versions.describe_model, served.name, VersionPage(limit=VERSIONS_LISTED))
        numbers = sorted(listed.version for listed in model.versions)
    inputs, outputs = inputs_of(served.artifact), list(outputs_of(served.artifact).values())
    return ModelMetadata(
        name=served.name, versions=list(map(str, numbers)), platform="oddsmith", inputs=inputs, outputs=outputs
    )


@router.get("/models/{name}/versions/{version}/ready", responses=problems(NotFound))
async def version_ready(reference: VersionPath, cache: CacheDep) -> ModelReadiness:
    """Whether a version can score."""
    served = await cache.get(str(reference))
    return ModelReadiness(name=served.name, ready=True)


@router.post(
    "/models/{name}/versions/{version}/infer",
    response_model=InferenceResponse,
    responses=problems(NotFound) | also_as(BINARY),
)
async def version_infer(
    reference: VersionPath,
    upload: Tensors,
    request: Request,
    scoring: ScoringDep,
    client: ClientDep,
) -> Response:
    """Score tensors with a version. Binary tensors are taken and given."""
    served = await scoring.cache.get(str(reference))
    return await scoring.respond(TensorRequest(upload, request.headers.get(HEADER_LENGTH)), served, client)


@router.get("/models/{name}", responses=problems(NotFound))
async def model_metadata(name: ModelName, cache: CacheDep, database: DatabaseDep) -> ModelMetadata:
    """The tensors of the production version."""
    return await version_metadata(Reference(name, PRODUCTION), cache, database)


@router.get("/models/{name}/ready", responses=problems(NotFound))
async def model_ready(name: ModelName, cache: CacheDep) -> ModelReadiness:
    """Whether the production version can score."""
    return await version_ready(Reference(name, PRODUCTION), cache)


@router.post("/models/{name}/infer", response_model=InferenceResponse, responses=problems(NotFound) | also_as(BINARY))
async def model_infer(
    name: ModelName,
    upload: Tensors,
    request: Request,
    scoring: ScoringDep,
    client: ClientDep,
) -> Response:
    """Score tensors with the production version."""
    return await version_infer(Reference(name, PRODUCTION), upload, request, scoring, client)
