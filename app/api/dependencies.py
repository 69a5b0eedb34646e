"""What a route can ask for by the type of a parameter."""

import re
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, Header, Path, Request
from pydantic import AfterValidator

from app.api.client import Client
from app.api.model_logs import ModelLogs
from app.api.negotiation import preferred
from app.api.receiving import receive_upload
from app.api.scored import Scoring
from app.api.service import Service
from app.api.stored_work import StoredWork
from app.errors import InvalidOption, TooLarge, UnreadableBody
from app.jobs.idempotency import IdempotencyKey, idempotency_key
from app.jobs.runner import Jobs
from app.options import parse_options, refuse_unknown
from app.registry.cache import ServingCache
from app.registry.database import AsyncDatabase
from app.registry.names import NAME_PATTERN, Reference, alias_name, model_name
from app.schema import Schema
from app.tables.body import unpack
from app.tables.json_rows import decode_json
from app.tables.limits import Limits
from app.tables.upload import Upload

LARGEST_OPTIONS = 2**16  # Bytes, of a body that holds options only.
_RESPOND_ASYNC = re.compile(r"(^|,)\s*respond-async", re.IGNORECASE)


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


ServiceDep = Annotated[Service, Depends(_service)]


async def _database(service: ServiceDep) -> AsyncDatabase:
    return service.database


async def _cache(service: ServiceDep) -> ServingCache:
    return service.cache


async def _jobs(service: ServiceDep) -> Jobs:
    return service.jobs


async def _logs(service: ServiceDep) -> ModelLogs:
    return service.logs


async def _scoring(service: ServiceDep) -> Scoring:
    return service.scoring


async def _stored_work(service: ServiceDep) -> StoredWork:
    return StoredWork(service)


async def _client(request: Request) -> Client:
    service = request.app.state.service
    return Client(service.pool, service.lane, request.receive)


DatabaseDep = Annotated[AsyncDatabase, Depends(_database)]
CacheDep = Annotated[ServingCache, Depends(_cache)]
JobsDep = Annotated[Jobs, Depends(_jobs)]
LogsDep = Annotated[ModelLogs, Depends(_logs)]
ScoringDep = Annotated[Scoring, Depends(_scoring)]
StoredWorkDep = Annotated[StoredWork, Depends(_stored_work)]
ClientDep = Annotated[Client, Depends(_client)]

_SHAPE = {"pattern": f"^{NAME_PATTERN}$"}  # For the document only; the registry's own check words the error.
ModelName = Annotated[str, Path(description="The model's name.", json_schema_extra=_SHAPE), AfterValidator(model_name)]
AliasName = Annotated[
    str, Path(description="The alias, such as `production`.", json_schema_extra=_SHAPE), AfterValidator(alias_name)
]


async def _reference(
    name: ModelName,
    version: Annotated[str, Path(description="A number, an alias or `latest`.", json_schema_extra=_SHAPE)],
) -> Reference:
    return Reference.of(name, version)


VersionPath = Annotated[Reference, Depends(_reference)]


async def _no_query(request: Request) -> None:
    refuse_unknown(request.query_params, ())


def each_option_once(*lists: str) -> Any:
    """The dependency that refuses a repeated option, other than these lists. FastAPI would take the last."""

    async def check(request: Request) -> None:
        for name in request.query_params:
            if name not in lists and len(request.query_params.getlist(name)) > 1:
                raise InvalidOption(f"`{name[:60]}` is given twice.")

    return Depends(check)


NO_QUERY = Depends(_no_query)
EACH_OPTION_ONCE = each_option_once()


class Accept:
    """Gives the media type to answer in. The first offer is the default."""

    def __init__(self, *offers: str) -> None:
        self.offers = offers

    async def __call__(self, request: Request) -> str:
        return preferred(request.headers.get("accept", "").encode("latin-1"), self.offers)


@dataclass(frozen=True)
class RawBody:
    """Gives the body unread, for a worker to decode. FastAPI's own decoding would hold up the event loop."""

    json: tuple[type[Schema], ...] = ()  # The documents that it may hold.
    table: type[Schema] | None = None  # If it is a table of any format: the options that go with it.
    query: type[Schema] | None = None
    is_training: bool = False

    async def __call__(self, request: Request) -> AsyncIterator[Upload]:
        service, headers = request.app.state.service, dict(request.scope["headers"])
        upload = await receive_upload(service, request.scope, headers, request.receive, training=self.is_training)
        request.state.upload = upload
        try:
            yield upload
        finally:
            if not upload.belongs_to_job:
                upload.discard()


@dataclass(frozen=True)
class JsonOptions:
    """Gives the options of the query and a small JSON body, of any content type: `curl -d` sends a form's."""

    schema: type[Schema]

    async def __call__(self, upload: Annotated[Upload, Depends(RawBody())]) -> Any:
        if not isinstance(upload.content, bytes) or len(upload.content) > LARGEST_OPTIONS:
            raise TooLarge(f"The body of this request is at most {LARGEST_OPTIONS:,} bytes.")
        limits = Limits(LARGEST_OPTIONS, upload.limits.memory_bytes)
        given = decode_json(unpack(upload.content, limits)[1], limits) if upload.content.strip() else {}
        if not isinstance(given, dict):
            raise UnreadableBody("The body must be a JSON object.")
        return parse_options(self.schema, upload.pairs, given)


async def _idempotency(
    request: Request,
    key: Annotated[
        str | None,
        Header(
            alias="Idempotency-Key",
            description="For 24 hours, the same key with the same request returns the first answer.",
        ),
    ] = None,
) -> IdempotencyKey | None:
    return await idempotency_key(key, request.scope["path"], request.state.upload)


# It fingerprints the body, so it comes after the body among a route's parameters.
Idempotency = Annotated[IdempotencyKey | None, Depends(_idempotency)]


async def _prefers_a_job(
    prefer: Annotated[
        str | None, Header(alias="Prefer", description="`respond-async` answers 202 at once, with a job to follow.")
    ] = None,
) -> bool:
    return _RESPOND_ASYNC.search(prefer or "") is not None


IsJob = Annotated[bool, Depends(_prefers_a_job)]
