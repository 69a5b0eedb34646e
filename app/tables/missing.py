"""The codes that the option `missing_values` declares missing: in every column, or in one."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from app.errors import InvalidOption, quote, suggestion
from app.tables import cells
from app.tables.columns import Table

MISSPELLING_SIMILARITY = 0.8  # As difflib measures it, from 0 to 1.
_EXPONENT = re.compile(r"[-+]?[0-9]+e[-+]?[0-9]{1,2}")


def missing_keys(codes: Iterable[str]) -> frozenset[str]:
    keys = {key for key in map(cells.key, codes) if key is not None}
    # As a level 1e9 is text, but as a code it also stands for the number.
    return frozenset(keys | {cells.number_text(float(key)) for key in keys if _EXPONENT.fullmatch(key)})


def numeric_codes(keys: Iterable[str]) -> list[float]:
    return [float(key) for key in keys if cells.as_number_key(key)]


@dataclass(frozen=True)
class MissingCodes:
    """The codes for a missing value, as the request spells them."""

    everywhere: list[str]
    by_column: dict[str, list[str]]

    @cached_property
    def _shared_keys(self) -> frozenset[str]:
        return missing_keys(self.everywhere)

    @cached_property
    def _own_keys(self) -> dict[str, frozenset[str]]:
        return {
            cells.normalised(name): self._shared_keys | missing_keys(codes) for name, codes in self.by_column.items()
        }

    def keys_in(self, column: str) -> frozenset[str]:
        """The keys of the cells that are missing in this column."""
        return self._own_keys.get(cells.normalised(column), self._shared_keys)


def _column_and_code(text: str, table: Table) -> tuple[str, str] | None:
    """`glucose:0` in two, if the text before one of its colons names a column."""
    for colon in re.finditer(":", text):
        name, code = text[: colon.start()], text[colon.end() :]
        if name.strip() and (column := table.find(name)) is not None:
            if not code.strip():
                raise InvalidOption(f"`missing_values` gives no code after {quote(text)}.")
            return column.name, code
    return None


def _is_a_cell(text: str, table: Table) -> bool:
    for column in table.columns:
        if column.matches("[:=]").any() and cells.key(text) in map(cells.key, column.distinct.values.cells()):
            return True
    return False


def _refuse_misspelt_column(text: str, table: Table) -> None:
    """Refuse `glucse:0`, which was meant for a column and would do nothing. A code such as 99:99 may hold a colon."""
    name, _, code = text.rpartition(":")
    if not any(map(str.isalpha, name)):
        return
    is_number = cells.as_number_key(cells.normalised(code)) is not None
    is_near_a_column = bool(suggestion(name, (column.name for column in table.columns), cutoff=MISSPELLING_SIMILARITY))
    if (is_number or is_near_a_column) and not _is_a_cell(text, table):
        raise InvalidOption(f"`missing_values` names {quote(name)}, which is not a column.{table.hint(name)}")


def _refuse_equals_sign(text: str, table: Table) -> None:
    """Refuse `glucose=0`, which was meant as `glucose:0`."""
    name, _, code = text.partition("=")
    if name.strip() and code and table.find(name) is not None and not _is_a_cell(text, table):
        raise InvalidOption(f"`missing_values` takes a colon after a column's name: {quote(f'{name}:{code}')}.")


def read_missing_codes(option: Iterable[str], table: Table) -> MissingCodes:
    everywhere: list[str] = []
    by_column: dict[str, list[str]] = {}
    for text in option:
        if found := _column_and_code(text, table):
            column, code = found
            by_column.setdefault(column, []).append(code)
        else:
            _refuse_equals_sign(text, table)
            _refuse_misspelt_column(text, table)
            everywhere.append(text)
    return MissingCodes(everywhere, by_column)
