"""Worker slots behind a bounded queue. A slot is a local process or a place on a Dask cluster."""

import asyncio
import multiprocessing
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol, TypeVar

import psutil

from app import logs
from app.errors import Busy, TooLarge, Unavailable
from app.settings import Settings
from app.workflows import worker

R = TypeVar("R")
Report = Callable[[str], None]
WATCH_SECONDS = 0.1
LIBRARY_BYTES = 400 * 2**20  # What a worker holds before any data.


class Slot(Protocol):
    async def run(self, task: Callable[..., R], args: Sequence[Any], report: Report) -> R:
        """Cancelling this must stop the work."""

    async def close(self) -> None: ...


class LocalSlot:
    """One process with an executor of its own, so that its death fails one task only. It starts on first use."""

    def __init__(self, scratch: Path, memory: int) -> None:
        self._scratch, self._memory = scratch, memory
        self._context = multiprocessing.get_context("spawn")
        self._stage: Any = self._context.RawArray("c", 32)
        self._executor: ProcessPoolExecutor | None = None
        self._process: Any = None

    def _started(self) -> ProcessPoolExecutor:
        if self._executor is None or not self._process.is_alive():
            self._kill()
            before = set(multiprocessing.active_children())
            self._executor = ProcessPoolExecutor(1, self._context, worker.start, (self._stage, str(self._scratch)))
            self._executor.submit(worker.warm_up)
            (self._process,) = set(multiprocessing.active_children()) - before
        return self._executor

    def _kill(self) -> None:
        if self._executor is not None:
            self._process.kill()
            self._executor.shutdown(wait=False, cancel_futures=True)
            self._executor = None

    def _is_over_memory(self) -> bool:
        with suppress(psutil.Error):
            return psutil.Process(self._process.pid).memory_info().rss > self._memory + LIBRARY_BYTES
        return False

    async def run(self, task: Callable[..., R], args: Sequence[Any], report: Report) -> R:
        self._stage.value = b"reading"
        future: asyncio.Future[R] | None = None
        try:
            future = asyncio.wrap_future(self._started().submit(worker.run, logs.request_id.get(), task, *args))
            while not (await asyncio.wait([future], timeout=WATCH_SECONDS))[0]:
                report(self._stage.value.decode())
                # The estimate made before decoding trusts what a file says of itself. This does not.
                if self._is_over_memory():
                    raise TooLarge("This work outgrew a worker's memory (ODDSMITH_WORKER_MEMORY_BYTES). Send less.")
            return future.result()
        except BrokenExecutor:
            self._kill()
            logs.log("worker_died")
            raise Unavailable("The worker that ran this request died, so nothing was stored. Retry it.") from None
        finally:
            if future is not None and not future.done():
                future.add_done_callback(lambda done: done.cancelled() or done.exception())
                self._kill()

    async def close(self) -> None:
        self._kill()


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
