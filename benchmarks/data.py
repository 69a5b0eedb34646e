"""Seeded tables, with correlated columns on different scales."""

import io

import numpy as np
import polars as pl
from scipy.optimize import brentq
from scipy.special import expit


def make(rows, numbers, levels=(), *, rate=0.3, seed=0):
    """Columns x0, x1, ... and c0, c1, ..., and an outcome y with the given share of events."""
    rng = np.random.default_rng([seed, rows, numbers])
    shared, log_odds, columns = rng.normal(size=rows), np.zeros(rows), {}
    for at in range(numbers):
        standard = 0.9 * rng.normal(size=rows) + 0.4 * shared
        log_odds += rng.normal(0, 1.2 / np.sqrt(numbers)) * standard
        scale = 10.0 ** rng.integers(0, 3)
        columns[f"x{at}"] = ((standard + rng.normal()) * scale).round(4)
    for at, count in enumerate(levels):
        codes = rng.choice(count, rows, p=rng.dirichlet(np.full(count, 8.0)))
        log_odds += rng.normal(0, 0.4, count)[codes]
        columns[f"c{at}"] = pl.Series([f"level{code:03}" for code in range(count)]).gather(codes)
    shift = brentq(lambda by: expit(log_odds[:50_000] + by).mean() - rate, -30, 30)
    return pl.DataFrame(columns | {"y": (rng.random(rows) < expit(log_odds + shift)).astype(np.int8)})


def csv(frame):
    return frame.write_csv().encode()


def parquet(frame):
    out = io.BytesIO()
    frame.write_parquet(out)
    return out.getvalue()


def design(frame):
    """The features as a dense matrix, each categorical column without its first level, and their names."""
    parts = {}
    for column in frame.drop("y", strict=False):
        if column.dtype == pl.String:
            parts |= {f"{column.name}[{level}]": column == level for level in column.unique().sort()[1:]}
        else:
            parts[column.name] = column
    return pl.DataFrame(parts).cast(pl.Float64).to_numpy(order="c"), list(parts)


def probabilities(version, frame):
    """The scores that a version's coefficient table implies, worked out here."""
    estimates = {row["term"]: row["estimate"] for row in version["coefficients"]}
    matrix, names = design(frame)
    return expit(estimates["Intercept"] + matrix @ [estimates[name] for name in names])
