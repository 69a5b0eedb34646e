"""Reading a column as numbers, in the ways that people and spreadsheets write them."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

import numpy as np

from app.numerics.arrays import Bools, Floats, Ints
from app.tables import cells
from app.tables.columns import Column, Replacements, Table
from app.tables.faults import Faults
from app.tables.missing import numeric_codes

Mark = Literal[".", ","]
DECIMAL_MARKS: tuple[Mark, Mark] = (".", ",")
ANY_UNIT = "any"
AMBIGUOUS = "is ambiguous: its mark may be the decimal one or may group thousands. Send decimal=. or decimal=, to say."


@dataclass(frozen=True)
class Style:
    """What settles the cells that can be read in two ways, such as 1,234 and 1.234. All others need no style."""

    decimal: Mark | None = None
    grouped: bool = False  # Under a decimal comma, whether dots are known to group thousands.
    unit: str | None = ANY_UNIT
    doubts_dots: bool = False  # Without a known mark, whether 1.234 is as doubtful as 1,234.


@dataclass(frozen=True)
class Numbers:
    """A column read as numbers."""

    values: Floats  # NaN where the cell is missing or faulty.
    words: Bools | None = None  # The cells that are neither a number nor missing, if there are any.


def _reading(column: Column, pattern: str, replacements: Replacements) -> Floats:
    """The value of each cell that fits the pattern, and NaN for the others."""
    rows = np.flatnonzero(column.matches(pattern))
    values = np.full(len(column), np.nan)
    if len(rows):
        values[rows] = (column if len(rows) == len(column) else column.take(rows)).rewritten(replacements)
    values[np.isinf(values)] = np.nan
    return values


def _marks_shown(column: Column) -> set[Mark]:
    """The decimal marks that some cell proves, as 1,5 proves a comma."""
    dot, comma = (column.matches(cells.NUMBER[mark]) for mark in DECIMAL_MARKS)
    return {mark for mark, only in zip(DECIMAL_MARKS, (dot & ~comma, comma & ~dot), strict=True) if only.any()}


def _marks_of_table(table: Table) -> set[Mark]:
    marks: set[Mark] = set()
    for column in table.columns:
        if column.has_text:
            marks |= _marks_shown(column)
        elif table.separator and (column.plain() % 1 > 0).any():
            marks.add(".")
    return marks


def learn_style(column: Column, table: Table, stated: Mark | None) -> Style:
    """The column's style: as stated, or as its own cells prove, or as the rest of the table proves."""
    if stated:
        return Style(stated, grouped=True)
    if not column.has_text:
        return Style()
    commas = column.matches("[0-9],[0-9]").any()
    dots = bool(column.matches(cells.DOT_BEFORE_THREE_DIGITS).any())
    if not commas and not (dots and table.separator):
        return Style()
    own = _marks_shown(column)
    marks = own or _marks_of_table(table)
    if marks == {","}:
        # Another column's commas settle this one's dots only in a file laid out for decimal commas.
        return Style(",", grouped=dots and (bool(own) or table.separator != ","))
    if commas:
        return Style("." if marks == {"."} else None)
    return Style(doubts_dots=table.separator == ";" and not marks)


def units_of(column: Column, values: Floats) -> list[str]:
    """The currency and percent signs that the column's numbers carry, commonest first."""
    if not column.matches(f"[{cells.UNITS}]").any():
        return []
    numeric = ~np.isnan(values)
    counts = {unit: int((column.matches(f"[{unit}]") & numeric).sum()) for unit in cells.UNITS}
    return sorted((unit for unit in counts if counts[unit]), key=lambda unit: -counts[unit])


def _written(distinct: Column, style: Style) -> tuple[Floats, Bools]:
    """The value of each cell that is a written number, and which of them the style leaves ambiguous."""
    dot, comma = (_reading(distinct, cells.NUMBER[mark], cells.TO_PLAIN[mark]) for mark in DECIMAL_MARKS)
    has_comma, has_dot = np.abs(dot) > np.abs(comma), np.abs(dot) < np.abs(comma)
    if style.decimal == ",":
        ambiguous = has_dot & (not style.grouped)
        values = np.where(np.isnan(comma), dot, comma)
    else:
        ambiguous = (has_comma & (style.decimal is None)) | (has_dot & style.doubts_dots)
        values = np.where(np.isnan(dot), comma, dot)
    return values, ambiguous


