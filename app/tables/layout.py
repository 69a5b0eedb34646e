"""The layout of delimited text, from its first lines: the separator, the names, and where the rows begin."""

import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from app.errors import InvalidOption, NoRows, UnreadableBody
from app.findings import plural
from app.tables.cells import normalised
from app.tables.columns import Needs
from app.tables.footer import ROW_COUNT
from app.tables.header import (
    LINES_SEARCHED,
    ROWS_SAMPLED,
    Naming,
    best_rank,
    header_rank,
    is_caption,
    survey_header_lines,
)
from app.tables.lines import filled, is_number, number_columns
from app.tables.records import Record, split_aligned, split_records

DELIMITERS = ",;\t|"
SEPARATORS = DELIMITERS + " "  # A space also parts the words of a cell.
HEAD_BYTES = 2**20
HEAD_LINES = 500  # Room for the lines searched, and for cells that run over several.
ROWS_TO_SHOW_NAMES = 3
_PSQL_RULE = re.compile(r"-+(?:\+-+)*\s*")
_THOUSANDS = re.compile(r"[0-9]{3}(?:[.,][0-9]+)?")


@dataclass(frozen=True)
class FileLayout:
    """How a delimited file is laid out: its separator, its names, and where its rows begin."""

    separator: str
    names: list[str]
    lines_above: int  # Above the first row, so the header is among them.
    below: Sequence[Record]  # The first few rows.
    header: Record | None = None
    has_row_names: bool = False  # As R writes them, with no cell in the header.
    is_aligned: bool = False  # As psql prints a table: padded, and with no quoting.
    survey_lines: int = 0

    @cached_property
    def sample(self) -> list[list[str]]:
        """Those of the first few rows that are as wide as the header."""
        return [record.cells for record in self.below if len(record.cells) == len(self.names)]

    @cached_property
    def number_columns(self) -> set[int]:
        return number_columns(self.sample)

    @property
    def fits_its_rows(self) -> bool:
        """Whether most of the first rows are as wide as the header. Any line is one cell, if malformed ones count."""
        width = len(self.names)
        fitting = sum(len(row.cells) == width and (row.is_well_formed or width > 1) for row in self.below)
        return fitting > len(self.below) / 2 if self.below else self.lines_above == 1


class LayoutRank(NamedTuple):
    """What speaks for a layout, the weightiest first. The earliest of the best is taken."""

    needed_held: int
    fits_its_rows: bool
    is_not_prose: bool  # Spaces part the words of a title or of a single cell too.
    naming: Naming
    has_row_names: bool


def _first_rows(records: Sequence[Record], start: int, width: int) -> list[Record]:
    """The first few records from this line on, short of any that may begin a footer."""
    rows: list[Record] = []
    for record in records[:ROWS_SAMPLED]:
        follows_empty_line = record.start > (rows[-1].end if rows else start)
        cells = filled(record.cells)
        if ROW_COUNT.fullmatch(" ".join(cells)) or (follows_empty_line and len(cells) == 1 < width):
            break
        rows.append(record)
    return rows


def _has_row_names(header: Record, rows: Sequence[Record], lines: list[str], separator: str, needs: Needs) -> bool:
    """Whether each row begins with a name that has no cell in the header, as R's write.table has it."""
    if not rows or any(len(row.cells) != len(header.cells) + 1 for row in rows):
        return False
    if all(lines[record.start].startswith('"') for record in (header, *rows)):
        return True
    # Without quotes, the extra cell may as well come of a trailing separator, a decimal comma or a space in a cell.
    labels = [row.cells[0] for row in rows]
    is_title = header_rank(rows[0].cells, needs) == best_rank(needs)
    if is_title or len(set(labels)) < len(labels) or not any(row.cells[-1].strip() for row in rows):
        return False
    count_from_one = labels == [str(number) for number in range(1, len(rows) + 1)]
    are_enough, is_spaced = len(rows) >= ROWS_TO_SHOW_NAMES, separator in " \t"
    if len(header.cells) == 1:
        may_be_levels = normalised(header.cells[0]) in map(normalised, needs.text)  # Such as "1 year" and "2 years".
        may_be_thousands = all(_THOUSANDS.fullmatch(row.cells[1]) for row in rows)
        return is_spaced and count_from_one and not may_be_levels and not may_be_thousands
    return (count_from_one or are_enough) if is_spaced else (count_from_one and are_enough)


def _possible_layouts(lines: list[str], separator: str, needs: Needs, lines_searched: int) -> Iterator[FileLayout]:
    """Each of the first lines as the header, under one separator."""
    records = list(islice(split_records(lines, separator), lines_searched + ROWS_SAMPLED))
    headed_widths: set[int] = set()
    for at, header in enumerate(records):
        if header.start >= lines_searched:
            return
        names = header.cells
        # Under a full line of words, a line with numbers is data, even if a cell of it spells a column's name.
        has_numbers = any(map(is_number, names))
        if has_numbers and len(names) in headed_widths:
            continue
        if not has_numbers and all(names):
            headed_widths.add(len(names))
        rows = _first_rows(records[at + 1 :], header.end, len(names))
        has_row_names = _has_row_names(header, rows, lines, separator, needs)
        yield FileLayout(separator, ["", *names] if has_row_names else names, header.end, rows, header, has_row_names)


