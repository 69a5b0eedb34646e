"""Rules for the header, which a sheet and a delimited file share."""

import re
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from app.findings import Finding, info, plural
from app.tables.cells import normalised
from app.tables.columns import Needs
from app.tables.lines import Line, filled, is_number

LINES_SEARCHED = 200
ROWS_SAMPLED = 10  # Below the header, to show what a row looks like.
SURVEY_HEADER_LINES = 2  # That Qualtrics writes below the names: the questions, and their import ids.
_IMPORT_ID = re.compile(r"""\s*\{\s*["']ImportId["']\s*:""")


class Naming(IntEnum):
    """How many of its columns a line names."""

    ONE = 0
    SEVERAL = 1
    ALL = 2  # Or all but an index.


class HeaderRank(NamedTuple):
    """How much a line looks like the header. A title can hold the needed columns too, as "churned,,," does."""

    needed_held: int
    naming: Naming


def header_rank(line: Line, needs: Needs) -> HeaderRank:
    names = [name for name in map(normalised, line) if name]
    if len(names) <= 1:
        naming = Naming.ONE
    elif len(names) < len(line) - 1:
        naming = Naming.SEVERAL
    else:
        naming = Naming.ALL
    return HeaderRank(len(needs.normalised_names.intersection(names)), naming)


def best_rank(needs: Needs) -> HeaderRank:
    return HeaderRank(len(needs.normalised_names), Naming.ALL)


def is_caption(line: Line, later: Line, needs: Needs) -> bool:
    """Whether a line that ranks as a header, such as "Outcome,churned,", only stands above the real one.

    The real one holds the needed columns too, has no numbers, and names a column that this line leaves unnamed.
    """
    return (
        any(name.strip() and not cell.strip() for cell, name in zip(line[1:], later[1:], strict=False))
        and not any(map(is_number, later))
        and header_rank(later, needs) == best_rank(needs)
    )


def survey_header_lines(below: Sequence[Line]) -> int:
    """How many of the lines below the names belong to a Qualtrics header, which ends in a line of import ids."""
    for count, line in enumerate(below[:SURVEY_HEADER_LINES], 1):
        if filled(line) and all(map(_IMPORT_ID.match, filled(line))):
            return count
    return 0


def skipped_survey_header(count: int) -> list[Finding]:
    if not count:
        return []
    return [info("skipped_lines", f"Skipped {plural(count, 'line')} below the names: the rest of a Qualtrics header.")]
