"""Excel workbooks: choosing the sheet, and giving each cell its value."""

from decimal import Decimal
from xml.etree.ElementTree import ParseError

import fastexcel
import numpy as np
import polars as pl

from app.errors import NoRows, UnreadableBody
from app.tables.archives import DAMAGED_ZIP
from app.tables.cells import DOT_BEFORE_THREE_DIGITS, normalised, tidy
from app.tables.columns import Column, ListColumn, Needs, Table, UnreadableColumn
from app.tables.frames import SeriesColumn
from app.tables.header import Naming, skipped_survey_header
from app.tables.limits import Limits
from app.tables.sheet import PLACEHOLDERS, Sheet, SheetLayout, SheetRank
from app.tables.sheet_xml import FORMULA_PLACEHOLDER, NUMBER_PLACEHOLDER, cell_address
from app.tables.totals import without_totals
from app.tables.workbook import Workbook

DAMAGED_WORKBOOK = (*DAMAGED_ZIP, fastexcel.FastExcelError, ParseError, RuntimeError, LookupError)
DIGITS_IN_A_THOUSAND = 3
TEXT_PERCENTAGE = r"^[^A-Za-z]*[0-9]\s*%\)?\s*$"
UNCALCULATED = (
    "the formula in {} has no stored result, as when a program writes a workbook and no spreadsheet opens it. "
    "Recalculate and save it in Excel or LibreOffice, or write values in place of formulas."
)


def _best_sheet(book: Workbook, needs: Needs) -> Sheet:
    """The first sheet that holds the needed columns; a hidden one only if no other does."""
    best = None
    beyond_doubt = SheetRank(len(needs.normalised_names), is_visible=True, naming=Naming.ALL, header_is_first=True)
    for title in book.cells.sheet_names:
        sheet = Sheet(book, title, needs)
        if not sheet.is_empty and (best is None or sheet.rank > best.rank):
            best = sheet
            if best.rank == beyond_doubt:
                break
    if best is None:
        raise NoRows("The workbook holds no table.")
    return best


