"""No quote, however it is placed, makes a row vanish."""

import csv
import io
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.errors import OddsmithError, UnreadableBody
from app.tables import delimited
from app.tables.body import Body
from app.tables.columns import Needs
from tests.direct import LIMITS


def table(text, *needed, **needs):
    return Body.open(text.encode(), LIMITS).table(Needs(needed, text=needed, **needs))


def around(first, second, between=3):
    """A file in which these two cells, as written, are some rows apart."""
    notes = ["a", first, *["b"] * between, second, "c"]
    return "x,note,y\n" + "".join(f"{at},{note},1\n" for at, note in enumerate(notes))


@pytest.mark.parametrize("between", [0, 3, 40_000])
@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (r'"55\" TV"', '55" TV'),
        (r'"say \"hi\""', 'say "hi"'),
        (r'"a\",b"', 'a",b'),
        (r'"C:\\ \"x\" \d"', r'C:\ "x" \d'),
        (r'"55\""', '55"'),
        ('"C:\\"', "C:\\"),
        (r'"\\host"', r"\\host"),
        ('5" pipe', '5" pipe'),
        ('pipe 5"', 'pipe 5"'),
        ('"5"" pipe"', '5" pipe'),
        ('"one, 2\n\nthree, 4"', "one, 2\n\nthree, 4"),
    ],
)
def test_cells_with_quotes_read_as_meant(written, meant, between):
    assert table(around(written, written, between), "note")["note"].cells() == [
        "a",
        meant,
        *["b"] * between,
        meant,
        "c",
    ]


def test_backslashes_escape_in_the_header_and_only_inside_quotes():
    found = table('"size \\"in\\"",path\n"5\\"",C:\\\\\n\\N,"D:\\\\"\n', "path")

    assert {column.name: column.cells() for column in found.columns} == {
        'size "in"': ['5"', "\\N"],
        "path": ["C:\\\\", "D:\\"],
    }


@pytest.mark.parametrize("between", [0, 3, 40_000])
@pytest.mark.parametrize(
    ("first", "second"), [('"5" pipe"', '"5" pipe"'), ('"', '"'), ('"big', 'pipe 5"'), ('"big', "b"), ('"big', '"b"')]
)
def test_stray_quotes_are_refused_at_their_line(first, second, between):
    with pytest.raises(UnreadableBody, match=r"Row 1 \(line 3\).*quote"):
        table(around(first, second, between), "y")


def test_the_fault_is_named_under_the_convention_that_the_file_follows():
    with pytest.raises(UnreadableBody, match="line 7"):
        table(around(r'"55\" TV"', '"5" pipe"'), "y")


@pytest.mark.parametrize("text", ['y,"note\n1,a\n0,b"\n1,c\n', 'y,note\nno,"a\nno,b\nno,c\nno,d"\nno,e\n'])
def test_rows_are_swallowed_neither_by_a_header_nor_among_words(text):
    with pytest.raises(UnreadableBody, match="look like rows"):
        table(text, "y")


@pytest.mark.parametrize("last", ["", '5" pipe,1\n'])
def test_prose_that_looks_like_rows_by_chance_is_one_cell_among_others_that_span_lines(last):
    text = 'review,y\n"Good.\nThanks",1\n"March 3, 2020\nDear Sir",0\n"Bad.\nVery",0\n' + last

    assert table(text, "y")["review"].cells()[1] == "March 3, 2020\nDear Sir"


def test_an_address_over_two_lines_is_one_cell():
    assert table('id,address\n1,"12 Main St\nSpringfield, IL"\n2,here\n', "id").height == 2


@pytest.mark.parametrize("line", ['"Sales', 'Pipes of 5"', '"Q1" report', '"a "b" c"'])
@pytest.mark.parametrize("note", ['"b"', '"b\n\nc"'])
def test_quotes_in_titles_and_footers_do_no_harm(line, note):
    assert table(f"{line}\n{around(note, note)}\n{line}\n", "y").height == 7


def test_a_last_cell_with_an_empty_line_is_no_footer():
    found = table('y,note\n1,a\n0,"b\n\nc"\n', "y")

    assert (found["note"].cells(), found.findings) == (["a", "b\n\nc"], [])


def test_a_last_row_that_begins_with_a_line_break_is_no_footer():
    assert table('note,x,y\na,1,0\n"\n",2,1\n', "y")["y"].cells() == ["0", "1"]


def test_a_well_quoted_file_takes_the_fast_path(monkeypatch):
    monkeypatch.delattr(delimited, "regular_csv")
    rows = '"1","say ""hi"", twice\r\nor more",""\r\n' * 30_000

    assert table(f'"Title\r\n"x","note","y"\r\n{rows}\r\nThe "end\r\n', "y").height == 30_000


PIECES = ['"', '"', '""', '\\"', "\\", ",", " ", "a", "5", "\n"]
scraps = st.lists(st.sampled_from(PIECES), max_size=4).map("".join)
raw_cells = st.just("a") | scraps | scraps.map('"{}"'.format)


@settings(max_examples=500)
@given(
    notes=st.lists(raw_cells, min_size=1, max_size=8),
    place=st.integers(0, 2),
    title=st.sampled_from(["", '"Title\n', 'Title 5"\n']),
    footer=st.sampled_from(["", '\nEnd"\n', '\n"End\n', "\nEnd\n"]),
    separator=st.sampled_from(",;\t"),
    line_end=st.sampled_from(["\n", "\r\n"]),
)
def test_every_line_is_accounted_for(notes, place, title, footer, separator, line_end):
    """Each row has a serial number. It must come back as a row, or inside a quoted cell, or be counted as skipped."""

    def line(serial, note, y):
        cells = [serial, y]
        cells.insert(place, note)
        return ",".join(cells) + "\n"

    serials = [str(1000 + at) for at in range(len(notes))]
    rows = "".join(line(serial, note, "1") for serial, note in zip(serials, notes, strict=True))
    text = (title + line("serial", "note", "y") + rows + footer).replace(",", separator).replace("\n", line_end)
    try:
        found = table(text, "serial", "note", "y")
        cells = {name: found[name].cells() for name in ("serial", "note", "y")}
    except OddsmithError:
        return

    seen = re.findall("10[0-9]{2}", " ".join(cell or "" for column in cells.values() for cell in column))
    assert sorted(seen) == serials
    if footer and not any("End" in (cell or "") for column in cells.values() for cell in column):
        assert [finding.code for finding in found.findings] == ["skipped_lines"]
    if not any("\n" in note or "," in note for note in notes):
        assert cells["serial"] == serials


@settings(max_examples=200)
@given(st.lists(scraps, min_size=1, max_size=6), st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]))
def test_what_the_standard_library_writes_reads_back(notes, quoting):
    out = io.StringIO()
    csv.writer(out, quoting=quoting).writerows([["x", "note", "y"], *([at, note, 1] for at, note in enumerate(notes))])

    assert [cell or "" for cell in table(out.getvalue(), "note")["note"].cells()] == notes
