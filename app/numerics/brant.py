"""Brant's (1990) test of proportional odds: a yes/no logit at each cut, and Wald's test that their slopes agree."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag, eigh

from app.numerics import equations
from app.numerics.arrays import Floats, Ints, logistic
from app.numerics.newton import Optimum
from app.numerics.ordinal import OrdinalLikelihood
from app.numerics.separation import fit_unless_separated

TOLERANCE = 1e-5  # Of the last step, which is taken.
LEAST_VARIANCE = 0.6  # Of what proportional odds imply. An estimate that is smaller is taken for an accident.


def fit_cut(ordinal: OrdinalLikelihood, beta: Floats, cut: int) -> Floats | None:
    """The logit of being above one cut, with slopes of its own, if it has an estimate. `beta` is the ordinal fit."""
    start, likelihood = ordinal.equation(beta, cut), ordinal.logit_at(cut)
    found = fit_unless_separated(likelihood, start, tolerance=TOLERANCE, find_directions=False)
    return found.beta if isinstance(found, Optimum) and found.converged else None


@dataclass(frozen=True)
class CutLogits:
    """Coefficients for each of some cuts, in rising order, and the covariance of their slopes' differences."""

    ordinal: OrdinalLikelihood
    betas: dict[int, Floats]

    def _differences(self, products: Floats) -> Floats:
        """From the covariance of the gradients to that of each later cut's slopes less the first's."""
        cuts, width = len(self.betas), self.ordinal.matrix.width
        inverses = [np.linalg.inv(self.ordinal.logit_at(cut).information(beta)) for cut, beta in self.betas.items()]
        bread = block_diag(*inverses).reshape(cuts, width, cuts, width).transpose(1, 0, 3, 2)
        bread = (bread[1:, 1:] - bread[1:, :1]).reshape(-1, width * cuts)
        return np.asarray(bread @ products @ bread.T)

    def expected_covariance(self, factors: Floats | None) -> Floats:
        """If the rows are independent. `factors` is the part of each row's weight that is no count."""
        matrix, mass = self.ordinal.matrix, self.ordinal.frequencies * (1.0 if factors is None else factors)
        log_odds = matrix.times_many(np.array(list(self.betas.values())))
        above, below = logistic(log_odds) * mass, logistic(-log_odds)
        return self._differences(
            equations.grams(matrix, len(above), lambda rows: equations.pair_products(above[:, rows], below[:, rows]))
        )

    def sandwich_covariance(self, factors: Floats, clusters: Ints | None) -> Floats:
        """`factors` multiply the rows' gradients."""
        residuals = np.array([self.ordinal.logit_at(cut).by_row(beta).residuals for cut, beta in self.betas.items()])
        return self._differences(equations.score_products(self.ordinal.matrix, residuals * factors, clusters))


@dataclass(frozen=True)
class SlopeDifferences:
    """Each later cut's slopes less the first's, of shape (slopes, cuts - 1); and their covariance, of that twice."""

    estimates: Floats
    covariance: Floats

    @classmethod
    def of(cls, logits: CutLogits, estimated: Floats, implied: Floats) -> "SlopeDifferences":
        """With the `estimated` covariance, except along directions where it is far below the `implied` one.

        A rare level with no row between two cuts gives a difference whose estimated variance is about zero, or less.
        Brant's statistic as it stands then rejects most tables whose odds are proportional.
        """
        ratios, directions = eigh(estimated, implied)
        back = implied @ directions
        covariance = (back * np.where(ratios < LEAST_VARIANCE, 1.0, ratios)) @ back.T
        slopes = np.column_stack(list(logits.betas.values()))[1:]
        estimates = slopes[:, 1:] - slopes[:, :1]
        return cls(estimates, covariance.reshape(estimates.shape * 2))

    def mapped(self, mapping: Floats) -> "SlopeDifferences":
        used = np.flatnonzero(mapping.any(axis=0))
        mapping, covariance = mapping[:, used], self.covariance[used][:, :, used]
        covariance = np.einsum("ia,ajbk,lb->ijlk", mapping, covariance, mapping, optimize=True)
        return SlopeDifferences(mapping @ self.estimates[used], covariance)

    def statistic(self) -> float:
        """Wald's, for differences of zero."""
        differences = self.estimates.ravel()
        return float(differences @ np.linalg.solve(self.covariance.reshape(len(differences), -1), differences))

    def clear_departure(self, spread: Floats, errors: float) -> float:
        """How far two cuts disagree on what these columns add to a row's log-odds, as a deviation over the rows.

        It is the most for any two that lie so many standard `errors` apart. `spread` is the columns' covariance.
        """

        def between_cuts(products: Floats) -> Floats:
            products = np.pad(products, (1, 0))  # The first cut differs from itself by nothing.
            return np.asarray(np.add.outer(products.diagonal(), products.diagonal()) - 2 * products)

        squares = between_cuts(self.estimates.T @ spread @ self.estimates)
        chance = between_cuts(np.einsum("ab,ajbk->jk", spread, self.covariance))
        # Chance adds to a sum of squares, and the more columns there are, the more steadily.
        bound = chance * (1 + (errors**2 - 1) / np.sqrt(len(spread)))
        return float(np.sqrt((squares - chance)[squares > bound].max(initial=0)))
