"""Rules for the lines below the rows, which a sheet and a delimited file share."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from app.errors import UnreadableBody
from app.findings import Finding, info, plural
from app.tables.columns import Needs
from app.tables.dates import DATE
from app.tables.lines import Line, filled, is_missing, is_number, number_columns

MOST_NOTES = 100
WORDS_IN_A_SENTENCE = 4
ROW_COUNT = re.compile(r"\s*\(([0-9]{1,12}) rows?(?: affected)?\)\s*")
_LABELLED = re.compile(r"(?i):\s|^\s*(?:(?:grand )?totals?|sources?|notes?|confidential|copyright|generated)\b|©")


@dataclass(frozen=True)
class Footer:
    """The last lines of a table, which are no rows."""

    length: int = 0  # In lines, empty ones included.
    notes: int = 0  # The lines that are not empty.
    row_count: int | None = None  # As psql states it.

    def check_count(self, rows: int) -> None:
        if self.row_count not in (None, rows):
            raise UnreadableBody(
                f"The footer counts {plural(self.row_count or 0, 'row')}, but {rows:,} are above it. A row is empty or "
                "missing, or a cell runs over lines. Export with psql --csv, or remove the count from an edited file."
            )

    def findings(self) -> list[Finding]:
        if not self.notes:
            return []
        kind = "what follows an empty line and has one cell a line" if self.row_count is None else "a count of the rows"
        return [info("skipped_lines", f"Skipped {plural(self.notes, 'line')} at the end as a footer: {kind}.")]


def _lone_cell(line: Line) -> tuple[int, str]:
    return next((at, cell) for at, cell in enumerate(line) if cell.strip())


def _is_value(line: Line, sample: Sequence[Line]) -> bool:
    """Whether the line's one cell is such as a row holds."""
    at, cell = _lone_cell(line)
    is_seen_above = any(cell in row[at : at + 1] for row in sample)
    return is_seen_above or is_number(cell) or is_missing(cell) or re.match(DATE, cell) is not None


def _is_plainly_a_note(line: Line, names: Line, sample: Sequence[Line]) -> bool:
    """Whether the line cannot be a row: it is too short, or has words where rows have numbers, or reads as prose."""
    at, cell = _lone_cell(line)
    is_prose = len(cell.split()) >= WORDS_IN_A_SENTENCE or _LABELLED.search(cell) is not None
    return len(line) < len(filled(names)) or at in number_columns(sample) or is_prose


def _may_skip(notes: Sequence[Line], names: Line, sample: Sequence[Line], needs: Needs) -> bool:
    """Whether these lines can go as notes. Scoring cannot report a skipped line, so it keeps any that may be a row."""
    if not needs.scoring:
        return True
    has_values = any(_is_value(line, sample) for line in notes)
    return not has_values and any(_is_plainly_a_note(line, names, sample) for line in notes)


def possible_footers(last_first: Iterable[Line], names: Line, sample: Sequence[Line], needs: Needs) -> list[Footer]:
    """Each way to end the rows, from the longest footer to none. The first that cuts no quoted cell in two is right.

    A footer begins at psql's count of rows or, under several columns, at an empty line; then it has one cell a line.
    """
    footers = [Footer()]
    paragraph: list[Line] = []
    for length, line in enumerate(last_first, 1):
        cells, notes = filled(line), footers[-1].notes + len(paragraph)
        if counted := ROW_COUNT.fullmatch(" ".join(cells)):
            if not paragraph:
                footers.append(Footer(length, notes + 1, int(counted[1])))
            break
        if cells:
            if len(cells) > 1 or len(filled(names)) == 1 or notes == MOST_NOTES:
                break
            paragraph.append(line)
        elif paragraph:
            if not _may_skip(paragraph, names, sample, needs):
                break
            footers.append(Footer(length, notes))
            paragraph = []
    return footers[::-1]
