"""Delimited text. polars reads the rows where that is provably safe; otherwise they are made regular first."""

import re
from functools import partial

import polars as pl

from app.errors import UnreadableBody, quote
from app.numerics.arrays import Bools
from app.tables.cells import normalised
from app.tables.columns import EXPORT_MARK, Needs, Table
from app.tables.footer import Footer, possible_footers
from app.tables.frames import table_of, without_empty_rows
from app.tables.header import skipped_survey_header
from app.tables.layout import DELIMITERS, HEAD_BYTES, FileLayout, find_layout
from app.tables.limits import Limits
from app.tables.quoting import is_well_quoted, likeness_to_rows, swallows_rows, with_doubled_quotes
from app.tables.records import split_line
from app.tables.scanning import Bytes, count_byte, count_where
from app.tables.strict_rows import Malformed, check_header, regular_csv
from app.tables.totals import without_totals
from app.tables.writing import restored

TAIL_BYTES = 2**16  # Searched for a footer.
R_MISSING = "NA"
DIGITS_AND_COMMA = "[0-9],[0-9]"
# polars inflates whatever begins as zlib does. Its other magic numbers cannot begin UTF-8.
ZLIB_MAGIC = (b"x\x01", b"x^", b"x\xda")
_PLAIN = re.compile(r"(?:-?[0-9]{1,15}(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?)?")
_LONE_RETURN = re.compile(rb"\r(?!\n)")
_JSON_LINE = re.compile(rb'(?m)^[\s\[]*+\{\s*"[^"\n]*"\s*:')
JSON_BYTES = 2000  # Searched for JSON that follows a comment or a code fence.
_EMPTY_LINE = re.compile(rb"\n(?=\r?\n)")


def _line_offset(data: bytes, line: int) -> int:
    start = 0
    for _ in range(line):
        start = data.find(b"\n", start) + 1 or len(data)
    return start


def _has_leading_zero(data: bytes, start: int, separator: str) -> bool:
    """Whether any cell may begin like 007, in which case its column is text."""

    def opens_one(chunk: Bytes) -> Bools:
        found = chunk[:-2] <= ord(",")  # A line end, a tab, a space, a quote or a comma.
        if separator > ",":
            found |= chunk[:-2] == ord(separator)
            found &= chunk[2:] != ord(separator)
        found &= chunk[1:-1] == ord("0")
        found &= chunk[2:] >= ord("0")
        return found

    opens_the_file = start == 0 and re.match(rb"0[0-9]", data) is not None
    return opens_the_file or count_where(data, opens_one, max(start - 1, 0), overlap=2) > 0


def _plain_columns(data: bytes, start: int, layout: FileLayout, needs: Needs) -> set[int]:
    """The columns worth reading straight into floats, which halves the memory. Any surprise undoes the attempt."""
    has_semicolons = layout.separator == ";" and len(layout.names) > 1
    if needs.decimal_comma or has_semicolons or _has_quoted_blanks(data, layout):
        return set()
    if any(re.search(DIGITS_AND_COMMA, cell) for cells in layout.sample for cell in cells):
        return set()
    text = set(map(normalised, needs.text))
    plain = {
        at
        for at, cells in enumerate(zip(*layout.sample, strict=True))
        if normalised(layout.names[at]) not in text
        and set(cells) - {"", R_MISSING}
        and all(cell == R_MISSING or _PLAIN.fullmatch(cell) for cell in cells)
    }
    return set() if needs.others and _has_leading_zero(data, start, layout.separator) else plain


def _has_quoted_blanks(data: bytes, layout: FileLayout) -> bool:
    """Whether a single column has its missing values quoted, which tells them from empty lines."""
    return len(layout.names) == 1 and (b'\n""' in data or data.startswith(b'""'))


def _parse(data: bytes, layout: FileLayout, floats: set[int]) -> pl.DataFrame | None:
    schema = {str(at): pl.Float64 if at in floats else pl.String for at in range(len(layout.names))}
    spelt_missing = floats and R_MISSING.encode() in data[:HEAD_BYTES]
    lines_above = layout.lines_above
    if data.startswith(ZLIB_MAGIC):
        data, lines_above = b"\n" + data, lines_above + 1
    try:
        return pl.read_csv(
            data,
            has_header=False,
            separator=layout.separator,
            skip_lines=lines_above,
            schema=schema,
            null_values={str(at): R_MISSING for at in floats} if spelt_missing else None,
            raise_if_empty=False,
        )
    except pl.exceptions.PolarsError:
        return None


