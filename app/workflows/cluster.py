"""Slots on a Dask cluster, whose workers run this same release."""

import asyncio
import concurrent.futures
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from distributed import Client, KilledWorker, get_worker

from app import logs
from app.errors import OddsmithError, Unavailable
from app.workflows import worker
from app.workflows.pool import Report
from app.workflows.upload import Upload

R = TypeVar("R")
CONNECT_SECONDS = 5


class _Call:
    """A task in a wrapper that Dask does not look into. It returns its error, so that Dask logs no arguments."""

    def __init__(self, topic: str, key: str, task: Callable[..., Any], args: Sequence[Any]) -> None:
        self.topic, self.key, self.task, self.args, self.request_id = topic, key, task, args, logs.request_id.get()

    def __call__(self) -> Any:
        def report(name: str) -> None:
            get_worker().log_event(self.topic, {"key": self.key, "stage": name})

        logs.configure()
        try:
            return worker.guarded(report, self.request_id, self.task, *self.args)
        except OddsmithError as error:
            return error


class Cluster:
    """Serves as every slot. It connects on first use, and again after the scheduler was away."""

    def __init__(self, address: str) -> None:
        self._address, self._topic = address, f"oddsmith-{uuid.uuid4().hex}"
        self._client: Any = None
        self._connecting = asyncio.Lock()
        self._reports: dict[str, Report] = {}

    def _on_event(self, event: tuple[float, dict[str, str]]) -> None:
        if report := self._reports.get(event[1]["key"]):
            report(event[1]["stage"])

    async def _connected(self) -> Any:
        async with self._connecting:
            if self._client is None or self._client.status != "running":
                await self.close()
                self._client = await Client(
                    self._address, asynchronous=True, timeout=CONNECT_SECONDS, set_as_default=False
                )
                self._client.subscribe_topic(self._topic, self._on_event)
        return self._client

    async def run(self, task: Callable[..., R], args: Sequence[Any], report: Report) -> R:
        # A worker on another machine cannot see this one's temporary files.
        args = [await asyncio.to_thread(arg.in_memory) if isinstance(arg, Upload) else arg for arg in args]
        key, future = f"oddsmith-{uuid.uuid4().hex}", None
        self._reports[key] = report
        try:
            future = (await self._connected()).submit(_Call(self._topic, key, task, args), key=key)
            result: R = await future
        except (
            OSError,
            KilledWorker,
            asyncio.CancelledError,
            concurrent.futures.CancelledError,
            RuntimeError,
        ) as error:
            current = asyncio.current_task()
            if current is not None and current.cancelling():
                raise
            logs.log("cluster_error", exception=type(error).__name__)
            raise Unavailable(
                "The Dask cluster cannot be reached, or lost this work. Nothing was stored; retry."
            ) from None
        finally:
            del self._reports[key]
            if future is not None:
                future.release()
        if isinstance(result, OddsmithError):
            raise result
        return result

    async def close(self) -> None:
        client, self._client = self._client, None
        if client is not None:
            with suppress(OSError):
                await client.close(timeout=CONNECT_SECONDS)
