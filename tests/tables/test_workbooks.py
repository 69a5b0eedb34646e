"""What a workbook shows and does not store: percentages, merged cells, errors and formulas."""

import io
import re
import zipfile

import openpyxl
import pandas as pd
import pytest
import xlsxwriter

from app.errors import InvalidRows, UnreadableBody
from tests.direct import train
from tests.tables.samples import OUTCOMES, read, two_by_two
from tests.tables.writers import workbook, zipped

PLAIN = train(two_by_two(0, 1), target="y")
PERCENT = train(two_by_two("7%", "25.125%"), target="y")


def styled(rows, formats=(), merged=()):
    book, out = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    for address, number_format in dict(formats).items():
        book.active[address].number_format = number_format
    for area in merged:
        book.active.merge_cells(area)
    book.save(out)
    return out.getvalue()


def with_sheet_xml(data, change):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    return zipped({name: change(xml) if "worksheets/" in name else xml for name, xml in parts.items()})


def prefixed(xml):
    """As Microsoft's Open XML SDK writes it."""
    return re.sub(rb"(</?)(?=[a-z])", rb"\1x:", xml).replace(b"xmlns=", b"xmlns:x=")


def by_xlsxwriter(write):
    out = io.BytesIO()
    with xlsxwriter.Workbook(out) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["ref", "x"])
        sheet.write_column(1, 0, ["a", "b"])
        write(sheet)
    return out.getvalue()


@pytest.mark.parametrize("change", [bytes, prefixed])
@pytest.mark.parametrize("decimal", [".", ","])
def test_a_feature_in_percent_reads_each_cell_as_shown(change, decimal):
    formats = {"B3": "0%", "B4": "[Red]0.0%;-0.0%", "B5": '0.0"%"', "B6": r"0\%", "B8": "0%"}
    body = styled([[], [None, "x"], *([None, x] for x in (0.07, 0.25125, 25.125, 7, 7, "7%"))], formats)

    found = PERCENT.probabilities(with_sheet_xml(body, change), decimal=decimal)

    assert found == pytest.approx([0.25, 0.75, 0.75, 0.25, 0.25, 0.25])


def test_training_keeps_the_stored_value_except_among_text_percentages():
    def feature(last):
        rows = [["x", "y"], *zip([0.07] * 4 + [0.255] * 3 + [last], OUTCOMES, strict=True)]
        found = train(styled(rows, {f"A{row}": "0.0%" for row in range(2, 10)}), target="y")["features"][0]
        return found["minimum"], found["maximum"], found.get("unit")

    assert feature(0.255) == (0.07, 0.255, None)
    assert feature("25.5%") == (7, 25.5, "%")
    assert PLAIN.probabilities(styled([["x"], [1]], {"A2": "0%"})) == [pytest.approx(0.75)]


def test_merged_cells_hold_their_value():
    rows = [[], [None, "y"], [None, "g", "x", "y"], [None, "a", 1, None], [None, None, 2, 0], [], [None, "The end"]]

    found = read(styled(rows, merged=["B2:D2", "B4:B6", "C4:D4", "B7:D7"]), "y")

    assert found == {"g": ["a", "a"], "x": ["1", "2"], "y": ["1", "0"]}


@pytest.mark.parametrize(
    ("header", "merged"),
    [
        ([["ref", "x", "z", "y"], []], ["A1:A2", "B1:B2", "C1:C2", "D1:D2"]),
        ([["ref", "Doses", None, "y"], [None, "x", "z"]], ["A1:A2", "B1:C1", "D1:D2"]),
        ([["ref", "Doses", None, "y"], [None, "x", "z"]], ["B1:C1"]),
    ],
)
def test_a_header_may_be_merged_over_two_rows(header, merged):
    found = read(styled([*header, ["a", 1, 2, 0]], merged=merged), "y")

    assert found == {"ref": ["a"], "x": ["1"], "z": ["2"], "y": ["0"]}


