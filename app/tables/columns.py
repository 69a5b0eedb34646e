"""A table of named columns whose cells have not been interpreted yet."""

import math
import re
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, NoReturn

import numpy as np

from app.errors import DuplicateColumn, UnknownColumn, UnreadableBody, listing, quote, suggestion
from app.findings import Finding
from app.numerics.arrays import Bools, Floats, Ints
from app.numerics.threads import parallel
from app.tables.cells import Cell, Odd, as_text, normalised
from app.tables.lines import is_number

Replacements = Sequence[tuple[str, str]]
OWN_PREFIX = "oddsmith_"  # Of the columns that the service adds to an export of its log.
EXPORT_MARK = f"{OWN_PREFIX}outcome_state"  # A column by which such an export is known.
ROWS_GLANCED = 200  # For a hint in an error.
MOST_COLUMNS_LISTED = 20


class Distinct(NamedTuple):
    """A column's different cells, and each row's position among them."""

    values: "Column"
    codes: Ints


class Column(ABC):
    """The few operations that the cell rules need, over Python values or over a polars series."""

    name: str
    has_text: bool
    repeats = False  # Whether this is long text with few different cells, which is quicker to read by those.
    _known_distinct: Distinct | None = None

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

    @property
    def distinct(self) -> Distinct:
        # Not a cached_property: under Python 3.11, that would let only one thread at a time read any column.
        if self._known_distinct is None:
            self._known_distinct = Distinct(*self._distinct())
        return self._known_distinct

    def text_bytes(self) -> int:
        """Of all its cells, where a file may hold a repeated text only once. Otherwise its reader has counted them."""
        return 0

    def first(self, rows: int) -> "Column":
        return self.take(np.arange(rows))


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
            usable = (
                v if isinstance(v, int | float) and abs(v) <= sys.float_info.max else math.nan for v in self._values
            )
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


class UnreadableColumn(Column):
    """A column whose cells cannot be had. It refuses the table only if it is used."""

    has_text = False

    def __init__(self, name: str, height: int, reason: str) -> None:
        self.name, self._height, self._reason = name, height, reason

    def __len__(self) -> int:
        return self._height

    def first(self, rows: int) -> Column:
        return UnreadableColumn(self.name, rows, self._reason)

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise UnreadableBody(f"The column {quote(self.name)} cannot be read: {self._reason}")

    cells = take = plain = matches = rewritten = _distinct = _refuse


def first_cells(column: Column) -> list[str]:
    """The first cells as text, for a hint in an error."""
    if isinstance(column, UnreadableColumn):
        return []
    return [as_text(cell) or "" for cell in column.first(min(len(column), ROWS_GLANCED)).cells()]


def _are_twins(column: Column, other: Column) -> bool:
    return list(map(as_text, column.cells())) == list(map(as_text, other.cells()))


@dataclass(frozen=True)
class Needs:
    """What a request wants of a table, which is how its header is found."""

    columns: Sequence[str]
    text: Sequence[str] = ()  # Columns whose exact spelling matters, even if they look like numbers.
    others: bool = False  # Whether the columns that were not named are read too.
    decimal_comma: bool = False
    names: Sequence[str] | None = None  # The option `columns`: the names of a delimited file that has no header.
    thousands: Sequence[str] = ()  # The columns of features in which the text 1.234 might mean 1234.
    percent: Sequence[str] = ()  # The columns of features whose unit is %.
    scoring: bool = False  # Whether each row is owed an answer, which the rows beside it must not change.

    @cached_property
    def normalised_names(self) -> frozenset[str]:
        return frozenset(map(normalised, self.columns))


@dataclass
class Table:
    """The columns of a body, found by their normalised names, and what is known of how they were read."""

    columns: list[Column]
    height: int
    separator: str | None = None  # Of a delimited file with several columns.
    findings: list[Finding] = field(default_factory=list)  # On how it was read, such as the lines skipped.
    is_workbook: bool = False  # Its text may be in any locale.
    has_header: bool = False  # Whether the names are a line of a file, which may have been mistaken.
    _by_name: dict[str, list[Column]] = field(init=False, default_factory=dict)

    def __post_init__(self) -> None:
        for column in self.columns:
            self._by_name.setdefault(normalised(column.name), []).append(column)

    def find(self, name: str) -> Column | None:
        """The column of this name. One that is repeated cell for cell, as a join leaves it, counts once."""
        found = self._by_name.get(normalised(name), [])
        if len(found) > 1:
            if not all(_are_twins(found[0], other) for other in found[1:]):
                raise DuplicateColumn(
                    f"{len(found)} columns are named {quote(name)}, and they differ. Rename or remove all but one."
                )
            del found[1:]
        return found[0] if found else None

    def __getitem__(self, name: str) -> Column:
        column = self.find(name)
        if column is None:
            raise UnknownColumn(f"The table has no column {quote(name)}.{self.hint(name)}")
        return column

    def find_distinct(self, names: Iterable[str]) -> None:
        """Have those of these columns that repeat find their different cells now, side by side."""
        columns = [column for name in set(map(normalised, names)) for column in self._by_name.get(name, [])]
        parallel(lambda column: column.distinct, [column for column in columns if column.repeats], self.height)

    def hint(self, name: str) -> str:
        names = [column.name for column in self.columns]
        nearest = suggestion(name, names) or f" Its columns are {listing(names, MOST_COLUMNS_LISTED) or 'none'}."
        return nearest + self.missing_header_hint()

    def missing_header_hint(self) -> str:
        """A sentence, if the names look like a row: one is a number, or is also a cell of its column."""
        if self.has_header and any(
            is_number(column.name) or (column.name and column.name in first_cells(column)) for column in self.columns
        ):
            return " The names look like a row, so the file may have no header. Add one, or for text, send `columns`."
        return ""

    def without(self, names: Iterable[str]) -> list[Column]:
        taken = set(map(normalised, names))
        others = [column for column in self.columns if normalised(column.name) not in taken]
        return [column for column in others if not column.name or self[column.name] is column]