def _rank(layout: FileLayout, needs: Needs) -> LayoutRank:
    needed_held, naming = header_rank(layout.names, needs)
    is_not_prose = layout.separator != " " or layout.has_row_names
    return LayoutRank(needed_held, layout.fits_its_rows, is_not_prose, naming, layout.has_row_names)


def _below_captions(best: FileLayout, layouts: Iterable[FileLayout], needs: Needs) -> FileLayout:
    for later in layouts:
        is_below = later.separator == best.separator and later.lines_above > best.lines_above
        if is_below and later.below and is_caption(best.names, later.names, needs):
            best = later
    return best


def _headed_layout(lines: list[str], needs: Needs) -> FileLayout:
    beyond_doubt = LayoutRank(
        needed_held=len(needs.normalised_names),
        fits_its_rows=True,
        is_not_prose=True,
        naming=Naming.ALL,
        has_row_names=False,
    )
    for separator in SEPARATORS:  # Nearly always, the first line settles it.
        possible = _possible_layouts(lines, separator, needs, ROWS_SAMPLED)
        first = next(possible, None)
        if first and first.lines_above == 1 and _rank(first, needs) >= beyond_doubt:
            return _below_captions(first, possible, needs)
    layouts = [
        layout for separator in SEPARATORS for layout in _possible_layouts(lines, separator, needs, LINES_SEARCHED)
    ]
    layouts.sort(key=lambda layout: layout.lines_above)
    if not layouts:
        raise NoRows("The body holds no table.")
    return _below_captions(max(layouts, key=lambda layout: _rank(layout, needs)), layouts, needs)


def _aligned_layout(lines: list[str], needs: Needs) -> FileLayout | None:
    """psql's aligned output, known by the rule under its header: a run of dashes for each name, joined by +."""
    for at, rule in enumerate(lines[1:LINES_SEARCHED], 1):
        if rule.startswith("-") and _PSQL_RULE.fullmatch(rule) and lines[at - 1].startswith(" "):
            names = split_aligned(lines[at - 1])
            is_header = len(names) > 1 or header_rank(names, needs).needed_held == len(needs.normalised_names)
            if is_header and len(names) == rule.count("+") + 1 and len(rule.strip()) >= len(lines[at - 1].rstrip()):
                first = enumerate(lines[at + 1 : at + 1 + ROWS_SAMPLED], at + 1)
                rows = [Record(split_aligned(line), number, number + 1) for number, line in first]
                return FileLayout("|", names, at + 1, rows, is_aligned=True)
    return None


def _check_headless(records: Sequence[Record], names: list[str]) -> None:
    """Refuse a file that has the header which `columns` says it lacks. One name may well be a later row's value."""
    folded = set(map(normalised, names))
    for record in records if len(names) > 1 else records[:1]:
        repeated = folded.intersection(map(normalised, record.cells))
        if len(repeated) > len(folded) / 2 and not any(map(is_number, record.cells)):
            raise InvalidOption(
                f"`columns` is for a file with no header, but line {record.start + 1} holds those names. "
                "Leave the option out."
            )


def _headless_layout(lines: list[str], names: list[str], needs: Needs) -> FileLayout:
    """The layout of a file whose columns the option `columns` names. Its first row shows the separator."""
    layouts, widths = {}, {}
    for separator in SEPARATORS:
        if records := list(islice(split_records(lines, separator), ROWS_SAMPLED)):
            _check_headless(records, names)
            layouts[separator] = FileLayout(separator, names, 0, _first_rows(records, records[0].start, len(names)))
            first = records[0].cells
            is_padded = len(first) == len(names) + 1 and not first[-1].strip()
            widths[separator] = len(names) if is_padded else len(first)
    if not layouts:
        raise NoRows("The body holds no table.")
    if len(names) == 1:  # Spaces and decimal commas are then part of the cell.
        delimiters = DELIMITERS.replace(",", "") if needs.decimal_comma else DELIMITERS
        widths = {delimiter: widths[delimiter] for delimiter in delimiters if delimiter in widths}
    parted = {separator: width for separator, width in widths.items() if width > 1} or widths
    fitting = [layouts[separator] for separator, width in parted.items() if width == len(names)]
    if not fitting:
        cells = plural(next(iter(parted.values()), 1), "cell")
        raise UnreadableBody(f"The first row has {cells}, but `columns` names {len(names)}.")
    return max(fitting, key=lambda layout: layout.fits_its_rows)


def find_layout(data: bytes, needs: Needs) -> FileLayout:
    lines = list(islice(io.StringIO(data[:HEAD_BYTES].decode(errors="ignore"), newline=""), HEAD_LINES))
    if needs.names:
        return _headless_layout(lines, list(needs.names), needs)
    layout = _aligned_layout(lines, needs) or _headed_layout(lines, needs)
    if len(layout.names) == 1 and layout.separator == "," and b"," in data:
        layout = replace(layout, separator=";")  # Under one name, a comma is part of the cell.
    if count := survey_header_lines([record.cells for record in layout.below]):
        return replace(layout, lines_above=layout.below[count - 1].end, below=layout.below[count:], survey_lines=count)
    return layout
