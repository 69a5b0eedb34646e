"""The bytes of a request, which can be sent again and are never copied whole."""

import datetime
import json
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from oddsmith_client.query import Pairs

JSON = "application/json"
CSV = "text/csv"
PARQUET = "application/vnd.apache.parquet"
BINARY = "application/octet-stream"
PIECE_BYTES = 2**20
Part = bytes | memoryview | Path


@dataclass(frozen=True)
class Body:
    parts: Sequence[Part]
    media_type: str

    @property
    def size(self) -> int:
        return sum(part.stat().st_size if isinstance(part, Path) else len(part) for part in self.parts)

    def pieces(self) -> Iterator[bytes]:
        for part in self.parts:
            if isinstance(part, Path):
                with part.open("rb") as file:
                    while piece := file.read(PIECE_BYTES):
                        yield piece
            else:
                for start in range(0, len(part), PIECE_BYTES):
                    yield bytes(part[start : start + PIECE_BYTES])

    def in_form(self, pairs: Pairs) -> "Body":
        """As the file of a form, beside these fields."""
        boundary = uuid.uuid4().hex
        opening = f'--{boundary}\r\nContent-Disposition: form-data; name="{{}}"\r\n\r\n'
        fields = "".join(f"{opening.format(name)}{text}\r\n" for name, text in pairs) + opening.format("data")
        parts = [fields.encode(), *self.parts, f"\r\n--{boundary}--\r\n".encode()]
        return Body(parts, f"multipart/form-data; boundary={boundary}")


def column_name(label: object) -> str:
    """The parts of a MultiIndex's label are joined by underscores."""
    return "_".join(filter(None, map(str, label))) if isinstance(label, tuple) else str(label)


def file_body(path: Path) -> Body:
    """A pipe has no size and can be read only once, so it is read now."""
    return Body([path if path.is_file() else path.read_bytes()], BINARY)


def _json_value(value: Any) -> Any:
    """What `json` cannot write by itself. pandas' and numpy's types are known by name, since neither need be there."""
    if type(value).__name__ in ("NAType", "NaTType") or str(value) == "NaT":
        return None
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if type(value).__name__ in ("bool", "bool_"):
        return bool(value)
    if isinstance(value, Integral) or (isinstance(value, Decimal) and value.is_finite() and value == int(value)):
        return int(value)
    if isinstance(value, Real | Decimal):
        return float(str(value))  # A 32-bit 0.1 is 0.1, as it is in a frame.
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Iterable) and not isinstance(value, bytes):
        return list(value)
    return str(value)


def json_body(value: Any) -> Body:
    return Body([json.dumps(value, default=_json_value, separators=(",", ":")).encode()], JSON)
