"""A posted body on its way to the code that reads it."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec

from app.tables.body import Body, unpack
from app.tables.json_rows import members_of
from app.tables.limits import Limits
from app.tables.options import Pairs


@dataclass(slots=True)
class Upload:
    content: bytes | Path  # A large body waits in a temporary file.
    pairs: Pairs  # The options of the query and the form.
    limits: Limits
    declared_json: bool = False

    def read(self) -> bytes:
        if isinstance(self.content, bytes):
            return self.content
        self.limits.check_memory(2 * self.content.stat().st_size)
        return self.content.read_bytes()

    def first_byte(self) -> bytes:
        if isinstance(self.content, bytes):
            return self.content[:1]
        with self.content.open("rb") as file:
            return file.read(1)

    def in_memory(self) -> "Upload":
        return replace(self, content=self.read())

    def open(self) -> Body:
        return Body.open(self.read(), self.limits, declared_json=self.declared_json)

    def body_options(self) -> dict[str, Any]:
        """The options beside JSON rows, if possible without building the rows."""
        kind, data = unpack(self.read(), self.limits)
        members = members_of(data) if kind == "json" else {}
        with suppress(ValueError):
            if members:
                return {
                    name: msgspec.json.decode(raw) for name, raw in members.items() if name not in ("rows", "columns")
                }
        return Body.open(data, self.limits, declared_json=self.declared_json).options
