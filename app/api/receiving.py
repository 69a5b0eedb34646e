"""Taking in a request's body: within the limit, out of its form if it has one, and onto disk if it is large."""

from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import IO
from urllib.parse import parse_qsl

from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header
from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive, Scope

from app.api.access import Headers
from app.api.content_encoding import inflater_for
from app.api.folders import Scratch, unwritable
from app.api.service import Service
from app.api.threads import on_thread
from app.errors import InvalidOption, NoRows, TooLarge, UnreadableBody, quote
from app.options import Pairs
from app.scoring.pipeline import LANE_BYTES
from app.tables.upload import Upload

IN_MEMORY = 2**20
MOST_FIELDS = 5000
MOST_QUERIES = 8192  # Callers repeat their queries, one or more for each model, so short ones are parsed once.
USUAL_QUERY_BYTES = 300
UPGRADE_LOST_BODY = (
    "The request offers an `Upgrade`, and plain uvicorn drops the body of such a request. Have the client use "
    "HTTP/1.1, or run `oddsmith serve`."
)
BODY_WAS_READ = "oddsmith.body_was_read"  # A key of the ASGI scope.


def _read_query(query: bytes) -> Pairs:
    return tuple(parse_qsl(query.decode(errors="replace"), keep_blank_values=True))


_read_usual_query = lru_cache(maxsize=MOST_QUERIES)(_read_query)


class Spool:
    """Gathers bytes in memory, or in a temporary file once they are many."""

    def __init__(self, scratch: Scratch) -> None:
        self._scratch, self._size = scratch, 0
        self._pieces: list[bytes] = []
        self._file: IO[bytes] | None = None

    def write(self, piece: bytes) -> None:
        self._size += len(piece)
        self._pieces.append(piece)
        if self._size > IN_MEMORY:
            if self._file is None:
                self._file = self._scratch.new_file()
            self._file.writelines(self._pieces)
            self._pieces.clear()

    def finish(self) -> bytes | Path:
        if self._file is None:
            return b"".join(self._pieces)
        self._file.close()
        return Path(self._file.name)

    def discard(self) -> None:
        if self._file is not None:
            with suppress(OSError):  # Closing flushes, which fails again on a full disk.
                self._file.close()
            Path(self._file.name).unlink(missing_ok=True)  # Windows cannot while it is open.


class _Form:
    """Sends the part named `data` to the spool, and keeps the others as options."""

    def __init__(self, content_type: bytes, spool: Spool) -> None:
        self._spool, self._head, self._kept = spool, bytearray(), 0
        self._fields: list[tuple[str, bytearray]] = []
        self._in_data = self._has_data = self._ended = False
        boundary = parse_options_header(content_type)[1].get(b"boundary")
        if not boundary:
            raise UnreadableBody("The multipart content type has no boundary. Let the client set that header.")
        self.write = MultipartParser(
            boundary,
            {
                "on_header_field": self._on_header,
                "on_header_value": self._on_header,
                "on_header_end": lambda: self._head.extend(b"\n"),
                "on_headers_finished": self._on_part,
                "on_part_data": self._on_data,
                "on_end": lambda: setattr(self, "_ended", True),
            },
        ).write

    def _on_header(self, data: bytes, start: int, end: int) -> None:
        self._keep(self._head, data[start:end])

    def _on_part(self) -> None:
        lines = [line for line in bytes(self._head).split(b"\n") if line.lower().startswith(b"content-disposition")]
        parameters = parse_options_header(b"".join(lines[:1]))[1]
        name = parameters.get(b"name", b"").decode(errors="replace")
        self._head.clear()
        self._in_data = name == "data"
        if (self._in_data and self._has_data) or (b"filename" in parameters and not self._in_data):
            raise InvalidOption(
                f"Send one file, in the form field `data` (curl -F data=@table.csv), not in {quote(name)}."
            )
        self._has_data |= self._in_data
        if not self._in_data:
            self._fields.append((name, bytearray()))

    def _on_data(self, data: bytes, start: int, end: int) -> None:
        if self._in_data:
            self._spool.write(data[start:end])
        else:
            self._keep(self._fields[-1][1], data[start:end])

    def _keep(self, held: bytearray, piece: bytes) -> None:
        held.extend(piece)
        self._kept += len(piece)
        if self._kept > IN_MEMORY or len(self._fields) > MOST_FIELDS:
            raise TooLarge("The form's fields are too large. The table goes in the field `data`.")

    def pairs(self) -> Pairs:
        if not self._ended:
            raise UnreadableBody("The multipart body is cut short.")
        if not self._has_data:
            raise NoRows("The form has no file. Send it in the field `data` (curl -F data=@table.csv).")
        return tuple((name, value.decode(errors="replace")) for name, value in self._fields)


