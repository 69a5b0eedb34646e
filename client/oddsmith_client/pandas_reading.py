"""An answer as a pandas frame: from Parquet if pandas can read that, or else the same frame from CSV."""

import io
import re
from importlib.util import find_spec

import pandas as pd

from oddsmith_client.bodies import CSV, PARQUET

ANSWER_TYPE = PARQUET if find_spec("pyarrow") else CSV
# In CSV, the service puts an apostrophe before text that a spreadsheet would run, unless it is a signed number.
_DEFUSED = re.compile(r"'(?![-+][0-9]+(?:\.[0-9]+)?\Z)'*(?:[^\S\x1c-\x1f]*[-+=@＝＋－＠]|[\t\r])")
_TEXT_COLUMN = re.compile(r"id|label_name|positive|warnings|errors|not_explained|reason_[0-9]+")
_WRITTEN_FLOAT = r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+(?:e[-+]?[0-9]+)?|e[-+]?[0-9]+)"
LOG_PREFIX = "oddsmith_"
# Before 3.1, pandas misreads the last digits of a float unless it is asked not to. Since then, asking is deprecated.
_PANDAS_VERSION = tuple(map(int, pd.__version__.split(".")[:2]))
_EXACT_FLOATS = {"float_precision": "round_trip"} if _PANDAS_VERSION < (3, 1) else {}


def _restored(text: str) -> str:
    return text[1:] if _DEFUSED.match(text) else text


def _header(content: bytes) -> list[str]:
    """The names, as they were before they were defused."""
    first_row = pd.read_csv(io.BytesIO(content), header=None, nrows=1, dtype=str, na_filter=False)
    return list(map(_restored, first_row.iloc[0]))


def _read_csv(content: bytes, names: list[str], text_columns: list[str]) -> pd.DataFrame:
    """Only an empty cell is missing, so the label `NA` stays one, and floats keep their last bit."""
    frame = pd.read_csv(
        io.BytesIO(content),
        header=0,
        names=names,
        dtype=dict.fromkeys(text_columns, str),
        keep_default_na=False,
        na_values=[""],
        low_memory=False,
        **_EXACT_FLOATS,
    )
    if b"'" in content:
        for name in text_columns:
            frame[name] = frame[name].map(_restored, na_action="ignore").astype(frame[name].dtype)
    return frame


def read_scores(content: bytes) -> pd.DataFrame:
    if ANSWER_TYPE == PARQUET:
        scores = pd.read_parquet(io.BytesIO(content), engine="pyarrow")
    else:
        names = _header(content)
        scores = _read_csv(content, names, list(filter(_TEXT_COLUMN.fullmatch, names)))
    return scores.astype({"label": "Int8"})  # One type, whether or not rows were skipped.


def read_log(content: bytes) -> pd.DataFrame:
    if ANSWER_TYPE == PARQUET:
        return pd.read_parquet(io.BytesIO(content), engine="pyarrow")
    names = _header(content)
    own = [name for name in names if name.startswith(LOG_PREFIX)]
    own_text = [name for name in own if _TEXT_COLUMN.fullmatch(name.removeprefix(LOG_PREFIX))]
    given = [name for name in names if name not in own]
    log = _read_csv(content, names, given + own_text)
    for name in given[1:] if names[0] == "id" else given:  # The service writes each number as a float: 7 is a level.
        cells = log[name].dropna()
        if len(cells) and cells.str.fullmatch(_WRITTEN_FLOAT).all():
            log[name] = log[name].astype(object).astype(float)
    log[f"{LOG_PREFIX}at"] = pd.to_datetime(log[f"{LOG_PREFIX}at"], utc=True, format="ISO8601").dt.as_unit("us")
    return log.astype({name: "int8" for name in own if name == f"{LOG_PREFIX}label" and log[name].notna().all()})
