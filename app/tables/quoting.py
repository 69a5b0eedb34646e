"""Rules for quotes in delimited text."""

import re
from collections.abc import Sequence
from enum import IntEnum

import numpy as np

from app.numerics.arrays import Bools
from app.tables.layout import FileLayout
from app.tables.lines import is_missing, is_number
from app.tables.scanning import CHUNK, Bytes

QUOTE, LINE_FEED, RETURN = b'"\n\r'
# How many lines of a quoted cell must look like rows, with and without a column of numbers to judge them by.
SWALLOWED_WITH_NUMBERS = 2
SWALLOWED_WITHOUT_NUMBERS = 4
SWALLOWED_BEYOND_DOUBT = 20
TELLING_WIDTH = 3  # In a narrower table, one comma makes a line look like a row.
_ESCAPE = re.compile(rb'\\(["\\])')
_UNESCAPED = {b'"': b'""', b"\\": b"\\"}


def is_well_quoted(data: bytes, start: int, separator: str) -> bool:
    """Whether every quote from `start` on opens a cell, closes one or is doubled, as RFC 4180 has it.

    Quotes then open and close by turns, a doubled one doing both, so only the byte outside each needs a look.
    """
    view = np.frombuffer(data, np.uint8)

    def are_edges(neighbours: Bytes) -> Bools:
        edges: Bools = (neighbours == ord(separator)) | (neighbours == LINE_FEED) | (neighbours == QUOTE)
        return edges

    is_open = 0
    while (start := data.find(b'"', start)) >= 0:
        quotes = np.flatnonzero(view[start : start + CHUNK] == QUOTE)
        quotes += start
        opening, closing = quotes[is_open::2], quotes[1 - is_open :: 2]
        # Clipped at either end of the data, a quote is its own neighbour, and so passes.
        if not are_edges(view.take(opening - 1, mode="clip")).all():
            return False
        doubtful = closing[~are_edges(view.take(closing + 1, mode="clip"))]
        after, next_after = (view.take(doubtful + step, mode="clip") for step in (1, 2))
        if not ((after == RETURN) & (next_after == LINE_FEED)).all():
            return False
        is_open = (is_open + len(quotes)) % 2
        start += CHUNK
    return not is_open


def with_doubled_quotes(data: bytes, separator: str) -> bytes:
    r"""The same cells with "" for \" and \ for \\. A backslash outside quotes, as in \N, stays."""
    opening = rb'(?<![^\r\n%b]) *"' % re.escape(separator.encode())
    quoted_cell = re.compile(opening + rb'(?:[^"\\]++|\\.|"")*+"?', re.DOTALL)

    def rewrite(cell: re.Match[bytes]) -> bytes:
        return _ESCAPE.sub(lambda escape: _UNESCAPED[escape[1]], cell[0]) if b"\\" in cell[0] else cell[0]

    return quoted_cell.sub(rewrite, data)


class Likeness(IntEnum):
    """How much a quoted cell looks like rows, between a stray quote and a later one that happens to close it."""

    NONE = 0
    FAINT = 1  # Prose with a comma on each line looks as much like them.
    CLEAR = 2


def likeness_to_rows(cell: str, place: int, layout: FileLayout) -> Likeness:
    """A cell is like rows if most of its lines have a row's count of cells, with numbers where rows have them."""
    width, numbers = len(layout.names), layout.number_columns
    splitter = None if layout.separator == " " else layout.separator
    lines = [line.split(splitter) for line in re.split(r"\r\n|[\r\n]", cell)]
    # The cells of the first row before the opening quote, and of the last row after the closing one, lie outside.
    lines[0] = [""] * place + lines[0]
    lines[-1] = lines[-1] + [""] * (width - place - 1)
    lines = [line for line in lines if len(line) > 1 or any(line)]
    rows = [line for line in lines if len(line) == width]
    rows = [row for row in rows if all(is_number(row[at]) or is_missing(row[at]) for at in numbers if at != place)]
    has_numbers = any(is_number(row[at]) for row in rows for at in numbers)
    if (
        len(rows) < (SWALLOWED_WITH_NUMBERS if has_numbers else SWALLOWED_WITHOUT_NUMBERS)
        or len(rows) <= len(lines) / 2
    ):
        return Likeness.NONE
    is_clear = (has_numbers and width >= TELLING_WIDTH) or len(rows) >= SWALLOWED_BEYOND_DOUBT
    return Likeness.CLEAR if is_clear else Likeness.FAINT


def swallows_rows(likenesses: Sequence[Likeness], spanning_cells: int) -> bool:
    """Whether one of a file's cells that span lines is rows. A faint likeness is chance if most of them have none."""
    faint = likenesses.count(Likeness.FAINT)
    return Likeness.CLEAR in likenesses or (faint > 0 and faint >= spanning_cells / 2)
