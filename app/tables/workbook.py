"""An xlsx file's parts: its size, and what its XML says that the reader of cells, fastexcel, does not.

Cells that need a rule of ours are rewritten as placeholders, which fastexcel then reads as text, each in its place.
"""

import io
import re
import zipfile
from collections.abc import Callable
from functools import cached_property
from posixpath import basename
from xml.etree import ElementTree

import fastexcel

from app.errors import TooLarge
from app.tables.archives import read_member
from app.tables.limits import Limits
from app.tables.sheet_xml import Area, SheetXml

COPIES_HELD = 3  # Of the unpacked parts: as read, as rewritten, and as cells.
BUILT_IN_PERCENT_FORMATS = {"9", "10"}
_FULL_CALCULATION = re.compile(rb"""fullCalcOnLoad=["'](?:1|true)""")
_LITERAL_IN_FORMAT = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]')  # In 0.0"%", the sign scales nothing.


class Workbook:
    """An unpacked xlsx file. `cells` reads it with placeholders for errors and for formulas with no result."""

    def __init__(self, data: bytes, limits: Limits) -> None:
        """Checks the limits before any cell is read."""
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            expanded = sum(member.file_size for member in archive.infolist())
            limits.check_body(expanded, "The workbook, once unpacked,")
            limits.check_memory(COPIES_HELD * expanded)
            self._parts = {member.filename: read_member(archive, member) for member in archive.infolist()}
        self._sheets = {name: SheetXml(xml) for name, xml in self._parts.items() if b"sheetData" in xml}
        for sheet in self._sheets.values():
            # A sheet is held as a full grid, so one far cell costs as much as all those before it.
            try:
                limits.check_table(*sheet.extent(), expanded)
            except TooLarge:
                limits.check_table(*sheet.without_empty_cells().extent(), expanded)

        awaits_calculation = _FULL_CALCULATION.search(self._parts.get("xl/workbook.xml", b"")) is not None
        marked = self._rewritten(lambda sheet: sheet.mark_errors_and_formulas(awaits_calculation))
        self.has_placeholders = marked is not None
        self.cells = fastexcel.read_excel(marked or data)

    def _rewritten(self, rewrite: Callable[[SheetXml], bytes]) -> bytes | None:
        """The file with each sheet rewritten; None if that changes nothing."""
        changed = {name: xml for name, sheet in self._sheets.items() if (xml := rewrite(sheet)) != self._parts[name]}
        if not changed:
            return None
        out = io.BytesIO()
        with zipfile.ZipFile(out, "w") as archive:
            for name, xml in (self._parts | changed).items():
                archive.writestr(name, xml)
        return out.getvalue()

    def _elements(self, part: str, path: str) -> list[ElementTree.Element]:
        return ElementTree.fromstring(self._parts[part]).findall(path) if part in self._parts else []

    @cached_property
    def _by_title(self) -> dict[str | None, SheetXml]:
        by_file = {basename(name).lower(): sheet for name, sheet in self._sheets.items()}
        links = self._elements("xl/_rels/workbook.xml.rels", "*")
        files = {link.get("Id"): basename(link.get("Target", "")).lower() for link in links}
        found = {}
        for sheet in self._elements("xl/workbook.xml", "{*}sheets/*"):
            link = next((value for name, value in sheet.items() if name.endswith("}id")), None)
            if files.get(link) in by_file:
                found[sheet.get("name")] = by_file[files[link]]
        return found

    def merged_areas(self, title: str) -> list[Area]:
        return self._by_title[title].merged_areas() if title in self._by_title else []

    def uncalculated_arrays(self, title: str) -> list[Area]:
        return self._by_title[title].uncalculated_arrays if title in self._by_title else []

    def _percent_styles(self) -> list[int]:
        formats = dict.fromkeys(BUILT_IN_PERCENT_FORMATS, "0%")
        for custom in self._elements("xl/styles.xml", "{*}numFmts/*"):
            formats[custom.get("numFmtId", "")] = _LITERAL_IN_FORMAT.sub("", custom.get("formatCode", ""))
        styles = self._elements("xl/styles.xml", "{*}cellXfs/*")
        return [at for at, style in enumerate(styles) if "%" in formats.get(style.get("numFmtId", ""), "")]

    def with_percentages_marked(self) -> fastexcel.ExcelReader | None:
        """The same cells, with a placeholder for each number shown as a percentage; None if no style shows one."""
        styles = self._percent_styles()
        marked = self._rewritten(lambda sheet: sheet.mark_numbers(styles)) if styles else None
        return None if marked is None else fastexcel.read_excel(marked)
