"""The fitted models of several outcomes."""

from dataclasses import dataclass, replace
from typing import Generic

import numpy as np

from app.errors import TooLarge, quote
from app.findings import Finding, plural, warning
from app.fitting.data import TrainingData
from app.fitting.fitted_model import FitDescription, FittedOutcomes, MarginalEffects, OutOfFold, statistics_of
from app.fitting.linear.design import FLOAT_BYTES, WORKING_MATRICES, WORKING_VECTORS
from app.fitting.linear.findings import EVENTS_PER_TERM, collinear
from app.fitting.linear.inference import add_likelihood_tests, variance_inflation
from app.fitting.linear.leakage import gives_away, leaking
from app.fitting.linear.model import build_problem
from app.fitting.linear.problem import FitProblem
from app.fitting.options import TrainOptions
from app.fitting.outcomes.estimate import L, OutcomesFit, build_artifact, estimate
from app.fitting.outcomes.folds import out_of_fold
from app.fitting.outcomes.proportional_odds import brant
from app.model.outcomes_scorer import MultinomialScorer, OrdinalScorer, OutcomesScorer
from app.model.terms import TermLayout
from app.numerics.arrays import Floats, Ints, sum_by
from app.numerics.multinomial import MultinomialLikelihood
from app.numerics.ordinal import OrdinalLikelihood
from app.tables.limits import Limits

MOST_PARAMETERS = 2000
COPIES_OF_DESIGN = 5  # The design, an ordinal model's stacked rows, and a fold's copy of both.
VECTORS_PER_OUTCOME = 5


@dataclass(frozen=True)
class _OutcomesModel(Generic[L]):
    """What the two `FittedOutcomes` share."""

    fit: OutcomesFit[L]
    scorer: OutcomesScorer
    aliased: list[Finding]

    def out_of_fold(self) -> OutOfFold:
        return out_of_fold(self.fit)

    def _sizes(self) -> Floats:
        """The number of rows of each of the target's outcomes."""
        outcomes = self.fit.problem.outcomes
        assert outcomes.codes is not None
        return sum_by(outcomes.codes, outcomes.counts, self.fit.likelihood.count)

    def _few_events(self, subject: str, rows: float) -> list[Finding]:
        terms = self.fit.problem.design.slopes
        if rows >= EVENTS_PER_TERM * terms:
            return []
        message = (
            f"{subject} has {plural(rows, 'row')} for {plural(terms, 'term')}, under {EVENTS_PER_TERM} a term, so the "
            "estimates are unstable and too extreme. Use fewer `features`, pool levels with `min_level_count`, or "
            "merge rare outcomes."
        )
        return [warning("few_events", message, [self.fit.problem.data.target.column])]

    def _description(self, findings: list[Finding]) -> FitDescription:
        fit, problem, likelihood = self.fit, self.fit.problem, self.fit.likelihood
        statistics = statistics_of(fit.log_likelihood, likelihood.totals.tolist())
        if problem.outcomes.are_independent_and_unweighted:
            add_likelihood_tests(statistics, problem.outcomes.n, len(fit.beta), intercepts=likelihood.count - 1)
        # Each row counts by the uncertainty of its outcome, as it does in a yes/no fit.
        probabilities = likelihood.probabilities(fit.beta)
        information = likelihood.matrix.gram(likelihood.frequencies * (probabilities * (1 - probabilities)).sum(axis=0))
        inflation = variance_inflation(problem, information)
        findings = self.aliased + findings + collinear(self.scorer.artifact, inflation)
        return FitDescription(statistics, MarginalEffects([], []), inflation, findings)


class OrdinalModel(_OutcomesModel[OrdinalLikelihood]):
    def _leakage(self, cuts: list[int]) -> list[Finding]:
        """Shared slopes stay finite even where a column gives away which side of a cut each row is on."""
        data, columns = self.fit.problem.data, []
        for cut in cuts:
            outcomes = data.fitted.outcomes.against_the_rest(range(cut + 1))
            at_cut = replace(data, fitted=replace(data.fitted, outcomes=outcomes))
            columns += [feature.column for feature in data.features if gives_away(feature, at_cut)]
        return leaking(list(dict.fromkeys(columns)), "all or nearly all rows, as far as one cutpoint goes")

    def describe(self) -> FitDescription:
        test, findings, separated_cuts = brant(self.fit)
        sizes = self._sizes()
        below = np.cumsum(sizes)[:-1]
        few = self._few_events(
            "The smaller side of the most even cutpoint", np.minimum(below, sizes.sum() - below).max()
        )
        return replace(self._description(findings + few + self._leakage(separated_cuts)), proportional_odds=test)


class MultinomialModel(_OutcomesModel[MultinomialLikelihood]):
    def describe(self) -> FitDescription:
        sizes = self._sizes()
        rarest = self.fit.problem.data.target.outcomes[int(sizes.argmin())]
        return self._description(self._few_events(f"The rarest outcome, {quote(rarest)},", sizes.min()))


def _build_problem(
    data: TrainingData, options: TrainOptions, limits: Limits, sets_of_slopes: int
) -> tuple[FitProblem, list[Finding]]:
    """Unless it is too large."""
    features, count = {feature.column: feature for feature in data.features}, len(data.target.outcomes)
    slopes = sum(TermLayout(term, features).width for term in data.terms)
    parameters = count - 1 + slopes * sets_of_slopes
    if parameters > MOST_PARAMETERS:
        raise TooLarge(
            f"{count} outcomes and {plural(slopes, 'term')} make {parameters:,} coefficients; the limit is "
            f"{MOST_PARAMETERS:,}. Use fewer `features`, pool levels with `min_level_count`, or merge outcomes."
        )
    problem, aliased = build_problem(data, options, limits)
    matrix = problem.design.matrix
    vectors = COPIES_OF_DESIGN * (len(matrix.dense) + len(matrix.coded)) + VECTORS_PER_OUTCOME * count + WORKING_VECTORS
    limits.check_memory(FLOAT_BYTES * (matrix.height * vectors + WORKING_MATRICES * parameters**2))
    return problem, aliased


def _estimate(problem: FitProblem, kind: type[L], positions: Ints) -> OutcomesFit[L]:
    """`positions` are those of the target's outcomes, in the order that the likelihood is to have them."""
    codes = np.argsort(positions)[problem.outcomes.codes]
    return estimate(problem, kind(problem.design.matrix, codes, len(positions), problem.outcomes.mass), positions)


def fit_ordinal(data: TrainingData, options: TrainOptions, limits: Limits) -> FittedOutcomes:
    problem, aliased = _build_problem(data, options, limits, sets_of_slopes=1)
    fit = _estimate(problem, OrdinalLikelihood, np.arange(len(data.target.outcomes)))
    return OrdinalModel(fit, OrdinalScorer(build_artifact(fit)), aliased)


def fit_multinomial(data: TrainingData, options: TrainOptions, limits: Limits) -> FittedOutcomes:
    names = data.target.outcomes
    problem, aliased = _build_problem(data, options, limits, sets_of_slopes=len(names) - 1)
    baseline_first = np.argsort([name != data.baseline for name in names], kind="stable")
    fit = _estimate(problem, MultinomialLikelihood, baseline_first)
    return MultinomialModel(fit, MultinomialScorer(build_artifact(fit)), aliased)
