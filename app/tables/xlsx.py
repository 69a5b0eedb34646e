"""Excel workbooks."""

import io
import re
import zipfile
import zlib

import fastexcel
import polars as pl

from app.errors import NoRows, UnreadableBody
from app.tables.columns import Needs, Table
from app.tables.frames import table_of, without_empty_rows
from app.tables.header import LINES_SEARCHED, header_rank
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


def _header(text: pl.DataFrame, needs: Needs) -> tuple[tuple[int, bool, bool], int]:
    lines = [[cell or "" for cell in cells] for cells in text.head(LINES_SEARCHED).iter_rows()]
    rank, at = max(
        ((header_rank(cells, needs), -at) for at, cells in enumerate(lines)), default=((-1, False, False), 0)
    )
    return rank, -at


def _exact(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """As text the reader rounds numbers to nine decimals; as floats it turns "007" into 7. Take the best of each."""
    rounded = text.str.contains(r"^-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?$") & (
        (text.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    )
    return numbers.cast(pl.String).zip_with(rounded.fill_null(False), text) if rounded.any() else text


def read_xlsx(data: bytes, needs: Needs, limits: Limits) -> Table:
    """Read the first sheet that holds the needed columns."""
    try:
        _check_size(data, limits)
        book = fastexcel.read_excel(data)

        def load(sheet: str, kind: "fastexcel.DType") -> pl.DataFrame:
            return book.load_sheet(sheet, header_row=None, dtypes=kind).to_polars()

        best = None
        for sheet in book.sheet_names:
            text = load(sheet, "string")
            rank, at = _header(text, needs)
            if best is None or rank > best[0]:
                best = rank, at, sheet, text
            if rank == (len(needs.folded), True, True):
                break
        if best is None or best[3].is_empty():
            raise NoRows("The workbook holds no table.")
        _, at, sheet, text = best
        frame = pl.DataFrame(
            [_exact(*pair) for pair in zip(text, load(sheet, "float"), strict=True)], schema=text.columns
        )
    except DAMAGED:
        raise UnreadableBody("The body is a zip archive, but not an xlsx workbook that can be read.") from None
    return table_of(without_empty_rows(frame.slice(at + 1)), [cell or "" for cell in text.row(at)])
