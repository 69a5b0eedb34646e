"""Uvicorn's HTTP protocol, extended for clients that offer an upgrade, half-close, or stall."""

import asyncio
import socket
from functools import cache
from typing import Any

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from app.api.transport import SEND_AT_ONCE, JoiningTransport
from app.settings import Settings

LOOKS_PER_LIMIT = 10  # At a connection, to see whether it is idle.
HALF_CLOSED_LOOK_SECONDS = 0.05
UNSENT_BYTES = 2**17  # That the kernel may hold of a large answer, so that a slow reader's progress shows.


@cache
def _idle_limit() -> float:
    return Settings().client_idle_seconds


class HttpProtocol(HttpToolsProtocol):
    def connection_made(self, transport: Any) -> None:
        self._joining = JoiningTransport(transport, self.loop)
        super().connection_made(self._joining)  # type: ignore[arg-type]
        self.app_state = self.app_state | {SEND_AT_ONCE: self.send_at_once}  # Each request's scope gets a copy.
        self._received = 0
        self._progress, self._progress_at = (0, 0), self.loop.time()
        self._timer = self.loop.call_later(self._look_seconds, self._drop_if_idle)
        self._half_closed_timer: asyncio.TimerHandle | None = None

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        if self._half_closed_timer is not None:
            self._half_closed_timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._received += len(data)
        while data:
            try:
                self.parser.feed_data(data)
                return
            except httptools.HttpParserUpgrade as stop:
                data = self._without_upgrade(data[stop.args[0] :])
            except httptools.HttpParserError:
                break
        self.send_400_response("Invalid HTTP request received.")

    def on_response_complete(self) -> None:
        """As uvicorn's, but without a timer for each request: `_drop_if_idle` keeps the time."""
        if not self.transport.is_closing():
            self.flow.resume_reading()
            if self.pipeline:
                self._start_asgi_task(*self.pipeline.pop())

    def send_at_once(self, scope: object, headers: list[tuple[bytes, bytes]], body: bytes) -> bool:
        """Send a whole 200 whose headers are known to be sound. ASGI's `send` would take as long as scoring a row.

        False, with nothing sent, unless the request is the last on a connection that stays open and takes writes.
        """
        cycle = self.cycle
        if cycle.scope is not scope or cycle.disconnected or not cycle.keep_alive or self.flow.write_paused:
            return False
        head = b"\r\n".join(map(b": ".join, cycle.default_headers + headers))
        self.transport.write(b"HTTP/1.1 200 OK\r\n%b\r\n\r\n%b" % (head, body))
        cycle.response_started = cycle.response_complete = True
        cycle.message_event.set()
        cycle.on_response()
        return True

    # An offer to upgrade, such as Java's and curl's to HTTP/2, may be ignored (RFC 9110, 7.8). But the parser stops at
    # the end of such a request's head, so that head is parsed again without the offer.

    def _should_upgrade(self) -> bool:
        """Keeps uvicorn from starting on a request whose body the parser would skip."""
        return True

    def _without_upgrade(self, rest: bytes) -> bytes:
        """The request again, for a new parser; nothing if it has no offer to leave out, as CONNECT has not."""
        headers = [b"%b: %b\r\n" % (name, value) for name, value in self.headers if name != b"upgrade"]
        if len(headers) == len(self.headers):
            return b""
        line = b"%b %b HTTP/%b\r\n" % (self.parser.get_method(), self.url, self.parser.get_http_version().encode())
        self.parser = httptools.HttpRequestParser(self)
        self.parser.set_dangerous_leniencies(lenient_data_after_close=True)  # As uvicorn's own.
        return b"".join([line, *headers, b"\r\n", rest])

    # A client that has sent all it has may close its half of the connection, and still wait for the answer. That looks
    # like a client that has left, until something is sent to it: then one that has left resets the connection.

    def eof_received(self) -> Any:
        """Whether to stay open."""
        if self.cycle is None or self.cycle.response_complete or self.cycle.more_body:
            self._joining.flush()
            return False
        self.cycle.keep_alive = False
        self._half_closed_timer = self.loop.call_later(HALF_CLOSED_LOOK_SECONDS, self._drop_if_gone)
        return True

    def _drop_if_gone(self) -> None:
        if self.transport.get_extra_info("socket").getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
            self.transport.abort()
            return
        if not self.pipeline and not self.cycle.response_started and not self._joining.has_sent_start:
            self._joining.send_start_of_answer()
        self._half_closed_timer = self.loop.call_later(HALF_CLOSED_LOOK_SECONDS, self._drop_if_gone)

    # A client is idle while the server waits for it to send or to read, and it does neither.

    @property
    def _look_seconds(self) -> float:
        return min(_idle_limit(), self.timeout_keep_alive) / LOOKS_PER_LIMIT

    def _patience(self) -> float | None:
        """How long the client may now be idle. None while it is the server that has work to do."""
        cycle = self.cycle
        if self.transport.get_write_buffer_size() or cycle is None:
            return _idle_limit()
        if cycle.response_complete:
            has_begun_another = self.scope is not cycle.scope
            return _idle_limit() if has_begun_another else self.timeout_keep_alive
        is_uploading = cycle.more_body and not self.flow.read_paused and not cycle.waiting_for_100_continue
        return _idle_limit() if is_uploading else None

    def _drop_if_idle(self) -> None:
        now, patience = self.loop.time(), self._patience()
        progress = self._received, self._joining.written - self.transport.get_write_buffer_size()
        if patience is None or progress != self._progress:
            self._progress, self._progress_at = progress, now
        elif now - self._progress_at >= patience:
            self.transport.abort()
            return
        self._timer = self.loop.call_later(self._look_seconds, self._drop_if_idle)

    def pause_writing(self) -> None:
        if hasattr(socket, "TCP_NOTSENT_LOWAT"):
            connection = self.transport.get_extra_info("socket")
            if connection.family in (socket.AF_INET, socket.AF_INET6):
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, UNSENT_BYTES)
        super().pause_writing()
