"""The multinomial likelihood: each outcome but the first has a logit against the first."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from app.numerics import equations
from app.numerics.arrays import Floats, Ints, totals
from app.numerics.matrix import Matrix
from app.numerics.multinomial_separation import find_separation, is_plainly_separated, within_rounding
from app.numerics.newton import Point
from app.numerics.outcomes import OutcomesLikelihood, OutcomesSeparation

FARTHEST_LOG_ODDS = 300.0  # Against a row's own outcome. Products of more extreme odds overflow or underflow.


class _RowFit(NamedTuple):
    """How well some coefficients fit each row."""

    log_probabilities: Floats  # Of its own outcome.
    misses: Floats  # p - y, of shape (outcomes, rows).


def _log_odds(matrix: Matrix, beta: Floats) -> Floats:
    """Of each outcome against the first."""
    betas = beta.reshape(matrix.width, -1).T
    return matrix.times_many(np.vstack([np.zeros(matrix.width), betas]))


def _row_fit(matrix: Matrix, codes: Ints, beta: Floats) -> _RowFit:
    """All comes from the other outcomes' odds against the row's own, so a miss stays exact where p rounds to 1."""
    log_odds, own = _log_odds(matrix, beta), codes.astype(np.intp, copy=False) * len(codes) + np.arange(len(codes))
    cells = log_odds.reshape(-1)
    log_odds -= cells[own]
    excess = 0.0
    if log_odds.min() < -FARTHEST_LOG_ODDS or log_odds.max() > FARTHEST_LOG_ODDS:
        excess = np.maximum(log_odds.max(axis=0) - FARTHEST_LOG_ODDS, 0)
        np.maximum(log_odds - excess, -FARTHEST_LOG_ODDS, out=log_odds)
    odds = np.exp(log_odds, out=log_odds)
    cells[own] = 0
    others = odds.sum(axis=0)
    cells[own] = -others
    odds *= 1 / (1 + others)
    return _RowFit(-(np.log1p(others) + excess), odds)


def _covariances(misses: Floats, weights: Floats | None) -> Floats:
    """Of each pair of outcomes' indicators: p(1 - p) for the same outcome, and -pq for two."""
    probabilities, sizes = misses + (misses < 0), np.abs(misses)
    pairs = equations.pair_products(probabilities * (-1 if weights is None else -weights), probabilities)
    variances = sizes * (1 - sizes)
    pairs[np.cumsum(np.arange(1, len(misses) + 1)) - 1] = variances if weights is None else variances * weights
    return pairs


class MultinomialLikelihood(OutcomesLikelihood):
    """The coefficients run column by column, and within a column outcome by outcome."""

    @property
    def columns(self) -> Ints:
        return np.repeat(np.arange(self.matrix.width), self.count - 1)

    def __call__(self, beta: Floats, with_curvature: bool) -> Point:
        def work(rows: slice, block: Matrix) -> tuple[float, Floats, Floats | float]:
            log_probabilities, misses = _row_fit(block, self.codes[rows], beta)
            misses, weights = misses[1:], None if self.weights is None else self.weights[rows]

            def covariances(at: slice) -> Floats:
                return _covariances(misses[:, at], None if weights is None else weights[at])

            return (
                float(log_probabilities.sum() if weights is None else log_probabilities @ weights),
                -block.sums_many(misses if weights is None else misses * weights).ravel(),
                equations.block_grams(block, len(misses), covariances) if with_curvature else 0.0,
            )

        value, gradient, curvature = totals(self.matrix.by_blocks(work))
        return Point(value, gradient, curvature if with_curvature else None)

    def null_start(self) -> Floats:
        intercepts = np.log(self.padded_totals[1:] / self.padded_totals[0])
        return np.pad(intercepts, (0, len(self.columns) - len(intercepts)))

    def probabilities(self, beta: Floats) -> Floats:
        against_first = map(self.matrix.times_keeping_ties, beta.reshape(self.matrix.width, -1).T)
        return np.asarray(softmax([np.zeros(self.matrix.height), *against_first], axis=0))

    def transformed(self, mapping: Floats) -> Floats:
        return np.asarray(np.kron(mapping, np.eye(self.count - 1)), np.float64)

    def score_products(self, beta: Floats, factors: Floats, clusters: Ints | None) -> Floats:
        misses = _row_fit(self.matrix, self.codes, beta).misses[1:]
        return equations.score_products(self.matrix, misses * (self.frequencies * factors), clusters)

    def ridge(self, strengths: Floats) -> Floats:
        """It pulls the outcomes towards their mean, so it is the same whichever of them comes first."""
        return np.asarray(np.kron(np.diag(strengths), np.eye(self.count - 1) - 1 / self.count), np.float64)

    def is_plainly_separated(self) -> bool:
        return is_plainly_separated(self)

    def separation(self, attempt: Floats) -> OutcomesSeparation | None:
        return find_separation(self, attempt)

    def separation_within_rounding(self, attempt: Floats) -> OutcomesSeparation | None:
        return within_rounding(self, attempt)
