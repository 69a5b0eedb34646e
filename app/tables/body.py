"""From the bytes of a request to a table. The format is told from the bytes, never from the content type."""

import gzip
import hashlib
import io
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

import msgspec

from app.errors import NoRows, UnreadableBody
from app.tables.columns import Needs, Table
from app.tables.json_rows import LOOKS_LIKE_JSON, decode_json, json_table, split_envelope
from app.tables.limits import Limits

GZIP = b"\x1f\x8b"
Reader = Callable[[bytes, Needs, Limits], Table]
# Magic bytes, and the module of this package whose read_<name> takes the format. Each is imported on first use.
BINARY_FORMATS = {b"PAR1": "parquet", b"PK\x03\x04": "xlsx"}


def gunzipped(data: bytes, limits: Limits) -> bytes:
    if not data.startswith(GZIP):
        return data
    out = io.BytesIO()
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(data)) as stream:
            while chunk := stream.read(2**20):
                limits.check_body(out.tell() + len(chunk), "The body, once decompressed,")
                limits.check_memory(out.tell())
                out.write(chunk)
    except (OSError, EOFError, zlib.error):
        raise UnreadableBody("The body begins as gzip, but is damaged or cut short.") from None
    return out.getvalue()


def _as_utf8(data: bytes) -> bytes:
    if data.isascii():
        return data
    from bs4.dammit import UnicodeDammit

    return (UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or "").encode()


def unpack(data: bytes, limits: Limits) -> tuple[str, bytes]:
    """The name of the format, and its bytes: decompressed and, if they are text, in UTF-8."""
    data = gunzipped(data, limits)
    for magic, name in BINARY_FORMATS.items():
        if data.startswith(magic):
            return name, data
    data = _as_utf8(data)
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
        """Of the table alone: options sent beside JSON rows do not change it."""
        table = msgspec.json.encode([self.columns, self.rows]) if self.format == "json" else self.data
        return hashlib.sha256(table).hexdigest()

    def table(self, needs: Needs) -> Table:
        if self.format == "json":
            table = json_table(self.rows, self.columns, self.limits)
        elif not self.data or self.data.isspace():
            raise NoRows("The body is empty. Send a file, or JSON with `rows`.")
        else:
            read: Reader = getattr(import_module(f"app.tables.{self.format}"), f"read_{self.format}")
            table = read(self.data, needs, self.limits)
        if not table.height:
            raise NoRows("The table has no rows.")
        return table
