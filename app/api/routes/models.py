"""Models and their aliases. A change answers once no replica can still serve what it replaced."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query

from app.api.access import ADMIN_KEY
from app.api.dependencies import (
    EACH_OPTION_ONCE,
    AliasName,
    DatabaseDep,
    Idempotency,
    JobsDep,
    JsonOptions,
    LogsDep,
    ModelName,
)
from app.api.openapi import problems
from app.errors import Conflict, NotFound
from app.registry import aliases, versions
from app.registry.cache import outlast_leases
from app.registry.schemas import (
    Alias,
    AliasChange,
    AliasMove,
    Deletion,
    ModelDetail,
    ModelList,
    ModelPage,
    Rollback,
    VersionPage,
)

router = APIRouter(prefix="/models", tags=["Models"])
Change = Annotated[AliasChange, Depends(JsonOptions(AliasChange))]


@router.get("", dependencies=[ADMIN_KEY, EACH_OPTION_ONCE])
async def list_models(page: Annotated[ModelPage, Query()], database: DatabaseDep) -> ModelList:
    """The models, by name."""
    return await database.read(versions.list_models, page)


@router.get("/{name}", dependencies=[ADMIN_KEY, EACH_OPTION_ONCE], responses=problems(NotFound))
async def get_model(name: ModelName, page: Annotated[VersionPage, Query()], database: DatabaseDep) -> ModelDetail:
    """A model's versions, its aliases and the history of their moves."""
    return await database.read(versions.describe_model, name, page)


@router.delete(
    "/{name}", status_code=204, dependencies=[ADMIN_KEY, EACH_OPTION_ONCE], responses=problems(NotFound, Conflict)
)
async def delete_model(name: ModelName, deletion: Annotated[Deletion, Query()], logs: LogsDep) -> None:
    """Delete a model with all of its versions and its log. Their numbers are never used again."""
    await logs.delete_model(name, force=deletion.force)


@router.put("/{name}/aliases/{alias}", dependencies=[ADMIN_KEY], responses=problems(NotFound, Conflict))
async def move_alias(
    name: ModelName,
    alias: AliasName,
    move: Annotated[AliasMove, Depends(JsonOptions(AliasMove))],
    database: DatabaseDep,
) -> Alias:
    """Point an alias at a version. Once this answers, every replica serves it."""
    moved = await database.write(
        aliases.move_alias, name, alias, move.version, move.expected, force=move.force, reason=move.reason
    )
    await outlast_leases()
    return moved


@router.delete("/{name}/aliases/{alias}", status_code=204, dependencies=[ADMIN_KEY], responses=problems(NotFound))
async def delete_alias(name: ModelName, alias: AliasName, change: Change, jobs: JobsDep) -> None:
    """Delete an alias. A rollback brings it back."""
    await jobs.eraser.delete(aliases.delete_alias, name, alias, change.reason)


@router.post("/{name}/aliases/{alias}/rollback", dependencies=[ADMIN_KEY], responses=problems(NotFound, Conflict))
async def roll_back(
    name: ModelName,
    alias: AliasName,
    change: Annotated[Rollback, Depends(JsonOptions(Rollback))],
    key: Idempotency,
    jobs: JobsDep,
) -> Alias:
    """Undo the alias's last move that is not yet undone."""
    async with await jobs.open_ticket(key) as ticket:
        if ticket.earlier:
            return ticket.earlier.answer_as(Alias)
        restored = await ticket.commit(aliases.roll_back, name, alias, change.reason, change.expected, change.version)
    await outlast_leases()
    return restored
