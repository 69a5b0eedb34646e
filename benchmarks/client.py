"""What the Python client adds to the time that curl takes, scoring a million rows."""

import subprocess
import sys
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np

from app.media_types import CSV, PARQUET
from benchmarks import data
from benchmarks.harness import KEY, best, oddsmith, show, train

ROWS, ROUNDS = 1_000_000, 5
MOST_TIMES_CURL = 1.3


def _curl_seconds(server, file, media_type):
    """With the file streamed from disk, and the answer saved without being read."""
    command = ["curl", "--silent", "--fail", "--noproxy", "*", "-X", "POST", f"{server.url}/predict?model=m"]
    command += ["-H", f"Authorization: Bearer {KEY}", "-H", f"Accept: {media_type}", "-H", "Expect:"]
    return best(partial(subprocess.check_call, [*command, "-T", file, "-o", server.folder / "scores"]), 1)[0]


def client():
    sys.path.append(str(Path(__file__).parents[1] / "client"))  # The service's environment does not install it.
    from oddsmith_client import Client, pandas_reading

    table = data.make(ROWS, 20, (5,))
    rows = table.drop("y")
    with oddsmith() as server, Client(server.url, KEY, progress=False, trust_env=False) as api:
        expected = data.probabilities(train(server, data.csv(table.head(20_000))), table)
        files = {CSV: server.folder / "rows.csv", PARQUET: server.folder / "rows.parquet"}
        rows.write_csv(files[CSV])
        rows.write_parquet(files[PARQUET])
        # Each is set against curl in the format that its user could read and write.
        for label, frame, media_type, peer in [
            ("pandas alone", rows.to_pandas(), CSV, "CSV"),
            ("pandas with pyarrow", rows.to_pandas(), PARQUET, "Parquet"),
            ("polars", rows, PARQUET, "Parquet"),
        ]:
            rounds = []  # In turns, so that both meet the same machine.
            for _ in range(ROUNDS):
                with patch.object(pandas_reading, "ANSWER_TYPE", media_type):
                    seconds, scores = best(partial(api.predict, frame, "m"), 1)
                np.testing.assert_allclose(scores["probability"], expected, rtol=1e-10)
                rounds.append((seconds, _curl_seconds(server, files[media_type], media_type)))
            seconds, curl_seconds = np.median(rounds, axis=0)
            times_curl = seconds / curl_seconds
            show(
                f"The client, frame to frame, 21 features × {ROWS:,}, {label}",
                f"{seconds:.2f} s, {times_curl:.2f} times curl's",
                f"curl, {peer} to {peer}: {curl_seconds:.2f} s",
                target=f"{MOST_TIMES_CURL} times",
                met=times_curl <= MOST_TIMES_CURL,
            )
