"""Which failures are worth another attempt, which calls may safely have one, and how long to wait for it."""

import random
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from enum import Enum, auto

import httpx

from oddsmith_client.errors import ConnectionFailed, OddsmithError, Unavailable

FIRST_PAUSE_SECONDS = 0.25
LONGEST_PAUSE_SECONDS = 10
TOO_MANY_REQUESTS = 429
PASSING_STATUSES = {TOO_MANY_REQUESTS, 502, 503, 504}
NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)


class Effect(Enum):
    """What a request does if it arrives twice."""

    NONE = auto()  # It only reads.
    CHANGES_ONCE = auto()  # It has an idempotency key, or a repeat finds nothing more to change.
    SCORES_TWICE = auto()  # Its rows are counted and logged again.
    CHANGES_TWICE = auto()  # It may undo another caller's change, or delete a second `latest`.


def is_passing(error: OddsmithError) -> bool:
    return isinstance(error, ConnectionFailed) or error.status in PASSING_STATUSES


def may_have_run(error: OddsmithError, effect: Effect) -> bool:
    """Of a request that was sent whole, and then failed in passing."""
    if error.code == "busy" or error.status == TOO_MANY_REQUESTS:
        return False
    if isinstance(error, Unavailable):
        # Scoring answers this only before it records. A commit can fail after it is made.
        return effect in (Effect.CHANGES_ONCE, Effect.CHANGES_TWICE)
    return effect is not Effect.NONE


def can_retry(error: OddsmithError, effect: Effect) -> bool:
    return is_passing(error) and (effect is Effect.CHANGES_ONCE or not error.may_have_run)


def seconds_asked(retry_after: str) -> float:
    """By a `Retry-After` header, which holds seconds or a date."""
    if retry_after.isdecimal():
        return float(retry_after)
    with suppress(ValueError, OverflowError):
        return parsedate_to_datetime(retry_after).timestamp() - time.time()
    return 0


class Retries:
    """What is left to one call: a number of retries, and a time by which the last must begin."""

    def __init__(self, most: int, within_seconds: float) -> None:
        self._left, self._deadline = most, time.monotonic() + within_seconds
        self._backoff = FIRST_PAUSE_SECONDS

    def next_pause(self, retry_after: str = "") -> float | None:
        """The seconds to wait before the next attempt, or None to give up."""
        pause = max(seconds_asked(retry_after), self._backoff * random.SystemRandom().uniform(1, 1.5))
        if self._left <= 0 or time.monotonic() + pause > self._deadline:
            return None
        self._left -= 1
        self._backoff = min(2 * self._backoff, LONGEST_PAUSE_SECONDS)
        return pause
