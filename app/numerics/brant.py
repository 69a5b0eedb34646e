"""Brant's (1990) test of proportional odds: a yes/no logit at each cut, and Wald's test that their slopes agree."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from app.numerics import equations
from app.numerics.arrays import Floats, Ints, logistic
from app.numerics.likelihood import Likelihood
from app.numerics.linear_algebra import invert, solver
from app.numerics.newton import Optimum
from app.numerics.ordinal import OrdinalLikelihood
from app.numerics.separation import fit_unless_separated

TOLERANCE = 1e-5  # Of the last step, which is taken.


class CutFit(NamedTuple):
    """The logit of being above one cut, with slopes of its own."""

    likelihood: Likelihood
    beta: Floats
    inverse_information: Floats


def fit_cut(ordinal: OrdinalLikelihood, beta: Floats, cut: int) -> CutFit | None:
    """None if it has no estimate. `beta` is the fit of proportional odds."""
    likelihood = Likelihood(ordinal.matrix, np.where(ordinal.codes > cut, 1.0, -1.0), ordinal.weights)
    found = fit_unless_separated(likelihood, ordinal.equation(beta, cut), tolerance=TOLERANCE, find_directions=False)
    if not isinstance(found, Optimum) or not found.converged:
        return None
    inverse = invert(likelihood.information(found.beta), ordinal.matrix.diagonal_block)
    return None if inverse is None else CutFit(likelihood, found.beta, inverse.matrix)


def expected_products(fits: list[CutFit]) -> Floats:
    """The covariance of the cuts' gradients, if the rows are independent and their weights are counts.

    For two cuts a row adds p(1 - q), where p is the smaller of its two probabilities. Brant takes the higher cut's for
    p, which is the same until the fitted curves cross, and then is no covariance at all.
    """
    likelihood = fits[0].likelihood
    log_odds = likelihood.matrix.times_many(np.array([fit.beta for fit in fits]))
    above, below = logistic(log_odds) * likelihood.frequencies, logistic(-log_odds)

    def covariances(rows: slice) -> Floats:
        yes, no = above[:, rows], below[:, rows]
        return np.asarray(np.minimum(equations.pair_products(yes, no), equations.pair_products(no, yes)))

    return equations.grams(likelihood.matrix, len(fits), covariances)


def observed_products(fits: list[CutFit], factors: Floats, clusters: Ints | None) -> Floats:
    """The same from the residuals, as the middle of a sandwich."""
    residuals = np.array([fit.likelihood.by_row(fit.beta).residuals * factors for fit in fits])
    return equations.score_products(fits[0].likelihood.matrix, residuals, clusters)


@dataclass(frozen=True)
class CutSlopes:
    """Some slopes at each cut, of shape (slopes, cuts), and their covariance, of that shape twice over."""

    estimates: Floats
    covariance: Floats

    @classmethod
    def of(cls, fits: list[CutFit], products: Floats) -> "CutSlopes":
        """All the matrix's columns but the intercept."""
        cuts, width = len(fits), len(fits[0].beta)
        bread = block_diag(*(fit.inverse_information for fit in fits)).reshape(cuts, width, cuts, width)
        bread = bread.transpose(1, 0, 3, 2).reshape(cuts * width, -1)
        covariance = (bread @ products @ bread).reshape(width, cuts, width, cuts)
        return cls(np.column_stack([fit.beta for fit in fits])[1:], covariance[1:, :, 1:])

    def mapped(self, mapping: Floats) -> "CutSlopes":
        used = np.flatnonzero(mapping.any(axis=0))
        mapping, covariance = mapping[:, used], self.covariance[used][:, :, used]
        covariance = np.einsum("ia,ajbk,lb->ijlk", mapping, covariance, mapping, optimize=True)
        return CutSlopes(mapping @ self.estimates[used], covariance)

    @property
    def degrees_of_freedom(self) -> int:
        return self.estimates.size - len(self.estimates)

    def statistic(self) -> float | None:
        """Wald's, for slopes that are the same at every cut. None if their differences' covariance is singular."""
        differences = np.diff(self.estimates).ravel()
        solve = solver(np.diff(np.diff(self.covariance, axis=1), axis=3).reshape(len(differences), -1))
        return None if solve is None else float(differences @ solve(differences))

    def clear_departure(self, spread: Floats, errors: float) -> float:
        """How far two cuts disagree on what these columns add to a row's log-odds, as a deviation over the rows.

        It is the most for any two that lie so many standard `errors` apart. `spread` is the columns' covariance.
        """
        products = self.estimates.T @ spread @ self.estimates
        noise = np.einsum("ab,ajbk->jk", spread, self.covariance)
        squares, chance = (np.add.outer(m.diagonal(), m.diagonal()) - 2 * m for m in (products, noise))
        # Chance adds to a sum of squares, and relatively more steadily the more columns there are.
        bound = chance * (1 + (errors**2 - 1) / np.sqrt(len(spread)))
        return float(np.sqrt((squares - chance)[squares > bound].max(initial=0)))
