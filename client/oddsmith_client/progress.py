"""Telling the caller how long work is going."""

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from oddsmith_client.display import printable

QUIET_SECONDS = 1  # Work that ends sooner shows nothing.


@dataclass(frozen=True)
class Progress:
    """Where a call stands."""

    task: str
    """Such as `Training churn`."""
    stage: str
    """`sending`, `waiting`, `retrying`, a job's `queued` or its stage; and last, however it went, `ended`."""
    seconds: float
    """Since the call began."""
    share_sent: float | None = None
    """While sending: from 0 to 1."""
    job: str | None = None
    """The job's id, once there is one."""


Listener = Callable[[Progress], None]


class StatusLine:
    """One line on stderr, which is rewritten in place and is wiped at the end."""

    def __init__(self) -> None:
        self._shown = ""

    def __call__(self, progress: Progress) -> None:
        line = ""
        if progress.stage != "ended" and progress.seconds >= QUIET_SECONDS:
            share = "" if progress.share_sent is None else f" {progress.share_sent:.0%}"
            line = printable(f"{progress.task}: {progress.stage}{share}, {progress.seconds:.0f} s")
        if line != self._shown:
            print(f"\r{line.ljust(len(self._shown))}", end="" if line else "\r", file=sys.stderr, flush=True)
            self._shown = line


def listener_for(progress: bool | Listener | None) -> Listener | None:
    """By default, a status line where a person is watching: in a terminal or a notebook."""
    if progress is None:
        progress = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if callable(progress):
        return progress
    return StatusLine() if progress else None


class Tracker:
    """Reports one call's stages, and as a context, its end."""

    def __init__(self, task: str, listener: Listener | None) -> None:
        self._task, self._listener, self._began = task, listener, time.monotonic()
        self._has_reported = False
        self.job: str | None = None

    def report(self, stage: str, share_sent: float | None = None) -> None:
        if self._listener is not None:
            self._has_reported = True
            self._listener(Progress(self._task, stage, time.monotonic() - self._began, share_sent, self.job))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._has_reported:
            self.report("ended")
