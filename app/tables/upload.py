"""A posted body on its way to the code that reads it."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from msgspec import Struct

from app.errors import Unavailable
from app.options import Pairs
from app.tables.body import Body
from app.tables.json_rows import LOOKS_LIKE_JSON
from app.tables.limits import Limits

SMALL_JSON = 2**14  # Bytes that the event loop may read as a table.


@contextmanager
def _unless_removed() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise Unavailable("The body's temporary file was removed before it was read. Send it again.") from None


class Upload(Struct):
    content: bytes | Path  # A large body waits in a temporary file.
    pairs: Pairs  # The options of the query and the form.
    limits: Limits
    declared_json: bool = False
    belongs_to_job: bool = False  # Then it outlives its request.

    @property
    def is_small_json(self) -> bool:
        data = self.content
        return isinstance(data, bytes) and len(data) <= SMALL_JSON and LOOKS_LIKE_JSON.match(data) is not None

    @property
    def size(self) -> int:
        if isinstance(self.content, bytes):
            return len(self.content)
        with _unless_removed():
            return self.content.stat().st_size

    def read(self) -> bytes:
        if isinstance(self.content, bytes):
            return self.content
        self.limits.check_memory(2 * self.size)
        with self.stream() as stream:
            return stream.read()

    def stream(self) -> IO[bytes]:
        with _unless_removed():
            return io.BytesIO(self.content) if isinstance(self.content, bytes) else self.content.open("rb")

    def first_byte(self) -> bytes:
        with self.stream() as stream:
            return stream.read(1)

    def open(self) -> Body:
        return Body.open(self.read(), self.limits, declared_json=self.declared_json)

    def discard(self) -> None:
        if isinstance(self.content, Path):
            with suppress(PermissionError):  # On Windows, while a stopped worker has it open. It goes with its folder.
                self.content.unlink(missing_ok=True)
