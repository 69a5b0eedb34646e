"""From the bytes of a request to a table. The format is told from the bytes, never from the content type."""

import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

import msgspec

from app.errors import InvalidOption, NoRows
from app.numerics.threads import beside
from app.tables.archives import ZIP, gunzipped, unzipped
from app.tables.columns import Needs, Table
from app.tables.json_rows import LOOKS_LIKE_JSON, decode_json, json_table, split_envelope
from app.tables.limits import Limits

TYPICAL_ROW_BYTES = 100  # Turns the size of a body into rows, by which work is judged worth a thread.
Reader = Callable[[bytes, Needs, Limits], Table]
# Magic bytes, and the module of this package whose read_<name> takes the format. Each is imported on first use.
# PAR1 with more text after it is the name of a column.
BINARY_FORMATS = {re.compile(rb"PAR1[^\t\r\n -~]"): "parquet", re.compile(ZIP): "xlsx"}


def as_utf8(data: bytes) -> bytes:
    if data.isascii():
        return data
    from bs4.dammit import UnicodeDammit

    return (UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or "").encode()


def unpack(data: bytes, limits: Limits) -> tuple[str, bytes]:
    """The name of the format, and its bytes: decompressed and, if they are text, in UTF-8."""
    data = gunzipped(data, limits)
    if (member := unzipped(data, limits)) is not data:
        data = gunzipped(member, limits)
    for magic, name in BINARY_FORMATS.items():
        if magic.match(data):
            return name, data
    data = as_utf8(data)
    return ("json" if LOOKS_LIKE_JSON.match(data) else "delimited"), data


@dataclass
class Body:
    """A body whose options are known, and whose table is read once they say what it must hold."""

    format: str
    data: bytes
    limits: Limits
    options: dict[str, Any] = field(default_factory=dict)
    rows: Any = None
    columns: Any = None

    @classmethod
    def open(cls, data: bytes, limits: Limits, *, declared_json: bool = False) -> "Body":
        kind, data = unpack(data, limits)
        if kind == "json" or (declared_json and kind == "delimited" and b"\n" not in data.strip()):
            return cls("json", data, limits, *split_envelope(decode_json(data, limits)))
        return cls(kind, data, limits)

    def sha256(self) -> str:
        """The hash of the table alone: options sent beside JSON rows do not change it."""
        table = msgspec.json.encode([self.columns, self.rows]) if self.format == "json" else self.data
        return hashlib.sha256(table).hexdigest()

    def table_and_sha256(self, needs: Needs) -> tuple[Table, str]:
        """The table and its hash, which for a large body another core computes meanwhile."""
        with beside(self.sha256, len(self.data) // TYPICAL_ROW_BYTES) as hashed:
            return self.table(needs), hashed()

    def table(self, needs: Needs) -> Table:
        if self.format == "json":
            table = json_table(self.rows, self.columns, needs, self.limits)
        elif needs.names and self.format != "delimited":
            raise InvalidOption(f"`columns` has no effect on {self.format}: it is for delimited text with no header.")
        elif not self.data or self.data.isspace():
            raise NoRows("The body is empty. Send a file, or JSON with `rows`.")
        else:
            read: Reader = getattr(import_module(f"app.tables.{self.format}"), f"read_{self.format}")
            table = read(self.data, needs, self.limits)
        if not table.height:
            raise NoRows("The table has no rows.")
        return table
