"""JSON and JSON Lines."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from operator import itemgetter
from typing import Any

import jiter
import msgspec

from app.errors import DuplicateColumn, InvalidOption, UnreadableBody, quote
from app.findings import plural
from app.tables.cells import Odd, fold, tidy
from app.tables.columns import Column, ListColumn, Table
from app.tables.limits import Limits
from app.tables.scanning import count_byte

LOOKS_LIKE_JSON = re.compile(rb'\s*(?:\{\s*(?:["}]|$)|\[\s*(?:[\[\]{]|$))')
BYTES_PER_VALUE = 90  # As a Python object, with its place in a dict.


def members_of(data: bytes) -> dict[str, msgspec.Raw]:
    """The undecoded members of a JSON object that has `rows`; none for anything else."""
    with suppress(ValueError, RecursionError):
        members = msgspec.json.decode(data, type=dict[str, msgspec.Raw])
        if "rows" in members:
            return members
    return {}


def _decode(data: bytes, where: str = "The body") -> Any:
    try:
        return jiter.from_json(data, allow_inf_nan=True, catch_duplicate_keys=True)
    except ValueError as error:
        if repeated := re.search('duplicate key "(.*)"', str(error)):
            kind = InvalidOption if repeated[1] in members_of(data) else DuplicateColumn
            raise kind(f"{where} gives {quote(repeated[1])} twice in one object.") from None
        raise UnreadableBody(f"{where} is not valid JSON: {error}.") from None


def estimated_bytes(data: bytes) -> int:
    """About what the JSON takes once it is decoded."""
    return len(data) + BYTES_PER_VALUE * (count_byte(data, b",") + count_byte(data, b"{"))


def decode_json(data: bytes, limits: Limits) -> Any:
    """One JSON value, or a list of them if each line holds one. NaN is taken, since Python writes it."""
    limits.check_memory(estimated_bytes(data))
    if re.match(rb"\s*\{[^\r\n]*\}[ \t]*[\r\n]\s*\{", data):
        return [_decode(line, f"Line {at}") for at, line in enumerate(data.splitlines(), 1) if line.strip()]
    return _decode(data)


def _is_by_column(value: dict[str, Any]) -> bool:
    """Whether this is pandas' default layout, {"x": {"0": 1.5, "1": 2.5}}."""
    return bool(value) and all(isinstance(v, dict) and v and all(map(str.isdigit, v)) for v in value.values())


def split_envelope(value: Any) -> tuple[dict[str, Any], Any, Any]:
    """The options, the rows and the column names that a decoded body holds."""
    if not isinstance(value, dict):
        return {}, value, None
    if "rows" in value and (isinstance(value["rows"], list) or "model" in value):
        options = {name: option for name, option in value.items() if name not in ("rows", "columns")}
        return options, value["rows"], value.get("columns")
    if _is_by_column(value):
        index = dict.fromkeys(chain.from_iterable(value.values()))
        return {}, [{name: cells.get(at) for name, cells in value.items()} for at in index], None
    return {}, [value], None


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
        spellings.setdefault(fold(name), []).append(name)
    return [ListColumn(tidy(same[0]), cells) for same in spellings.values() for cells in _cells_under(rows, same)]


def json_table(rows: Any, names: Any, limits: Limits) -> Table:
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
