"""The likelihood of proportional odds: logit P(Y > k) = intercept_k + x @ slopes.

A row's probability is F(a) - F(b), where a and b are its log-odds at the cuts below and above its outcome. That equals
F(a) F(-b) (1 - exp(b - a)): a yes at the cut below, a no at the cut above, and a factor that depends only on the gap
between two intercepts. So this is a yes/no likelihood of stacked rows, and nothing cancels in the tails.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from app.numerics.arrays import Floats, Ints, logistic
from app.numerics.likelihood import Likelihood
from app.numerics.margins import some_separated
from app.numerics.matrix import Coded, Matrix
from app.numerics.newton import Point
from app.numerics.outcomes import OutcomesLikelihood, OutcomesSeparation
from app.numerics.separation import NEAR_CERTAIN, Separation, SignedRows, by_single_columns, fit_unless_separated


class _Stack(NamedTuple):
    """The yes/no rows. After the matrix's own columns, they have one for each cut but the first."""

    likelihood: Likelihood
    origins: Ints  # The row that each comes from.


def _gap_pull(gaps: Floats) -> Floats:
    """The derivative of log(1 - exp(-gap))."""
    return np.exp(-gaps) / -np.expm1(-gaps)


class OrdinalLikelihood(OutcomesLikelihood):
    """The coefficients are those of the first equation, then each later intercept less the first."""

    @property
    def columns(self) -> Ints:
        return np.pad(np.arange(self.matrix.width), (0, self.count - 2))

    @cached_property
    def _stack(self) -> _Stack:
        above, below = np.flatnonzero(self.codes > 0), np.flatnonzero(self.codes < self.count - 1)
        origins, signs = np.concatenate([above, below]), np.repeat([1.0, -1.0], [len(above), len(below)])
        cuts, matrix = self.codes[origins] - (signs > 0).astype(np.intp), self.matrix.take(origins)
        if later := self.count - 2:
            later_cuts = Coded(np.where(cuts > 0, cuts - 1, later), later)
            matrix = Matrix(matrix.dense, (*matrix.coded, later_cuts), matrix.has_extremes)
        return _Stack(Likelihood(matrix, signs, None if self.weights is None else self.weights[origins]), origins)

    @cached_property
    def _to_gaps(self) -> Floats:
        """Takes the later intercepts to the gap that each middle outcome spans."""
        return np.eye(self.count - 2, k=-1) - np.eye(self.count - 2)

    def _gaps(self, beta: Floats) -> Floats:
        return self._to_gaps @ beta[self.matrix.width :]

    def admits(self, beta: Floats) -> bool:
        return bool((self._gaps(beta) > 0).all())

    def __call__(self, beta: Floats, with_curvature: bool) -> Point:
        gaps, later, totals = self._gaps(beta), slice(self.matrix.width, None), self.totals[1:-1]
        if not self.admits(beta):  # The cuts have crossed, so the solver must take a shorter step.
            return Point(-np.inf, np.zeros(len(beta)), None)
        value, gradient, curvature, diagonal = self._stack.likelihood(beta, with_curvature)
        pull = _gap_pull(gaps)
        gradient[later] += (totals * pull) @ self._to_gaps
        if curvature is not None:
            curvature[later, later] += (self._to_gaps.T * totals * pull * (1 + pull)) @ self._to_gaps
        return Point(value + float(totals @ np.log(-np.expm1(-gaps))), gradient, curvature, diagonal)

    def null_start(self) -> Floats:
        totals = self.padded_totals
        intercepts = np.log(np.cumsum(totals[::-1])[-2::-1] / np.cumsum(totals)[:-1])
        return np.concatenate([intercepts[:1], np.zeros(self.matrix.width - 1), intercepts[1:] - intercepts[0]])

    def logit_at(self, cut: int) -> Likelihood:
        """The yes/no likelihood of being above that cut."""
        return Likelihood(self.matrix, np.where(self.codes > cut, 1.0, -1.0), self.weights)

    def equation(self, beta: Floats, cut: int) -> Floats:
        """The coefficients of the yes/no logit of being above that cut."""
        own = beta[: self.matrix.width].copy()
        own[0] += np.append(0.0, beta[self.matrix.width :])[cut]
        return own

    def probabilities(self, beta: Floats) -> Floats:
        width = self.matrix.width
        log_odds = self.matrix.times_keeping_ties(beta[:width]) + np.append(0.0, beta[width:])[:, None]
        probabilities = np.ones((self.count, self.matrix.height))
        probabilities[1:] = logistic(log_odds)
        probabilities[:-1] *= logistic(-log_odds)
        probabilities[1:-1] *= -np.expm1(-self._gaps(beta))[:, None]
        return probabilities

    def transformed(self, mapping: Floats) -> Floats:
        width, cuts = self.matrix.width, self.count - 1
        whole = np.zeros((width + cuts - 1,) * 2)
        whole[:cuts, :width], whole[cuts:, :width] = mapping[0], mapping[1:]
        whole[1:cuts, width:] = np.eye(cuts - 1)
        return whole

    def score_products(self, beta: Floats, factors: Floats, clusters: Ints | None) -> Floats:
        stacked, origins = self._stack
        # A row's two copies differ only in their cuts, so opposite residuals on them give the gap's gradient.
        pulls = np.pad(_gap_pull(self._gaps(beta)), 1)[self.codes[origins]]
        residuals = stacked.by_row(beta).residuals + stacked.signs * stacked.frequencies * pulls
        return stacked.matrix.clustered_gram(
            residuals * factors[origins], origins if clusters is None else clusters[origins]
        )

    def ridge(self, strengths: Floats) -> Floats:
        return np.diag(np.pad(strengths, (0, self.count - 2)))

    def is_plainly_separated(self) -> bool:
        rows, _ = by_single_columns(self._stack.likelihood)
        return bool(rows.any())

    def _separation_by_one_column(self) -> OutcomesSeparation | None:
        """By a column that puts the outcomes in order, as one does that they were made from."""
        by_outcome = [np.flatnonzero(self.codes == code) for code in range(self.count)]
        for at, column in enumerate(self.matrix.dense[1:], 1):
            for values in (column, -column):
                low, high = np.array([(values[rows].min(), values[rows].max()) for rows in by_outcome]).T
                if (high[:-1] <= low[1:]).all():
                    cuts = np.pad((high[:-1] + low[1:]) / 2, 1, constant_values=np.nan)
                    rows = (values > cuts[self.codes]) | (values < cuts[self.codes + 1])
                    return OutcomesSeparation(rows, np.unique(self.codes[rows]), np.eye(self.matrix.width)[:, [at]])
        return None

    def _stacked_separation(self) -> OutcomesSeparation | None:
        stacked, origins = self._stack
        found = fit_unless_separated(stacked)
        if not isinstance(found, Separation):
            return None
        rows = np.zeros(self.matrix.height, np.bool_)
        rows[origins[found.rows]] = True
        return OutcomesSeparation(rows, np.unique(self.codes[rows]), found.directions[: self.matrix.width])

    def separation(self, attempt: Floats) -> OutcomesSeparation | None:
        """Exactly that of the stacked rows: a direction that harms none of them narrows no gap."""
        if found := self._separation_by_one_column():
            return found
        stacked = self._stack.likelihood
        margins, used = SignedRows(stacked.matrix, stacked.signs), stacked.frequencies > 0
        is_separated = self.is_plainly_separated() or some_separated(margins, used, attempt).any()
        return self._stacked_separation() if is_separated else None

    def separation_within_rounding(self, attempt: Floats) -> OutcomesSeparation | None:
        """If every row is far from some cut, its intercept is undetermined, though the other cuts fix the slopes."""
        for cut in range(self.count - 1):
            logit = self.logit_at(cut)
            is_certain = (logit.signs * logit.log_odds(self.equation(attempt, cut))).min() > NEAR_CERTAIN
            if is_certain and isinstance(found := fit_unless_separated(logit), Separation):
                return OutcomesSeparation(found.rows, np.arange(cut + 1), found.directions)
        return self._stacked_separation()
