"""A slot that is a process on this machine."""

import asyncio
import logging
import math
import multiprocessing
import socket
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import psutil

from app import logs
from app.errors import OddsmithError, TooLarge, Unavailable
from app.settings import LIBRARY_BYTES
from app.workers import allocators, worker
from app.workers.channel import Channel
from app.workers.progress import Report
from app.workers.working_folder import leave_if_removed

R = TypeVar("R")
WATCH_SECONDS = 0.1
_DIED: Any = object()


class _Worker:
    """A process and the channel to it. Only the process holds the far end, so its death always ends a wait."""

    def __init__(self, scratch: Path, preloaded: Sequence[str], is_urgent: bool) -> None:
        leave_if_removed()
        allocators.set_for_new_processes()
        context = multiprocessing.get_context("spawn")
        near_end, far_end = socket.socketpair()
        self._channel = Channel(near_end)
        self._process = context.Process(target=worker.serve, args=(far_end, str(scratch), preloaded, is_urgent))
        with far_end:
            self._process.start()
        self._thread = ThreadPoolExecutor(1, "slot")
        self.took_task = self.has_answered = False

    def call(self, task: Callable[..., Any], args: Sequence[Any], report: Report) -> "asyncio.Future[Any]":
        """The task's result or error, as a value; or `_DIED`."""
        loop, message = asyncio.get_running_loop(), (logs.request_id.get(), task, args)
        self.took_task = False

        def converse() -> Any:
            try:
                self._channel.send(message)
                while isinstance(reply := self._channel.receive(), worker.Stage):
                    self.took_task = True
                    loop.call_soon_threadsafe(report, reply.name)
            except (EOFError, OSError):
                return _DIED
            self.has_answered = True
            return reply

        return loop.run_in_executor(self._thread, converse)

    @property
    def is_alive(self) -> bool:
        return self._process.is_alive()

    def cpu_seconds(self) -> float:
        with suppress(psutil.Error):
            times = psutil.Process(self._process.pid).cpu_times()
            return times.user + times.system
        return 0

    def memory(self) -> int:
        with suppress(psutil.Error):
            return psutil.Process(self._process.pid).memory_info().rss
        return 0

    def kill(self) -> None:
        self._process.kill()
        self._thread.submit(self._process.join)
        self._thread.submit(self._channel.close)
        self._thread.shutdown(wait=False)


class LocalSlot:
    """One process, so that its death fails one task only. It starts on first use.

    An urgent one runs at the server's own priority. A task that takes over `cpu_seconds` is `TooLarge`.
    """

    def __init__(
        self,
        scratch: Path,
        memory: int,
        preloaded: Sequence[str] = (),
        *,
        is_urgent: bool = False,
        cpu_seconds: float = math.inf,
    ) -> None:
        self._scratch, self._memory, self._preloaded = scratch, memory, preloaded
        self._is_urgent, self._cpu_seconds = is_urgent, cpu_seconds
        self._worker: _Worker | None = None

    @property
    def is_running(self) -> bool:
        return self._worker is not None and self._worker.is_alive

    def _new_worker(self) -> _Worker:
        try:
            return _Worker(self._scratch, self._preloaded, self._is_urgent)
        except OSError as error:
            logs.log("worker_not_started", logging.ERROR, cause=error.strerror)
            raise Unavailable(f"A worker cannot be started: {error.strerror}.") from None

    async def _watch(self, process: _Worker, reply: "asyncio.Future[Any]") -> None:
        """The estimates made before decoding trust what a file says of itself. This does not."""
        allowed_cpu = self._cpu_seconds if process.has_answered else math.inf  # A first task pays for the imports.
        cpu_at_first_look = None  # Most tasks end before that, and are not measured at all.
        while True:
            await asyncio.wait([reply], timeout=WATCH_SECONDS)
            if reply.done():
                return
            if process.memory() > self._memory + LIBRARY_BYTES:
                raise TooLarge("This work outgrew a worker's memory (ODDSMITH_WORKER_MEMORY_BYTES). Send less.")
            if cpu_at_first_look is None:
                cpu_at_first_look = process.cpu_seconds()
            elif process.cpu_seconds() - cpu_at_first_look > allowed_cpu:
                raise TooLarge("This work takes too long for its worker.")

    async def _attempt(self, process: _Worker, task: Callable[..., Any], args: Sequence[Any], report: Report) -> Any:
        self._worker, reply = process, _DIED
        try:
            future = process.call(task, args, report)
            await self._watch(process, future)
            reply = future.result()
            return reply
        finally:
            if reply is _DIED:
                await self.close()

    async def run(self, task: Callable[..., R], args: Sequence[Any], report: Report) -> R:
        warm = self._worker
        reply: R = await self._attempt(warm or self._new_worker(), task, args, report)
        if reply is _DIED and warm and not warm.took_task:  # It died while idle, which is not this request's loss.
            reply = await self._attempt(self._new_worker(), task, args, report)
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
