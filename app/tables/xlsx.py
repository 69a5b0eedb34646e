"""Excel workbooks."""

import io
import re
import zipfile
import zlib

import fastexcel
import polars as pl

from app.errors import NoRows, UnreadableBody
from app.tables.cells import tidy
from app.tables.columns import Column, ListColumn, Needs, Table
from app.tables.frames import SeriesColumn, table_of, without_empty_rows
from app.tables.header import FULL, LINES_SEARCHED, header_rank, is_caption
from app.tables.limits import Limits

_COLUMN_LETTERS = re.compile(rb"""\br=["']([A-Z]{1,3})[0-9]""")
_ROW_NUMBER = re.compile(rb"""\br=["'][A-Z]*([0-9]{4,9})["']""")
DAMAGED = (
    zipfile.BadZipFile,
    zlib.error,
    fastexcel.FastExcelError,
    EOFError,
    NotImplementedError,
    RuntimeError,
    ValueError,
)


def _check_size(data: bytes, limits: Limits) -> None:
    """A sheet is held as a full grid, so one far cell costs as much as all those before it."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        expanded = sum(member.file_size for member in archive.infolist())
        limits.check_body(expanded, "The workbook, once unpacked,")
        limits.check_memory(3 * expanded)
        for member in archive.infolist():
            xml = archive.read(member)  # Fails if the member is longer than it claimed.
            if b"sheetData" in xml:
                letters = max(set(_COLUMN_LETTERS.findall(xml)), key=lambda name: (len(name), name), default=b"A")
                width = sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters)))
                limits.check_table(max(map(int, set(_ROW_NUMBER.findall(xml))), default=1000), width, expanded)


def _header(text: pl.DataFrame, needs: Needs) -> tuple[tuple[int, int, bool], int]:
    """The best line's rank and place. One under a line as full ranks lower: it may be a row of a data dictionary."""
    lines = [[cell or "" for cell in cells] for cells in text.head(LINES_SEARCHED).iter_rows()]
    if not lines:
        return (-1, 0, False), 0
    at = max(range(len(lines)), key=lambda at: header_rank(lines[at], needs))
    for later in range(at + 1, len(lines) - 1):
        if is_caption(lines[at], lines[later], needs):
            at = later
    is_first = all(line.count("") > lines[at].count("") for line in lines[:at])
    return (*header_rank(lines[at], needs), is_first), at


def _exact(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """As text the reader rounds numbers to nine decimals; as floats it turns "007" into 7. Take the best of each."""
    rounded = text.str.contains(r"^-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?$") & (
        (text.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    )
    return numbers.cast(pl.String).zip_with(rounded.fill_null(False), text) if rounded.any() else text


def _typed(name: str, text: pl.Series, stored: pl.Series) -> Column:
    """Stored numbers as numbers, so that no decimal mark applies to them."""
    if not stored.count():
        return SeriesColumn(name, text)
    if stored.count() == text.count():
        return SeriesColumn(name, stored)
    return ListColumn(name, [cell if number is None else number for cell, number in zip(text, stored, strict=True)])


def _typed_table(text: pl.DataFrame, numbers: pl.DataFrame, truths: pl.DataFrame, names: list[str]) -> Table:
    """Only a stored number or Boolean has a truth value, which tells the number 1.234 from that text."""
    stored = [
        number.set(truth.is_null(), None).alias(f"stored {number.name}")
        for number, truth in zip(numbers, truths, strict=True)
    ]
    rows = without_empty_rows(text.hstack(stored))
    parts = [(tidy(name), rows.to_series(at), rows.to_series(text.width + at)) for at, name in enumerate(names)]
    return Table([_typed(name, cells, values) for name, cells, values in parts if name or cells.count()], rows.height)


def read_xlsx(data: bytes, needs: Needs, limits: Limits) -> Table:
    """Read the first sheet that holds the needed columns; a hidden one only if no other does."""
    try:
        _check_size(data, limits)
        book = fastexcel.read_excel(data)

        def load(sheet: str, kind: "fastexcel.DType") -> pl.DataFrame:
            return book.load_sheet(sheet, header_row=None, dtypes=kind).to_polars()

        best = None
        for sheet in book.sheet_names:
            loaded = book.load_sheet(sheet, header_row=None, dtypes="string")
            text = loaded.to_polars()
            (held, named, is_first), at = _header(text, needs)
            rank = held, loaded.visible == "visible", named, is_first
            if best is None or rank > best[0]:
                best = rank, at, sheet, text
            if rank == (len(needs.folded), True, FULL, True):
                break
        if best is None or best[3].is_empty():
            raise NoRows("The workbook holds no table.")
        _, at, sheet, text = best
        names = [cell or "" for cell in text.row(at)]
        text, numbers = text.slice(at + 1), load(sheet, "float").slice(at + 1)
        # Reading the sheet once more is worth it only where a comma could be a decimal mark.
        if needs.decimal_comma or any(cells.str.contains("[0-9],[0-9]").any() for cells in text):
            return _typed_table(text, numbers, load(sheet, "boolean").slice(at + 1), names)
        frame = pl.DataFrame([_exact(*pair) for pair in zip(text, numbers, strict=True)], schema=text.columns)
    except DAMAGED:
        raise UnreadableBody("The body is a zip archive, but not an xlsx workbook that can be read.") from None
    return table_of(without_empty_rows(frame), names)
