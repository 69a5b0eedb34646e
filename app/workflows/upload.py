"""A posted body on its way to the code that reads it."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec

from app.tables.body import Body, unpack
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

    def in_memory(self) -> "Upload":
        return replace(self, content=self.read())

    def open(self) -> Body:
        return Body.open(self.read(), self.limits, declared_json=self.declared_json)

    def body_options(self) -> dict[str, Any]:
        """The options beside JSON rows, if possible without building the rows."""
        kind, data = unpack(self.read(), self.limits)
        try:
            members = msgspec.json.decode(data, type=dict[str, msgspec.Raw]) if kind == "json" else {}
            if "rows" in members:
                return {
                    name: msgspec.json.decode(raw) for name, raw in members.items() if name not in ("rows", "columns")
                }
        except (ValueError, RecursionError):
            pass
        return Body.open(data, self.limits, declared_json=self.declared_json).options
