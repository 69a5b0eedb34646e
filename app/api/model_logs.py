"""The models' prediction logs, as the routes use them. Their terms are in the registry, and their rows elsewhere."""

from collections.abc import Callable
from typing import Any, TypeVar

from sqlalchemy import Connection

from app.errors import Conflict, NotFound, quote
from app.jobs.erasing import Eraser
from app.prediction_log.keeper import LogKeeper
from app.prediction_log.reader import LogAddress
from app.prediction_log.storage import EVERY_VERSION
from app.registry import census, log_settings, versions
from app.registry.aliases import lock_model
from app.registry.cache import outlast_leases
from app.registry.database import AsyncDatabase
from app.registry.log_settings import LogSettings, ModelLog
from app.registry.names import Reference
from app.tables.limits import Limits
from app.workers.pool import Pool

R = TypeVar("R")


def _delete_version(connection: Connection, reference: Reference, *, force: bool, is_logged: bool) -> None:
    """A model ends with its last version, and a later one of the same name has not asked for a log."""
    lock_model(connection, reference.model)
    if len(census.version_labels(connection, [reference.model])) == 1:
        log_settings.turn_off(connection, reference.model)
    versions.delete_version(connection, reference, force=force, is_logged=is_logged)


class ModelLogs:
    def __init__(self, registry: AsyncDatabase, keeper: LogKeeper, eraser: Eraser, pool: Pool, limits: Limits) -> None:
        """The workers of `pool` are on this machine."""
        self._registry, self._keeper, self._eraser = registry, keeper, eraser
        self.pool, self._limits = pool, limits

    async def find(self, name: str) -> ModelLog | None:
        return await self._registry.read(log_settings.log_of, name)

    async def require(self, name: str) -> ModelLog:
        log = await self.find(name)
        if log is None:
            raise NotFound(f"{quote(name)} keeps no log. PUT /models/{name}/log turns it on, for later predictions.")
        return log

    async def address(self, log: ModelLog) -> LogAddress:
        return LogAddress(await self._keeper.addresses(), log, self._limits)

    async def run(self, task: Callable[..., R], name: str, *args: Any) -> R:
        """A task that takes the `LogAddress` of the model's log, and then the arguments."""
        return await self.pool.submit(task, await self.address(await self.require(name)), *args)

    async def turn_on(self, name: str, settings: LogSettings) -> ModelLog:
        await self.find(name)  # So that no file is made for a model that does not exist.
        await self._keeper.addresses()
        log = await self._registry.write(log_settings.turn_on, name, settings)
        await outlast_leases()
        await self._keeper.expire(log.as_open())
        return log

    async def turn_off(self, name: str) -> None:
        log = await self._registry.free(log_settings.turn_off, name)
        await outlast_leases()
        await (self._keeper.erase(log.token) if log else self._keeper.finish_erasing())

    async def erase_id(self, name: str, row_id: str) -> None:
        log = await self.find(name)
        await (self._keeper.erase_id(log.as_open(), row_id) if log else self._keeper.finish_erasing())

    async def delete_model(self, name: str, *, force: bool) -> None:
        log = await self.find(name)
        if log and not force and await self._keeper.has_predictions(log.as_open(), EVERY_VERSION):
            raise Conflict(f"{quote(name)} has logged predictions, which would be erased with it. Send force=true.")
        await self._eraser.delete(versions.delete_model, name, force=force)
        if log:
            await self._keeper.erase(log.token)

    async def delete_version(self, reference: Reference, *, force: bool) -> None:
        """Its logged predictions go with it, since only its artifact can read them."""
        name, number = reference.model, await self._registry.read(versions.resolve, reference)
        log = await self.find(name)
        is_logged = log is not None and not force and await self._keeper.has_predictions(log.as_open(), number)
        await self._eraser.delete(_delete_version, Reference(name, number), force=force, is_logged=is_logged)
        if log:
            await self._keeper.erase(log.token, number)
