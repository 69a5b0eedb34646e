"""Which models keep a log of their predictions, and on what terms. The rows themselves are `prediction_log`'s."""

import uuid
from typing import Literal, NamedTuple

from pydantic import Field
from sqlalchemy import Connection, String, cast, delete, func, insert, select

from app.errors import InvalidOption
from app.options import Options, Whole
from app.registry.aliases import lock_model
from app.registry.logged import OpenLog
from app.registry.names import LATEST, Reference
from app.registry.tables import logs
from app.registry.versions import resolve

MOST_DAYS = 100_000
_OPEN_LOGS = select(
    func.aggregate_strings(logs.c.model + ":" + logs.c.token + ":" + cast(logs.c.retain_days, String), " ")
)


class LogSettings(Options):
    """The terms of a model's log. One that is left out keeps its value, or for a new log takes the default."""

    retain_days: Whole = Field(400, ge=1, le=MOST_DAYS)
    """A prediction is erased, with its outcome, once it is this old."""
    horizon_days: Whole = Field(0, ge=0, le=MOST_DAYS)
    """How long an outcome takes to show. A younger prediction is pending, whether or not it has one."""
    silence: Literal["unknown", "negative"] = "unknown"
    """What an older prediction with no outcome counts as."""


class ModelLog(NamedTuple):
    """A log as the registry has it."""

    model: str
    token: str
    retain_days: int
    horizon_days: int
    silence: Literal["unknown", "negative"]

    def as_open(self) -> OpenLog:
        return OpenLog(self.token, self.retain_days)

    def as_settings(self) -> LogSettings:
        return LogSettings(retain_days=self.retain_days, horizon_days=self.horizon_days, silence=self.silence)


def log_of(connection: Connection, name: str) -> ModelLog | None:
    """None if it is off. Raises if there is no such model."""
    resolve(connection, Reference(name, LATEST))
    row = connection.execute(select(*(logs.c[field] for field in ModelLog._fields)).where(logs.c.model == name)).first()
    return None if row is None else ModelLog(*row)


def turn_off(connection: Connection, name: str) -> ModelLog | None:
    """Gives the log that was on."""
    lock_model(connection, name)
    earlier = log_of(connection, name)
    connection.execute(delete(logs).where(logs.c.model == name))
    return earlier


def turn_on(connection: Connection, name: str, settings: LogSettings) -> ModelLog:
    """A term that is left out is not reset, since the default of `retain_days` might erase what was to be kept."""
    earlier = turn_off(connection, name) or ModelLog(name, uuid.uuid4().hex, **dict(LogSettings()))
    log = earlier._replace(**settings.model_dump(exclude_unset=True))
    if log.horizon_days >= log.retain_days:
        raise InvalidOption(
            f"`retain_days` ({log.retain_days}) must be more than `horizon_days` ({log.horizon_days}), or every "
            "prediction would be erased before its outcome is known."
        )
    connection.execute(insert(logs), log._asdict())
    return log


def open_logs_text(connection: Connection) -> str:
    """Every model's log as one value, which the serving cache reads often and parses only when it has changed."""
    return connection.scalar(_OPEN_LOGS) or ""


def parse_open_logs(text: str) -> dict[str, OpenLog]:
    """By model."""
    entries = (entry.split(":") for entry in text.split())
    return {name: OpenLog(token, int(retain_days)) for name, token, retain_days in entries}