@pytest.mark.parametrize(
    "tiers", [None, [("in", "x"), ("in", "z"), ("out", "y")], [("in", "x"), ("in", "z"), ("y", "")]]
)
def test_a_multiindex_of_pandas(tiers):
    index = pd.MultiIndex.from_tuples([("east", 1), ("east", 2), ("west", 1)], names=["region", "n"])
    columns = pd.MultiIndex.from_tuples(tiers) if tiers else ["x", "z", "y"]
    out = io.BytesIO()
    pd.DataFrame([[1, 2, 0], [3, 4, 1], [5, 6, 0]], index, columns).to_excel(out)

    found = read(out.getvalue(), "y", "region")

    assert (found["region"], found["x"], found["y"]) == (["east", "east", "west"], ["1", "3", "5"], ["0", "1", "0"])


@pytest.mark.parametrize("change", [bytes, prefixed])
@pytest.mark.parametrize("error", [b"#N/A", b"#SPILL!", b"#CALC!", b"#GETTING_DATA", b"#PYTHON!"])
def test_any_error_is_a_missing_value_and_keeps_its_row(error, change):
    body = workbook([["x", "other"], [1], ["#N/A"], [2, "#N/A"], [None, "#N/A"]])

    found = read(with_sheet_xml(body, lambda xml: change(xml.replace(b"#N/A", error))), "x")

    assert found == {"x": ["1", None, "2"], "other": [None] * 3}


@pytest.mark.parametrize("address", ["XFD1", "A1048576", "XFD1048576"])
def test_a_far_cell_with_only_a_style_is_nothing(address):
    assert read(styled([["x", "y"], [1, 0]], {address: "0%"}), "y") == {"x": ["1"], "y": ["0"]}


UNCALCULATED = {
    "openpyxl": workbook([["ref", "x"], ["a", "=1-1"], ["b", 1]]),
    "prefixed": with_sheet_xml(workbook([["ref", "x"], ["a", "=1-1"], ["b", 1]]), prefixed),
    "xlsxwriter": by_xlsxwriter(lambda sheet: sheet.write_column(1, 1, ["=2-1", 1])),
    "array": by_xlsxwriter(lambda sheet: sheet.write_array_formula("B2:B3", "{=ROW(A1:A2)}")),
}


@pytest.mark.parametrize("body", UNCALCULATED.values(), ids=UNCALCULATED)
def test_a_formula_with_no_result_is_refused_in_a_column_that_is_used(body):
    with pytest.raises(UnreadableBody, match=r"'x'.* B2 has no stored result.*save it"):
        PLAIN.predict(body)


def test_a_formula_with_no_result_does_no_harm_elsewhere():
    body = workbook([["x", "y", "twice"], *([at // 4, y, "=A2*2"] for at, y in enumerate(OUTCOMES))])

    assert train(body, target="y", features="x").column() == PLAIN.column()
    assert len(PLAIN.predict(body)) == 8
    with pytest.raises(UnreadableBody, match="'twice'"):
        train(body, target="y")


def test_stored_results_are_read_zeros_among_them():
    def write(sheet):
        sheet.write_formula("B2", "=1-1", None, 0)
        sheet.write_formula("B3", "=2-1", None, 1)

    assert PLAIN.probabilities(by_xlsxwriter(write)) == pytest.approx([0.25, 0.75])


def test_an_empty_sheet_is_passed_over():
    assert read(workbook([], [["x", "y"], [1, 0]]), "y") == {"x": ["1"], "y": ["0"]}


def test_a_dot_in_a_text_cell_is_doubted_for_a_feature_in_thousands():
    model = train([{"x": x, "y": y} for x in (1000, 3000) for y in (0, 1, x // 3000)], target="y")
    as_text, as_number = (workbook([["x", "note"], [cell, "a"]]) for cell in ("2.049", 2.049))

    with pytest.raises(InvalidRows, match="ambiguous"):
        model.predict(as_text)
    assert model.probabilities(as_number) == model.probabilities([{"x": 2.049}])
    assert model.probabilities(as_text, decimal=",") == model.probabilities([{"x": 2049}])
