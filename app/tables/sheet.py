"""The layout of one sheet: its header, its rows and its merged cells. Rows count from the top of the sheet."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from app.numerics.arrays import Bools
from app.tables.cells import normalised
from app.tables.columns import Needs
from app.tables.footer import Footer, possible_footers
from app.tables.frames import empty_rows
from app.tables.header import LINES_SEARCHED, ROWS_SAMPLED, Naming, header_rank, is_caption, survey_header_lines
from app.tables.lines import Line, filled, is_number
from app.tables.sheet_xml import ERROR_PLACEHOLDER, FORMULA_PLACEHOLDER, Area
from app.tables.workbook import Workbook

PLACEHOLDERS = (ERROR_PLACEHOLDER, FORMULA_PLACEHOLDER)


class SheetRank(NamedTuple):
    """What speaks for a sheet, the weightiest first. The earliest of the best is taken."""

    needed_held: int
    is_visible: bool
    naming: Naming
    header_is_first: bool  # One under a line as full may be a row of a data dictionary.


@dataclass(frozen=True)
class SheetLayout:
    """Where the table lies in a sheet, and the names of its columns."""

    names: list[str]
    header_row: int
    rows: Bools  # Which of the sheet's rows are the table's.
    survey_lines: int
    footer: Footer


class Sheet:
    """One sheet of a workbook, with its cells as text."""

    def __init__(self, book: Workbook, title: str, needs: Needs) -> None:
        loaded = book.cells.load_sheet(title, header_row=None, skip_rows=0, dtypes="string")
        self.title, self.text, self._needs = title, loaded.to_polars(), needs
        self.first_column = loaded.selected_columns[0].absolute_index if self.text.width else 0
        self._has_placeholders, self._is_visible = book.has_placeholders, loaded.visible == "visible"
        self._empty = empty_rows(self.text)
        self._merged = self.within(book.merged_areas(title))
        if sum((area.bottom - area.top) * (area.right - area.left) for area in self._merged) > np.prod(self.text.shape):
            raise ValueError("Merged areas overlap.")

    @property
    def is_empty(self) -> bool:
        return bool(self._empty.all())

    def within(self, areas: list[Area]) -> list[Area]:
        """The areas that begin among the cells, cut to them, with columns counted as `text` has them."""
        (height, width), first = self.text.shape, self.first_column
        cut = (Area(a.top, min(a.bottom, height), a.left - first, min(a.right - first, width)) for a in areas)
        return [area for area in cut if 0 <= area.top < area.bottom and 0 <= area.left < area.right]

    def unmerged(self, frame: pl.DataFrame) -> pl.DataFrame:
        """A reading of the sheet in which every cell of a merged area has the value of its first."""
        if not self._merged:
            return frame
        source = np.arange(frame.width * frame.height).reshape(frame.width, frame.height)
        for area in self._merged:
            source[area.left : area.right, area.top : area.bottom] = area.left * frame.height + area.top
        cells = pl.concat(frame.get_columns(), rechunk=True)
        places = {place for area in self._merged for place in range(area.left, area.right)}
        return frame.with_columns(cells.gather(source[place]).alias(frame.columns[place]) for place in places)

    def _line(self, row: int) -> list[str]:
        return [cell or "" for cell in self.text.row(row)]

    @cached_property
    def _top_lines(self) -> dict[int, list[str]]:
        """The first lines by their rows. A merged cell fills its column only, or a title would name every column."""
        top = int(np.argmin(self._empty))
        first = enumerate(self.text.slice(top, LINES_SEARCHED).iter_rows(), top)
        lines = {row: [cell or "" for cell in cells] for row, cells in first}
        for area in self._merged:
            if area.top in lines:
                for row in range(area.top + 1, min(area.bottom, top + len(lines))):
                    lines[row][area.left] = lines[area.top][area.left]
        return lines

    @cached_property
    def _best_line(self) -> int:
        lines = self._top_lines
        best = max(lines, key=lambda row: header_rank(lines[row], self._needs))
        for later in range(best + 1, max(lines)):
            if is_caption(lines[best], lines[later], self._needs):
                best = later
        return best

    @cached_property
    def rank(self) -> SheetRank:
        header = self._top_lines[self._best_line]
        above = (line for row, line in self._top_lines.items() if row < self._best_line)
        is_first = all(line.count("") > header.count("") for line in above)
        needed_held, naming = header_rank(header, self._needs)
        return SheetRank(needed_held, self._is_visible, naming, is_first)

    def _spanning(self, row: int) -> list[Area]:
        """The cells of this row that are merged across columns."""
        return [area for area in self._merged if area.top <= row < area.bottom and area.right - area.left > 1]

    def _needed_places(self, names: Line) -> list[int]:
        return [place for place, name in enumerate(names) if normalised(name) in self._needs.normalised_names]

    def _is_upper_tier(self, row: int) -> bool:
        """Whether the next line names the columns under this one's merged cells, and leaves a needed name to it."""
        upper, lower, groups = self._top_lines[row], self._top_lines.get(row + 1), self._spanning(row)
        if not groups or lower is None or any(map(is_number, lower)):
            return False
        names_the_groups = all(all(lower[area.left : area.right]) for area in groups)
        return names_the_groups and any(not lower[place] for place in self._needed_places(upper))

    def _tiered_header(self, row: int) -> tuple[list[str], int]:
        """The names of a header below a tier of merged cells, as pandas writes a MultiIndex, and its last row."""
        upper, names = list(self._top_lines[row - 1]), self._top_lines[row]
        for area in self._spanning(row - 1):
            upper[area.left] = ""
        names = [name or above for name, above in zip(names, upper, strict=True)]
        # The names of the index have a line of their own, which is empty under every other name.
        below = self._top_lines.get(row + 1, [])
        if filled(below) and not any(
            cell and (name or is_number(cell)) for name, cell in zip(names, below, strict=True)
        ):
            return [name or cell for name, cell in zip(names, below, strict=True)], row + 1
        return names, row

    def _header(self) -> tuple[list[str], int]:
        """The names, and the last row that they take up."""
        row = self._best_line + 1 if self._is_upper_tier(self._best_line) else self._best_line
        if row - 1 in self._top_lines and self._spanning(row - 1):
            names, last = self._tiered_header(row)
        else:
            names, last = list(self._top_lines[row]), row
        needed = self._needed_places(names)
        for area in self._merged:
            if area.top <= row < area.bottom:
                if area.left in needed:
                    last = max(last, area.bottom - 1)
                for place in range(area.left + 1, area.right):
                    if self.text.to_series(place).slice(area.bottom).count():
                        names[place] = names[area.left]
        return names, last

    def _filled_rows(self, names: Line) -> Bools:
        """An error or a formula makes a row only in a needed column, since formulas are often copied far down."""
        if not self._has_placeholders:
            return ~self._empty
        needed = [self.text.columns[place] for place in self._needed_places(names)]
        return ~empty_rows(self.text.with_columns(pl.exclude(needed).replace(PLACEHOLDERS, None)))

    def layout(self) -> SheetLayout:
        names, header_row = self._header()
        rows = self._filled_rows(names)
        rows[: header_row + 1] = False
        first = np.flatnonzero(rows)[:ROWS_SAMPLED].tolist()
        survey_lines = survey_header_lines([self._line(row) for row in first])
        rows[first[:survey_lines]] = False

        end = int(np.flatnonzero(rows).max(initial=header_row)) + 1
        upward = (self._line(row) if rows[row] else [] for row in range(end - 1, header_row, -1))
        last_first = (["#N/A" if cell in PLACEHOLDERS else cell for cell in line] for line in upward)
        sample = [line for line in map(self._line, first[survey_lines:]) if len(filled(line)) > 1]
        footer = possible_footers(last_first, names, sample, self._needs)[0]
        rows[end - footer.length :] = False
        names = ["" if name == ERROR_PLACEHOLDER else name for name in names]
        return SheetLayout(names, header_row, rows, survey_lines, footer)
