"""Deleting: one small transaction takes the versions away, and then their blobs are erased a little at a time.

So a deletion needs little room, and never holds up other changes for long. An erasure that a crash, an outage or a
running backup has cut short is finished later, by any replica.
"""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Concatenate, ParamSpec

from sqlalchemy import Connection

from app.errors import Unavailable
from app.logs import log
from app.registry import blobs
from app.registry.cache import outlast_leases
from app.registry.database import AsyncDatabase, ping

P = ParamSpec("P")
RESUME_SECONDS = 30


class Eraser:
    def __init__(self, database: AsyncDatabase) -> None:
        self._database, self._turn = database, asyncio.Lock()
        self._resuming = asyncio.create_task(self._resume())

    async def delete(
        self, deletion: Callable[Concatenate[Connection, P], None], *args: P.args, **kwargs: P.kwargs
    ) -> None:
        """Returns once no replica serves what was deleted and, if nothing prevents it, that is erased."""
        await self._database.free(deletion, *args, **kwargs)
        await asyncio.gather(self._erase(), outlast_leases())

    async def _erase(self) -> None:
        try:
            await self._database.give_back_room()
            while await self._erase_some():
                pass
            await self._database.write(ping)  # Any write fills the reserve again.
        except Unavailable:
            log("erasure_postponed", logging.WARNING)

    async def _erase_some(self) -> bool:
        async with self._turn:  # Two steps in the log at once would need twice the room.
            is_more = await self._database.free(blobs.erase_some)
            await self._database.give_back_room()
        return is_more

    async def _resume(self) -> None:
        while True:
            with suppress(Unavailable):
                if await self._database.read(blobs.any_discarded):
                    await self._erase()
            await asyncio.sleep(RESUME_SECONDS)

    def close(self) -> None:
        self._resuming.cancel()
