"""Bulk scoring, and the routes that have no peer."""

import json

import numpy as np
import polars as pl

from benchmarks import data
from benchmarks.harness import best, oddsmith, request, show, train, worker_peak


def bulk():
    frame = data.make(1_000_000, 20)
    german = frame.write_csv(separator=";", decimal_comma=True).encode()
    cases = [("100,000", data.csv(frame.head(100_000)), {}), ("1,000,000", data.csv(frame), {})]
    for name, body, options in [*cases, ("1,000,000 with decimal commas", german, {"decimal": ","})]:
        with oddsmith() as server:
            version = train(server, data.csv(frame.head(20_000)))
            seconds, answer = best(
                lambda b=body, o=options: request(server.port, "/predict", b, accept="text/csv", model="m", **o)
            )
            peak = worker_peak(server)
        found = pl.read_csv(answer)["probability"]
        np.testing.assert_allclose(found, data.probabilities(version, frame.head(len(found))), rtol=1e-10)
        rate = len(found) / seconds
        target = {} if options else {"target": "600,000", "met": rate >= 600_000}
        show(f"`/predict`, CSV to CSV, 20 features × {name}", f"{rate:,.0f} rows/s, peak {peak:,.0f} MB", **target)


def others():
    frame = data.make(1_000_000, 10, (6,))
    rows = [
        json.dumps({"model": "m", "explain": True, "rows": frame.head(count).to_dicts()}).encode()
        for count in (1, 1000)
    ]
    one = "/models/m/versions/1"
    paths = {
        "`explain`, one row": ("/predict", rows[0], {}, b"contributions"),
        "`explain`, 1,000 rows": ("/predict", rows[1], {}, b"contributions"),
        "A new threshold, million-row model": (f"{one}/threshold", b'{"threshold": "youden"}', {}, b'"parent":1'),
        "The report, million-row model": (f"{one}/report", None, {}, b"<svg"),
        "Export, `json`": (f"{one}/export", None, {"format": "json"}, b"checksum"),
        "Export, `sql`": (f"{one}/export", None, {"format": "sql"}, b"SELECT"),
        "Export, `joblib`": (f"{one}/export", None, {"format": "joblib"}, b"sklearn"),
        "Listing 1,000 versions": ("/models/many", None, {"limit": 1000}, b'"version_count":1000'),
    }
    with oddsmith() as server:
        train(server, data.csv(frame), groups="c0")
        for _ in range(1000):
            request(server.port, "/models/many/versions", b'{"coefficients": {"Intercept": -4, "hours": 0.9}}')
        for name, (path, body, query, sign) in paths.items():
            repeats = 1 if path.endswith("/report") else 3  # A later request gets the page that the first one made.
            seconds, answer = best(lambda p=path, b=body, q=query: request(server.port, p, b, **q), repeats)
            assert sign in answer
            show(
                name, f"{seconds * 1000:,.1f} ms", **({"target": "2 s", "met": seconds < 2} if "report" in name else {})
            )
