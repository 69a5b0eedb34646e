"""JSON and JSON Lines."""

import json
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import chain
from operator import itemgetter
from typing import Any, NamedTuple

import jiter

from app.errors import DuplicateColumn, InvalidOption, UnreadableBody, quote
from app.findings import plural
from app.tables.cells import Odd, normalised, tidy
from app.tables.columns import Column, ListColumn, Needs, Table
from app.tables.limits import COPIES_OF_TEXT, Limits
from app.tables.scanning import FEW_BYTES, count_byte, count_where

LOOKS_LIKE_JSON = re.compile(rb'\s*(?:\{\s*(?:["}]|$)|\[\s*(?:[\[\]{]|$))')
BYTES_PER_VALUE = 90  # As a Python object, with its place in a dict.
_END_OF_KEY = re.compile(rb'"\s*:')


class Envelope(NamedTuple):
    """What a decoded body holds."""

    options: dict[str, Any]
    rows: Any
    columns: Any = None


def has_more_keys_than(data: bytes, keys: int) -> bool:
    """False only if the JSON provably has at most this many keys, however they are spelt and spaced."""
    if count_byte(data, b":") <= keys:
        return False
    if len(data) < FEW_BYTES:
        return len(_END_OF_KEY.findall(data)) > keys
    # A key's colon follows a quote or white space, and no other byte that JSON has there is as low as a quote.
    return count_where(data, lambda chunk: (chunk[1:] == ord(":")) & (chunk[:-1] <= ord('"')), overlap=1) > keys


def _check_repeated_keys(data: bytes, where: str) -> None:
    """A key may be repeated only with the same value, as a column is that a join has doubled."""

    def checked(members: list[tuple[str, Any]]) -> dict[str, Any]:
        values = dict(members)
        for name, value in members:
            if value is not values[name] and value != values[name]:
                is_envelope = isinstance(values.get("rows"), list) or _is_pandas_split(values)
                kind = InvalidOption if is_envelope else DuplicateColumn
                raise kind(f"{where} gives {quote(name)} twice in one object.")
        return values

    json.loads(data, object_pairs_hook=checked)


def _decode(data: bytes, where: str = "The body") -> Any:
    with suppress(ValueError):
        return jiter.from_json(data, allow_inf_nan=True, catch_duplicate_keys=True)
    try:
        value = jiter.from_json(data, allow_inf_nan=True)
        _check_repeated_keys(data, where)
    except ValueError as error:
        raise UnreadableBody(f"{where} is not valid JSON: {error}.") from None
    return value


def estimated_bytes(data: bytes) -> int:
    """About what the JSON takes once it is decoded."""
    as_values = BYTES_PER_VALUE * (count_byte(data, b",") + count_byte(data, b"{"))
    long_text = max(0, len(data) - as_values)
    return len(data) + as_values + COPIES_OF_TEXT * long_text


def decode_json(data: bytes, limits: Limits) -> Any:
    """One JSON value, or a list of them if each line holds one. NaN is taken, since Python writes it."""
    limits.check_memory(estimated_bytes(data))
    if re.match(rb"\s*\{[^\r\n]*\}[ \t]*[\r\n]\s*\{", data):
        return [_decode(line, f"Line {at}") for at, line in enumerate(data.splitlines(), 1) if line.strip()]
    return _decode(data)


def _is_pandas_split(value: dict[str, Any]) -> bool:
    """{"columns": ["x"], "index": [0, 1], "data": [[1.5], [2.5]]}"""
    return isinstance(value.get("data"), list) and isinstance(value.get("columns"), list)


def _is_pandas_table(value: dict[str, Any]) -> bool:
    """{"schema": {"fields": [...]}, "data": [{"index": 0, "x": 1.5}]}"""
    return isinstance(value.get("data"), list) and isinstance(value.get("schema"), dict) and "fields" in value["schema"]


def _is_pandas_nested(value: Any) -> bool:
    """pandas' default layout, {"x": {"0": 1.5, "1": 2.5}}, or its `index` layout, {"0": {"x": 1.5}}."""
    return isinstance(value, dict) and bool(value) and all(isinstance(cells, dict) for cells in value.values())


def _options_beside(value: dict[str, Any], *table_members: str) -> dict[str, Any]:
    return {name: option for name, option in value.items() if name not in table_members}


