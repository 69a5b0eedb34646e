"""Independent array work on several cores. numpy releases the GIL, and BLAS is kept to one thread."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

CORES = min(4, len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)
WORTH_A_THREAD = 15_000  # Rows.
_pool = ThreadPoolExecutor(CORES, "arrays")


def _is_worth_threads(rows: int) -> bool:
    """Never from within the pool, whose threads would all end up waiting for each other."""
    return CORES > 1 and rows >= WORTH_A_THREAD and not threading.current_thread().name.startswith("arrays")


def parallel(function: Callable[[T], R], items: Iterable[T], rows: int = WORTH_A_THREAD) -> list[R]:
    """The results in order, so that sums do not depend on timing. Small or nested work stays on its own thread."""
    items = list(items)
    if len(items) < 2 or not _is_worth_threads(rows):
        return [function(item) for item in items]
    return list(_pool.map(function, items))


@contextmanager
def beside(work: Callable[[], R], rows: int = WORTH_A_THREAD) -> Iterator[Callable[[], R]]:
    """Do `work` while the block runs, and give the way to its result. Small work waits until it is asked for."""
    if not _is_worth_threads(rows):
        yield work
        return
    with ThreadPoolExecutor(1) as thread:
        yield thread.submit(work).result
