"""Cells and options as moments: seconds since 1970 in UTC. A time without a zone is in UTC."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from pydantic import AfterValidator, Field, model_validator

from app.errors import InvalidOption, quote
from app.numerics.arrays import Bools, Floats, Ints
from app.options import Name, Options
from app.tables import cells
from app.tables.columns import Column, ListColumn, Table
from app.tables.faults import Faults
from app.tables.options import CellValue
from app.tables.time_patterns import DAY_AND_MONTH_IN_DOUBT, ISO_8601, ISO_DAY, UNAMBIGUOUS, WORDS, pattern_of

DAY, HOUR, MINUTE = 86_400, 3_600, 60
FIRST_SHORT_YEAR = 1969  # As POSIX has it, %y runs from 1969 to 2068.
FIRST_MOMENT, END_OF_TIME = -62_135_596_800, 253_402_300_800  # The years 1 to 9999, which `datetime` can hold.
EPOCH_WEEKDAY = 3  # 1970 began on a Thursday, and Monday is 0.

Parts = dict[str, Floats]  # By the name of a pattern's group. NaN where a cell lacks the part.


@dataclass(frozen=True)
class Moments:
    """For each row, when it was. A day, month or other period stands for its start."""

    seconds: Floats  # NaN where the cell has a fault.
    is_date: Bools  # Whether the cell has no time of day.

    def take(self, rows: Ints) -> "Moments":
        return Moments(self.seconds[rows], self.is_date[rows])

    @property
    def ends(self) -> Floats:
        """The same moments, but a date counts from the end of its day."""
        return np.where(self.is_date, self.seconds + DAY, self.seconds)


def _number(part: str, text: str | None) -> float:
    if text is None:
        return math.nan
    if part in WORDS:
        return WORDS[part].get(text.lower(), math.nan)
    return float(f"0.{text}" if part == "fraction" else text)


def _parts_by_python(texts: Sequence[str | None], pattern: str) -> Parts:
    compiled = re.compile(pattern)
    matches = [compiled.match(text or "") for text in texts]
    return {part: np.array([_number(part, match and match[part]) for match in matches]) for part in compiled.groupindex}


def _parts_by_polars(texts: Sequence[str | None], pattern: str) -> Parts:
    import polars as pl

    parts = {}
    for group in pl.Series(texts, dtype=pl.String).str.extract_groups(pattern).struct.unnest():
        if group.name in WORDS:
            numbers = group.str.to_lowercase().replace_strict(WORDS[group.name], default=None, return_dtype=pl.Int64)
        else:
            numbers = "0." + group if group.name == "fraction" else group
        parts[group.name] = numbers.cast(pl.Float64).to_numpy()
    return parts


def _part(parts: Parts, name: str, default: float | Floats) -> Floats:
    return np.where(np.isnan(parts[name]), default, parts[name]) if name in parts else np.asarray(default, np.float64)


def _first_day(year: Floats, month: Floats | int) -> Floats:
    """Of a month, in days since 1970. Month 13 is the next January."""
    months = np.asarray((year - 1970) * 12 + month - 1).astype(np.int64)
    return months.astype("datetime64[M]").astype("datetime64[D]").astype(np.float64)


def _days(parts: Parts) -> Floats:
    """Days since 1970, or NaN where the calendar has no such day."""
    year = _part(parts, "year", FIRST_SHORT_YEAR + (_part(parts, "short_year", 0) - FIRST_SHORT_YEAR) % 100)
    if "week" in parts:  # A week belongs to the year of its Thursday.
        new_year = _first_day(year, 1)
        thursday = new_year + (-new_year) % 7 + 7 * (parts["week"] - 1)
        days = thursday - EPOCH_WEEKDAY + _part(parts, "weekday", 1) - 1
        return np.where((thursday >= new_year) & (thursday < _first_day(year, 13)), days, np.nan)
    month = _part(parts, "month", _part(parts, "month_name", 3 * _part(parts, "quarter", 1) - 2))
    start, end = _first_day(year, month), _first_day(year, 13 if "day_of_year" in parts else month + 1)
    days = start + _part(parts, "day", _part(parts, "day_of_year", 1)) - 1
    return np.where((month >= 1) & (month <= 12) & (days >= start) & (days < end), days, np.nan)


def _time_of_day(parts: Parts) -> Floats:
    """Seconds from the date's midnight in UTC, or NaN where no clock shows that time. 24:00 and leap seconds pass."""
    hour, minute, second = (_part(parts, name, 0) for name in ("hour", "minute", "second"))
    half_day = _part(parts, "half_day", np.nan)
    hour = np.where(np.isnan(half_day), hour, np.where((hour >= 1) & (hour <= 12), hour % 12 + half_day, np.nan))
    clock = hour * HOUR + minute * MINUTE + second + _part(parts, "fraction", 0)
    zone_hour, zone_minute = _part(parts, "zone_hour", 0), _part(parts, "zone_minute", 0)
    offset = _part(parts, "zone_sign", 1) * (zone_hour * HOUR + zone_minute * MINUTE)
    exists = (minute < 60) & (second <= 60) & ((hour < 24) | (clock == DAY)) & (zone_hour < 24) & (zone_minute < 60)
    return np.where(exists, clock - offset, np.nan)