def _parse_typed(data: bytes, layout: FileLayout, floats: set[int]) -> pl.DataFrame | None:
    """The rows with these columns as floats; None if a cell is none, or a decimal comma puts 1.234 in doubt."""
    frame = _parse(data, layout, floats) if floats else None
    if frame is None or len(floats) == frame.width or (layout.separator == "," and b'"' not in data):
        return frame
    commas = frame.select(pl.any_horizontal(pl.col(pl.String).str.contains(DIGITS_AND_COMMA).any()))
    return None if commas.item() else frame


def _count_in_cells(frame: pl.DataFrame, character: str) -> int:
    counts = frame.select(pl.col(pl.String).str.count_matches(character, literal=True).sum())
    return sum(counts.row(0)) if counts.width else 0


def _has_short_rows(data: bytes, start: int, frame: pl.DataFrame, separator: str) -> bool:
    """Whether a line that is not empty lacks separators. polars pads such a row in silence."""
    if not frame.to_series(-1).has_nulls() and not data.endswith(separator.encode()):
        return False
    separators = count_byte(data, separator.encode(), start)
    if data.find(b'"', start) >= 0:
        separators -= _count_in_cells(frame, separator)
    lacking = (frame.width - 1) * frame.height - separators
    return lacking > 0 and lacking != (frame.width - 1) * len(_EMPTY_LINE.findall(data, max(start - 1, 0)))


def _accounts_for_lines(frame: pl.DataFrame, lines: int, layout: FileLayout) -> bool:
    """Whether each line is a row, or goes on with a quoted cell that swallows none."""
    if frame.height == lines:
        return True
    if frame.height + _count_in_cells(frame, "\n") != lines:
        return False
    likenesses, spanning_cells = [], 0
    for place, column in enumerate(frame):
        if column.dtype == pl.String:
            spanning = column.filter(column.str.contains("\n", literal=True))
            suspects = spanning.filter(spanning.str.count_matches(layout.separator, literal=True) >= frame.width - 1)
            likenesses += [likeness_to_rows(cell, place, layout) for cell in suspects]
            spanning_cells += len(spanning)
    return not swallows_rows(likenesses, spanning_cells)


def _read_directly(data: bytes, start: int, line_ends: int, layout: FileLayout, needs: Needs) -> pl.DataFrame | None:
    """The rows, if polars can be trusted with these bytes. What it makes of malformed quotes is undefined."""
    if layout.separator == " " or layout.is_aligned or not is_well_quoted(data, start, layout.separator):
        return None
    if len(layout.names) == 1 and _LONE_RETURN.search(data, start):  # No count of cells would show two rows joined.
        return None
    frame = _parse_typed(data, layout, _plain_columns(data, start, layout, needs))
    frame = _parse(data, layout, set()) if frame is None else frame
    if frame is None or _has_short_rows(data, start, frame, layout.separator):
        return None
    lines = line_ends if data.endswith(b"\n") else line_ends + 1
    return frame if _accounts_for_lines(frame, lines, layout) else None


def _read_rows(data: bytes, layout: FileLayout, needs: Needs, limits: Limits) -> tuple[pl.DataFrame, Footer]:
    start = _line_offset(data, layout.lines_above)
    line_ends = count_byte(data, b"\n", start)
    limits.check_table(line_ends, len(layout.names), len(data), text_bytes=len(data))

    tail = data[max(start, len(data) - TAIL_BYTES) :].splitlines(keepends=True)
    if len(data) - TAIL_BYTES > start:
        del tail[0]  # It may be part of a line.
    last_first = map(partial(split_line, separator=layout.separator), map(bytes.decode, reversed(tail)))
    footers = possible_footers(last_first, layout.names, layout.sample, needs)
    footer = footers[0]
    cut = b"".join(tail[len(tail) - footer.length :])

    frame = _read_directly(data.removesuffix(cut), start, line_ends - cut.count(b"\n"), layout, needs)
    if frame is None:
        limits.check_table(max(line_ends, count_byte(data, b"\r", start)), len(layout.names), 2 * len(data), len(data))
        regular, footer = regular_csv(data, layout, footers)
        frame = _parse(regular, FileLayout(",", layout.names, lines_above=0, below=[]), set())
    if frame is None:
        raise UnreadableBody("The rows cannot be read as delimited text.")
    return frame.drop_nulls() if _has_quoted_blanks(data, layout) else without_empty_rows(frame), footer


