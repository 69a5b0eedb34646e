"""Writing Parquet with numpy alone.

pandas needs pyarrow for that, which is 190 MB. Its CSV would cost twenty times as long as the scoring, and would lose
the types. So this writes the plainest file that the format allows: one row group, one page a column, no compression.
The numbers below are those of the format's `parquet.thrift`.
"""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

MAGIC = b"PAR1"
BOOLEAN, INT32, INT64, FLOAT, DOUBLE, BYTE_ARRAY = 0, 1, 2, 4, 5, 6
PHYSICAL_TYPES = {"bool": BOOLEAN, "int32": INT32, "int64": INT64, "uint64": INT64, "float32": FLOAT, "float64": DOUBLE}
PLAIN, RLE, RLE_DICTIONARY = 0, 3, 8
DATA_PAGE, DICTIONARY_PAGE = 0, 2
SIZE_BYTES = 4  # Of the size that comes before a text.
OPTIONAL, UNCOMPRESSED = 1, 0
TIME_UNITS = {"ms": 1, "us": 2, "ns": 3}
DAYS = np.dtype("datetime64[D]")
# The types of Thrift's compact protocol.
TRUE, FALSE, BYTE, I32, I64, BINARY, LIST, STRUCT = 1, 2, 3, 5, 6, 8, 9, 12
LONG_LIST = 0xF0
Struct = dict[int, Any]  # By field id, in rising order.
Piece = bytes | memoryview


@dataclass(frozen=True)
class Column:
    """The cells that are not missing, and where they lie."""

    name: str
    is_present: NDArray[np.bool_]
    values: NDArray[Any]
    """Of a type in `PHYSICAL_TYPES`; `DAYS`; times in a unit of `TIME_UNITS`; strings; or positions in `texts`."""
    texts: Sequence[str] | None = None
    is_utc: bool = False


class Sized(NamedTuple):
    """An integer whose Thrift type is not i32."""

    kind: int
    value: int


def _varint(number: int) -> bytes:
    written = bytearray()
    while number > 0x7F:
        written.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*written, number])


def _thrift(value: Any) -> tuple[int, bytes]:
    """A value's type and its bytes. No number here is negative."""
    if isinstance(value, bool):
        return TRUE if value else FALSE, b""
    if isinstance(value, int):
        return I32, _varint(value << 1)
    if isinstance(value, Sized):
        return value.kind, bytes([value.value]) if value.kind == BYTE else _varint(value.value << 1)
    if isinstance(value, str):
        return BINARY, _varint(len(value.encode())) + value.encode()
    if isinstance(value, list):
        members = list(map(_thrift, value))
        kind = members[0][0] if members else STRUCT
        return LIST, bytes([LONG_LIST | kind]) + _varint(len(members)) + b"".join(data for _, data in members)
    return STRUCT, _struct(value)


def _struct(fields: Struct) -> bytes:
    written, last_id = [], 0
    for field_id, value in fields.items():
        kind, data = _thrift(value)
        written += [bytes([(field_id - last_id) << 4 | kind]), data]
        last_id = field_id
    return b"".join(written) + b"\0"


def _schema_element(column: Column) -> Struct:
    kind = column.values.dtype
    logical_type: Struct | None = None
    if column.texts is not None or kind == np.object_:
        physical_type, logical_type = BYTE_ARRAY, {1: {}}  # String
    elif kind == DAYS:
        physical_type, logical_type = INT32, {6: {}}  # Date
    elif kind.kind == "M":
        unit = TIME_UNITS[np.datetime_data(kind)[0]]
        physical_type, logical_type = INT64, {8: {1: column.is_utc, 2: {unit: {}}}}  # Timestamp
    elif kind.kind == "u":
        physical_type, logical_type = INT64, {10: {1: Sized(BYTE, 64), 2: False}}  # Integer, not signed
    else:
        physical_type = PHYSICAL_TYPES[kind.name]
    element: Struct = {1: physical_type, 3: OPTIONAL, 4: column.name}
    return element if logical_type is None else element | {10: logical_type}


def _raw(values: NDArray[Any]) -> memoryview:
    """An array's own memory, where that is already in order and little-endian."""
    return np.ascontiguousarray(values, values.dtype.newbyteorder("<")).view(np.uint8).data


