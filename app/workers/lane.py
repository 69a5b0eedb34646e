"""The scoring lane: one warm process with a queue of its own, so that small requests never wait for heavy work."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from time import monotonic
from typing import Any, TypeVar

from app import logs
from app.errors import Busy
from app.workers.local import LocalSlot
from app.workers.pool import run_within
from app.workers.progress import unreported

R = TypeVar("R")
MOST_WAITING = 1000
YIELDED_SECONDS_PER_BYTE = 1 / 2**20  # A request lets smaller ones pass, but only for a while, so that none starves.
RESTART_SECONDS = 5  # Between starts that no request has asked for, in case the process cannot start at all.


@dataclass(order=True)
class _Turn:
    due: float
    task: Callable[..., Any] = field(compare=False)
    args: Sequence[Any] = field(compare=False)
    result: "asyncio.Future[Any]" = field(compare=False)
    request_id: str | None = field(compare=False)


class Lane:
    def __init__(self, slot: LocalSlot, warm_up: Callable[[], None], deadline_seconds: float) -> None:
        self._slot, self._warm_up, self._deadline = slot, warm_up, deadline_seconds
        self._waiting: asyncio.PriorityQueue[_Turn] = asyncio.PriorityQueue()
        self._warming: asyncio.Future[None] | None = None
        self._warm_again_at = 0.0
        self._serving = asyncio.create_task(self._serve())

    @property
    def is_wanted(self) -> bool:
        """Whether it has ever been warmed."""
        return self._warming is not None

    def keep_warm(self) -> None:
        """Start its process, unless that is running."""
        if self._slot.is_running or monotonic() < self._warm_again_at or (self._warming and not self._warming.done()):
            return
        with suppress(Busy):
            self._warming = self.submit(self._warm_up, size=0)
            self._warming.add_done_callback(self._after_warming)

    def _after_warming(self, warming: "asyncio.Future[None]") -> None:
        if not warming.cancelled() and warming.exception():
            self._warm_again_at = monotonic() + RESTART_SECONDS

    def submit(self, task: Callable[..., R], *args: Any, size: int) -> "asyncio.Future[R]":
        """Cancelling gives up a place in the queue. Work that has begun runs on, since to stop it costs the process."""
        if self._waiting.qsize() >= MOST_WAITING:
            raise Busy(f"{MOST_WAITING:,} small scoring requests are waiting already. Retry shortly.")
        result: asyncio.Future[R] = asyncio.get_running_loop().create_future()
        due = monotonic() + size * YIELDED_SECONDS_PER_BYTE
        self._waiting.put_nowait(_Turn(due, task, args, result, logs.request_id.get()))
        return result

    async def _take(self, turn: _Turn) -> None:
        if turn.result.cancelled():
            return
        logs.request_id.set(turn.request_id)
        try:
            result = await run_within(self._deadline, self._slot, turn.task, turn.args, unreported)
        except Exception as error:
            if not turn.result.cancelled():
                turn.result.set_exception(error)
        else:
            if not turn.result.cancelled():
                turn.result.set_result(result)

    async def _serve(self) -> None:
        while True:
            await self._take(await self._waiting.get())

    async def close(self) -> None:
        self._serving.cancel()
        await self._slot.close()
