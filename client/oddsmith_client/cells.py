"""One reading of a cell and of a column's label, so that a frame, a row and an option agree.

pandas' and numpy's types are known by name, since neither need be there.
"""

import datetime
import sys
from collections.abc import Iterable
from decimal import Decimal
from numbers import Integral, Rational, Real
from typing import Any

Plain = str | int | float | None


def column_name(label: object) -> str:
    """The parts of a MultiIndex's label are joined by underscores."""
    return "_".join(filter(None, map(str, label))) if isinstance(label, tuple) else str(label)


def is_instance(value: object, module: str, name: str) -> bool:
    """Without importing the module."""
    library = sys.modules.get(module)
    return library is not None and isinstance(value, getattr(library, name))


def is_collection(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes) and getattr(value, "ndim", 1) > 0


def _is_missing(cell: object) -> bool:
    kind = type(cell).__name__
    if kind in ("datetime64", "timedelta64"):
        return str(cell) == "NaT"
    return kind in ("NoneType", "NAType", "NaTType")


def _number(cell: Real | Decimal) -> int | float:
    if isinstance(cell, Integral) or (isinstance(cell, Decimal) and cell.is_finite() and cell == int(cell)):
        return int(cell)
    return float(cell) if isinstance(cell, Rational) else float(str(cell))  # A 32-bit 0.1 is 0.1.


def plain(cell: Any) -> Plain:
    """As text, a number, a boolean or None."""
    if isinstance(cell, str):
        return cell
    if _is_missing(cell):
        return None
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")  # Binary ids stay distinct.
    if isinstance(cell, datetime.date | datetime.time):
        return cell.isoformat()
    kind = type(cell).__name__
    if kind in ("bool", "bool_"):
        return bool(cell)
    if kind == "ndarray" and cell.ndim == 0:
        return plain(cell[()])
    if isinstance(cell, Real | Decimal) and kind != "timedelta64":  # numpy counts a duration among the integers.
        return _number(cell)
    return str(cell)


def is_whole(number: float) -> bool:
    return isinstance(number, int) or number.is_integer()


def text_of(cell: Any) -> str:
    """A whole number has no fraction, and a boolean is 1 or 0."""
    value = plain(cell)
    return str(int(value)) if isinstance(value, int | float) and is_whole(value) else str(value)


def _is_midnight(cell: Any) -> bool:
    return is_instance(cell, "pandas", "Timestamp") and cell.tzinfo is None and cell == cell.normalize()


def with_dates(cells: list[Any]) -> list[Any]:
    """pandas holds dates as midnights, but an outcome's date means the end of its day."""
    if all(_is_missing(cell) or _is_midnight(cell) for cell in cells):
        return [None if _is_missing(cell) else cell.date() for cell in cells]
    return cells


def cells_of(values: Any) -> list[Any]:
    """Of a column or a row. Iterating over pandas' 32-bit floats would widen 0.1 to 0.10000000149."""
    is_pandas = is_instance(values, "pandas", "Series") or is_instance(values, "pandas", "Index")
    if is_pandas and (array := values.to_numpy()).dtype in ("float16", "float32"):
        return list(array)
    return list(values.tolist() if is_pandas else values)
