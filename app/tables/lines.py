"""What a line of text cells holds. The rules for headers, footers and quotes ask this of a few lines each."""

import re
from collections.abc import Sequence
from itertools import zip_longest

from app.tables.cells import MISSING_SPELLINGS, NUMBER, normalised

Line = Sequence[str]
_NUMBER = re.compile("|".join(NUMBER.values()))


def is_empty(line: Line) -> bool:
    return not "".join(line).strip()


def filled(line: Line) -> list[str]:
    return [cell for cell in line if cell.strip()]


def is_number(cell: str) -> bool:
    return _NUMBER.match(cell) is not None


def number_columns(sample: Sequence[Line]) -> set[int]:
    """The places at which these rows hold numbers, and otherwise only missing values."""
    known = [[cell for cell in column if not is_missing(cell)] for column in zip_longest(*sample, fillvalue="")]
    return {at for at, column in enumerate(known) if column and all(map(is_number, column))}


def is_missing(cell: str) -> bool:
    return not cell.strip() or normalised(cell) in MISSING_SPELLINGS