def _moments(texts: Sequence[str | None], patterns: Sequence[str], *, by_polars: bool) -> Moments:
    """Each text is read by the first pattern that it fits, even if that gives a day that does not exist."""
    seconds, is_date = np.full(len(texts), np.nan), np.zeros(len(texts), np.bool_)
    # The pattern of the first text goes first, so that a column written in one way is gone over once.
    first = next(filter(None, texts), "")
    if patterns is UNAMBIGUOUS:
        patterns = sorted(patterns, key=lambda pattern: re.match(pattern, first) is None)
    rows = np.arange(len(texts))
    for pattern in patterns:
        parts = (_parts_by_polars if by_polars else _parts_by_python)(texts, pattern)
        fits = ~np.isnan(next(parts[name] for name in ("year", "short_year", "epoch") if name in parts))
        if not fits.any():
            continue
        if not fits.all():
            parts = {name: values[fits] for name, values in parts.items()}
        if "epoch" in parts:
            seconds[rows[fits]] = parts["epoch"]
        else:
            seconds[rows[fits]] = _days(parts) * DAY + _time_of_day(parts)
            is_date[rows[fits]] = np.isnan(parts.get("hour", np.nan))
        rows, texts = rows[~fits], [texts[at] for at in np.flatnonzero(~fits).tolist()]
        if not any(texts):
            break
    seconds[(seconds < FIRST_MOMENT) | (seconds >= END_OF_TIME)] = np.nan
    return Moments(seconds, is_date & ~np.isnan(seconds))


def _is_blank(cell: cells.Cell) -> bool:
    spelling = (cells.as_text(cell) or "").strip().lower()
    return spelling in ("", "nat") or spelling in cells.MISSING_SPELLINGS


def _report_unread(column: Column, unread: Bools, time_format: str | None, faults: Faults) -> None:
    if time_format is None and unread.all() and (in_doubt := column.matches(DAY_AND_MONTH_IN_DOUBT)).any():
        (example,) = column.take(np.flatnonzero(in_doubt)[:1]).cells()
        raise InvalidOption(
            f"{quote(column.name)} has dates such as {quote(example)}, and the order of day and month is never "
            "guessed. Give `time_format`, such as %d/%m/%Y or %m/%d/%Y."
        )
    distinct, codes = column.distinct
    faults.odd_cells(column.name, distinct.cells(), codes, required=True)
    blank = np.zeros(len(column), np.bool_)
    blank[unread] = list(map(_is_blank, column.take(np.flatnonzero(unread)).cells()))
    faults.add(column.name, "missing_value", blank, "Every row needs a time in this column.")
    message = "is no date such as 2018-03-31 or Mar-2018. For another form, give `time_format`."
    if time_format is not None:
        message = f"is no date in the `time_format` {quote(time_format)}."
    faults.add(column.name, "out_of_domain", unread, message, column)


def read_times(table: Table, name: str, time_format: str | None, faults: Faults) -> Moments:
    """A column as moments, with a fault for each cell that is blank or no time. List it in `Needs.text`.

    Columns decoded from JSON are read without polars, which the serving process must not import.
    """
    column = table[name]
    spellings, rows = column.distinct if column.repeats else (column, np.arange(len(column)))
    texts = [cell if isinstance(cell, str) else cells.as_text(cell) for cell in spellings.cells()]
    patterns = UNAMBIGUOUS if time_format is None else (pattern_of(time_format), ISO_DAY)
    moments = _moments(texts, patterns, by_polars=not isinstance(column, ListColumn)).take(rows)
    if (unread := np.isnan(moments.seconds)).any():
        _report_unread(column, unread, time_format, faults)
    if table.is_workbook:  # It stores a date as that day's midnight.
        return Moments(moments.seconds, moments.seconds % DAY == 0)
    return moments


def _option_moments(text: str) -> Moments:
    # A query turns the + of a zone into a space, unless it was escaped.
    restored = re.sub(r"(:[0-9]{2}(?:[.,][0-9]+)?) ([0-9]{2}(?::?[0-9]{2})?)$", r"\1+\2", text)
    moments = _moments([restored], ISO_8601, by_polars=False)
    if math.isnan(moments.seconds[0]):
        raise ValueError(f"{quote(text)} is no date in ISO 8601, such as 2018-03-31 or 2018-03-31T12:00:00Z")
    return moments


def parse_moment(text: str) -> float:
    """An option in ISO 8601, in seconds. A date stands for its start. Raises ValueError for anything else."""
    return float(_option_moments(text).seconds[0])


@dataclass(frozen=True)
class Window:
    """From `start` up to, and without, `end`. Both are in seconds."""

    start: float = FIRST_MOMENT
    end: float = END_OF_TIME

    @classmethod
    def of(cls, since: str | None, until: str | None) -> "Window":
        """From options in ISO 8601. An `until` that is a date takes in the whole of its day."""
        start = FIRST_MOMENT if since is None else parse_moment(since)
        return cls(start, END_OF_TIME if until is None else float(_option_moments(until).ends[0]))

    @property
    def days(self) -> range:
        """Those that it touches, counted from 1970."""
        return range(math.floor(self.start / DAY), math.ceil(self.end / DAY))


def _checked_moment(text: str) -> str:
    parse_moment(text)
    return text


# The type of an option such as `test_from`. It stays as it was written, and `parse_moment` gives its seconds.
IsoMoment = Annotated[CellValue, AfterValidator(_checked_moment)]


class TimeOptions(Options):
    """Options for a table whose rows have a time."""

    time_column: Name | None = None
    """The column that gives each row's date or time. Without a zone, that is in UTC."""
    time_format: str | None = Field(None, max_length=100)
    """A strftime pattern for `time_column`, such as `%d/%m/%Y`. Not needed for ISO 8601, `Mar-2018` or typed dates."""

    @model_validator(mode="after")
    def _time_options_agree(self) -> Self:
        if self.time_format is not None:
            if self.time_column is None:
                raise InvalidOption("`time_format` has no effect without `time_column`.")
            pattern_of(self.time_format)
        return self