def _is_written(code: str) -> bool:
    """Whether a code for missing, such as 9,999 or 999%, would otherwise be read as a number."""
    return not code.lstrip("-").isdigit() and any(re.match(pattern, code) for pattern in cells.NUMBER.values())


def _foreign_units(style: Style) -> str:
    """The signs that contradict the column's. A currency adds nothing to a bare number, but a percent sign does."""
    if style.unit == ANY_UNIT:
        return ""
    return cells.UNITS.replace(style.unit, "") if style.unit else "%"


def _spread(where: Bools, codes: Ints, rows: Ints, height: int) -> Bools:
    marked = np.zeros(height, np.bool_)
    if where.any():
        marked[rows] = where[codes]
    return marked


def read_numbers(
    column: Column, style: Style, faults: Faults, missing: Collection[str] = (), *, required: bool = False
) -> Numbers:
    """Read each cell on its own. `missing` holds the keys of further codes for a missing value.

    Words are returned, not reported: while a column's type is being inferred they are no fault yet.
    """
    values = column.plain()
    if column.has_text and np.isnan(values).any():
        # Most cells of a file with decimal commas need only this, which costs a tenth of the full rule.
        simple = _reading(column, cells.SIMPLE_COMMA if style.decimal == "," else cells.CERTAIN_COMMA, [(",", ".")])
        values = np.fmax(values, simple)
    unsettled = np.isnan(values)
    if (style.decimal == "," or style.doubts_dots) and column.has_text:
        unsettled |= column.matches(cells.DOT_BEFORE_THREE_DIGITS)
    words = None
    if unsettled.any():
        values, words = _read_rest(column, values.copy(), np.flatnonzero(unsettled), style, faults, missing, required)
    codes = numeric_codes(missing)
    if codes:
        values = np.where(np.isin(values, codes), np.nan, values)
    return Numbers(values, words)


def _read_rest(
    column: Column, values: Floats, rows: Ints, style: Style, faults: Faults, missing: Collection[str], required: bool
) -> tuple[Floats, Bools | None]:
    name, height = column.name, len(column)
    distinct, codes = (column if len(rows) == height else column.take(rows)).distinct
    read, ambiguous = _written(distinct, style)
    read[distinct.matches(cells.ACCOUNTING_ZERO)] = 0.0
    if any(_is_written(code) for code in missing):
        coded = np.array([cells.key(cell) in missing for cell in distinct.cells()], np.bool_)
        read[coded], ambiguous[coded] = np.nan, False
    faults.add(name, "not_a_number", _spread(ambiguous, codes, rows, height), AMBIGUOUS, column)
    if foreign := _foreign_units(style):
        clashing = _spread(distinct.matches(f"[{foreign}]") & ~np.isnan(read), codes, rows, height)
        faults.add(name, "not_a_number", clashing, f"is not in the column's unit ({style.unit or 'none'}).", column)

    others = np.flatnonzero(np.isnan(read))
    is_word = np.zeros(len(distinct), np.bool_)
    leftovers = distinct.take(others).cells()
    for at, cell in zip(others.tolist(), leftovers, strict=True):
        key = cells.key(cell)
        if key in ("0", "1"):  # A Boolean, spelt out.
            read[at] = float(key)
        else:
            is_word[at] = key is not None and key not in cells.MISSING_SPELLINGS and key not in missing
    if any(isinstance(cell, cells.Odd) for cell in leftovers):
        faults.odd_cells(name, column.distinct.values.cells(), column.distinct.codes, required=required)
    values[rows] = read[codes]
    return values, _spread(is_word, codes, rows, height) if is_word.any() else None


def numbers_only(
    column: Column, style: Style, faults: Faults, missing: Collection[str] = (), *, required: bool = False
) -> Floats:
    """A column that has to be numeric: NaN where it is missing, and a fault for every word."""
    numbers = read_numbers(column, style, faults, missing, required=required)
    if numbers.words is not None:
        faults.add(column.name, "not_a_number", numbers.words, "is not a finite number.", column)
    return numbers.values
