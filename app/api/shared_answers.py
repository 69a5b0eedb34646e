"""Answers that never change: computed once for all who ask at the same time, and kept for those who ask later."""

import asyncio
import sys
from collections import OrderedDict
from collections.abc import Callable, Coroutine, Hashable
from dataclasses import dataclass
from typing import Any

MOST_BYTES = 2**24


@dataclass
class _Computation:
    task: "asyncio.Task[str]"
    waiting: int = 0


class SharedAnswers:
    """They are kept in memory only, so that a new release computes them afresh. A failure is not kept."""

    def __init__(self, most_bytes: int = MOST_BYTES) -> None:
        self._most_bytes, self._bytes = most_bytes, 0
        self._kept: OrderedDict[Hashable, str] = OrderedDict()  # The least recently used first.
        self._running: dict[Hashable, _Computation] = {}

    async def get(self, key: Hashable, compute: Callable[[], Coroutine[Any, Any, str]]) -> str:
        """The computation is stopped only when everyone who waits for it is cancelled."""
        if key in self._kept:
            self._kept.move_to_end(key)
            return self._kept[key]
        if key not in self._running:
            self._running[key] = _Computation(asyncio.create_task(compute()))
        computation = self._running[key]
        computation.waiting += 1
        try:
            answer = await asyncio.shield(computation.task)
            self._keep(key, answer)
            return answer
        finally:
            computation.waiting -= 1
            if not computation.waiting:
                computation.task.cancel()
                del self._running[key]

    def _keep(self, key: Hashable, answer: str) -> None:
        if key in self._kept or sys.getsizeof(answer) > self._most_bytes:
            return
        self._kept[key] = answer
        self._bytes += sys.getsizeof(answer)
        while self._bytes > self._most_bytes:
            _, oldest = self._kept.popitem(last=False)
            self._bytes -= sys.getsizeof(oldest)
