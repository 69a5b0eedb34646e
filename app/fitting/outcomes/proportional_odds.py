"""Whether the slopes of an ordinal model hold at every cutpoint: Brant's test, and the finding that it backs."""

from operator import itemgetter
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from app.errors import listing
from app.findings import Finding, warning
from app.fitting.linear.design import Design
from app.fitting.outcomes.estimate import OutcomesFit, sandwich_factors
from app.fitting.schemas import BrantTerm, ProportionalOdds
from app.model.artifact import Term
from app.numerics.arrays import Floats, Ints, sum_by
from app.numerics.brant import CutLogits, SlopeDifferences, fit_cut
from app.numerics.ordinal import OrdinalLikelihood

MOST_CUTS = 10  # Neighbours among more say much the same, and cost the test its power.
MOST_COEFFICIENTS = 1000  # Of all the cuts together.
LEAST_ROWS = 5  # On each side of a cut.
SANDWICH_UNITS_PER_SLOPE = 10  # Rows or clusters on each side of a cut; with fewer, a sandwich is far too narrow.
SANDWICH_UNITS_PER_DEGREE = 3
SIGNIFICANCE = 0.001  # Shared among the terms.
CLEAR_ERRORS = 3
LARGE_DEPARTURE = 0.25  # In log-odds. For two levels of equal size, one cut's odds ratio is then 1.65 times another's.


class Brant(NamedTuple):
    """The test, if the rows allow one, and what came of it."""

    test: ProportionalOdds | None
    findings: list[Finding]
    separated_cuts: list[int]


def _units(fit: OutcomesFit[OrdinalLikelihood], rows: Ints) -> float:
    """Kish's effective number of independent rows or clusters among these."""
    outcomes, mass = fit.problem.outcomes, fit.likelihood.frequencies[rows]
    if outcomes.inseparable is not None:
        squares = np.square(sum_by(outcomes.inseparable[rows], mass)).sum()
    else:
        squares = mass.sum() if outcomes.weights is None else mass @ outcomes.weights[rows]
    return float(mass.sum() ** 2 / squares)


def _needs_sandwich(fit: OutcomesFit[OrdinalLikelihood]) -> bool:
    return fit.problem.outcomes.weights is not None or fit.problem.outcomes.inseparable is not None


def _cuts_to_fit(fit: OutcomesFit[OrdinalLikelihood]) -> list[int]:
    """Those with enough rows on each side; and of too many, some that are evenly spread."""
    codes, slopes, totals = fit.likelihood.codes, fit.problem.design.slopes, fit.likelihood.totals
    most = min(MOST_CUTS, MOST_COEFFICIENTS // (slopes + 1))
    cuts = [
        cut for cut in range(len(totals) - 1) if min(totals[: cut + 1].sum(), totals[cut + 1 :].sum()) >= LEAST_ROWS
    ]
    if _needs_sandwich(fit):
        most = min(most, 1 + int(_units(fit, np.arange(len(codes))) / (SANDWICH_UNITS_PER_DEGREE * slopes)))
        cuts = [
            cut
            for cut in cuts
            if min(_units(fit, np.flatnonzero(side)) for side in (codes <= cut, codes > cut))
            >= SANDWICH_UNITS_PER_SLOPE * slopes
        ]
    return cuts if len(cuts) <= most else [cuts[at] for at in np.linspace(0, len(cuts) - 1, most).round().astype(int)]


def _differences(fit: OutcomesFit[OrdinalLikelihood], own: CutLogits) -> SlopeDifferences:
    outcomes = fit.problem.outcomes
    proportional = CutLogits(fit.likelihood, {cut: fit.likelihood.equation(fit.beta, cut) for cut in own.betas})
    if _needs_sandwich(fit):
        estimated = own.sandwich_covariance(sandwich_factors(outcomes, outcomes.inseparable), outcomes.inseparable)
    else:
        estimated = own.expected_covariance(None)
    return SlopeDifferences.of(own, estimated, proportional.expected_covariance(outcomes.weights))


def _spread(design: Design, mass: Floats) -> Floats:
    """The covariance of the columns, in the order of the coefficient table, without the intercept."""
    moments = design.centred_sums(design.centred_sums(design.matrix.gram(mass / mass.sum())).T)
    return moments[1:, 1:] - np.outer(moments[0, 1:], moments[0, 1:])


def _finding(departing: list[Term]) -> Finding:
    message = (
        f"The effect of {listing(term.name for term in departing)} differs from one cutpoint to another (Brant's test, "
        f"p < {SIGNIFICANCE}), so one odds ratio is only an average and the probabilities of some outcomes are off. "
        "Use method=multinomial, and compare the two."
    )
    return warning("non_proportional_odds", message, (column for term in departing for column in term.columns))


def _test(fit: OutcomesFit[OrdinalLikelihood], differences: SlopeDifferences) -> tuple[ProportionalOdds, list[Finding]]:
    design, rows, departing = fit.problem.design, [], []
    owners, spread = design.term[design.order][1:], _spread(design, fit.likelihood.frequencies)
    present = np.unique(owners).tolist()
    for at in present:
        term, columns = fit.problem.data.terms[at], np.flatnonzero(owners == at)
        own = differences.mapped(design.to_centred[1 + columns, 1:])
        statistic, df = own.statistic(), own.estimates.size
        rows.append(BrantTerm(term=term.name, statistic=statistic, df=df, p_value=float(chdtrc(df, statistic))))
        size = own.clear_departure(spread[np.ix_(columns, columns)], CLEAR_ERRORS)
        if size > LARGE_DEPARTURE and rows[-1].p_value < SIGNIFICANCE / len(present):
            departing.append((size, term))
    statistic, df = differences.statistic(), differences.estimates.size
    test = ProportionalOdds(statistic=statistic, df=df, p_value=float(chdtrc(df, statistic)), terms=rows)
    if not departing:
        return test, []
    return test, [_finding([term for _, term in sorted(departing, key=itemgetter(0), reverse=True)])]


def brant(fit: OutcomesFit[OrdinalLikelihood]) -> Brant:
    """A cut whose own logit is separated is left out, and the test needs two."""
    found = {cut: fit_cut(fit.likelihood, fit.beta, cut) for cut in _cuts_to_fit(fit)}
    own = CutLogits(fit.likelihood, {cut: beta for cut, beta in found.items() if beta is not None})
    separated = [cut for cut in found if cut not in own.betas]
    if len(own.betas) < 2:
        return Brant(None, [], separated)
    try:
        return Brant(*_test(fit, _differences(fit, own)), separated)
    except np.linalg.LinAlgError:  # Two cuts all but coincide, or one is all but separated.
        return Brant(None, [], separated)
