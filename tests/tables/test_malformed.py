"""Damaged and oversized bodies get an error that names the cause, and harmless damage changes no result."""

import gzip
import io
import subprocess
import sys
from collections import Counter
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from app.errors import DuplicateColumn, NoRows, OddsmithError, TooLarge, UnknownColumn, UnreadableBody
from tests.direct import train
from tests.tables.samples import LOG_NINE, OUTCOMES, ROWS
from tests.tables.writers import WRITERS, zipped

FRAME = pd.DataFrame({"x": [0.5] * 4 + [1.5] * 4, "c": list("abababba"), "y": OUTCOMES})
FILES = [write(FRAME) for write in WRITERS.values()]
MODEL = train(FRAME, target="y")
BY_X = train(FRAME, target="y", features="x")


@pytest.mark.parametrize(
    ("body", "kind", "words"),
    [
        (f"x,y\n{ROWS}1\n", UnreadableBody, "Row 8 .* 1 cell,"),
        (f"x,y\n{ROWS},\n1\n0,1\n", UnreadableBody, "Row 8"),
        (f"x,y\n{ROWS}1,0,5\n", UnreadableBody, "Row 8 .* 3 cells"),
        (f"x,y\n1\n{ROWS}", UnreadableBody, "Row 0"),
        (f"x,y,\n{ROWS}1\n", UnreadableBody, "Row 8"),
        (f'x,y\n0,"1\n{ROWS}', UnreadableBody, "quote"),
        ("x,y" + ROWS.replace("\n", ""), UnreadableBody, "--data-binary"),
        (f"x,z\n{ROWS}", UnknownColumn, "'x', 'z'"),
        ("x,z\n1,n\n2,y\n3,n\n4,y\n", UnknownColumn, "'x', 'z'"),
        (f"Y,y\n{ROWS}", DuplicateColumn, "2 columns"),
        ('[{"x": 1, "x": 2, "y": 1}]', DuplicateColumn, "twice"),
        ('[{"x": 1, "X": 2, "y": 1}]', DuplicateColumn, "2 columns"),
        ('{"columns": ["x", "y"], "rows": [[1, 0], [1]]}', UnreadableBody, "Row 1"),
        ('{"x": 1, "y": 0}\n{"x": 1, "y": }', UnreadableBody, "Line 2"),
        ("[" * 100_000, UnreadableBody, "JSON"),
        ("x,y\n", NoRows, "no rows"),
        ("", NoRows, "empty"),
        (gzip.compress(ROWS.encode(), mtime=0)[:-9], UnreadableBody, "gzip"),
        (WRITERS["parquet polars"](FRAME)[:-20], UnreadableBody, "Parquet"),
        (WRITERS["xlsx"](FRAME)[:-200], UnreadableBody, "xlsx"),
        ("y," + ",".join(f"c{at}" for at in range(20_000)) + "\n1\n", TooLarge, "columns"),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_the_error_names_the_cause(body, kind, words):
    with pytest.raises(kind, match=words):
        train(body, target="y")


@pytest.mark.parametrize(
    "body",
    [
        "x,y,\n" + ROWS.replace("\n", ",\n"),
        "x,y\n" + ROWS.replace("\n", ",\n"),
        "x,y,\n" + ROWS,
        "y,,\nx,y,\n" + ROWS.replace("\n", ",\n"),
        "y\n\nx,y\n" + ROWS,
        "sep=;\nx;y\n" + ROWS.replace(",", ";"),
        'A "quoted title\nx,y\n' + ROWS,
        "x,y\n\n" + ROWS.replace("\n", "\n\n , \n", 3),
        "  x    y\n" + ROWS.replace(",", "   "),
        '"x", "y"\n' + "".join(f'"{x}", "{y}"\n' for x, _, y in ROWS.split()),
        "x,note,y\n" + ROWS.replace(",", ',5" nail,'),
        "x,note,y\n" + ROWS.replace(",", ',"two\nlines",'),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_untidy_files_read_like_the_clean_one(body):
    model = train(body, target="y")

    assert (model["data"]["rows"], model.column()["x"]) == (8, pytest.approx(LOG_NINE))


def test_too_many_levels_are_refused():
    frame = pd.DataFrame(
        {"c": [f"level {at % 2500}" for at in range(10_000)], "x": [0.5, 1, 3, 4] * 2500, "y": [0, 1] * 5000}
    )

    with pytest.raises(TooLarge, match="2,500 levels"):
        train(frame, target="y")
    with pytest.raises(TooLarge, match="500"):
        train(frame, target="y", groups="c")


def _far_cell():
    out = io.BytesIO()
    with xlsxwriter.Workbook(out) as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "y")
        sheet.write(1_048_575, 9000, 1)
    return out.getvalue()


EXPANDING = {
    "gzip": lambda: gzip.compress(bytes(2**24), 1) * 64,
    "zip": lambda: zipped({"xl/workbook.xml": "", "xl/sharedStrings.xml": bytes(2**26)}),
    "zip of a table": lambda: zipped({"table.csv": b"1" * 2**26}),
    "far cell": _far_cell,
    "parquet rows": lambda: WRITERS["parquet polars"](pd.DataFrame({"y": pd.Series([True]).repeat(4_000_000).array})),
    "parquet text": lambda: WRITERS["parquet polars"](pd.DataFrame({"y": ["a" * 2**26]})),
    "lines": lambda: b"x,y\n" + b"1,1\n" * 4_000_000,
    "json values": lambda: b"[" + b"{}," * 4_000_000 + b"{}]",
    "json sparse": lambda: b"[" + b",".join(b'{"y":1,"k%d":1}' % (at % 9000) for at in range(100_000)) + b"]",
}
CAPPED = """
import pathlib, resource, sys
from app.errors import TooLarge
from app.tables.limits import Limits
from app import tasks
from tests.direct import upload

for file in pathlib.Path(sys.argv[1]).iterdir():
    try:
        tasks.train(upload(file.read_bytes(), Limits(2**25, 2**28), model="m", target="y"))
    except TooLarge:
        print(file.name)
print([line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")][0])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak of memory from /proc")
def test_bodies_that_expand_are_refused_before_memory_is_spent(tmp_path, pytestconfig):
    for name, make in EXPANDING.items():
        (tmp_path / name).write_bytes(make())

    done = subprocess.run(
        [sys.executable, "-c", CAPPED, tmp_path], cwd=pytestconfig.rootpath, capture_output=True, text=True, timeout=120
    )

    *refused, peak_kib = done.stdout.splitlines() or [done.stderr]
    assert sorted(refused) == sorted(EXPANDING), done.stderr
    assert int(peak_kib) < 400 * 1024


PIECES = [*',;\t| "\n\r{}[]:0-.e%\\\x00', "x", "y", "c", "1e999", "NA", "null", '"rows"', "é", "9" * 400, '"\\ud800"']
noise = st.lists(st.sampled_from(PIECES), max_size=12).map(lambda pieces: "".join(pieces).encode()) | st.binary(
    max_size=8
)


@st.composite
def damaged(draw):
    body = draw(st.sampled_from(FILES))
    for _ in range(draw(st.integers(1, 3))):
        at = draw(st.integers(0, len(body)))
        body = body[:at] + draw(noise) + body[at + draw(st.sampled_from([0, 1, 3, 10**6])) :]
    return body


cells = st.recursive(
    st.none()
    | st.booleans()
    | st.floats()
    | st.integers()
    | st.just(10**400)
    | st.text(max_size=4)
    | st.sampled_from(PIECES),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner, max_size=2),
    max_leaves=3,
)
odd_rows = st.lists(st.dictionaries(st.sampled_from(["x", "c", "y", "X", ""]), cells), max_size=4)


def assert_reads_as_the_frame(body):
    assert train(body, target="y", features="x").column()["x"] == pytest.approx(LOG_NINE)
    assert BY_X.probabilities(body) == pytest.approx([0.25] * 4 + [0.75] * 4)
    assert BY_X.evaluate(body, groups="c")["confusion"] == {"tp": 3, "fp": 1, "fn": 1, "tn": 3}


@pytest.mark.parametrize("writer", WRITERS)
def test_every_file_is_read_before_it_is_damaged(writer):
    assert_reads_as_the_frame(WRITERS[writer](FRAME))


@settings(max_examples=40)
@given(st.lists(cells, min_size=len(FRAME), max_size=len(FRAME)))
def test_odd_cells_in_a_column_that_is_not_used_change_nothing(notes):
    assert_reads_as_the_frame([row | {"note": note} for row, note in zip(FRAME.to_dict("records"), notes, strict=True)])


@given(st.lists(st.fixed_dictionaries({"x": cells}), min_size=1, max_size=4))
def test_odd_rows_that_are_skipped_leave_the_others_their_answers(odd):
    answers = BY_X.predict([{"x": 0.5}, *odd, {"x": 1.5}], on_error="skip")

    assert len(answers) == len(odd) + 2
    assert [answers[0]["probability"], answers[-1]["probability"]] == pytest.approx([0.25, 0.75])
    assert all((row["probability"] is None) == bool(row.get("errors")) for row in answers)


def test_any_body_gives_an_answer_or_an_error_meant_for_the_caller():
    answered = Counter()

    @settings(max_examples=600)
    @given(damaged() | noise | odd_rows.map(lambda rows: FRAME.to_dict("records") + rows))
    def send(body):
        with suppress(OddsmithError):
            assert np.isfinite(list(train(body, target="y").column().values())).all()
            answered["train"] += 1
        with suppress(OddsmithError):
            assert all(p is None or 0 <= p <= 1 for p in MODEL.probabilities(body, on_error="skip", explain="true"))
            answered["predict"] += 1
        with suppress(OddsmithError):
            evaluation = MODEL.evaluate(body, groups="c")
            assert sum(evaluation["confusion"].values()) == evaluation["n"] > 0
            answered["evaluate"] += 1

    send()

    # Much damage is harmless: each route answers 70 bodies or more, and so reaches its check.
    assert min(answered[route] for route in ("train", "predict", "evaluate")) >= 30
