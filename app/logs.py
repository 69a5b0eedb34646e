"""Structured logs: one JSON object a line, holding nothing that a caller sent."""

import json
import logging
import traceback
from contextvars import ContextVar
from datetime import UTC, datetime

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)
_logger = logging.getLogger("oddsmith")


def configure() -> None:
    """Log to standard error. Uvicorn's access log is silenced, because it prints query strings."""
    if not _logger.handlers:
        _logger.addHandler(logging.StreamHandler())
    _logger.setLevel(logging.INFO)
    _logger.propagate = False
    access = logging.getLogger("uvicorn.access")
    access.handlers, access.propagate = [], False
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)  # It quotes the bytes that it rejects.


def log(event: str, level: int = logging.INFO, **fields: object) -> None:
    head = {
        "time": datetime.now(UTC).isoformat(timespec="milliseconds"),
        "level": logging.getLevelName(level).lower(),
        "event": event,
        "request_id": request_id.get(),
    }
    _logger.log(level, json.dumps(head | fields))


def log_crash(error: BaseException) -> None:
    """Log where an exception arose, but not its message, which may quote a cell."""
    frames = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in traceback.extract_tb(error.__traceback__)]
    log("crash", logging.ERROR, exception=type(error).__name__, frames=frames)
