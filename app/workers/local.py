"""A slot that is a process on this machine."""

import asyncio
import logging
import multiprocessing
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import psutil

from app import logs
from app.errors import OddsmithError, TooLarge, Unavailable
from app.workers import worker
from app.workers.progress import Report

R = TypeVar("R")
WATCH_SECONDS = 0.1
LIBRARY_BYTES = 400 * 2**20  # What a worker holds before any data.
_DIED: Any = object()


class _Worker:
    """A process and the pipe to it. Only the process holds the far end, so its death always ends a wait."""

    def __init__(self, scratch: Path, preloaded: Sequence[str]) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(target=worker.serve, args=(far_end, str(scratch), preloaded))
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

    def __init__(self, scratch: Path, memory: int, preloaded: Sequence[str] = ()) -> None:
        self._scratch, self._memory, self._preloaded = scratch, memory, preloaded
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
        reply: R = await self._attempt(warm or _Worker(self._scratch, self._preloaded), task, args, report)
        if reply is _DIED and warm and not warm.took_task:  # It died while idle, which is not this request's loss.
            reply = await self._attempt(_Worker(self._scratch, self._preloaded), task, args, report)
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