def _check_row_names(labels: pl.Series, layout: FileLayout) -> None:
    """Refuse row names that repeat. R's never do, so the rows are then simply wider than their header."""
    if labels.is_duplicated().any():
        raise UnreadableBody(
            f"The rows have {len(layout.names)} cells, but the header has {len(layout.names) - 1}. The first cells "
            f"cannot be row names, since {quote(labels.filter(labels.is_duplicated())[0])} repeats. Name every column."
        )


def _read(data: bytes, layout: FileLayout, needs: Needs, limits: Limits) -> Table:
    if layout.header:
        check_header(layout.header, layout)
    frame, footer = _read_rows(data, layout, needs, limits)
    footer.check_count(frame.height)
    if layout.has_row_names and not data.startswith(b'"', _line_offset(data, layout.lines_above)):
        _check_row_names(frame.to_series(0), layout)
    names = layout.names
    if EXPORT_MARK in names:  # Or a model that is trained on it would learn the level '- for -.
        frame = pl.DataFrame([restored(column) if column.dtype == pl.String else column for column in frame])
        names = restored(pl.Series(names)).to_list()
    table = table_of(frame, names, layout.separator if frame.width > 1 else None)
    table.has_header = not needs.names
    table.findings = skipped_survey_header(layout.survey_lines) + footer.findings()
    return table if needs.scoring else without_totals(table)


def _read_with_backslashes(data: bytes, layout: FileLayout, needs: Needs, limits: Limits) -> Table:
    start = _line_offset(data, layout.header.start if layout.header else 0)
    data = data[:start] + with_doubled_quotes(data[start:], layout.separator)
    return _read(data, find_layout(data, needs), needs, limits)


def _check_text(data: bytes, needs: Needs, limits: Limits) -> None:
    if b"\0" in data[:HEAD_BYTES]:
        raise UnreadableBody(
            "The body holds NUL bytes, so it is not text; nor is it Parquet or xlsx (save .xls as .xlsx)."
        )
    may_be_one_row = len(needs.names or ()) > 1
    if b"\n" not in data and not may_be_one_row:
        raise UnreadableBody(
            "The body is one line, with no rows below it. curl -d strips line ends: send a file with --data-binary."
        )
    first_line = data[: _line_offset(data, 1)]
    limits.check_table(0, max(first_line.count(delimiter.encode()) for delimiter in DELIMITERS))


def read_delimited(data: bytes, needs: Needs, limits: Limits) -> Table:
    """Read UTF-8 text. Cells stay text, unless reading a column as floats cannot change what the rules make of it."""
    if b"\n" not in data[:HEAD_BYTES]:
        data = data.replace(b"\r", b"\n")
    _check_text(data, needs, limits)
    layout = find_layout(data, needs)
    # The layout counts a lone return as a line end, and polars does not.
    if _LONE_RETURN.search(data, 0, _line_offset(data, max(layout.lines_above, 1))):
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    try:
        return _read(data, layout, needs, limits)
    except Malformed as fault:
        faults = [fault]
    if b'\\"' in data:
        try:
            return _read_with_backslashes(data, layout, needs, limits)
        except Malformed as fault:
            faults.append(fault)
    if _JSON_LINE.search(data, 0, JSON_BYTES):
        raise UnreadableBody(
            "The body looks like JSON below other text, such as a comment or a code fence. Remove that."
        )
    # The reading that got further is the likelier one.
    raise UnreadableBody(str(max(faults, key=lambda fault: fault.line)))
