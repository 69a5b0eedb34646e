"""Numbers that may not be what they seem: codes for a missing value, and ticked boxes that look like decimals."""

import re
from itertools import product

import numpy as np

from app.errors import listing, quote
from app.findings import Cause, Note, plural
from app.numerics.arrays import Floats, evenly_spaced
from app.tables import cells
from app.tables.columns import Column, Table
from app.tables.faults import Faults

SUSPECT_CODE = Cause(
    "suspect_code",
    "warning",
    "If such a value stands for no answer, it distorts the whole fit: declare it, as in missing_values=COLUMN:VALUE.",
)
DECIMAL_COMMA = Cause(
    "decimal_comma",
    "warning",
    "If the cells list ticked boxes, name the column in `categorical`. If they are decimals, decimal=, says so.",
)

GLANCE_ROWS = 2000
MOST_CODES = 4  # At each end of a column.
USUAL_CODE = re.compile(r"-9+|-?9+[0-9]|-?(?:8{2,}|7{2,}|6{3,})")
# How far a code lies from the other values, in multiples of their range.
FAR_FOR_USUAL_CODE = 1.5
FAR_FOR_ANY_VALUE = 5
FEWEST_OTHER_VALUES = 10  # Among fewer, a far value is more often the last of a scale such as 0, 1, 10, 100.

_BOXES = re.compile(r"[1-9][0-9]?(?:,[1-9][0-9]?)?")
MOST_BOX_SPELLINGS = 500
FEWEST_BOX_PAIRS = 3
TICKED_BOXES = (
    "looks like a list of ticked boxes, not a decimal number. Name the column in `categorical`, or send decimal=, "
    "if it is a number."
)


def _ends_and_some_between(values: Floats) -> Floats:
    """Different values in order: all of those at the two ends, and a sample of the rest."""
    glance = np.unique(values[evenly_spaced(len(values), GLANCE_ROWS)])
    glance = glance[~np.isnan(glance)]
    if len(values) < 2 * GLANCE_ROWS:
        return glance
    if len(glance) > 2 * MOST_CODES:
        values = values[(values < glance[MOST_CODES]) | (values > glance[-1 - MOST_CODES])]
    return np.union1d(glance, values[~np.isnan(values)])


def _has_wide_gap(distinct: Floats) -> bool:
    """Whether any value could lie far from the others. Most columns are cleared by this alone."""
    if len(distinct) <= 2 * MOST_CODES:
        return True
    least_extent = distinct[-1 - MOST_CODES] - distinct[MOST_CODES]
    return bool(np.diff(distinct).max() >= FAR_FOR_USUAL_CODE * least_extent)


def _lies_far(value: float, others: Floats) -> bool:
    gap, extent = max(others[0] - value, value - others[-1]), others[-1] - others[0]
    if USUAL_CODE.fullmatch(cells.number_text(value)):
        return bool(gap >= FAR_FOR_USUAL_CODE * extent)
    return len(others) >= FEWEST_OTHER_VALUES and bool(gap >= FAR_FOR_ANY_VALUE * extent)


def _rows_at(code: float, values: Floats, counts: Floats | None) -> float:
    return float(np.count_nonzero(values == code) if counts is None else counts[values == code].sum())


def suspect_codes(name: str, values: Floats, counts: Floats | None) -> list[Note]:
    """Repeated values far from all others, as 8888 is among ages. There may be several, at either end."""
    distinct = _ends_and_some_between(values)
    if not _has_wide_gap(distinct):
        return []
    found: dict[float, float] = {}
    for below, above in product(range(MOST_CODES + 1), repeat=2):
        end = len(distinct) - above
        if end - below < 2 or below + above <= len(found):
            continue
        others, codes = distinct[below:end], [*distinct[:below].tolist(), *distinct[end:].tolist()]
        if all(_lies_far(code, others) for code in codes):
            rows = {code: _rows_at(code, values, counts) for code in codes}
            if repeated := {code: count for code, count in rows.items() if count > 1}:
                found, low, high = repeated, others[0], others[-1]
    if not found:
        return []
    shown = " and ".join(f"{cells.number_text(code)} in {plural(count, 'row')}" for code, count in found.items())
    fact = f"{quote(name)} is {shown}, far from its usual values of {low:.6g} to {high:.6g}."
    return [Note(SUSPECT_CODE, [name], fact, sum(found.values()))]


def _box_pairs(column: Column) -> list[str]:
    """The cells such as 1,2, if they could all be two ticked boxes: in rising order, and each ticked elsewhere too."""
    distinct, _ = column.distinct
    if len(distinct) > MOST_BOX_SPELLINGS:
        return []
    texts = [(cells.as_text(cell) or "").strip() for cell in distinct.cells()]
    texts = [text for text in texts if any(map(str.isdigit, text))]
    if not all(map(_BOXES.fullmatch, texts)):
        return []
    pairs = {text: tuple(map(int, text.split(","))) for text in texts if "," in text}
    highest_alone = max((int(text) for text in texts if "," not in text), default=0)
    highest_first = max((first for first, _ in pairs.values()), default=0)
    highest = max(highest_alone, highest_first + 1)
    return list(pairs) if all(first < second <= highest for first, second in pairs.values()) else []


def _file_has_decimal_commas(table: Table, column: Column) -> bool:
    """Whether anything but this column says so: semicolons, or another column that cannot be ticked boxes."""
    if table.separator == ";":
        return True
    others = (other for other in table.columns if other is not column and other.has_text)
    return any(other.matches(cells.CERTAIN_COMMA).any() and not _box_pairs(other) for other in others)


def doubt_decimal_comma(column: Column, table: Table, faults: Faults) -> list[Note]:
    """For a column that was read with a decimal comma, though no option said to."""
    with_comma = column.matches("[0-9],[0-9]")
    if not with_comma.any():
        return []
    pairs = _box_pairs(column)
    # Halves, as in 1,5 and 2,5, share their second digit. Boxes do not.
    looks_ticked = len(pairs) >= FEWEST_BOX_PAIRS and len({pair.split(",")[-1] for pair in pairs}) > 1
    if _file_has_decimal_commas(table, column):
        if not looks_ticked:
            return []
    elif looks_ticked:
        faults.add(column.name, "not_a_number", with_comma, TICKED_BOXES, column)
        return []
    example = listing(column.take(np.flatnonzero(with_comma)[:1]).cells())
    return [Note(DECIMAL_COMMA, [column.name], f"In {quote(column.name)}, {example} was read as a decimal number.")]
