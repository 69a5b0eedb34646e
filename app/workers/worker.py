"""What runs inside a worker around each task. It imports no numerical library before their threads are capped."""

import gc
import multiprocessing
import os
import shutil
import signal
import socket
import threading
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib import import_module
from typing import Any, NamedTuple, TypeVar

import psutil

from app import logs
from app.errors import Internal, OddsmithError, TooLarge
from app.workers import allocators
from app.workers.channel import Channel
from app.workers.progress import Report, listener

R = TypeVar("R")
NICENESS = 10  # Scoring in the server comes first.


class Stage(NamedTuple):
    """Sent ahead of a task's result."""

    name: str


def _exit_with_server(scratch: str) -> None:
    server = multiprocessing.parent_process()
    assert server is not None
    server.join()
    shutil.rmtree(scratch, ignore_errors=True)
    os._exit(1)


def _lower_priority() -> None:
    if hasattr(os, "nice"):
        os.nice(NICENESS)
    elif priority := getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", None):  # Windows.
        psutil.Process().nice(priority)


def _start(scratch: str, is_urgent: bool) -> None:
    # Work is spread over the cores by blocks of rows, and BLAS's own threads would compete with that.
    os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", VECLIB_MAXIMUM_THREADS="1")
    allocators.set_for_polars(has_large_tables=not is_urgent)
    if is_urgent:  # On a busy machine, waking other threads takes longer than a small table does.
        os.environ["POLARS_MAX_THREADS"] = "1"
    else:
        _lower_priority()
    for name in ("SIGINT", "SIGTERM", "SIGBREAK"):  # The server decides when to stop, after it has drained.
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_IGN)
    threading.Thread(target=_exit_with_server, args=[scratch], daemon=True).start()
    warnings.simplefilter("ignore")
    logs.configure()


def guarded(report: Report, request_id: str | None, task: Callable[..., R], args: Sequence[Any]) -> R | OddsmithError:
    """A task's result, or an error meant for the caller. Any other is logged here, without its message."""
    listener.set(report)
    logs.request_id.set(request_id)
    try:
        report("reading")
        return task(*args)
    except OddsmithError as error:
        return error.with_traceback(None)  # Its frames hold the table.
    except MemoryError:
        return TooLarge("This work ran out of memory. Send fewer rows or columns.")
    except BaseException as error:  # A panic in polars is no Exception.
        logs.log_crash(error)
        return Internal("The service failed on this request.")


def serve(end: socket.socket, scratch: str, preloaded: Sequence[str], is_urgent: bool) -> None:
    """A local worker's life: one task after another, until the server kills it or dies."""
    _start(scratch, is_urgent)
    gc.disable()  # Importing makes many objects and little garbage.
    for module in preloaded:
        import_module(module)
    gc.freeze()
    gc.enable()
    channel = Channel(end)
    with suppress(EOFError, OSError):
        while True:  # In one expression, so that an idle worker holds neither its last task nor the result.
            channel.send(guarded(lambda name: channel.send(Stage(name)), *channel.receive()))
    _exit_with_server(scratch)