def _without_unnamed_index(rows: list[Any], schema: dict[str, Any]) -> list[Any]:
    """pandas calls an index with no name `index`, under which it could pass for a feature."""
    if "pandas_version" in schema and schema.get("primaryKey") == ["index"]:
        for row in rows:
            if isinstance(row, dict):
                row.pop("index", None)
    return rows


def split_envelope(value: Any) -> Envelope:
    if not isinstance(value, dict):
        return Envelope({}, value)
    if "rows" in value and (isinstance(value["rows"], list) or "model" in value):
        return Envelope(_options_beside(value, "rows", "columns"), value["rows"], value.get("columns"))
    if _is_pandas_split(value):
        names = [str(name) if isinstance(name, int) else name for name in value["columns"]]
        return Envelope(_options_beside(value, "columns", "index", "data"), value["data"], names)
    if _is_pandas_table(value):
        rows = _without_unnamed_index(value["data"], value["schema"])
        return Envelope(_options_beside(value, "schema", "data"), rows)
    return Envelope({}, value if _is_pandas_nested(value) else [value])


def _nested_rows(value: dict[str, dict[str, Any]], needs: Needs, limits: Limits) -> list[dict[str, Any]]:
    """The columns are the outer keys or the inner ones: those that hold more of the needed names, or are not digits."""
    inner = dict.fromkeys(chain.from_iterable(value.values()))

    def likeness_to_names(keys: Collection[str]) -> tuple[int, bool]:
        return len(needs.normalised_names.intersection(map(normalised, keys))), not all(map(str.isdigit, keys))

    if likeness_to_names(inner) > likeness_to_names(value):
        if not all(cells.keys() == inner.keys() for cells in value.values()):
            return [value]  # pandas writes every cell, so this is one row of objects.
        return list(value.values())
    limits.check_table(len(inner), len(value))
    return [{name: cells.get(label) for name, cells in value.items()} for label in inner]


def _from_arrays(rows: list[Any], names: Any, limits: Limits) -> list[Column]:
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise UnreadableBody("Rows given as arrays need `columns`, a list of their names.")
    limits.check_table(len(rows), len(names))
    for at, row in enumerate(rows):
        if len(row) != len(names):
            raise UnreadableBody(f"Row {at} has {plural(len(row), 'cell')}, but `columns` names {len(names)}.")
    return [ListColumn(tidy(name), cells) for name, cells in zip(names, zip(*rows, strict=True), strict=True)]


def _cells_under(rows: list[dict[str, Any]], spellings: Sequence[str]) -> list[list[Any]]:
    """One column, however each row spells its name; or several, if one row has more than one spelling."""
    if len(spellings) == 1:
        try:
            return [list(map(itemgetter(spellings[0]), rows))]
        except KeyError:
            pass
    columns = [[row.get(name, Odd.ABSENT) for row in rows] for name in spellings]
    present = [[cell for cell in cells if cell is not Odd.ABSENT] for cells in zip(*columns, strict=True)]
    if any(len(cells) > 1 for cells in present):
        return columns
    return [[cells[0] if cells else Odd.ABSENT for cells in present]]


def _from_objects(rows: list[dict[str, Any]], limits: Limits) -> list[Column]:
    names = dict.fromkeys(chain.from_iterable(rows))
    limits.check_table(len(rows), len(names))
    spellings: dict[str, list[str]] = {}
    for name in names:
        spellings.setdefault(normalised(name), []).append(name)
    return [ListColumn(tidy(same[0]), cells) for same in spellings.values() for cells in _cells_under(rows, same)]


def json_table(rows: Any, names: Any, needs: Needs, limits: Limits) -> Table:
    if needs.names:
        if names is not None:
            raise InvalidOption("`columns` is given twice: in the body and in the query.")
        names = list(needs.names)
    if _is_pandas_nested(rows):
        rows = _nested_rows(rows, needs, limits)
    kinds = set(map(type, rows)) if isinstance(rows, list) else None
    if kinds == {list}:
        return Table(_from_arrays(rows, names, limits), len(rows))
    if kinds is None or not kinds <= {dict}:
        raise UnreadableBody(
            "`rows` must be a list of objects, or a list of arrays with `columns` to name their cells."
        )
    if rows and names is not None:
        raise InvalidOption("`columns` has no effect when the rows are objects.")
    return Table(_from_objects(rows, limits), len(rows))
