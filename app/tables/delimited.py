"""Delimited text: find the header and the separator, then let polars read the rows."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from numpy.typing import NDArray

from app.errors import NoRows, UnreadableBody
from app.findings import plural
from app.numerics.arrays import Bools
from app.tables.cells import fold
from app.tables.columns import Needs, Table
from app.tables.frames import table_of, without_empty_rows
from app.tables.header import FULL, LINES_SEARCHED, header_rank, is_caption
from app.tables.limits import Limits
from app.tables.scanning import count_byte, count_where

if TYPE_CHECKING:
    from _csv import Reader

SEPARATORS = ",;\t| "
HEAD_BYTES = 2**20
ROWS_COMPARED = 10
R_MISSING = "NA"
DIGITS_AND_COMMA = "[0-9],[0-9]"
_PLAIN = re.compile(r"(?:-?[0-9]{1,15}(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?)?")
_LONE_RETURN = re.compile(rb"\r(?!\n)")

csv.field_size_limit(2**24)


@dataclass(frozen=True)
class Layout:
    separator: str
    names: list[str]
    lines_above: int  # Above the first data row, so the header is among them.
    sample: list[list[str]]


def _records(lines: Iterable[str], separator: str, *, strict: bool = False) -> "Reader":
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _is_empty(cells: list[str]) -> bool:
    return not "".join(cells).strip()


def _candidates(lines: list[str], separator: str) -> Iterator[Layout]:
    """Each line as the header, under one separator."""
    reader = _records(lines, separator)
    records = [(cells, reader.line_num) for cells in reader if not _is_empty(cells)]
    headed: set[int] = set()
    for at, (names, line) in enumerate(records[:LINES_SEARCHED]):
        # Under a full line of words, a line with numbers is data, even if a cell of it spells a column's name.
        has_numbers = any(cell and _PLAIN.fullmatch(cell) for cell in names)
        if has_numbers and len(names) in headed:
            continue
        if not has_numbers and all(names):
            headed.add(len(names))
        below = [cells for cells, _ in records[at + 1 : at + 1 + ROWS_COMPARED]]
        # R's write.table gives the row names no header cell.
        row_names = bool(below) and all(len(cells) == len(names) + 1 for cells in below)
        quoted = lines[line - 1].startswith('"') and all(text.startswith('"') for text in lines[line : line + 2])
        yield Layout(separator, ["", *names] if row_names and quoted else names, line, below)


def _find_layout(data: bytes, needs: Needs) -> Layout:
    text = data[:HEAD_BYTES].decode(errors="ignore")
    lines = list(islice(io.StringIO(text, newline=""), LINES_SEARCHED + ROWS_COMPARED))

    def rank(layout: Layout) -> tuple[int, bool, bool, int]:
        fitting = sum(len(cells) == len(layout.names) for cells in layout.sample)
        fits = 2 * fitting > len(layout.sample) or not layout.sample
        held, named = header_rank(layout.names, needs)
        return held, fits and (bool(layout.sample) or layout.lines_above == 1), layout.separator != " ", named

    def below_captions(best: Layout) -> Layout:
        for later in layouts:
            is_below = later.separator == best.separator and later.lines_above > best.lines_above
            if is_below and later.sample and is_caption(best.names, later.names, needs):
                best = later
        return best

    layouts: list[Layout] = []
    for count in (1 + ROWS_COMPARED, len(lines)):  # Nearly always, the first line settles it.
        layouts = [layout for separator in SEPARATORS for layout in _candidates(lines[:count], separator)]
        layouts.sort(key=lambda layout: layout.lines_above)
        first = [layout for layout in layouts if layout.lines_above == 1]
        if best := [layout for layout in first if rank(layout) == (len(needs.folded), True, True, FULL)]:
            return below_captions(best[0])
    if not layouts:
        raise NoRows("The body holds no table.")
    return below_captions(max(layouts, key=rank))


def _has_leading_zero(data: bytes, start: int, separator: str) -> bool:
    """Whether any cell may begin like 007, in which case its column is text."""

    def opens_one(chunk: NDArray[np.uint8]) -> Bools:
        found = chunk[:-2] <= ord(",")  # A line end, a tab, a space, a quote or a comma.
        if separator > ",":
            found |= chunk[:-2] == ord(separator)
            found &= chunk[2:] != ord(separator)
        found &= chunk[1:-1] == ord("0")
        found &= chunk[2:] >= ord("0")
        return found

    return count_where(data, opens_one, start - 1, overlap=2) > 0


def _plain_columns(data: bytes, start: int, layout: Layout, needs: Needs) -> set[int]:
    """The columns worth reading straight into floats, which halves the memory. Any surprise undoes the attempt."""
    if needs.decimal_comma or layout.separator == ";":
        return set()
    rows = [cells for cells in layout.sample if len(cells) == len(layout.names)]
    if any(re.search(DIGITS_AND_COMMA, cell) for cells in rows for cell in cells):
        return set()
    text = set(map(fold, needs.text))
    plain = {
        at
        for at, cells in enumerate(zip(*rows, strict=True))
        if fold(layout.names[at]) not in text
        and set(cells) - {"", R_MISSING}
        and all(cell == R_MISSING or _PLAIN.fullmatch(cell) for cell in cells)
    }
    return set() if needs.others and _has_leading_zero(data, start, layout.separator) else plain


def _parse(data: bytes, layout: Layout, floats: set[int]) -> pl.DataFrame | None:
    schema = {str(at): pl.Float64 if at in floats else pl.String for at in range(len(layout.names))}
    spelt_missing = floats and R_MISSING.encode() in data[:HEAD_BYTES]
    try:
        return pl.read_csv(
            data,
            has_header=False,
            separator=layout.separator,
            skip_lines=layout.lines_above,
            schema=schema,
            null_values={str(at): R_MISSING for at in floats} if spelt_missing else None,
            raise_if_empty=False,
        )
    except pl.exceptions.PolarsError:
        return None


def _parse_typed(data: bytes, layout: Layout, floats: set[int]) -> pl.DataFrame | None:
    """None if a cell is no plain number after all, or if a decimal comma elsewhere puts 1.234 in doubt."""
    frame = _parse(data, layout, floats) if floats else None
    if frame is None or len(floats) == frame.width or (layout.separator == "," and b'"' not in data):
        return frame
    commas = frame.select(pl.any_horizontal(pl.col(pl.String).str.contains(DIGITS_AND_COMMA).any()))
    return None if commas.item() else frame


def _is_regular(data: bytes, start: int, frame: pl.DataFrame, separator: str) -> bool:
    """Whether polars read what was written. It pads short rows in silence, and keeps a quote that follows a space."""
    quoted = data.find(b'"', start) >= 0
    if quoted and data.find(f'{separator} "'.encode(), start) >= 0:
        return False
    if not frame.to_series(-1).has_nulls() and not data.endswith(separator.encode()):
        return True
    separators = count_byte(data, separator.encode(), start)
    if quoted:
        inside = frame.select(pl.col(pl.String).str.count_matches(separator, literal=True).sum())
        separators -= sum(inside.row(0)) if inside.width else 0
    lacking, remainder = divmod((frame.width - 1) * frame.height - separators, max(frame.width - 1, 1))
    blank_lines = len(re.compile(rb"\n(?=\r?\n)").findall(data, start - 1)) if lacking else 0
    return not remainder and lacking == blank_lines


def _rewritten(data: bytes, layout: Layout) -> bytes:
    """The rows as regular CSV, read by the slower standard library, which can say where a file goes wrong."""
    width, out, row = len(layout.names), io.StringIO(), 0
    writer = csv.writer(out)
    lines = islice(io.TextIOWrapper(io.BytesIO(data), "utf-8", newline=""), layout.lines_above, None)
    reader = _records(lines, layout.separator, strict=True)
    named = max(at + 1 for at, name in enumerate(layout.names) if name.strip())
    # Some programs end every row, or the header alone, with a separator.
    padded = all(len(cells) > width for cells in layout.sample)
    try:
        for cells in reader:
            if _is_empty(cells):
                continue
            if not (named <= len(cells) <= width or (padded and len(cells) > width and _is_empty(cells[width:]))):
                raise UnreadableBody(
                    f"Row {row} (line {layout.lines_above + reader.line_num}) has {plural(len(cells), 'cell')}, "
                    f"but the header has {width}. Quote any cell that holds the separator, and remove notes and totals."
                )
            writer.writerow(cells[:width] + [""] * (width - len(cells)))
            row += 1
    except csv.Error as error:
        raise UnreadableBody(f"Row {row} has a quote that is not closed, or text after one ({error}).") from None
    return out.getvalue().encode()


def _first_row_offset(data: bytes, lines_above: int) -> int:
    start = 0
    for _ in range(lines_above):
        start = data.find(b"\n", start) + 1 or len(data)
    return start


def read_delimited(data: bytes, needs: Needs, limits: Limits) -> Table:
    """Read UTF-8 text. Cells stay text, unless reading a column as floats cannot change what the rules make of it."""
    if b"\0" in data[:HEAD_BYTES]:
        raise UnreadableBody(
            "The body holds NUL bytes, so it is not text; nor is it Parquet or xlsx (save .xls as .xlsx)."
        )
    if b"\n" not in data[:HEAD_BYTES]:
        data = data.replace(b"\r", b"\n")
    if b"\n" not in data:
        raise UnreadableBody(
            "The body is one line, with no rows below it. curl -d strips line ends: send a file with --data-binary."
        )
    limits.check_table(0, max(data.count(s.encode(), 0, data.find(b"\n")) for s in SEPARATORS[:-1]))
    layout = _find_layout(data, needs)
    start = _first_row_offset(data, layout.lines_above)
    if _LONE_RETURN.search(data, 0, start):  # The layout counts it as a line end, and polars does not.
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        start = _first_row_offset(data, layout.lines_above)
    is_single = len(layout.names) == 1
    if is_single and layout.separator == "," and b"," in data:
        layout = replace(layout, separator=";")  # Under one name, a comma is part of the cell.
    # Writers quote the missing value of a single column, to tell it from an empty line.
    quoted_blanks = is_single and b'\n""' in data
    limits.check_table(count_byte(data, b"\n", start), len(layout.names), len(data))

    frame = None
    if layout.separator != " ":
        frame = _parse_typed(data, layout, set() if quoted_blanks else _plain_columns(data, start, layout, needs))
        frame = _parse(data, layout, set()) if frame is None else frame
    if frame is None or not _is_regular(data, start, frame, layout.separator):
        frame = _parse(_rewritten(data, layout), Layout(",", layout.names, 0, []), set())
    if frame is None:
        raise UnreadableBody("The rows cannot be read as delimited text.")
    frame = frame.drop_nulls() if quoted_blanks else without_empty_rows(frame)
    return table_of(frame, layout.names, None if is_single else layout.separator)
