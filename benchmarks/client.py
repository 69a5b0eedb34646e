"""What the Python client adds to the time that curl takes with the same rows in a file."""

import json
import subprocess
import sys
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl

from app.media_types import CSV, JSON, PARQUET
from benchmarks import data
from benchmarks.harness import KEY, in_turns, oddsmith, show, train

ROWS, ROUNDS = 1_000_000, 5
MOST_TIMES_CURL = 1.3


@contextmanager
def _service():
    sys.path.append(str(Path(__file__).parents[1] / "client"))  # The service's environment does not install it.
    from oddsmith_client import Client

    with oddsmith() as server, Client(server.url, KEY, progress=False, trust_env=False) as api:
        yield server, api


def _saved(server, rows, media_type):
    """Parquet is not compressed, which on one machine makes curl quickest."""
    file = server.folder / "rows"
    if media_type == CSV:
        rows.write_csv(file)
    else:
        rows.write_parquet(file, compression="uncompressed")
    return file


def _curl(server, path, file, accept):
    """With the file streamed from disk, and the answer saved without being read."""
    answer = server.folder / "answer"
    command = ["curl", "--silent", "--fail", "--noproxy", "*", "-X", "POST", server.url + path, "-T", file]
    command += ["-H", f"Authorization: Bearer {KEY}", "-H", f"Accept: {accept}", "-H", "Expect:", "-o", answer]
    subprocess.check_call(command)
    return answer


def _compare(label, by_client, by_curl, *, rounds=ROUNDS, has_target=False):
    """Shows the medians of runs in turns, after one of each to warm up, and gives each side's answer."""
    answers = by_client(), by_curl()
    times, _ = in_turns({"client": by_client, "curl": by_curl}, rounds)
    seconds, curl_seconds = times["client"], times["curl"]
    times_curl = seconds / curl_seconds
    show(
        f"The client, {label}",
        f"{1000 * seconds:,.0f} ms, {times_curl:.2f} times curl's",
        f"{1000 * curl_seconds:,.0f} ms (curl)",
        target=f"{MOST_TIMES_CURL} times" if has_target else "",
        met=times_curl <= MOST_TIMES_CURL if has_target else None,
    )
    return answers


def _scoring(server, api, label, rows):
    """Each kind of frame is set against curl in the format that its user could read and write."""
    from oddsmith_client import pandas_reading

    text_as_objects = {column.name: object for column in rows if column.dtype == pl.String}  # As without pyarrow.
    for library, frame, media_type in [
        ("pandas alone (curl in CSV)", rows.to_pandas().astype(text_as_objects), CSV),
        ("pandas with pyarrow", rows.to_pandas(), PARQUET),
        ("polars", rows, PARQUET),
    ]:
        by_curl = partial(_curl, server, "/predict?model=m", _saved(server, rows, media_type), media_type)
        with patch.object(pandas_reading, "ANSWER_TYPE", media_type):
            scores, answer = _compare(
                f"`predict`, {label}, {library}",
                partial(api.predict, frame, "m"),
                by_curl,
                has_target=len(rows) == ROWS,
            )
        read = pl.read_csv if media_type == CSV else pl.read_parquet
        np.testing.assert_array_equal(scores["probability"], read(answer)["probability"])
    return scores["probability"]


def client():
    table = data.make(ROWS, 20, (5,))
    with _service() as (server, api):
        expected = data.probabilities(train(server, data.csv(table.head(20_000))), table)
        for rows in (ROWS, 1000, 1):
            scores = _scoring(server, api, f"21 features × {rows:,}", table.drop("y").head(rows))
            np.testing.assert_allclose(scores, expected[:rows], rtol=1e-10)


def client_text():
    """Six columns of text, two of them typed as categories, blanks in every feature, and a column of ids."""
    table, rng = data.make(ROWS, 4, (3, 12, 50, 300, 5, 40)), np.random.default_rng(0)
    table = table.with_columns(
        pl.when(pl.Series(rng.random(ROWS) > 0.05)).then(name).alias(name) for name in table.drop("y").columns
    ).with_columns(pl.col("c4", "c5").cast(pl.Categorical))
    rows = table.drop("y").with_columns(id=pl.format("case-{}", pl.int_range(ROWS)))
    with _service() as (server, api):
        train(server, data.csv(table.head(50_000)))
        _scoring(server, api, f"text, blanks and ids, 11 columns × {ROWS:,}", rows)


def client_others():
    table = data.make(ROWS, 20, (5,))
    with _service() as (server, api):
        train(server, data.csv(table.head(20_000)))
        for rows in (table.head(1000), table):
            frame, file = rows.to_pandas(), _saved(server, rows, PARQUET)
            for name, by_client, path, field in [
                ("train", partial(api.train, frame, "new", target="y"), "/train?model=new&target=y", "fit"),
                ("evaluate", partial(api.evaluate, frame, "m"), "/evaluate?model=m", "metrics"),
                ("monitor", partial(api.monitor, frame, "m"), "/monitor?model=m", "drift"),
            ]:
                label = f"`{name}`, pandas, 21 features × {len(rows):,}"
                ours, answer = _compare(label, by_client, partial(_curl, server, path, file, JSON), rounds=3)
                assert ours.model_dump(mode="json", exclude_unset=True)[field] == json.loads(answer.read_bytes())[field]
