"""/train: the fit alone, the whole job, unkind data, and growth."""

import warnings
from functools import partial

import numpy as np
import polars as pl
import statsmodels.api as sm
from threadpoolctl import threadpool_limits

from app.numerics.likelihood import Likelihood
from app.numerics.matrix import Matrix
from app.numerics.separation import fit_unless_separated
from benchmarks import data
from benchmarks.harness import ROOMY, best, in_turns, oddsmith, show, show_lead, train, worker_peak
from benchmarks.peers import scripts

DENSE_SOLVERS = ("newton-cholesky", "lbfgs", "glum")


def fit():
    """Everyone gets standardised columns, in the layout that suits them, and both cores."""
    frame = data.make(1_000_000, 20)
    matrix, y = data.design(frame)[0], frame["y"].to_numpy()
    matrix = (matrix - matrix.mean(axis=0)) / matrix.std(axis=0)
    with_ones = sm.add_constant(matrix)
    columns, signs = np.ascontiguousarray(with_ones.T), 2.0 * y - 1
    exact = sm.Logit(y, with_ones, check_rank=False).fit(disp=False)
    by_precision = {np.float64: matrix, np.float32: matrix.astype(np.float32)}

    def ours():
        with threadpool_limits(1):  # As in a worker, which spreads blocks of rows over the cores instead.
            return fit_unless_separated(Likelihood(Matrix(columns), signs)).beta

    def slopes(solver):
        return np.ravel(solver.model().fit(by_precision[solver.precision], y).coef_)

    def is_good_enough(solver):
        return scripts.is_accurate(slopes(solver), exact.params[1:], exact.bse[1:])

    with warnings.catch_warnings(action="ignore"):
        solvers = [scripts.Solver(name, precision) for name in DENSE_SOLVERS for precision in by_precision]
        tuned = filter(None, [scripts.loosest(solver, is_good_enough) for solver in solvers])
        times, found = in_turns({"ours": ours} | {solver: partial(slopes, solver) for solver in tuned})
    np.testing.assert_allclose(found["ours"], exact.params, atol=1e-9)
    show_lead("The fit alone, 1,000,000 × 20", times.pop("ours"), times, 3)


def _beside_script(server, name, frame, read, solvers):
    body = data.csv(frame)
    version = train(server, body)
    exact, errors = np.array([[row["estimate"], row["std_error"]] for row in version["coefficients"][1:]]).T
    double, *single = tuned = scripts.fastest_accurate(read, body, solvers, errors)
    works = {solver: partial(scripts.whole_job, read, body, solver) for solver in tuned}
    times, answers = in_turns({"ours": partial(train, server, body)} | works, rounds=5)
    ours, our_auc = times.pop("ours"), answers.pop("ours")["evaluation"]["metrics"]["auc"]["value"]
    for slopes, their_errors, auc in answers.values():
        assert scripts.is_accurate(slopes, exact, errors)
        np.testing.assert_allclose(errors, their_errors, rtol=1e-3)
        assert abs(auc - our_auc) < 0.002
    show_lead(f"`/train`, CSV, {name}", ours, times, 2)
    if single:
        show_lead("… beside double precision", ours, {double: times[double]})


def whole():
    with oddsmith() as server, warnings.catch_warnings(action="ignore"):
        small = data.csv(data.make(1000, 10))
        first, _ = best(lambda: train(server, small), 1)
        show("`/train`, the first after start", f"{first:.2f} s")
        warm = np.median([best(lambda: train(server, small), 1)[0] for _ in range(21)])
        show("`/train`, 1,000 × 10", f"{warm * 1000:.0f} ms", target="50 ms", met=warm < 0.05)
        _beside_script(server, "1,000,000 × 20", data.make(1_000_000, 20), scripts.standardised, DENSE_SOLVERS)
        _beside_script(server, "100,000 × 200", data.make(100_000, 200), scripts.standardised, DENSE_SOLVERS)
        levels = data.make(300_000, 8, (300, 50, 12, 3))
        _beside_script(server, "300,000 × 8 and 300, 50, 12, 3 levels", levels, scripts.with_categories, ["glum"])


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
    sizes = [(1_000_000, 20), (10_000_000, 20), (100_000, 200), (1_000_000, 200)]
    for rows, columns, write in [(1_000_000, 20, data.csv), *((*size, data.parquet) for size in sizes)]:
        frame = data.make(rows, columns).with_columns(pl.col(pl.Float64).round(2 if write is data.parquet else 4))
        body = write(frame)
        with oddsmith(**ROOMY) as server:
            train(server, write(frame.head(2000)))
            seconds, version = best(partial(train, server, body), 2)
            peak, allowed = worker_peak(server), (4 * rows * columns * 8 + len(body)) / 1e6
        _check_fit(version, frame)
        show(
            f"`/train`, {write.__name__}, {rows:,} × {columns}",
            f"{seconds:.1f} s, peak {peak:,.0f} MB",
            target=f"{allowed:,.0f} MB",
            met=peak <= allowed,
        )
