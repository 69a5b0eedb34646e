"""Screening every pair of features for an interaction, by a score test on the residuals of the main effects.

The evidence is the log Bayes factor of adding the pair, with its columns taken to be uncorrelated. Among correlated
features, one strong interaction lends a little evidence to many other pairs. So a faint pair must also show in the
residuals that the stronger ones leave.
"""

from typing import NamedTuple

import numpy as np

from app.numerics.arrays import TINY, Floats, spans_of, totals
from app.numerics.block_design import Product, Singles, even_runs
from app.numerics.empirical_bayes import BayesFit
from app.numerics.likelihood import RowFit
from app.numerics.threads import parallel

VARIANCES_TRIED = (0.001, 0.004, 0.016, 0.064, 0.25)
LEAST_EVIDENCE = 1.0  # Beyond the log of the number of pairs.
FAINT = 0.1  # Of the strongest pair's evidence. A pair with less may have borrowed all of it.
LEAST_LEFT = 1.0  # Of a faint pair's evidence, once the stronger ones are taken out.
ALIKE = 0.25  # The squared correlation of two pairs from which the test of one cannot see what it adds to the other.


class Pair(NamedTuple):
    """Two margins, by their positions."""

    first: int
    second: int
    variance: float  # The prior variance under which the residuals are likeliest.
    evidence: float


def _evidence(scores: Floats, information: Floats, variance: float) -> Floats:
    """Of each of some columns."""
    return (scores**2 * variance / (1 + variance * information) - np.log1p(variance * information)) / 2


def _scores_and_information(margins: list[Singles], fit: RowFit) -> tuple[Floats, Floats]:
    """Of the product of any two of the margins' columns."""
    residuals, roots = fit.residuals.astype(np.float32), np.sqrt(fit.variances).astype(np.float32)

    def of_run(rows: slice) -> tuple[Floats, Floats]:
        columns = np.concatenate([margin[:, rows] for margin in margins])
        squares = columns**2 * roots[rows]
        return np.dot(columns * residuals[rows], columns.T), np.dot(squares, squares.T)

    scores, information = totals(parallel(of_run, even_runs(len(roots)), len(roots)))
    return scores, information


class _Residuals:
    """What is left of each row's residual, as pairs are taken."""

    def __init__(self, main: BayesFit, fit: RowFit) -> None:
        self.left, self._variances = fit.residuals, fit.variances
        self._posterior, self._solve = main.posterior, main.posterior.solver(main.information)

    def take_out(self, product: Product, coefficients: Floats, variance: float) -> None:
        """The best multiple of this effect, once the main effects have made way for it."""
        design, effect = self._posterior.design, product.times(coefficients)
        displaced = self._solve(design.sums(effect * self._variances))
        own = effect - design.times(displaced)
        prior = displaced @ self._posterior.pull(displaced) + coefficients @ coefficients / variance
        multiple = self.left @ effect / (self._variances @ own**2 + prior)
        self.left = self.left - multiple * own * self._variances


def _candidates(scores: Floats, information: Floats, starts: list[int]) -> list[Pair]:
    """Strongest first, the pairs with more evidence than the best of so many would have by chance."""
    firsts, seconds = np.triu_indices(len(starts), 1)
    by_variance = []
    for variance in VARIANCES_TRIED:
        cells = _evidence(scores, information, variance)
        by_variance.append(np.add.reduceat(np.add.reduceat(cells, starts, axis=0), starts, axis=1)[firsts, seconds])
    evidence, likeliest = np.max(by_variance, axis=0), np.argmax(by_variance, axis=0)
    pairs = [
        Pair(int(firsts[at]), int(seconds[at]), VARIANCES_TRIED[likeliest[at]], float(evidence[at]))
        for at in np.flatnonzero(evidence > LEAST_EVIDENCE + np.log(len(evidence)))
    ]
    return sorted(pairs, key=lambda pair: -pair.evidence)


def _likeness(margins: list[Singles]) -> Floats:
    """The squared correlations of the features, by the smoothest function of each."""
    smoothest = np.array([margin[:1].sum(axis=0) for margin in margins])
    products = np.dot(smoothest, smoothest.T).astype(np.float64)
    return np.asarray(products**2 / np.maximum(np.outer(products.diagonal(), products.diagonal()), TINY))


def _may_be_borrowed(pair: Pair, taken: list[Pair], likeness: Floats) -> bool:
    def overlap(other: Pair) -> float:
        first, second = likeness[pair.first], likeness[pair.second]
        return float(max(first[other.first] * second[other.second], first[other.second] * second[other.first]))

    return bool(taken) and pair.evidence < FAINT * taken[0].evidence and max(map(overlap, taken)) < ALIKE


def screen_pairs(margins: list[Singles], main: BayesFit, most: int) -> list[Pair]:
    """`margins` holds the functions of each feature in the rows of the fit."""
    fit, spans = main.posterior.fit_at(main.beta), spans_of([len(margin) for margin in margins])
    scores, information = _scores_and_information(margins, fit)
    pairs: list[Pair] = []
    residuals, likeness = _Residuals(main, fit), _likeness(margins)
    for pair in _candidates(scores, information, [span.start for span in spans]):
        product = Product(margins[pair.first], margins[pair.second])
        left, own_information = product.sums(residuals.left), information[spans[pair.second], spans[pair.first]].ravel()
        evidence_left = max(_evidence(left, own_information, variance).sum() for variance in VARIANCES_TRIED)
        if evidence_left < LEAST_LEFT and _may_be_borrowed(pair, pairs, likeness):
            continue
        pairs.append(pair)
        if len(pairs) == most:
            break
        residuals.take_out(product, left / (own_information + 1 / pair.variance), pair.variance)
    return pairs
