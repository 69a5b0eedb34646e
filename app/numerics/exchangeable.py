"""Generalised estimating equations in which any two rows of a cluster have one correlation (Liang and Zeger 1986).

For m rows, the inverse of that correlation matrix is (I - c 11') / (1 - r), with c = r / (1 + (m - 1) r). So each step
needs only sums by cluster. The factor 1 - r cancels from the step and from the sandwich.
"""

from typing import NamedTuple

import numpy as np

from app.numerics.arrays import TINY, Floats, Ints, sum_by
from app.numerics.likelihood import Likelihood
from app.numerics.linear_algebra import invert, solver
from app.numerics.newton import step_size

LEAST_EIGENVALUE = 0.01  # Of the working correlation. Its inverse weights the rows, and explodes near zero.
TOLERANCE = 1e-8
MOST_STEPS = 100


class ExchangeableFit(NamedTuple):
    """The estimate, the moment estimate of the correlation, and the sandwich covariance if the fit converged."""

    beta: Floats
    correlation: float
    covariance: Floats | None = None


def count_pairs(sizes: Floats) -> float:
    """Of rows that share a cluster."""
    return float(sizes @ (sizes - 1)) / 2


def correlation_bounds(largest_cluster: float) -> tuple[float, float]:
    """Among m rows, a common correlation lies between -1 / (m - 1) and 1. These keep clear of both ends."""
    return (LEAST_EIGENVALUE - 1) / (largest_cluster - 1), 1 - LEAST_EIGENVALUE


def _moment_correlation(pearson: Floats, by_cluster: Floats, pairs: float, terms: int) -> float:
    """The mean product within clusters over the mean square. As in statsmodels, each count is less the terms."""
    squares = float(pearson @ pearson)
    products = (float(by_cluster @ by_cluster) - squares) / 2
    return products / (pairs - terms) * (len(pearson) - terms) / max(squares, TINY)


def _iterate(likelihood: Likelihood, clusters: Ints, start: Floats, *, is_cautious: bool) -> ExchangeableFit:
    matrix, beta, sizes = likelihood.matrix, start, sum_by(clusters, None)
    pairs, bounds = count_pairs(sizes), correlation_bounds(sizes.max())
    for _ in range(MOST_STEPS):
        _, residuals, variances = likelihood.by_row(beta)
        deviations = np.sqrt(np.maximum(variances, TINY))
        pearson = residuals / deviations
        by_cluster = sum_by(clusters, pearson)
        correlation = _moment_correlation(pearson, by_cluster, pairs, len(beta))

        working = float(np.clip(correlation, *bounds))
        shared = working / (1 + np.maximum(sizes - 1, 0) * working)
        borrowed = deviations * (shared * by_cluster)[clusters]
        scores = residuals - borrowed
        overlap = np.sign(working) * matrix.clustered_gram(deviations * np.sqrt(np.abs(shared))[clusters], clusters)
        slopes = np.maximum(variances, np.abs(borrowed) / 2) if is_cautious else variances
        if (solve := solver(matrix.gram(slopes) - overlap)) is None:
            break
        step = solve(matrix.sums(scores))
        beta = beta + step
        if step_size(step, beta, matrix.reach) < TOLERANCE:
            if (bread := invert(matrix.gram(variances) - overlap)) is None:
                break
            covariance = bread.matrix @ matrix.clustered_gram(scores, clusters) @ bread.matrix
            return ExchangeableFit(beta, correlation, covariance)
    return ExchangeableFit(beta, correlation)


def fit_exchangeable(likelihood: Likelihood, clusters: Ints, start: Floats) -> ExchangeableFit:
    """By Fisher scoring, for unweighted rows with more pairs than terms. Steps keep the correlation within bounds.

    Scoring takes a row's variance for the slope of its score. Far in a tail, what the row borrows from its cluster is
    steeper, so a step overshoots an extreme row. Cautious steps allow for that, but ordinary tables need more of them.
    """
    found = _iterate(likelihood, clusters, start, is_cautious=False)
    return _iterate(likelihood, clusters, start, is_cautious=True) if found.covariance is None else found
