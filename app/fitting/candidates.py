"""Deciding what each column is, from all of its rows: numbers, levels, or nothing that a model should use."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from app.errors import TooLarge, listing, quote
from app.findings import Finding, info, warning
from app.model.artifact import MAX_TERMS
from app.numerics.arrays import Bools, Floats
from app.tables import cells
from app.tables.columns import Column, Table
from app.tables.faults import Faults
from app.tables.levels import Levels, read_levels
from app.tables.numbers import Mark, Style, learn_style, read_numbers, units_of

LARGEST_NUMBER = 1e100  # Its square, summed over any table, is still finite.
MOST_SPELLINGS = 100 * MAX_TERMS
_ID_NAME = re.compile(r"(?i:(?:^|[_ .-])id$)|[a-z]I[dD]$")
_INDEX_NAME = re.compile(r"(unnamed: ?[0-9]+|\.\.\.[0-9]+)?", re.IGNORECASE)
_NO_VALUE = "(?i)^(?:nat|none|" + "|".join(map(re.escape, sorted(cells.MISSING_SPELLINGS))) + ")$"
_INFINITIES = {sign + word for sign in ("", "+", "-") for word in ("inf", "infinity")}
STRAY = (
    "is not a number, though most of the column is. Correct it, or name it in `missing_values`, or list the column "
    "in `categorical`."
)


@dataclass
class Candidate:
    """A column, read in full. It has either numbers or levels, unless it is `ignored` for the reason given."""

    name: str
    numbers: Floats | None = None
    levels: Levels | None = None
    style: Style = field(default_factory=Style)
    ignored: str | None = None
    faults: Faults = field(default_factory=Faults)
    findings: list[Finding] = field(default_factory=list)

    @property
    def missing(self) -> Bools:
        if self.levels is not None:
            return self.levels.codes < 0
        assert self.numbers is not None
        return np.isnan(self.numbers)

    def varies(self, rows: Bools) -> bool:
        """Whether these rows hold two different values, missing ones aside."""
        values = self.numbers if self.levels is None else self.levels.codes
        assert values is not None
        known = values[rows & ~self.missing]
        return bool((known != known[:1]).any())


def _is_row_counter(values: Floats) -> bool:
    count = len(values)
    if count < 3 or (values[:50] % 1 != 0).any() or values.max() - values.min() != count - 1:
        return False
    in_order = bool((np.diff(values) == 1).all())
    if count < 50:
        return in_order and values[0] in (0, 1)
    return in_order or (not (values % 1).any() and len(np.unique(values)) == count)


def _are_strays(column: Column, values: Floats, words: Bools) -> bool:
    """Whether this is a numeric column with faults in it, and not levels such as 1, 2, 3 and 4+."""
    known, rows = values[~np.isnan(values)], np.flatnonzero(words)
    if not len(known):
        return False
    variety, spellings = len(np.unique(known)), column.take(rows).distinct[0]
    if variety > 12 and len(known) > len(rows) / 2 and (known % 1).any():
        return True  # Measurements, however many of them are damaged.
    if variety > 12 and len(rows) <= 0.05 * len(known):
        return True  # Few, however differently each is spelt.
    if len(spellings) > max(5, variety / 10):
        return False
    if variety > 50 or set(map(cells.key, spellings.cells())) <= _INFINITIES:
        return True
    return len(known) > len(rows) and (variety > 12 or len(rows) <= max(1, 0.02 * len(known)))


def _why_not_levels(column: Column) -> str | None:
    distinct, codes = column.distinct
    filled = distinct.matches(r"\S") & ~distinct.matches(_NO_VALUE)
    values, rows = int(filled.sum()), int(np.bincount(codes, minlength=len(distinct)) @ filled)
    if values and distinct.matches(cells.DATE).sum() >= 0.9 * values:
        return "it holds dates; send a number derived from them, such as an age"
    if (values >= 5 and values >= 0.9 * rows) or (values > 50 and values > 0.5 * rows):
        return "its text is nearly unique, like an identifier's"
    return None


def _numeric(column: Column, values: Floats, style: Style, faults: Faults) -> Candidate:
    name, findings = column.name, []
    faults.add(name, "out_of_domain", np.abs(values) > LARGEST_NUMBER, "is too large; the limit is 1e100.", column)
    unit, *others = units_of(column, values) or [""]
    for other in others:
        clashing = column.matches(f"[{other}]") & ~np.isnan(values)
        faults.add(name, "not_a_number", clashing, f"is not in the column's unit ({unit}).", column)
    if unit:
        example = "11.5% is read as 11.5" if unit == "%" else f"{unit}12 is read as 12"
        findings.append(info("unit", f"{quote(name)} is in {unit}: {example}. Send it on that scale.", [name]))
    if unit == "%":
        bare = ~column.matches("%") & (np.abs(values) > 0) & (np.abs(values) <= 1)
        faults.add(name, "not_a_number", bare, "is ambiguous among percentages: write it with a % sign.", column)
    style = Style(style.decimal, style.grouped, unit or None)
    return Candidate(name, numbers=values, style=style, faults=faults, findings=findings)


def _categorical(column: Column, missing: Collection[str], counts: Floats | None) -> Candidate:
    name, faults, findings = column.name, Faults(), []
    if (count := len(column.distinct[0])) > MOST_SPELLINGS:
        raise TooLarge(f"{quote(name)} has {count:,} levels; a model has at most {MAX_TERMS:,} terms. Leave it out.")
    levels = read_levels(column, faults, missing, counts)
    if levels.merged:
        merges = "; ".join(listing(spellings, 4) for spellings in levels.merged[:5])
        message = f"In {quote(name)}, these are each one level, shown as the first: {merges}. Rename any that differ."
        findings.append(info("merged_levels", message, [name]))
    return Candidate(name, levels=levels, faults=faults, findings=findings)


def read_candidate(
    column: Column,
    table: Table,
    *,
    named: bool,
    categorical: bool,
    missing: Collection[str],
    decimal: Mark | None,
    counts: Floats | None,
) -> Candidate:
    """A column that the caller `named` is never taken for an identifier or a date."""
    name = column.name
    if categorical:
        return _categorical(column, missing, counts)
    if not named and _INDEX_NAME.fullmatch(name):
        return Candidate(name, ignored="it is an unnamed index")
    if not named and _ID_NAME.search(name):
        return Candidate(name, ignored="it is named as an identifier")

    faults, style = Faults(), learn_style(column, table, decimal)
    numbers = read_numbers(column, style, faults, missing)
    is_code = column.matches(cells.LEADING_ZERO).any()
    if not is_code and (numbers.words is None or _are_strays(column, numbers.values, numbers.words)):
        if numbers.words is not None:
            faults.add(name, "not_a_number", numbers.words, STRAY, column)
        elif not named and _is_row_counter(numbers.values):
            return Candidate(name, ignored="it counts the rows")
        return _numeric(column, numbers.values, style, faults)
    if not named and (reason := _why_not_levels(column)):
        return Candidate(name, ignored=reason)
    return _categorical(column, missing, counts)


def ignored_column(name: str, reason: str, *, can_be_named: bool = False) -> Finding:
    remedy = " To use it all the same, name it in `features`." if can_be_named and name else ""
    make = info if can_be_named else warning
    return make("ignored_column", f"{quote(name) if name else 'A column'} is left out: {reason}.{remedy}", [name])
