"""The Open Inference Protocol, for the clients of Triton, KServe and MLServer."""

from contextlib import suppress
from importlib.metadata import version as installed_version

from fastapi import APIRouter
from starlette.responses import Response

from app.api import metrics
from app.api.answers import Bytes, json_of
from app.api.exchange import Call, Exchange, is_small_json
from app.api.openapi import declared
from app.api.routes.paths import ModelName, VersionName
from app.errors import NotFound, Unavailable, UnreadableBody
from app.registry import versions
from app.registry.names import PRODUCTION, Reference
from app.registry.records import Served
from app.registry.schemas import VersionPage
from app.schema import Schema
from app.workflows.infer import OUTPUTS, InferenceRequest, InferenceResponse, Tensor, infer
from app.workflows.predict import JSON

router = APIRouter(prefix="/v2", tags=["Open Inference Protocol"])
HEADER_LENGTH = "inference-header-content-length"
INLINE_BYTES = 2**14
BINARY = "application/octet-stream"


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
    """One for each feature."""
    outputs: list[Tensor]
    """`probability` and `label`."""


class ModelReadiness(Schema):
    """A model that can score."""

    name: str
    """The model's name."""
    ready: bool
    """Always true; a model that does not exist is 404."""


async def _served(call: Exchange, name: str, version: str) -> Served:
    return await call.service.cache.get("{}@{}".format(*Reference.of(name, version)))


@router.get("", **declared({200: ServerMetadata}))
async def server_metadata() -> Response:
    """The server's name, release and extensions."""
    return json_of(
        ServerMetadata(name="oddsmith", version=installed_version("oddsmith"), extensions=["binary_tensor_data"])
    )


@router.get("/models/{name}/versions/{version}", **declared({200: ModelMetadata}, raises=[NotFound]))
async def version_metadata(call: Call, name: ModelName, version: VersionName) -> Response:
    """A version's input and output tensors."""
    served = await _served(call, name, version)
    numbers = [served.version]
    with suppress(Unavailable):
        model = await call.service.read(lambda c: versions.describe_model(c, served.name, VersionPage(limit=1000)))
        numbers = sorted(listed.version for listed in model.versions)
    inputs = [
        Tensor(name=f.column, shape=[-1], datatype="BYTES" if f.levels else "FP64") for f in served.artifact.features
    ]
    outputs = [Tensor(name=output, shape=[-1], datatype=kind) for output, kind in OUTPUTS.items()]
    return json_of(
        ModelMetadata(
            name=served.name, versions=list(map(str, numbers)), platform="oddsmith", inputs=inputs, outputs=outputs
        )
    )


@router.get("/models/{name}/versions/{version}/ready", **declared({200: ModelReadiness}, raises=[NotFound]))
async def version_ready(call: Call, name: ModelName, version: VersionName) -> Response:
    """Whether a version can score."""
    return json_of(ModelReadiness(name=(await _served(call, name, version)).name, ready=True))


@router.post(
    "/models/{name}/versions/{version}/infer",
    **declared({200: InferenceResponse}, also=[BINARY], body=[InferenceRequest], raises=[NotFound]),
)
async def version_infer(call: Call, name: ModelName, version: VersionName) -> Response:
    """Score tensors with a version. Binary tensors are taken and given."""
    served, upload, stated = await _served(call, name, version), await call.body(), call.header(HEADER_LENGTH.encode())
    if stated and not (stated.isdecimal() and len(stated) < 12):
        raise UnreadableBody("Inference-Header-Content-Length is not a length.")
    length = int(stated) if stated else None
    if is_small_json(upload) and len(upload.read()) <= INLINE_BYTES:
        answer, json_length = infer(upload, served, length)
    else:
        answer, json_length = await call.run(infer, upload, served, length)
    metrics.count_predictions(served.name, served.version, answer.rows, answer.positives)
    headers = {"oddsmith-model": served.label} | ({} if json_length is None else {HEADER_LENGTH: str(json_length)})
    return Bytes(answer.body, 200, headers, JSON if json_length is None else BINARY)


@router.get("/models/{name}", **declared({200: ModelMetadata}, raises=[NotFound]))
async def model_metadata(call: Call, name: ModelName) -> Response:
    """The tensors of the production version."""
    return await version_metadata(call, name, PRODUCTION)


@router.get("/models/{name}/ready", **declared({200: ModelReadiness}, raises=[NotFound]))
async def model_ready(call: Call, name: ModelName) -> Response:
    """Whether the production version can score."""
    return await version_ready(call, name, PRODUCTION)


@router.post(
    "/models/{name}/infer",
    **declared({200: InferenceResponse}, also=[BINARY], body=[InferenceRequest], raises=[NotFound]),
)
async def model_infer(call: Call, name: ModelName) -> Response:
    """Score tensors with the production version."""
    return await version_infer(call, name, PRODUCTION)
