"""Work that is done only for as long as its client waits for it."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from msgspec import Struct
from starlette.requests import ClientDisconnect
from starlette.types import Receive

from app.workers.lane import Lane
from app.workers.pool import Pool

R = TypeVar("R")


class Client(Struct):
    """The caller of a request whose body has been read."""

    pool: Pool
    lane: Lane
    receive: Receive

    async def _left(self) -> None:
        while (await self.receive())["type"] != "http.disconnect":
            pass

    async def wait_for(self, work: Awaitable[R]) -> R:
        """If the client leaves first, the work is stopped and its slot freed."""
        task, left = asyncio.ensure_future(work), asyncio.ensure_future(self._left())
        try:
            await asyncio.wait([task, left], return_when=asyncio.FIRST_COMPLETED)
            if not task.done():
                raise ClientDisconnect
            return task.result()
        finally:
            task.cancel()
            left.cancel()

    async def run_in_lane(self, task: Callable[..., R], *args: Any, size: int) -> R:
        return await self.wait_for(self.lane.submit(task, *args, size=size))

    async def run_in_worker(self, task: Callable[..., R], *args: Any) -> R:
        return await self.wait_for(self.pool.submit(task, *args))
