"""The fitted model of `method=mixed`."""

from dataclasses import dataclass

import numpy as np

from app.errors import InvalidOption, quote
from app.findings import Finding, info
from app.fitting.data import TrainingData
from app.fitting.fitted_model import FitDescription, FittedModel, OutOfFold
from app.fitting.linear.findings import collinear, few_events
from app.fitting.linear.inference import build_artifact, variance_inflation
from app.fitting.linear.model import build_problem
from app.fitting.linear.problem import Fit, FitProblem, inverse_information
from app.fitting.methods import MLE
from app.fitting.mixed.effects import averaged_effects
from app.fitting.mixed.estimate import estimate
from app.fitting.mixed.folds import out_of_fold
from app.fitting.mixed.inference import cluster_spread, fit_statistics
from app.fitting.options import TrainOptions
from app.model.artifact import Artifact
from app.model.mixed_scorer import MixedScorer
from app.model.random_intercept import RandomIntercept
from app.model.scorer import Scorer
from app.numerics.arrays import Floats
from app.numerics.random_intercept import RandomInterceptFit
from app.tables.cells import MISSING_SPELLINGS
from app.tables.levels import all_numbers
from app.tables.limits import Limits


def _holds_out_known_clusters(data: TrainingData) -> bool:
    """As `test_from` may. Their rows are then scored as they would be in use."""
    fitted, held_out = data.fitted.outcomes.clusters, None if data.held_out is None else data.held_out.outcomes.clusters
    return fitted is not None and held_out is not None and bool(np.isin(held_out, fitted).any())


def _cluster_findings(data: TrainingData, column: str, fit: RandomInterceptFit) -> list[Finding]:
    if not fit.deviation:
        message = (
            f"The values of {quote(column)} differ no more than chance and the terms explain, so their standard "
            "deviation is estimated as 0 and the coefficients are those of method=mle. Its interval says how large it "
            "could still be."
        )
        return [info("no_cluster_variance", message, [column])]
    if _holds_out_known_clusters(data):
        return []
    message = (
        f"The metrics are those for a new {quote(column)}: each row was scored without its own cluster's intercept. "
        "To judge the scores of known clusters, send later rows of theirs to /evaluate."
    )
    return [info("validated_as_new", message, [column])]


@dataclass(frozen=True)
class MixedModel:
    """A `FittedModel`."""

    problem: FitProblem
    independent: Fit  # Ignoring the clusters.
    fit: RandomInterceptFit
    fixed_terms: Fit
    fixed_artifact: Artifact  # Of an ordinary model, for a cluster whose intercept is zero.
    intercept: RandomIntercept
    scorer: Scorer
    findings: list[Finding]  # On the design.

    def out_of_fold(self) -> OutOfFold:
        return out_of_fold(self.problem, self.intercept.column, self.independent, self.fit)

    def describe(self, log_odds: Floats) -> FitDescription:
        problem, fit, artifact = self.problem, self.fit, self.fixed_artifact
        inflation = variance_inflation(problem, self.fixed_terms.information)
        findings = self.findings + few_events(artifact, problem.outcomes) + collinear(artifact, inflation)
        return FitDescription(
            fit_statistics(problem.outcomes, fit),
            averaged_effects(problem, artifact, fit),
            inflation,
            findings + _cluster_findings(problem.data, self.intercept.column, fit),
            random_intercept=cluster_spread(self.intercept, fit, problem.options.confidence),
        )


def _fixed_terms(independent: Fit, fit: RandomInterceptFit) -> Fit:
    """With the information that is left for them once the deviation is estimated too."""
    information = independent.information
    if fit.information is not None:
        shared = fit.information[-1, :-1]
        information = fit.information[:-1, :-1] - np.outer(shared, shared) / fit.information[-1, -1]
    return Fit(MLE, fit.beta, information, optimum=fit.beta, covariance=inverse_information(information))


def _random_intercept(data: TrainingData, column: str, fit: RandomInterceptFit) -> RandomIntercept:
    assert data.fitted.outcomes.clusters is not None
    codes = np.flatnonzero(np.bincount(data.fitted.outcomes.clusters))
    return RandomIntercept(
        column=column,
        std_deviation=fit.deviation,
        clusters=len(codes),
        ids=[data.cluster_names[code] for code in codes.tolist()],
        modes=(fit.likelihood.conditional_modes(fit.parameters)[codes] + 0.0).tolist(),
    )


def _check_every_cluster_is_named(data: TrainingData, column: str) -> None:
    """Among numbers NA is a missing value. Its rows would share an intercept, and pass it on to later ones."""
    keys = [name.casefold() for name in data.cluster_names]
    missing = [name for name, key in zip(data.cluster_names, keys, strict=True) if key in MISSING_SPELLINGS]
    if missing and all_numbers(keys):
        raise InvalidOption(
            f"{quote(column)} has {quote(missing[0])} among its numbers, which marks a missing value and is no "
            "cluster. Every row needs its cluster: fill those in, or leave their rows out."
        )


def fit_mixed(data: TrainingData, options: TrainOptions, limits: Limits) -> FittedModel:
    """Build the design, estimate, and write the artifact."""
    assert options.cluster is not None
    _check_every_cluster_is_named(data, options.cluster)
    problem, aliased = build_problem(data, options, limits)
    independent, fit = estimate(problem, options.cluster, limits)
    fixed_terms, intercept = _fixed_terms(independent, fit), _random_intercept(data, options.cluster, fit)
    fixed_artifact = build_artifact(problem, fixed_terms)
    scorer = MixedScorer(fixed_artifact.model_copy(update={"method": "mixed", "random_intercept": intercept}))
    return MixedModel(problem, independent, fit, fixed_terms, fixed_artifact, intercept, scorer, aliased)
