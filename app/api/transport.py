"""A connection's transport, with small writes put off until the event loop's next turn.

An answer's head and body then leave in one packet, and the requests of one turn are all answered before any system
call, which keeps their code in the processor's cache.
"""

import asyncio
from typing import Any

SMALL = 2**14  # Bytes.
SEND_AT_ONCE = "oddsmith.send_at_once"  # In a scope's state, if `HttpProtocol` serves it: its method of that name.
START_OF_ANY_ANSWER = b"HTTP/1.1 "


class JoiningTransport:
    def __init__(self, transport: asyncio.Transport, loop: asyncio.AbstractEventLoop) -> None:
        self._transport, self._soon, self._held = transport, loop.call_soon, b""
        self.is_closing = transport.is_closing
        self.has_sent_start = False  # Of the next answer, ahead of the rest.
        self.written = 0  # Bytes.

    def write(self, data: bytes) -> None:
        if len(data) + len(self._held) > SMALL:
            self.flush()
            self._send(data)
            return
        if not self._held:
            self._soon(self.flush)
        self._held += data

    def flush(self) -> None:
        held, self._held = self._held, b""
        if held:
            self._send(held)

    def _send(self, data: bytes) -> None:
        if self.has_sent_start:
            self.has_sent_start, data = False, data.removeprefix(START_OF_ANY_ANSWER)
        if not self.is_closing():
            self.written += len(data)
            self._transport.write(data)

    def send_start_of_answer(self) -> None:
        self.flush()
        self._send(START_OF_ANY_ANSWER)
        self.has_sent_start = True

    def close(self) -> None:
        self.flush()
        self._transport.close()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)
