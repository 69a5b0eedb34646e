"""Searching and rewriting a sheet's XML. Patterns do it, since parsing every cell would cost more than reading it."""

import re
from collections.abc import Callable, Sequence
from string import ascii_uppercase
from typing import NamedTuple

# Each begins with a character for private use, so that no real cell is taken for one.
ERROR_PLACEHOLDER = "\ue000error"
FORMULA_PLACEHOLDER = "\ue000formula"
NUMBER_PLACEHOLDER = "\ue000number"
ASSUMED_ROWS = 1000  # At the least, so that only row numbers of four digits or more need be looked for.

_PREFIX = re.compile(rb"<([\w.-]+:)?sheetData")
_COLUMN_LETTERS = re.compile(rb"""r=(?<=\sr=)["']([A-Z]{1,3})[0-9]""")
_ROW_NUMBER = re.compile(rb"""r=(?<=\sr=)["'][A-Z]*([0-9]{4,9})["']""")
_ADDRESS = re.compile(rb"""\sr=["']([A-Z]*)[0-9]+["']""")
_AREA = rb"""\sref=["']([A-Z]{1,3})([0-9]{1,7}):([A-Z]{1,3})([0-9]{1,7})["']"""

# In these patterns, <c and </c> stand for the tags under whatever namespace prefix the sheet uses.
_ATTRIBUTES = rb"(?=[\s>])(?P<attributes>[^<>]*+)(?<!/)>\s*+"
_CELL = b"<c" + _ATTRIBUTES
_FORMULA = rb"(?P<formula><f(?=[\s>/])[^<>]*+(?:(?<=/)>|>[^<]*+</f>))\s*+"
_EMPTY_VALUE = rb"(?:<v\s*/>|<v>\s*</v>)"
_ERROR_CELL = rb"""<c(?=[^<>]*\st=["']e["'])%b(?:%b)?<v>[^<]+</v>\s*</c>""" % (_ATTRIBUTES, _FORMULA)


class Area(NamedTuple):
    """A block of cells, counted from 0, with `bottom` and `right` just outside it."""

    top: int
    bottom: int
    left: int
    right: int


def column_number(letters: bytes) -> int:
    """1 for A, and 27 for AA."""
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters)))


def cell_address(row: int, column: int) -> str:
    """B3 for row 2 and column 1."""
    letters, number = "", column + 1
    while number:
        number, letter = divmod(number - 1, 26)
        letters = ascii_uppercase[letter] + letters
    return f"{letters}{row + 1}"


def _area(left: bytes, top: bytes, right: bytes, bottom: bytes) -> Area:
    return Area(int(top) - 1, int(bottom), column_number(left) - 1, column_number(right))


def _column_of(cell: re.Match[bytes]) -> bytes:
    address = _ADDRESS.search(cell["attributes"])
    return address[1] if address else b""


class SheetXml:
    """The XML of one sheet, which marking rewrites in place."""

    def __init__(self, xml: bytes) -> None:
        self._xml = xml
        found = _PREFIX.search(xml)
        self._prefix = (found[1] if found else None) or b""
        self.uncalculated_arrays: list[Area] = []  # Known once the formulas are marked.

    def _prefixed(self, text: bytes) -> bytes:
        return re.sub(rb"(?<!\?P)(</?)(?=[a-z])", lambda tag: tag[1] + self._prefix, text)

    def _pattern(self, *pieces: bytes) -> re.Pattern[bytes]:
        return re.compile(self._prefixed(b"".join(pieces)))

    def _marker(self, placeholder: str) -> Callable[[re.Match[bytes]], bytes]:
        """What turns a matched cell into one that holds this text."""
        template = self._prefixed(b'<c%%b t="str"><v>%b</v></c>' % placeholder.encode())

        def marked(cell: re.Match[bytes]) -> bytes:
            address = _ADDRESS.search(cell["attributes"])
            return template % (address[0] if address else b"")

        return marked

    def extent(self) -> tuple[int, int]:
        """The rows and columns up to the farthest cell."""
        rows = max(map(int, set(_ROW_NUMBER.findall(self._xml))), default=ASSUMED_ROWS)
        return rows, max(map(column_number, set(_COLUMN_LETTERS.findall(self._xml))), default=1)

    def without_empty_cells(self) -> "SheetXml":
        """Without the cells and rows that have only a style, which take no room."""
        xml = self._pattern(rb"<c\s[^<>]*+(?:(?<=/)>|>\s*", _EMPTY_VALUE, rb"?\s*</c>)").sub(b"", self._xml)
        return SheetXml(self._pattern(rb"<row\s[^<>]*+(?:(?<=/)>|>\s*</row>)").sub(b"", xml))

    def merged_areas(self) -> list[Area]:
        end_of_cells = max(self._xml.rfind(b"sheetData>"), 0)
        return [_area(*corners) for corners in self._pattern(rb"<mergeCell", _AREA).findall(self._xml, end_of_cells)]

    def mark_errors_and_formulas(self, awaits_calculation: bool) -> bytes:
        """Mark the errors, of which fastexcel knows only the old kinds, and the formulas that have no result."""
        if b't="e"' in self._xml or b"t='e'" in self._xml:
            self._xml = self._pattern(_ERROR_CELL).sub(self._marker(ERROR_PLACEHOLDER), self._xml)
        if self._pattern(rb"<f[\s>/]").search(self._xml):
            self._mark_formulas(awaits_calculation)
        return self._xml

    def _mark_formulas(self, awaits_calculation: bool) -> None:
        """Mark formulas with no result.

        openpyxl stores none. xlsxwriter stores 0 unless it is given one, and asks for a full calculation.
        """
        marker = self._marker(FORMULA_PLACEHOLDER)
        given_results: set[bytes] = set()

        def mark(cell: re.Match[bytes]) -> bytes:
            is_empty_text = cell["value"] and re.search(rb"""\st=["']str["']""", cell["attributes"])
            if is_empty_text or (b">0<" in (cell["value"] or b"") and _column_of(cell) in given_results):
                return cell[0]
            if b"array" in cell["formula"].partition(b">")[0] and (area := re.search(_AREA, cell["formula"])):
                self.uncalculated_arrays.append(_area(*area.groups()))
            return marker(cell)

        no_result = _EMPTY_VALUE
        if awaits_calculation:
            no_result += rb"|<v>0</v>"
            results = self._pattern(_CELL, _FORMULA, rb"<v>(?!0<)[^<]").finditer(self._xml)
            given_results.update(map(_column_of, results))
        self._xml = self._pattern(_CELL, _FORMULA, rb"(?P<value>", no_result, rb")?\s*</c>").sub(mark, self._xml)

    def mark_numbers(self, styles: Sequence[int]) -> bytes:
        """The XML with a placeholder for each number in one of these styles."""
        has_style = rb"""(?=[^<>]*\ss=["'](?:%b)["'])""" % b"|".join(b"%d" % style for style in styles)
        is_number = rb"""(?![^<>]*\st=["'][^n])"""
        pattern = self._pattern(b"<c", has_style, is_number, _ATTRIBUTES, rb"(?:", _FORMULA, rb")?<v>[^<]+</v>\s*</c>")
        return pattern.sub(self._marker(NUMBER_PLACEHOLDER), self._xml)
