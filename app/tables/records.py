"""Splitting a few lines of delimited text into cells, with the standard library."""

import csv
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from app.tables.lines import is_empty

if TYPE_CHECKING:
    from _csv import Reader

LONGEST_CELL = 2**24  # In characters.
csv.field_size_limit(LONGEST_CELL)


class Record(NamedTuple):
    """A row or a header. A quoted cell can make it span lines, which count from 0."""

    cells: list[str]
    start: int
    end: int
    is_well_formed: bool = True


def csv_reader(lines: Iterable[str], separator: str, *, strict: bool = True) -> "Reader":
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def split_line(line: str, separator: str) -> list[str]:
    """The cells of one line on its own. Malformed quotes join nothing, since the line may be part of a row."""
    try:
        return next(csv_reader([line], separator), [])
    except csv.Error:
        return line.split(separator)


def split_aligned(line: str) -> list[str]:
    return [cell.strip() for cell in line.split("|")]


def split_records(lines: list[str], separator: str) -> Iterator[Record]:
    """The records that are not empty. A malformed one ends with its line, so a quote in a title hides no header."""
    start = 0
    while start < len(lines):
        reader = csv_reader(islice(lines, start, None), separator)
        try:
            record = Record(next(reader), start, start + reader.line_num)
        except csv.Error:
            cells = next(csv_reader([lines[start]], separator, strict=False))
            record = Record(cells, start, start + 1, is_well_formed=False)
        if not is_empty(record.cells):
            yield record
        start = record.end
