"""What runs inside a worker around each task. It imports no numerical library before their threads are capped."""

import multiprocessing
import os
import shutil
import signal
import threading
import warnings
from collections.abc import Callable
from importlib import import_module
from typing import Any, TypeVar

from app import logs
from app.errors import Internal, OddsmithError, TooLarge
from app.workflows.progress import listener

R = TypeVar("R")
NICENESS = 10  # Scoring in the server comes first.
_stage: Any = None


def _exit_with_server(scratch: str) -> None:
    server = multiprocessing.parent_process()
    assert server is not None
    server.join()
    shutil.rmtree(scratch, ignore_errors=True)
    os._exit(1)


def start(stage: Any, scratch: str) -> None:
    global _stage
    _stage = stage
    # Work is spread over the cores by blocks of rows, and BLAS's own threads would compete with that.
    os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", VECLIB_MAXIMUM_THREADS="1")
    os.nice(NICENESS)
    for number in (signal.SIGINT, signal.SIGTERM):  # The server decides when to stop, after it has drained.
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=_exit_with_server, args=[scratch], daemon=True).start()
    warnings.simplefilter("ignore")
    logs.configure()


def warm_up() -> None:
    for module in ("app.workflows.train", "app.workflows.evaluate", "app.workflows.tasks", "app.tables.delimited"):
        import_module(module)


def guarded(report: Callable[[str], None], request_id: str | None, task: Callable[..., R], *args: Any) -> R:
    """Run a task. Only errors meant for the caller leave it; any other is logged here, without its message."""
    listener.set(report)
    logs.request_id.set(request_id)
    try:
        return task(*args)
    except OddsmithError:
        raise
    except MemoryError:
        raise TooLarge("This work ran out of memory. Send fewer rows or columns.") from None
    except BaseException as error:  # A panic in polars is no Exception.
        logs.log_crash(error)
        raise Internal("The service failed on this request.") from None


def run(request_id: str | None, task: Callable[..., R], *args: Any) -> R:
    return guarded(lambda name: setattr(_stage, "value", name.encode()), request_id, task, *args)
