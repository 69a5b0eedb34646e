"""Worker slots behind a bounded queue. A slot is a local process or a place on a Dask cluster."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from app.errors import Busy, Unavailable
from app.settings import Settings
from app.workers.progress import Report, unreported

R = TypeVar("R")
Arguments = AbstractAsyncContextManager[Sequence[Any]]


class Slot(Protocol):
    async def run(self, task: Callable[..., R], args: Sequence[Any], report: Report) -> R:
        """Cancelling this must stop the work."""

    async def close(self) -> None: ...


async def run_within(deadline: float, slot: Slot, task: Callable[..., R], args: Sequence[Any], report: Report) -> R:
    try:
        async with asyncio.timeout(deadline):
            return await slot.run(task, args, report)
    except TimeoutError:
        raise Unavailable(
            f"This work was stopped at its deadline of {deadline:g} s (ODDSMITH_DEADLINE_SECONDS)."
        ) from None


@dataclass(eq=False)
class _Place:
    """In the queue, and then in a slot."""

    training: bool
    slot: "asyncio.Future[Slot]"


class Pool:
    def __init__(self, slots: list[Slot], settings: Settings, on_depth: Callable[[int], None]) -> None:
        self._slots, self._idle, self._settings, self._on_depth = slots, list(slots), settings, on_depth
        self._waiting: deque[_Place] = deque()
        self._training: set[_Place] = set()  # Those that have a slot.

    def _is_free(self, training: bool) -> bool:
        """Training never takes the last slot from scoring."""
        if training and len(self._training) >= len(self._slots) - 1:
            return False
        return bool(self._idle)

    def _grant(self) -> None:
        for place in list(self._waiting):
            if place.slot.cancelled():
                self._waiting.remove(place)
            elif self._is_free(place.training):
                self._waiting.remove(place)
                if place.training:
                    self._training.add(place)
                place.slot.set_result(self._idle.pop())  # The last one used is the warmest.
        self._on_depth(len(self._waiting))

    def _leave(self, place: _Place) -> None:
        place.slot.cancel()  # This does nothing if it was granted.
        if not place.slot.cancelled():
            self._idle.append(place.slot.result())
            self._training.discard(place)
        self._grant()

    def admit(self, *, training: bool) -> None:
        """Raise if the queue is full. Each kind has its own, so that waiting trainings cannot shut out scoring."""
        waiting = sum(place.training == training for place in self._waiting)
        if waiting >= self._settings.queue_size and not self._is_free(training):
            raise Busy("Every worker is busy and the queue is full. Retry shortly.")

    def submit(
        self, task: Callable[..., R], *args: Any, training: bool = False, report: Report = unreported
    ) -> asyncio.Task[R]:
        """Queue a task for the next free slot. `report` is called with each stage, and cancelling stops the work."""
        return self.submit_unloaded(task, nullcontext(args), training=training, report=report)

    def submit_unloaded(
        self, task: Callable[..., R], arguments: Arguments, *, training: bool = False, report: Report = unreported
    ) -> asyncio.Task[R]:
        """As `submit`, but the arguments are loaded only once the task has its slot, and let go when it ends."""
        self.admit(training=training)
        place = _Place(training, asyncio.get_running_loop().create_future())
        self._waiting.append(place)
        self._grant()
        running = asyncio.create_task(self._run(place, task, arguments, report))
        running.add_done_callback(lambda _: self._leave(place))
        return running

    async def _run(self, place: _Place, task: Callable[..., R], arguments: Arguments, report: Report) -> R:
        slot = await place.slot
        report("reading")
        async with arguments as args:
            return await run_within(self._settings.deadline_seconds, slot, task, args, report)

    async def close(self) -> None:
        for slot in self._slots:
            await slot.close()