def _packed_run_header(count: int) -> bytes:
    """Of bit-packed values, which come in groups of eight."""
    return _varint((count + 7) // 8 << 1 | 1)


def _definition_levels(is_present: NDArray[np.bool_]) -> bytes:
    if is_present.all():
        run = _varint(len(is_present) << 1) + b"\1"
    else:
        run = _packed_run_header(len(is_present)) + np.packbits(is_present, bitorder="little").tobytes()
    return struct.pack("<I", len(run)) + run


def _page(page_type: int, header: Struct, pieces: list[Piece]) -> list[Piece]:
    size = sum(map(len, pieces))
    return [_struct({1: page_type, 2: size, 3: size, 5 if page_type == DATA_PAGE else 7: header}), *pieces]


def _plain_texts(texts: Sequence[str]) -> Piece:
    """Each text after its size. They are joined with gaps for numpy to fill, which is far quicker than a loop."""
    joined = ("\0" * SIZE_BYTES).join(["", *texts])
    sizes = np.fromiter(map(len, texts if joined.isascii() else map(str.encode, texts)), "<u4", len(texts))
    starts = np.cumsum(SIZE_BYTES + sizes, dtype=np.int64) - sizes - SIZE_BYTES
    written = np.frombuffer(bytearray(joined, "utf-8"), np.uint8)
    for place in range(SIZE_BYTES):
        written[starts + place] = sizes.view(np.uint8)[place::SIZE_BYTES]
    return written.data


def _dictionary_page(texts: Sequence[str]) -> list[Piece]:
    return _page(DICTIONARY_PAGE, {1: len(texts), 2: PLAIN}, [_plain_texts(texts)])


def _data_page(column: Column) -> list[Piece]:
    values, encoding = column.values, PLAIN
    pieces: list[Piece] = [_definition_levels(column.is_present)]
    if column.texts is not None:  # At a width of whole bytes, bit-packed codes are an array of integers.
        codes, encoding = values.astype(np.min_scalar_type(len(column.texts))), RLE_DICTIONARY
        padding = bytes(-len(codes) % 8 * codes.itemsize)
        pieces += [bytes([8 * codes.itemsize]) + _packed_run_header(len(codes)), _raw(codes), padding]
    elif values.dtype == np.object_:
        pieces.append(_plain_texts(values.tolist()))
    elif values.dtype == np.bool_:
        pieces.append(np.packbits(values, bitorder="little").tobytes())
    else:
        pieces.append(_raw(values.astype(np.int32) if values.dtype == DAYS else values))
    return _page(DATA_PAGE, {1: len(column.is_present), 2: encoding, 3: RLE, 4: RLE}, pieces)


def _column_chunk(column: Column, start: int) -> tuple[list[Piece], Struct]:
    """A column's pages, and the footer's record of them."""
    dictionary = [] if column.texts is None else _dictionary_page(column.texts)
    pages = dictionary + _data_page(column)
    size = Sized(I64, sum(map(len, pages)))
    metadata: Struct = {
        1: _schema_element(column)[1],
        2: [PLAIN, RLE, RLE_DICTIONARY] if dictionary else [PLAIN, RLE],
        3: [column.name],
        4: UNCOMPRESSED,
        5: Sized(I64, len(column.is_present)),
        6: size,
        7: size,
        9: Sized(I64, start + sum(map(len, dictionary))),
    }
    if dictionary:
        metadata[11] = Sized(I64, start)
    return pages, {2: Sized(I64, start), 3: metadata}


def parquet_pieces(columns: Sequence[Column], height: int) -> list[Piece]:
    """A file, as pieces that share the columns' memory."""
    pieces: list[Piece] = [MAGIC]
    chunks, end = [], len(MAGIC)
    for column in columns:
        pages, chunk = _column_chunk(column, end)
        pieces += pages
        chunks.append(chunk)
        end += sum(map(len, pages))
    schema = [{4: "schema", 5: len(columns)}, *map(_schema_element, columns)]
    row_group = {1: chunks, 2: Sized(I64, end - len(MAGIC)), 3: Sized(I64, height)}
    footer = _struct({1: 1, 2: schema, 3: Sized(I64, height), 4: [row_group]})
    return [*pieces, footer + struct.pack("<I", len(footer)) + MAGIC]
