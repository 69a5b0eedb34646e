"""Transactions on PostgreSQL that work behind a pooler, and that tell a frozen server from a busy one.

TCP's own timeouts cannot: the kernel of a stopped process, or of a stalled proxy, still acknowledges every packet.
"""

import math
from collections.abc import Callable
from time import monotonic
from typing import Any, TypeVar, cast

import psycopg
from psycopg.abc import PQGen
from sqlalchemy import URL, Connection, Dialect, Engine, create_engine, event, exc, text
from sqlalchemy.engine.interfaces import IsolationLevel

from app.errors import Unavailable
from app.registry.outages import UNREACHABLE, raise_if_outage

R = TypeVar("R")
Work = Callable[[Connection], R]
SILENT_SECONDS = 3  # Then a second connection asks whether the statement is being worked on.
STATEMENT_SECONDS = 60  # Of silence, even if it is.
LOCK_SECONDS = 30
SHEDDING_SECONDS = 0.5  # After one call met silence, those that queued behind it fail without trying.
MIGRATION_LOCK = 0x0DD5  # Advisory locks are named by numbers.
DEFAULT_TIMEOUTS = {"connect_timeout": 3, "tcp_user_timeout": 10_000, "keepalives_idle": 10}
_IS_WORKING = """
    SELECT FROM pg_stat_activity WHERE pid = %s AND state = 'active' AND wait_event_type IS DISTINCT FROM 'Client'
"""
# The settings are local, since a pooler hands the session on. The second frees the locks of a server that was cut off.
_OPENING = text("""
    SELECT pg_backend_pid(), set_config('lock_timeout', :limit, true),
        set_config('idle_in_transaction_session_timeout', :limit, true)
""")


class Silent(psycopg.OperationalError):
    """The server neither answers nor refuses."""


class WatchedConnection(psycopg.Connection[Any]):
    """It closes itself when its server falls silent."""

    connect_again: Callable[[], "WatchedConnection"]
    backend: int | None = None  # The server's process for this transaction, which a pooler chooses anew each time.
    statement_seconds: float = STATEMENT_SECONDS

    def wait(self, gen: PQGen[R], *args: Any, **kwargs: Any) -> R:
        try:
            return super().wait(self._watched(gen), *args, **kwargs)
        except Silent:
            self.pgconn.finish()
            raise

    def _watched(self, exchange: PQGen[R]) -> PQGen[R]:
        """psycopg resumes an exchange when its socket is ready, and ten times a second when it is not."""
        heard = vouched = monotonic()
        is_lost = False
        try:
            awaited = next(exchange)
            while True:
                ready = yield awaited
                if ready:
                    heard = vouched = monotonic()
                    is_lost = False
                elif is_lost or monotonic() - heard > self.statement_seconds:
                    raise Silent
                elif monotonic() - vouched > SILENT_SECONDS:
                    is_lost = not self._is_worked_on()  # One more turn, since it may have ended just now.
                    vouched = monotonic()
                awaited = exchange.send(ready)
        except StopIteration as end:
            return cast(R, end.value)

    def _is_worked_on(self) -> bool:
        if self.backend is None:
            return False
        try:
            with self.connect_again() as other:
                return other.execute(_IS_WORKING, [self.backend]).fetchone() is not None
        except psycopg.Error:
            return False


def _connect(_: Dialect, __: object, args: list[Any], options: dict[str, Any]) -> WatchedConnection:
    connection = WatchedConnection.connect(*args, **options)
    connection.connect_again = lambda: WatchedConnection.connect(*args, **options, autocommit=True)
    return connection


def _forget_backend(connection: WatchedConnection | None, _: object) -> None:
    if connection is not None:
        connection.backend, connection.statement_seconds = None, STATEMENT_SECONDS


def _open_engine(url: URL) -> Engine:
    options: dict[str, Any] = {name: value for name, value in DEFAULT_TIMEOUTS.items() if name not in url.query}
    options["prepare_threshold"] = None  # A prepared statement belongs to a session, which a pooler hands on.
    options["client_encoding"] = "utf8"  # Or a SQL_ASCII database would answer in bytes.
    engine = create_engine(
        url.set(drivername="postgresql+psycopg"),
        connect_args=options,
        pool_pre_ping=True,
        pool_timeout=10,
        hide_parameters=True,
    )
    event.listen(engine, "do_connect", _connect)
    event.listen(engine, "checkin", _forget_backend)
    return engine


def _watched(connection: Connection) -> WatchedConnection:
    return cast(WatchedConnection, connection.connection.driver_connection)


class Postgresql:
    """`Database` describes its methods."""

    def __init__(self, url: URL) -> None:
        self.engine, self._shedding_until = _open_engine(url), 0.0

    def _transact(self, isolation: IsolationLevel, work: Work[R]) -> R:
        if monotonic() < self._shedding_until:
            raise Unavailable(UNREACHABLE)
        try:
            with self.engine.connect() as connection:
                connection.execution_options(isolation_level=isolation)
                _watched(connection).backend = connection.scalar(_OPENING, {"limit": f"{LOCK_SECONDS}s"})
                result = work(connection)
                connection.commit()
                return result
        except exc.SQLAlchemyError as error:
            if isinstance(getattr(error, "orig", None), Silent | psycopg.errors.ConnectionTimeout):
                self._shedding_until = monotonic() + SHEDDING_SECONDS
            raise_if_outage(error)
            raise

    def read(self, work: Work[R]) -> R:
        return self._transact("REPEATABLE READ", work)

    def write(self, work: Work[R]) -> R:
        return self._transact("READ COMMITTED", work)

    free = write

    def give_back_room(self) -> None:
        """That is the work of PostgreSQL's own vacuum."""

    def migrate(self, upgrade: Work[None]) -> None:
        """A migration, and the wait for another's, may take as long as the server works on it."""

        def in_turn(connection: Connection) -> None:
            _watched(connection).statement_seconds = math.inf
            connection.exec_driver_sql("SET LOCAL lock_timeout = 0")
            connection.execute(text("SELECT pg_advisory_xact_lock(:lock)"), {"lock": MIGRATION_LOCK})
            upgrade(connection)

        self.write(in_turn)

    def close(self) -> None:
        self.engine.dispose()
