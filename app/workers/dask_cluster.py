"""Slots on a Dask cluster, whose workers run this same release."""

import asyncio
import concurrent.futures
import io
import logging
import pickle
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from distributed import Client, KilledWorker, get_worker

from app import logs
from app.errors import OddsmithError, Unavailable
from app.tables.upload import Upload
from app.workers import worker
from app.workers.progress import Report

R = TypeVar("R")
CONNECT_SECONDS = 5
WORKER_SECONDS = 60  # For an empty cluster to gain a worker.
_LOST = (OSError, KilledWorker, asyncio.CancelledError, concurrent.futures.CancelledError, RuntimeError)


def _work(topic: str, key: str, payload: bytes) -> Any:
    """Runs on the cluster. The task comes as bytes and an error goes back as a value, so Dask logs neither."""

    def report(name: str) -> None:
        get_worker().log_event(topic, {"key": key, "stage": name})

    logs.configure()
    return worker.guarded(report, *pickle.loads(payload))


class _Packer(pickle.Pickler):
    """A worker on another machine cannot see this one's temporary files, so their bytes go along."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Upload):
            return Upload, (value.read(), value.pairs, value.limits, value.declared_json)
        return NotImplemented


def _payload(task: Callable[..., Any], args: Sequence[Any]) -> bytes:
    out = io.BytesIO()
    _Packer(out).dump((logs.request_id.get(), task, args))
    return out.getvalue()


class DaskCluster:
    """Serves as every slot. It connects on first use, and again after the scheduler was away."""

    def __init__(self, address: str) -> None:
        self._address, self._topic = address, f"oddsmith-{uuid.uuid4().hex}"
        self._client: Any = None
        self._connecting = asyncio.Lock()
        self._reports: dict[str, Report] = {}

    def _on_event(self, event: tuple[float, dict[str, str]]) -> None:
        _, message = event
        if report := self._reports.get(message["key"]):
            report(message["stage"])

    async def _connected(self) -> Any:
        async with self._connecting:
            if self._client is None or self._client.status != "running":
                await self.close()
                self._client = await Client(
                    self._address, asynchronous=True, timeout=CONNECT_SECONDS, set_as_default=False
                )
                self._client.subscribe_topic(self._topic, self._on_event)
        return self._client

    async def _submit(self, key: str, payload: bytes) -> Any:
        client = await self._connected()
        # As data and not as an argument, which Dask would print in its logs and keep in the scheduler.
        data = await client.scatter(payload, hash=False, direct=False, timeout=WORKER_SECONDS)
        future = client.submit(_work, self._topic, key, data, key=key)
        try:
            return await future
        finally:
            future.release()
            data.release()

    async def run(self, task: Callable[..., R], args: Sequence[Any], report: Report) -> R:
        key = f"oddsmith-{uuid.uuid4().hex}"
        self._reports[key] = report
        try:
            result: R = await self._submit(key, await asyncio.to_thread(_payload, task, args))
        except _LOST as error:
            current = asyncio.current_task()
            if current is not None and current.cancelling():  # By the deadline or the client, not by Dask.
                raise
            logs.log("cluster_error", logging.WARNING, exception=type(error).__name__)
            raise Unavailable(
                "The Dask cluster cannot be reached, or lost this work. Nothing was stored; retry."
            ) from None
        finally:
            del self._reports[key]
        if isinstance(result, OddsmithError):
            raise result
        return result

    async def close(self) -> None:
        client, self._client = self._client, None
        if client is not None:
            with suppress(OSError):
                await client.close(timeout=CONNECT_SECONDS)
