"""Work on a body that would hold up the event loop."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from app.scoring.pipeline import LANE_BYTES

R = TypeVar("R")
_for_small_bodies = ThreadPoolExecutor(8, "small-bodies")


async def on_thread(size: int, work: Callable[..., R], *args: Any) -> R:
    """A small body has threads of its own, since the loop's few may all be busy with large bodies and answers."""
    threads = _for_small_bodies if size <= LANE_BYTES else None
    return await asyncio.get_running_loop().run_in_executor(threads, work, *args)
