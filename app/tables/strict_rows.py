"""Delimited text read row by row, which is slower than polars but can say where a file goes wrong."""

import csv
import io
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from app.findings import plural
from app.tables.footer import Footer
from app.tables.layout import FileLayout
from app.tables.lines import is_empty
from app.tables.quoting import Likeness, likeness_to_rows, swallows_rows
from app.tables.records import Record, csv_reader, split_aligned

QUOTING_REMEDY = 'Put the whole cell in quotes, and double each quote inside it: "5"" pipe".'
BAD_QUOTE = f"has a quote that is not closed, or text after a closing one. {QUOTING_REMEDY}"


class Malformed(Exception):
    """Text that cannot be read under one convention for quotes. Another may yet read it."""

    def __init__(self, record: Record, row: int | None, fault: str) -> None:
        super().__init__(f"{'The header' if row is None else f'Row {row}'} (line {record.start + 1}) {fault}")
        self.line = record.start


class Spanning(NamedTuple):
    """A cell that spans lines."""

    likeness: Likeness
    record: Record
    row: int | None


def _spanning_cells(record: Record, row: int | None, layout: FileLayout) -> list[Spanning]:
    cells = ((place, cell) for place, cell in enumerate(record.cells) if "\n" in cell or "\r" in cell)
    return [Spanning(likeness_to_rows(cell, place, layout), record, row) for place, cell in cells]


def _check_swallowing(cells: Sequence[Spanning]) -> None:
    if swallows_rows([cell.likeness for cell in cells], len(cells)):
        worst = max(cells, key=lambda cell: cell.likeness)
        raise Malformed(
            worst.record,
            worst.row,
            f"opens a quote that closes only on line {worst.record.end}, and the lines it takes in look like rows. "
            f"{QUOTING_REMEDY} If they are one cell, send the table as JSON, Parquet or xlsx.",
        )


def check_header(header: Record, layout: FileLayout) -> None:
    if not header.is_well_formed:
        raise Malformed(header, None, BAD_QUOTE)
    _check_swallowing(_spanning_cells(header, None, layout))


def _wrong_width(record: Record, row: int, layout: FileLayout) -> Malformed:
    source = "the header has" if layout.lines_above else "`columns` names"
    remedy = "Quote any cell that holds the separator, and put an empty line above any notes."
    if record.end - record.start > 1:
        remedy = f"A quote in it closes only on line {record.end}. {QUOTING_REMEDY}"
    return Malformed(
        record, row, f"has {plural(len(record.cells), 'cell')}, but {source} {len(layout.names)}. {remedy}"
    )


def _records(lines: list[bytes], layout: FileLayout) -> Iterator[Record]:
    """Every record below the header, empty ones too, up to the first that is malformed."""
    start = layout.lines_above
    texts = map(bytes.decode, lines[start:])
    if layout.is_aligned:
        yield from (Record(split_aligned(text), at, at + 1) for at, text in enumerate(texts, start))
        return
    reader = csv_reader(texts, layout.separator)
    try:
        for cells in reader:
            end = layout.lines_above + reader.line_num
            yield Record(cells, start, end)
            start = end
    except csv.Error:
        yield Record([], start, start + 1, is_well_formed=False)


def regular_csv(data: bytes, layout: FileLayout, footers: Sequence[Footer]) -> tuple[bytes, Footer]:
    """The rows alone as well-formed CSV, and the footer at which they ended."""
    lines, width = data.splitlines(keepends=True), len(layout.names)
    footer_at = {len(lines) - footer.length: footer for footer in footers}
    # Some programs end every row, or the header alone, with a separator.
    named_width = max((at + 1 for at, name in enumerate(layout.names) if name.strip()), default=width)
    is_padded = all(len(record.cells) > width for record in layout.below)
    out, row, footer = io.StringIO(), 0, Footer()
    spanning: list[Spanning] = []
    writer = csv.writer(out)
    for record in _records(lines, layout):
        if record.start in footer_at:
            footer = footer_at[record.start]
            break
        if not record.is_well_formed:
            raise Malformed(record, row, BAD_QUOTE)
        if record.end - record.start > 1:
            spanning += _spanning_cells(record, row, layout)
        cells = record.cells
        is_quoted_blank = width == 1 and cells == [""] and lines[record.start].startswith(b'""')
        if is_empty(cells) and not is_quoted_blank:
            continue
        if len(cells) < named_width or (len(cells) > width and not (is_padded and is_empty(cells[width:]))):
            raise _wrong_width(record, row, layout)
        writer.writerow(cells[:width] + [""] * (width - len(cells)))
        row += 1
    _check_swallowing(spanning)
    return out.getvalue().encode(), footer
