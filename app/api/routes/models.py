"""Models and their aliases."""

from fastapi import APIRouter
from starlette.responses import Response

from app.api.answers import from_receipt, json_of
from app.api.changes import change
from app.api.exchange import Call, NoOptions
from app.api.openapi import declared
from app.api.routes.paths import AliasName, ModelName
from app.errors import Conflict, NotFound, TooLarge, UnreadableBody
from app.registry import aliases, versions
from app.registry.names import alias_name, model_name
from app.registry.schemas import Alias, AliasMove, Deletion, ModelDetail, ModelList, ModelPage, VersionPage

router = APIRouter(prefix="/models", tags=["Models"])


@router.get("", **declared({200: ModelList}, query=ModelPage))
async def list_models(call: Call) -> Response:
    """The models, by name."""
    page = call.query(ModelPage)
    return json_of(await call.service.read(lambda connection: versions.list_models(connection, page)))


@router.get("/{name}", **declared({200: ModelDetail}, query=VersionPage, raises=[NotFound]))
async def get_model(call: Call, name: ModelName) -> Response:
    """A model's versions, its aliases and the history of their moves."""
    model, page = model_name(name), call.query(VersionPage)
    return json_of(await call.service.read(lambda connection: versions.describe_model(connection, model, page)))


@router.delete("/{name}", **declared({204: None}, query=Deletion, raises=[NotFound, Conflict]))
async def delete_model(call: Call, name: ModelName) -> Response:
    """Delete a model with all of its versions. Their numbers are never used again."""
    model, force = model_name(name), call.query(Deletion).force
    return from_receipt(await change(call, lambda connection: versions.delete_model(connection, model, force=force)))


@router.put("/{name}/aliases/{alias}", **declared({200: Alias}, body=[AliasMove], raises=[NotFound, Conflict]))
async def move_alias(call: Call, name: ModelName, alias: AliasName) -> Response:
    """Point an alias at a version. Once this answers, every replica serves it."""
    model, which, move = model_name(name), alias_name(alias), await call.options(AliasMove)
    return from_receipt(
        await change(call, lambda c: aliases.move_alias(c, model, which, move.version, move.expected, force=move.force))
    )


@router.delete("/{name}/aliases/{alias}", **declared({204: None}, raises=[NotFound]))
async def delete_alias(call: Call, name: ModelName, alias: AliasName) -> Response:
    """Delete an alias. A rollback brings it back."""
    model, which = model_name(name), alias_name(alias)
    call.query(NoOptions)
    return from_receipt(await change(call, lambda connection: aliases.delete_alias(connection, model, which)))


@router.post(
    "/{name}/aliases/{alias}/rollback",
    **declared({200: Alias}, raises=[NotFound, Conflict, UnreadableBody, TooLarge], headers=["Idempotency-Key"]),
)
async def roll_back(call: Call, name: ModelName, alias: AliasName) -> Response:
    """Undo the alias's last move that is not yet undone."""
    model, which = model_name(name), alias_name(alias)
    await call.options(NoOptions)
    return from_receipt(await change(call, lambda connection: aliases.roll_back(connection, model, which)))
