"""SQL expressions that terms can compute with, and quoting."""

from collections.abc import Callable
from dataclasses import dataclass

from app.errors import InvalidOption


def _operator(template: str) -> Callable[["Sql", "Sql | float"], "Sql"]:
    return lambda left, right: Sql(template.format(left, right))


@dataclass(frozen=True)
class Sql:
    """An expression that goes through the same term arithmetic as a float. NULL spreads through all of it."""

    text: str

    def __str__(self) -> str:
        return self.text

    __add__ = _operator("({} + {})")
    __sub__ = _operator("({} - ({}))")
    __rsub__ = _operator("({1} - {0})")
    __truediv__ = _operator("({} / {})")
    __mul__ = __rmul__ = _operator("({} * {})")
    __gt__ = _operator("CAST({} > {} AS INTEGER)")
    __lt__ = _operator("CAST({} < {} AS INTEGER)")
    __le__ = _operator("CAST({} <= {} AS INTEGER)")

    # The functions of `values.py` call the method of the same name.
    def look_up(self, table: list[float]) -> "Sql":
        cases = " ".join(f"WHEN {at} THEN {number!r}" for at, number in enumerate(table))
        return Sql(f"CAST(CASE {self} {cases} END AS DOUBLE PRECISION)")

    def rank_among(self, edges: list[float]) -> "Sql":
        cases = "".join(f"WHEN {self} < {edge!r} THEN {at} " for at, edge in enumerate(edges))
        return Sql(f"CASE {cases}WHEN {self} IS NOT NULL THEN {len(edges)} END")

    def clipped(self, low: float, high: float) -> "Sql":
        return Sql(f"CASE WHEN {self} < {low!r} THEN {low!r} WHEN {self} > {high!r} THEN {high!r} ELSE {self} END")

    def whole(self) -> "Sql":
        return Sql(f"CAST(ROUND({self}) AS BIGINT)")

    # numpy's functions call the method of the same name.
    def log(self) -> "Sql":
        return Sql(f"LN({self})")

    def log1p(self) -> "Sql":
        return Sql(f"LN(1 + {self})")

    def sqrt(self) -> "Sql":
        return Sql(f"SQRT({self})")


def quoted(text: str, mark: str = "'") -> str:
    if "\0" in text:
        raise InvalidOption("SQL cannot hold a name or a level with a NUL character in it.")
    return mark + text.replace(mark, 2 * mark) + mark
