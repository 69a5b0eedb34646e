"""The bytes of a request, which can be sent again and are never copied whole."""

import json
import uuid
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from oddsmith_client.cells import is_collection, plain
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


def file_body(path: Path) -> Body:
    """A pipe has no size and can be read only once, so it is read now."""
    return Body([path if path.is_file() else path.read_bytes()], BINARY)


def _json_value(value: Any) -> Any:
    """What `json` cannot write by itself."""
    if isinstance(value, Mapping):
        return dict(value)
    return list(value) if is_collection(value) else plain(value)


def json_body(value: Any) -> Body:
    return Body([json.dumps(value, default=_json_value, separators=(",", ":")).encode()], JSON)