class _Receiver:
    """Takes a body piece by piece: inflates it, holds it to the limit, and passes it to its form or to the spool."""

    def __init__(self, service: Service, headers: Headers) -> None:
        self._limits, self._size = service.limits, 0
        self._inflater = inflater_for(headers.get(b"content-encoding", b""))
        self.spool = Spool(service.scratch)
        self.form = _Form(headers[b"content-type"], self.spool) if _is_form(headers) else None

    def _write(self, pieces: Iterable[bytes], what: str) -> None:
        for piece in pieces:
            self._size += len(piece)
            self._limits.check_body(self._size, what)
            (self.form or self.spool).write(piece)

    async def take(self, piece: bytes) -> None:
        if self._inflater is None:
            self._write([piece], "The body")
        else:  # A small piece can inflate to many megabytes.
            await on_thread(self._size, self._write, self._inflater.pieces(piece), "The body, once decompressed,")

    async def take_all(self, message: Message, receive: Receive) -> int:
        """From this first message on. Gives the number of bytes that were sent."""
        sent = 0
        while message["type"] == "http.request":
            sent += len(piece := message.get("body", b""))
            self._limits.check_body(sent)
            await self.take(piece)
            if not message.get("more_body"):
                if self._inflater is not None and sent:
                    self._inflater.finish()
                return sent
            message = await receive()
        raise ClientDisconnect


def _is_form(headers: Headers) -> bool:
    return headers.get(b"content-type", b"").lower().startswith(b"multipart/form-data")


async def receive_upload(
    service: Service, scope: Scope, headers: Headers, receive: Receive, *, training: bool = False
) -> Upload:
    """The caller must `discard` the result."""
    limits, length = service.limits, int(headers.get(b"content-length") or 0)
    if length > LANE_BYTES:
        service.pool.admit(training=training)  # Before a large body is spent on a full queue.
    limits.check_body(length)
    query, message = scope["query_string"], await receive()
    pairs = (_read_usual_query if len(query) <= USUAL_QUERY_BYTES else _read_query)(query)
    declared_json = b"json" in headers.get(b"content-type", b"")
    is_whole = 0 < len(message.get("body", b"")) == length <= IN_MEMORY and not message.get("more_body")
    if is_whole and b"content-encoding" not in headers and not _is_form(headers):
        scope[BODY_WAS_READ] = True
        return Upload(message["body"], pairs, limits, declared_json)

    receiver = _Receiver(service, headers)
    try:
        sent = await receiver.take_all(message, receive)
        scope[BODY_WAS_READ] = True
        if not sent and b"upgrade" in headers and (length or b"transfer-encoding" in headers):
            raise UnreadableBody(UPGRADE_LOST_BODY)
        if receiver.form is None:
            return Upload(receiver.spool.finish(), pairs, limits, declared_json)
        return Upload(receiver.spool.finish(), pairs + receiver.form.pairs(), limits)
    except BaseException as error:
        receiver.spool.discard()
        if isinstance(error, FormParserError):
            raise UnreadableBody("The body is not valid multipart/form-data.") from None
        if isinstance(error, OSError):
            raise unwritable(error) from None
        raise
