"""/train: the fit alone, the whole job, unkind data, and growth."""

import warnings

import numpy as np
import polars as pl
import statsmodels.api as sm
from threadpoolctl import threadpool_limits

from app.numerics.likelihood import Likelihood
from app.numerics.matrix import Matrix
from app.numerics.separation import fit_unless_separated
from benchmarks import data
from benchmarks.harness import best, oddsmith, show, train, worker_peak
from benchmarks.peers import scripts


def _agree(slopes, exact, errors):
    assert np.abs((slopes - exact) / errors).max() < 0.01, np.abs((slopes - exact) / errors).max()


def fit():
    """Everyone gets standardised columns, in the layout that suits them, and both cores."""
    frame = data.make(1_000_000, 20)
    matrix, y = data.design(frame)[0], frame["y"].to_numpy()
    matrix = (matrix - matrix.mean(axis=0)) / matrix.std(axis=0)
    with_ones = sm.add_constant(matrix)
    columns, signs = np.ascontiguousarray(with_ones.T), 2.0 * y - 1
    seconds, exact = best(lambda: sm.Logit(y, with_ones, check_rank=False).fit(disp=False), 1)
    times = {"statsmodels": seconds}
    for name, solver in scripts.SOLVERS.items():
        times[name], model = best(lambda solver=solver: solver().fit(matrix, y))
        _agree(np.ravel(model.coef_), exact.params[1:], exact.bse[1:])
    with threadpool_limits(1):  # As in a worker, which spreads blocks of rows over the cores instead.
        ours, found = best(lambda: fit_unless_separated(Likelihood(Matrix(columns), signs)))
    np.testing.assert_allclose(found.beta, exact.params, atol=1e-9)
    name = min(times, key=times.get)
    show(
        "The fit alone, 1,000,000 × 20",
        f"{ours:.2f} s",
        f"{times[name]:.2f} ({name})",
        times[name] / ours,
        "3×",
        times[name] >= 3 * ours,
    )


def _slopes(version):
    return np.array([[row["estimate"], row["std_error"]] for row in version["coefficients"][1:]]).T


def whole():
    cases = {
        "1,000,000 × 20": (data.make(1_000_000, 20), scripts.numeric, scripts.SOLVERS),
        "100,000 × 200": (data.make(100_000, 200), scripts.numeric, scripts.SOLVERS),
        "300,000 × 8 and 300, 50, 12, 3 levels": (
            data.make(300_000, 8, (300, 50, 12, 3)),
            scripts.categorical,
            ["glum"],
        ),
    }
    with oddsmith() as server, warnings.catch_warnings(action="ignore"):
        small = data.csv(data.make(1000, 10))
        first, _ = best(lambda: train(server, small), 1)
        show("`/train`, the first after start", f"{first:.2f} s")
        warm = np.median([best(lambda: train(server, small), 1)[0] for _ in range(21)])
        show("`/train`, 1,000 × 10", f"{warm * 1000:.0f} ms", target="50 ms", met=warm < 0.05)
        for name, (frame, script, solvers) in cases.items():
            body, times = data.csv(frame), {}
            ours, version = best(lambda body=body: train(server, body))
            exact, errors = _slopes(version)
            for solver in solvers:
                times[solver], (slopes, theirs, auc) = best(lambda run=script, args=(body, solver): run(*args), 2)
                _agree(slopes, exact, errors)
                np.testing.assert_allclose(errors, theirs, rtol=1e-3)
                assert abs(auc - version["evaluation"]["metrics"]["auc"]["value"]) < 0.002
            solver = min(times, key=times.get)
            peer = times[solver]
            show(
                f"`/train`, CSV, {name}", f"{ours:.2f} s", f"{peer:.2f} ({solver})", peer / ours, "2×", peer >= 2 * ours
            )


def _check_fit(version, frame):
    """At the estimate the mean score equals the event rate, by maximum likelihood and by FLIC alike."""
    assert version["data"]["rows_used"] == len(frame)
    if not any(frame.null_count().row(0)):
        np.testing.assert_allclose(data.probabilities(version, frame).mean(), frame["y"].mean(), rtol=1e-8)


def unkind():
    rng, rows = np.random.default_rng(1), 500_000
    kind = data.make(rows, 20, (40,))
    rare = pl.when((pl.int_range(pl.len()) < 60) & (pl.col("y") == 0))
    cases = {
        "sorted by outcome": (kind.sort("y"), "mle"),
        "a 0.1% event rate": (data.make(rows, 20, (40,), rate=0.001), "mle"),
        "ten rare levels that force Firth": (
            kind.with_columns(c0=rare.then(pl.format("rare{}", pl.int_range(pl.len()) % 10)).otherwise("c0")),
            "flic",
        ),
        "blanks in every column": (
            kind.with_columns(kind[name].set(pl.Series(rng.random(rows) < 0.05), None) for name in kind.columns[:-1]),
            "mle",
        ),
    }
    with oddsmith() as server:
        body = data.csv(kind)
        usual, version = best(lambda: train(server, body))
        _check_fit(version, kind)
        show("`/train`, 500,000 × 20 and 40 levels: the kind case", f"{usual:.2f} s")
        for name, (frame, method) in cases.items():
            body = data.csv(frame)
            seconds, version = best(lambda body=body: train(server, body), 2)
            _check_fit(version, frame)
            assert version["method"] == method
            show(
                f"… {name}",
                f"{seconds:.2f} s, {seconds / usual:.1f} times that",
                target="3 times",
                met=seconds < 3 * usual,
            )


def growth():
    for rows, write in ((1_000_000, data.csv), (1_000_000, data.parquet), (5_000_000, data.parquet)):
        frame = data.make(rows, 20).with_columns(pl.col(pl.Float64).round(2 if write is data.parquet else 4))
        body = write(frame)
        with oddsmith() as server:
            train(server, write(frame.head(1000)))
            seconds, version = best(lambda body=body: train(server, body), 1)
            peak, allowed = worker_peak(server), (4 * rows * 20 * 8 + len(body)) / 1e6
        _check_fit(version, frame)
        show(
            f"`/train`, {write.__name__}, {rows:,} × 20",
            f"{seconds:.1f} s, peak {peak:,.0f} MB",
            target=f"{allowed:,.0f} MB",
            met=peak <= allowed,
        )
