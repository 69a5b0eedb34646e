"""Worker slots behind a bounded queue. A slot is a local process or a place on a Dask cluster."""

import asyncio
import logging
import multiprocessing
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol, TypeVar

import psutil

from app import logs
from app.errors import Busy, OddsmithError, TooLarge, Unavailable
from app.settings import Settings
from app.workflows import worker

R = TypeVar("R")
Report = Callable[[str], None]
WATCH_SECONDS = 0.1
LIBRARY_BYTES = 400 * 2**20  # What a worker holds before any data.
_DIED: Any = object()


class Slot(Protocol):
    async def run(self, task: Callable[..., R], args: Sequence[Any], report: Report) -> R:
        """Cancelling this must stop the work."""

    async def close(self) -> None: ...


class _Worker:
    """A process and the pipe to it. Only the process holds the far end, so its death always ends a wait."""

    def __init__(self, scratch: Path) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(target=worker.serve, args=(far_end, str(scratch)))
        self._process.start()
        far_end.close()
        self._thread = ThreadPoolExecutor(1, "slot")
        self.took_task = False

    def call(self, task: Callable[..., Any], args: Sequence[Any], report: Report) -> "asyncio.Future[Any]":
        """The task's result or error, as a value; or `_DIED`."""
        loop, message = asyncio.get_running_loop(), (logs.request_id.get(), task, args)
        self.took_task = False

        def converse() -> Any:
            try:
                self._pipe.send(message)
                while isinstance(reply := self._pipe.recv(), worker.Stage):
                    self.took_task = True
                    loop.call_soon_threadsafe(report, reply.name)
            except (EOFError, OSError):
                return _DIED
            return reply

        return loop.run_in_executor(self._thread, converse)

    def memory(self) -> int:
        with suppress(psutil.Error):
            return psutil.Process(self._process.pid).memory_info().rss
        return 0

    def kill(self) -> None:
        self._process.kill()
        self._thread.submit(self._process.join)
        self._thread.submit(self._pipe.close)
        self._thread.shutdown(wait=False)


class LocalSlot:
    """One process, so that its death fails one task only. It starts on first use."""

    def __init__(self, scratch: Path, memory: int) -> None:
        self._scratch, self._memory = scratch, memory
        self._worker: _Worker | None = None

    async def _attempt(self, process: _Worker, task: Callable[..., Any], args: Sequence[Any], report: Report) -> Any:
        self._worker, reply = process, _DIED
        try:
            future = process.call(task, args, report)
            while not (await asyncio.wait([future], timeout=WATCH_SECONDS))[0]:
                # The estimate made before decoding trusts what a file says of itself. This does not.
                if process.memory() > self._memory + LIBRARY_BYTES:
                    raise TooLarge("This work outgrew a worker's memory (ODDSMITH_WORKER_MEMORY_BYTES). Send less.")
            reply = future.result()
            return reply
        finally:
            if reply is _DIED:
                await self.close()

    async def run(self, task: Callable[..., R], args: Sequence[Any], report: Report) -> R:
        warm = self._worker
        reply: R = await self._attempt(warm or _Worker(self._scratch), task, args, report)
        if reply is _DIED and warm and not warm.took_task:  # It died while idle, which is not this request's loss.
            reply = await self._attempt(_Worker(self._scratch), task, args, report)
        if reply is _DIED:
            logs.log("worker_died", logging.WARNING)
            raise Unavailable("The worker that ran this request died, so nothing was stored. Retry it.")
        if isinstance(reply, OddsmithError):
            raise reply
        return reply

    async def close(self) -> None:
        if self._worker is not None:
            self._worker.kill()
            self._worker = None


class Pool:
    def __init__(self, slots: list[Slot], settings: Settings, on_depth: Callable[[int], None]) -> None:
        self._slots, self._idle, self._settings, self._on_depth = slots, list(slots), settings, on_depth
        self._waiting: deque[tuple[bool, asyncio.Future[Slot]]] = deque()
        self._training = 0

    def _is_free(self, training: bool) -> bool:
        """Training never takes the last slot from scoring."""
        return bool(self._idle) and not (training and self._training >= len(self._slots) - 1)

    def _grant(self) -> None:
        for entry in list(self._waiting):
            training, turn = entry
            if turn.cancelled():
                self._waiting.remove(entry)
            elif self._is_free(training):
                self._waiting.remove(entry)
                self._training += training
                turn.set_result(self._idle.pop())  # The last one used is the warmest.
        self._on_depth(len(self._waiting))

    def admit(self, *, training: bool) -> None:
        """Raise if the queue is full. Each kind has its own, so that waiting trainings cannot shut out scoring."""
        waiting = sum(kind == training for kind, _ in self._waiting)
        if waiting - self._is_free(training) >= self._settings.queue_size:
            raise Busy("Every worker is busy and the queue is full. Retry shortly.")

    async def run(
        self,
        task: Callable[..., R],
        *args: Any,
        training: bool = False,
        queued: Callable[[], None] = lambda: None,
        report: Report = lambda _: None,
    ) -> R:
        """Run a task in the next free slot. `queued` is called once it has its place, and `report` with each stage."""
        self.admit(training=training)
        turn: asyncio.Future[Slot] = asyncio.get_running_loop().create_future()
        self._waiting.append((training, turn))
        deadline = self._settings.deadline_seconds
        try:
            self._grant()
            queued()
            slot = await turn
            report("reading")
            async with asyncio.timeout(deadline):
                return await slot.run(task, args, report)
        except TimeoutError:
            raise Unavailable(
                f"This work was stopped at its deadline of {deadline:g} s (ODDSMITH_DEADLINE_SECONDS)."
            ) from None
        finally:
            if turn.done() and not turn.cancelled():
                self._idle.append(turn.result())
                self._training -= training
            turn.cancel()
            self._grant()

    async def close(self) -> None:
        for slot in self._slots:
            await slot.close()
