"""A table of named columns whose cells have not been interpreted yet."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from app.errors import DuplicateColumn, UnknownColumn, listing, quote, suggestion
from app.findings import Finding
from app.numerics.arrays import Bools, Floats, Ints
from app.tables.cells import Cell, Odd, fold

Replacements = Sequence[tuple[str, str]]


class Column(ABC):
    """The few operations that the cell rules need, over Python values or over a polars series."""

    name: str
    has_text: bool

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def cells(self) -> list[Cell]: ...

    @abstractmethod
    def take(self, rows: Ints) -> "Column": ...

    @abstractmethod
    def plain(self) -> Floats:
        """The cells that are finite numbers without any rule being applied, and NaN for the others."""

    @abstractmethod
    def matches(self, pattern: str) -> Bools:
        """Which cells are text in which the pattern occurs."""

    @abstractmethod
    def rewritten(self, replacements: Replacements) -> Floats:
        """Text cells as numbers, once the replacements have made them plain. `${1}` stands for the first group."""

    @abstractmethod
    def _distinct(self) -> tuple["Column", Ints]: ...

    @cached_property
    def distinct(self) -> tuple["Column", Ints]:
        """The different cells, and each row's position among them."""
        return self._distinct()


class ListColumn(Column):
    """Values decoded from JSON. Small requests are served with these alone, without polars."""

    def __init__(self, name: str, values: Sequence[Any]) -> None:
        self.name = name
        self._types = set(map(type, values))
        self.has_text = str in self._types
        nested = self._types & {list, dict}
        self._values = [Odd.NESTED if type(value) in nested else value for value in values] if nested else values

    def __len__(self) -> int:
        return len(self._values)

    def cells(self) -> list[Cell]:
        return list(self._values)

    def take(self, rows: Ints) -> Column:
        return ListColumn(self.name, [self._values[row] for row in rows.tolist()])

    def plain(self) -> Floats:
        if self._types <= {float, bool, type(None)}:
            values = np.array(self._values, np.float64)
        else:
            usable = (v if isinstance(v, int | float) and abs(v) < 1e308 else math.nan for v in self._values)
            values = np.fromiter(usable, np.float64, len(self))
        values[np.isinf(values)] = np.nan
        return values

    def matches(self, pattern: str) -> Bools:
        search = re.compile(pattern).search
        return np.fromiter((isinstance(v, str) and search(v) is not None for v in self._values), np.bool_, len(self))

    def rewritten(self, replacements: Replacements) -> Floats:
        texts = list(map(str, self._values))
        for pattern, replacement in replacements:
            texts = [re.sub(pattern, replacement.replace("${1}", r"\1"), text) for text in texts]
        return np.fromiter(map(float, texts), np.float64, len(self))

    def _distinct(self) -> tuple[Column, Ints]:
        position = {value: at for at, value in enumerate(dict.fromkeys(self._values))}
        codes = np.fromiter(map(position.__getitem__, self._values), np.intp, len(self))
        return ListColumn(self.name, list(position)), codes


@dataclass(frozen=True)
class Needs:
    """What a request wants of a table, which is how its header is found."""

    columns: Sequence[str]
    text: Sequence[str] = ()  # Columns whose exact spelling matters, even if they look like numbers.
    others: bool = False  # Whether the columns that were not named are read too.
    decimal_comma: bool = False
    names: Sequence[str] | None = None  # The option `columns`: the names of a delimited file that has no header.
    percent: Sequence[str] = ()  # The columns of features whose unit is %.

    @cached_property
    def folded(self) -> frozenset[str]:
        return frozenset(map(fold, self.columns))


@dataclass
class Table:
    columns: list[Column]
    height: int
    separator: str | None = None  # Of a delimited file with several columns.
    findings: list[Finding] = field(default_factory=list)  # On how it was read, such as the lines skipped.
    _by_name: dict[str, list[Column]] = field(init=False, default_factory=dict)

    def __post_init__(self) -> None:
        for column in self.columns:
            self._by_name.setdefault(fold(column.name), []).append(column)

    def find(self, name: str) -> Column | None:
        found = self._by_name.get(fold(name), [])
        if len(found) > 1:
            raise DuplicateColumn(f"{len(found)} columns are named {quote(name)}. Rename or remove all but one.")
        return found[0] if found else None

    def __getitem__(self, name: str) -> Column:
        column = self.find(name)
        if column is None:
            raise UnknownColumn(f"The table has no column {quote(name)}.{self.hint(name)}")
        return column

    def hint(self, name: str) -> str:
        names = [column.name for column in self.columns]
        return suggestion(name, names) or f" Its columns are {listing(names, 20) or 'none'}."

    def without(self, names: Iterable[str]) -> list[Column]:
        taken = set(map(fold, names))
        return [
            self[column.name] if column.name else column for column in self.columns if fold(column.name) not in taken
        ]