def _exact(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """The cells as text with every digit. fastexcel's text rounds to nine decimals, and its floats turn "007" to 7."""
    rounded = text.str.contains(r"^-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?$") & (
        (text.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    )
    return numbers.cast(pl.String).zip_with(rounded.fill_null(False), text) if rounded.any() else text


def _typed(name: str, text: pl.Series, numbers: pl.Series, truths: pl.Series) -> Column:
    """Stored numbers as numbers, so that no decimal mark applies to them.

    Only a stored number or Boolean has a truth value, which tells the number 1.234 from that text.
    """
    stored = numbers.set(truths.is_null(), None)
    if not stored.count():
        return SeriesColumn(name, text)
    if stored.count() == text.count():
        return SeriesColumn(name, stored)
    return ListColumn(name, [cell if number is None else number for cell, number in zip(text, stored, strict=True)])


def _as_percentage(fraction: float) -> str:
    """25.5% for 0.255. Three decimals get a fourth, so that the point cannot pass for a mark of thousands."""
    digits = f"{Decimal(repr(fraction)).scaleb(2):f}"
    return f"{digits}0%" if len(digits.partition(".")[2]) == DIGITS_IN_A_THOUSAND else f"{digits}%"


def _percent_places(text: pl.DataFrame, names: list[str], needs: Needs) -> list[int]:
    """The columns whose cells count as shown: those of a feature in %, and those that hold percentages as text."""
    in_percent = set(map(normalised, needs.percent))

    def has_text_percentages(cells: pl.Series) -> bool:
        return not needs.scoring and cells.str.contains(TEXT_PERCENTAGE).any()

    return [at for at, cells in enumerate(text) if normalised(names[at]) in in_percent or has_text_percentages(cells)]


def _uncalculated(book: Workbook, sheet: Sheet, layout: SheetLayout, text: pl.DataFrame) -> dict[int, str]:
    """For each column with a formula that has no result, the address of one such cell."""
    if not book.has_placeholders:
        return {}
    rows = np.flatnonzero(layout.rows)
    found: dict[int, str] = {}
    for area in sheet.within(book.uncalculated_arrays(sheet.title)):
        if layout.rows[area.top : area.bottom].any():
            found |= dict.fromkeys(range(area.left, area.right), cell_address(area.top, sheet.first_column + area.left))
    for place, cells in enumerate(text):
        if layout.names[place] == FORMULA_PLACEHOLDER:
            found[place] = cell_address(layout.header_row, sheet.first_column + place)
        elif len(marked := (cells == FORMULA_PLACEHOLDER).arg_true()):
            found[place] = cell_address(int(rows[marked[0]]), sheet.first_column + place)
    return found


def _has_doubtful_marks(text: pl.DataFrame, names: list[str], needs: Needs) -> bool:
    """Whether a mark could be read in two ways. Only then is the sheet read again, to tell text from numbers."""
    thousands = set(map(normalised, needs.thousands))
    return needs.decimal_comma or any(
        cells.str.contains("[0-9],[0-9]").any()
        or (normalised(name) in thousands and cells.str.contains(DOT_BEFORE_THREE_DIGITS).any())
        for name, cells in zip(names, text, strict=True)
    )


def _columns(book: Workbook, sheet: Sheet, layout: SheetLayout, needs: Needs) -> list[Column]:
    def rows_of(frame: pl.DataFrame) -> pl.DataFrame:
        return sheet.unmerged(frame).filter(layout.rows)

    def read_as(kind: "fastexcel.DType", cells: fastexcel.ExcelReader = book.cells) -> pl.DataFrame:
        return rows_of(cells.load_sheet(sheet.title, header_row=None, skip_rows=0, dtypes=kind).to_polars())

    text, numbers = rows_of(sheet.text), read_as("float")
    uncalculated = _uncalculated(book, sheet, layout, text)
    if book.has_placeholders:
        text = text.with_columns(pl.all().replace(PLACEHOLDERS, None))
    truths = read_as("boolean") if _has_doubtful_marks(text, layout.names, needs) else None
    percent_places = _percent_places(text, layout.names, needs)
    marked = book.with_percentages_marked() if percent_places else None
    formats = None if marked is None else read_as("string", marked)

    columns: list[Column] = []
    for place, name in enumerate(map(tidy, layout.names)):
        cells, values = text.to_series(place), numbers.to_series(place)
        if formats is not None and place in percent_places:
            shown = ((formats.to_series(place) == NUMBER_PLACEHOLDER) & values.is_finite()).arg_true()
            cells = cells.scatter(shown, pl.Series(map(_as_percentage, values.gather(shown)), dtype=pl.String))
            values = values.scatter(shown, None)
        if place in uncalculated:
            name = f"(formula in {uncalculated[place]})" if name == FORMULA_PLACEHOLDER else name
            columns.append(UnreadableColumn(name, len(cells), UNCALCULATED.format(uncalculated[place])))
        elif not name and not cells.count():
            continue  # Padding.
        elif truths is None:
            columns.append(SeriesColumn(name, _exact(cells, values)))
        else:
            columns.append(_typed(name, cells, values, truths.to_series(place)))
    return columns


def read_xlsx(data: bytes, needs: Needs, limits: Limits) -> Table:
    try:
        book = Workbook(data, limits)
        sheet = _best_sheet(book, needs)
        layout = sheet.layout()
        columns = _columns(book, sheet, layout, needs)
    except DAMAGED_WORKBOOK:
        raise UnreadableBody("The body is a zip archive, but not an xlsx workbook that can be read.") from None
    height = int(layout.rows.sum())
    layout.footer.check_count(height)
    findings = skipped_survey_header(layout.survey_lines) + layout.footer.findings()
    table = Table(columns, height, findings=findings, is_workbook=True, has_header=True)
    return table if needs.scoring else without_totals(table)
