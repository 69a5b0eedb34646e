"""What the client writes for a pandas frame, as two independent readers see it."""

import datetime
import io
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oddsmith_client.pandas_writing import as_body

NOON = datetime.datetime(2024, 3, 31, 12, 0, 0, 123456)
UTC_NOON = NOON.replace(tzinfo=datetime.UTC)
BERLIN = pd.Series([UTC_NOON, None]).dt.tz_convert("Europe/Berlin")
MANY_LEVELS = [f"c{at}" for at in range(70_000)]
CASES = {
    "floats": (pd.Series([0.1 + 0.2, np.nan, 5e-324, -np.inf]), [0.1 + 0.2, None, 5e-324, -np.inf]),
    "float32": (pd.Series([0.5, None], dtype="Float32"), [0.5, None]),
    "float16": (pd.Series(np.array([0.1], np.float16)), [0.1]),
    "long ids": (pd.Series([2**63 - 1, None, -(2**63)], dtype="Int64"), [2**63 - 1, None, -(2**63)]),
    "unsigned": (pd.Series([2**64 - 1], dtype="uint64"), [2**64 - 1]),
    "uint32": (pd.Series([2**32 - 1], dtype="uint32"), [2**32 - 1]),
    "int8": (pd.Series([-128, 127], dtype="int8"), [-128, 127]),
    "longer ids": (pd.Series([10**30, None, 2**53 + 1], dtype=object), [str(10**30), None, str(2**53 + 1)]),
    "booleans": (pd.Series([True, None, False], dtype="boolean"), [True, None, False]),
    "boolean objects": (pd.Series([True, None, False]), ["1", None, "0"]),
    "text": (pd.Series(["007", "NA", None, "", 'a"\n,é']), ["007", "NA", None, "", 'a"\n,é']),
    "repeated text": (pd.Series(["é", "a\0", None, "", "é"]), ["é", "a\0", None, "", "é"]),
    "long text": (pd.Series(["é" * 40_000, "a"], dtype=object), ["é" * 40_000, "a"]),
    "one number among ids": (pd.Series(["a", 7, *map(hex, range(3000))]), ["a", "7", *map(hex, range(3000))]),
    "arrow's text": (pd.Series(["a", None], dtype=pd.ArrowDtype(pa.string())), ["a", None]),
    "mixed": (pd.Series([1, "3+", np.nan, 2.5]), ["1", "3+", None, "2.5"]),
    "number objects": (pd.Series([1, 1.234, None], dtype=object), [1, 1.234, None]),
    "long numpy ids": (pd.Series([np.int64(2**60 + 1), 1.5], dtype=object), [str(2**60 + 1), "1.5"]),
    "binary ids": (pd.Series([b"\xff", b"\xfe", b"a"]), ["\\xff", "\\xfe", "a"]),
    "decimals": (pd.Series([Decimal("1.234"), None]), [1.234, None]),
    "categories": (pd.Series(pd.Categorical(["b", None, "a"], ["z", "a", "b"])), ["b", None, "a"]),
    "numbered categories": (pd.Series(pd.Categorical([2**60 + 1, 3])), [str(2**60 + 1), "3"]),
    "many levels": (pd.Series(MANY_LEVELS, dtype="category"), MANY_LEVELS),
    "no text": (pd.Series([None, None]), [None, None]),
    "no numbers": (pd.Series([np.nan, np.nan]), [None, None]),
    "times": (pd.Series([NOON, None]), [NOON, None]),
    "seconds": (pd.Series([NOON]).dt.as_unit("s"), [NOON.replace(microsecond=0)]),
    "zoned times": (BERLIN, [UTC_NOON, None]),
    "arrow's zoned times": (BERLIN.astype(pd.ArrowDtype(pa.timestamp("us", "Europe/Berlin"))), [UTC_NOON, None]),
    "midnights": (pd.Series(pd.to_datetime(["1969-12-31", None])), [datetime.date(1969, 12, 31), None]),
    "dates": (pd.Series([NOON.date(), None]), ["2024-03-31", None]),
    "arrow's dates": (pd.Series([NOON.date(), None], dtype="date32[pyarrow]"), ["2024-03-31", None]),
    "arrow's integers": (pd.Series([2**60 + 1, None], dtype="int64[pyarrow]"), [2**60 + 1, None]),
    "periods": (pd.Series(pd.PeriodIndex(["2024-03", None], freq="M")), ["2024-03", None]),
    "bands": (pd.cut(pd.Series([1, 9]), [0, 5, 10]), ["(0, 5]", "(5, 10]"]),
    "sparse": (pd.Series([0, 3], dtype="Sparse[int]"), [0, 3]),
    "uuids": (pd.Series([uuid.UUID(int=1)]), ["00000000-0000-0000-0000-000000000001"]),
    "lists": (pd.Series([[1, 2], None]), ["[1, 2]", None]),
}


def read_back(frame):
    content = b"".join(as_body(frame, lambda _: False).pieces())
    by_pyarrow = pyarrow.parquet.read_table(io.BytesIO(content)).to_pydict()
    assert pl.read_parquet(content).to_dict(as_series=False) == by_pyarrow
    return by_pyarrow


@pytest.mark.parametrize("case", CASES)
def test_cells_arrive_as_they_are(case):
    series, expected = CASES[case]

    assert read_back(series.to_frame("x")) == {"x": expected}


def test_a_strided_view_of_a_wide_matrix():
    matrix = np.random.default_rng(0).normal(size=(30, 200))

    found = read_back(pd.DataFrame(matrix, copy=False).iloc[::-2])

    assert found == {str(at): matrix[::-2, at].tolist() for at in range(200)}


@settings(max_examples=40)
@given(
    st.lists(
        st.tuples(
            st.none() | st.floats(allow_nan=False),
            st.none() | st.integers(-(2**63), 2**63 - 1),
            st.none() | st.booleans(),
            st.none() | st.text(),
        ),
        min_size=1,
        max_size=40,
    )
)
def test_any_pattern_of_blanks(rows):
    columns = dict(zip(["float64", "Int64", "boolean", "string"], map(list, zip(*rows, strict=True)), strict=True))

    assert read_back(pd.DataFrame({kind: pd.Series(cells, dtype=kind) for kind, cells in columns.items()})) == columns
