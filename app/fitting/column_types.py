"""Deciding what each column is, from all of its rows: numbers, levels, or nothing that a model should use."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from enum import Enum

import numpy as np

from app.errors import InvalidOption, TooLarge, listing, quote
from app.findings import Cause, Finding, Note, info, warning
from app.fitting.suspect_numbers import doubt_decimal_comma
from app.model.artifact import MAX_TERMS
from app.numerics.arrays import Bools, Floats, Ints
from app.tables import cells
from app.tables.columns import OWN_PREFIX, Column, Table
from app.tables.dates import DATE
from app.tables.faults import Faults
from app.tables.levels import Levels, read_levels
from app.tables.numbers import Mark, Style, learn_style, read_numbers, units_of

LARGEST_NUMBER = 1e100  # Its square, summed over any table, is still finite.
MOST_SPELLINGS = 100 * MAX_TERMS
SHORTEST_COUNTER = 3  # Rows.
SHORT_TABLE = 50  # Rows. In fewer, consecutive numbers may well be a dose or an age.
LONGEST_SCALE = 12  # Different numbers. A scale such as 0, 1, 2, 3+ has no more.
MANY_VALUES = 50
FEW_SPELLINGS = 5
NUMBERS_PER_SPELLING = 10  # Different numbers for each different stray word.
FEW_AMONG_MEASUREMENTS = 0.05  # Words for each number.
FEW_IN_A_SCALE = 0.02
NEARLY_ALL = 0.9
ID_ROWS_SEARCHED = 50_000
REPEATED_IDS = 0.01  # The share of rows whose identifier an earlier row has, from which that is worth a warning.

_ID_NAME = re.compile(r"(?i:(?:^|[_ .-])id$)|[a-z]I[dD]$")
_KEY = r"^\S*[0-9@]\S*$"
_INDEX_NAME = re.compile(r"(unnamed: ?[0-9]+|\.\.\.[0-9]+)?", re.IGNORECASE)
_NO_VALUE = "(?i)^(?:nat|none|" + "|".join(map(re.escape, sorted(cells.MISSING_SPELLINGS))) + ")$"
_INFINITIES = {sign + word for sign in ("", "+", "-") for word in ("inf", "infinity")}
STRAY = (
    "is not a number, though most of the column is. Correct it, or name it in `missing_values`, or list the column "
    "in `categorical`."
)
UNIT = Cause("unit", "info", "Send such numbers on that scale.")
MERGED_LEVELS = Cause("merged_levels", "info", "Rename any that differ.")


class Ignored(Enum):
    """Why a column is no feature."""

    INDEX = "an index of the rows"
    IDENTIFIER = "an identifier, by its name or its nearly unique text"
    REPEATED_IDENTIFIER = "an identifier, but one that repeats"
    DATES = "dates, which later rows will not share; send a number derived from them, such as an age"
    OWN = "the service's own record of a prediction, by its prefix"
    EMPTY = "empty"
    CONSTANT = "having one value in all the fitted rows"


@dataclass
class TypedColumn:
    """A column, read in full. It has either numbers or levels, unless it is `ignored`."""

    name: str
    numbers: Floats | None = None
    levels: Levels | None = None
    style: Style = field(default_factory=Style)
    ignored: Ignored | None = None
    faults: Faults = field(default_factory=Faults)
    notes: list[Note] = field(default_factory=list)

    @property
    def values(self) -> Floats | Ints:
        values = self.numbers if self.levels is None else self.levels.codes
        assert values is not None
        return values

    @property
    def missing(self) -> Bools:
        return np.isnan(self.values) if self.levels is None else self.levels.codes < 0

    def varies(self, rows: Bools) -> bool:
        """Whether these rows hold two different values, missing ones aside."""
        known = self.values[rows & ~self.missing]
        return bool((known != known[:1]).any())


def _is_row_counter(values: Floats) -> bool:
    count = len(values)
    if count < SHORTEST_COUNTER or (values[:SHORT_TABLE] % 1 != 0).any() or values.max() - values.min() != count - 1:
        return False
    in_order = bool((np.diff(values) == 1).all())
    if count < SHORT_TABLE:
        return in_order and values[0] in (0, 1)
    return in_order or (not (values % 1).any() and len(np.unique(values)) == count)


def _words_are_strays(column: Column, values: Floats, is_word: Bools) -> bool:
    """Whether this is a numeric column with faults in it, and not levels such as 1, 2, 3 and 4+."""
    numbers, words = values[~np.isnan(values)], column.take(np.flatnonzero(is_word))
    if not len(numbers):
        return False
    variety = len(np.unique(numbers))
    spellings, _ = words.distinct
    is_scale = variety <= LONGEST_SCALE
    are_measurements = not is_scale and len(numbers) > len(words) / 2 and bool((numbers % 1).any())
    words_are_few = not is_scale and len(words) <= FEW_AMONG_MEASUREMENTS * len(numbers)
    if are_measurements or words_are_few:
        return True
    words_are_varied = len(spellings) > max(FEW_SPELLINGS, variety / NUMBERS_PER_SPELLING)
    if words_are_varied:
        return False
    if variety > MANY_VALUES or set(map(cells.key, spellings.cells())) <= _INFINITIES:
        return True
    if len(words) >= len(numbers):
        return False
    return not is_scale or len(words) <= max(1, FEW_IN_A_SCALE * len(numbers))


def _identifier(column: Column) -> Ignored:
    distinct, codes = column.take(np.arange(min(len(column), ID_ROWS_SEARCHED))).distinct
    sizes = np.bincount(codes, minlength=len(distinct))
    sizes = sizes[_is_filled(distinct)] if distinct.has_text else sizes[~np.isnan(distinct.plain())]
    repeats = sizes.sum() - len(sizes)
    return (
        Ignored.REPEATED_IDENTIFIER if len(sizes) > 1 and repeats > REPEATED_IDS * sizes.sum() else Ignored.IDENTIFIER
    )


def _is_filled(column: Column) -> Bools:
    return column.matches(r"\S") & ~column.matches(_NO_VALUE)


def count_blanks(column: Column) -> int:
    """Of a column that is not read as numbers or levels."""
    return int(np.count_nonzero(np.isnan(column.plain()) & ~_is_filled(column)))


def _why_not_levels(column: Column) -> Ignored | None:
    distinct, codes = column.distinct
    sizes, filled, dates = np.bincount(codes, minlength=len(distinct)), _is_filled(distinct), distinct.matches(DATE)
    values, rows = int(filled.sum()), int(sizes @ filled)
    if values and (dates.sum() >= NEARLY_ALL * values or sizes @ dates >= NEARLY_ALL * rows):
        return Ignored.DATES
    if (values >= FEW_SPELLINGS and values >= NEARLY_ALL * rows) or (values > MANY_VALUES and values > rows / 2):
        # Names and free text repeat by chance, so only text that is written like a key is taken for one that repeats.
        is_key = distinct.matches(_KEY).sum() >= NEARLY_ALL * values
        return _identifier(column) if is_key else Ignored.IDENTIFIER
    return None


def _numeric(column: Column, values: Floats, style: Style, faults: Faults, notes: list[Note]) -> TypedColumn:
    name = column.name
    faults.add(name, "out_of_domain", np.abs(values) > LARGEST_NUMBER, "is too large; the limit is 1e100.", column)
    unit, *others = units_of(column, values) or [""]
    for other in others:
        clashing = column.matches(f"[{other}]") & ~np.isnan(values)
        faults.add(name, "not_a_number", clashing, f"is not in the column's unit ({unit}).", column)
    if unit:
        example = "11.5% is read as 11.5" if unit == "%" else f"{unit}12 is read as 12"
        notes = [*notes, Note(UNIT, [name], f"{quote(name)} is in {unit}: {example}.")]
    if unit == "%":
        bare = ~column.matches("%") & (np.abs(values) > 0) & (np.abs(values) <= 1)
        faults.add(name, "not_a_number", bare, "is ambiguous among percentages: write it with a % sign.", column)
    style = Style(style.decimal, style.grouped, unit or None)
    return TypedColumn(name, numbers=values, style=style, faults=faults, notes=notes)


def _categorical(column: Column, missing: Collection[str], decimal: Mark | None, counts: Floats | None) -> TypedColumn:
    name, faults, notes = column.name, Faults(), []
    distinct, _ = column.distinct
    if (count := len(distinct)) > MOST_SPELLINGS:
        raise TooLarge(f"{quote(name)} has {count:,} levels; a model has at most {MAX_TERMS:,} terms. Leave it out.")
    levels = read_levels(column, faults, missing, counts)
    for spellings in levels.merged:
        if decimal != "," and len(lists := [text for text in spellings if re.fullmatch(cells.SIMPLE_COMMA, text)]) > 1:
            raise InvalidOption(
                f"In {quote(name)}, {listing(lists)} would be one level, as they are one decimal number. If they "
                "list ticked boxes, part the boxes with ; instead. If they are numbers, send decimal=, to say so."
            )
    if levels.merged:
        merges = "; ".join(listing(spellings, 4) for spellings in levels.merged[:FEW_SPELLINGS])
        fact = f"In {quote(name)}, these are each one level, shown as the first: {merges}."
        notes.append(Note(MERGED_LEVELS, [name], fact, len(levels.merged)))
    return TypedColumn(name, levels=levels, faults=faults, notes=notes)


def read_typed_column(
    column: Column,
    table: Table,
    *,
    named: bool,
    categorical: bool,
    missing: Collection[str],
    decimal: Mark | None,
    counts: Floats | None,
) -> TypedColumn:
    """A column that the caller `named` is never taken for an identifier or a date."""
    name = column.name
    if categorical:
        return _categorical(column, missing, decimal, counts)
    if not named and cells.normalised(name).startswith(OWN_PREFIX):
        return TypedColumn(name, ignored=Ignored.OWN)
    if not named and _INDEX_NAME.fullmatch(name):
        return TypedColumn(name, ignored=Ignored.INDEX)
    if not named and _ID_NAME.search(name):
        return TypedColumn(name, ignored=_identifier(column))

    faults, style = Faults(), learn_style(column, table, decimal)
    numbers = read_numbers(column, style, faults, missing)
    has_leading_zeros = column.matches(cells.LEADING_ZERO).any()
    if has_leading_zeros or (
        numbers.words is not None and not _words_are_strays(column, numbers.values, numbers.words)
    ):
        if not named and (reason := _why_not_levels(column)):
            return TypedColumn(name, ignored=reason)
        return _categorical(column, missing, decimal, counts)
    if numbers.words is not None:
        faults.add(name, "not_a_number", numbers.words, STRAY, column)
    elif not named and _is_row_counter(numbers.values):
        return TypedColumn(name, ignored=Ignored.INDEX)
    is_comma_assumed = decimal is None and style.decimal != "." and column.has_text
    notes = doubt_decimal_comma(column, table, faults) if is_comma_assumed else []
    return _numeric(column, numbers.values, style, faults, notes)


def ignored_columns(ignored: Iterable[tuple[str, Ignored]], *, has_cluster: bool = False) -> list[Finding]:
    """One finding for each reason."""
    by_reason: dict[Ignored, list[str]] = {}
    for name, reason in ignored:
        is_answered = reason is Ignored.REPEATED_IDENTIFIER and has_cluster
        by_reason.setdefault(Ignored.IDENTIFIER if is_answered else reason, []).append(name)
    findings = []
    for reason, names in by_reason.items():
        shown = listing(names) if any(names) else "An unnamed column"
        fact = f"{shown} {'is' if len(names) == 1 else 'are each'} left out as {reason.value}."
        if reason is Ignored.REPEATED_IDENTIFIER:
            advice = (
                "If rows with one value are of one person or site, they are not independent, so the intervals and the "
                "validation flatter the model: name it in `cluster`. To use it as a feature, name it in `categorical`."
            )
            findings.append(warning("ignored_column", f"{fact} {advice}", names))
        elif reason in (Ignored.EMPTY, Ignored.CONSTANT):
            findings.append(warning("ignored_column", fact, names))
        else:
            advice = " To use such a column all the same, name it in `features`." if any(names) else ""
            findings.append(info("ignored_column", fact + advice, names))
    return findings
