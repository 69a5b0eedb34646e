"""What training asks of a method, whatever the method does inside."""

import math
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import NamedTuple, Protocol

from app.evaluation.outcomes import Outcomes
from app.evaluation.thresholds import DEFAULT_THRESHOLD
from app.findings import Finding
from app.fitting.data import TrainingData
from app.fitting.options import TrainOptions
from app.fitting.schemas import (
    ClusterSpread,
    Collinearity,
    FitStatistics,
    MarginalEffect,
    PairShape,
    ProportionalOdds,
    Scorecard,
    Shape,
)
from app.model.artifact import Artifact, Coefficient, FitMethodName, Term
from app.model.outcomes_scorer import OutcomesScorer
from app.model.random_intercept import RandomIntercept
from app.model.scorer import Scorer
from app.numerics.arrays import Floats
from app.numerics.likelihood import row_fit
from app.tables.limits import Limits


class OutOfFold(NamedTuple):
    """Each fitted row's probability from a fit that left out its fold, and findings on those fits."""

    probabilities: Floats  # With several outcomes: (outcomes, rows).
    findings: list[Finding]


class MarginalEffects(NamedTuple):
    """The table of marginal effects, and findings on how it was computed."""

    table: list[MarginalEffect]
    findings: list[Finding]


@dataclass(frozen=True)
class FitDescription:
    """What only the method can say of its fit. A list is empty if the method has no such statistic."""

    statistics: FitStatistics
    marginal_effects: MarginalEffects
    collinearity: list[Collinearity]
    findings: list[Finding]
    shapes: list[Shape] | None = None
    pairs: list[PairShape] | None = None
    scorecard: Scorecard | None = None
    random_intercept: ClusterSpread | None = None
    proportional_odds: ProportionalOdds | None = None


class FittedModel(Protocol):
    """A model fitted to `TrainingData.fitted`. `out_of_fold` and `describe` may run at once, on two threads."""

    @property
    def scorer(self) -> Scorer:
        """The scorer of its artifact."""

    def out_of_fold(self) -> OutOfFold:
        """Repeats, without each fold in turn, every step that saw the outcome. Called only if the rows have folds."""

    def describe(self, log_odds: Floats) -> FitDescription:
        """`log_odds` are the scorer's, for the fitted rows."""


class FittedOutcomes(Protocol):
    """The same for several outcomes."""

    @property
    def scorer(self) -> OutcomesScorer:
        """The scorer of its artifact."""

    def out_of_fold(self) -> OutOfFold:
        """Called only if the rows have folds."""

    def describe(self) -> FitDescription: ...


def artifact_of(
    data: TrainingData,
    options: TrainOptions,
    method: FitMethodName,
    intercept: Coefficient,
    terms: list[Term],
    covariance: list[list[float]] | None = None,
    random_intercept: RandomIntercept | None = None,
) -> Artifact:
    """With the features that its terms use. Its threshold is set once its scores are known."""
    in_use = {column for term in terms for column in term.columns}
    return Artifact(
        format=1,
        method=method,
        target=data.target,
        baseline=data.baseline,
        threshold=DEFAULT_THRESHOLD,
        confidence=options.confidence,
        missing_values=data.missing_codes.everywhere,
        missing_values_by_column=data.missing_codes.by_column,
        grouping=data.grouping,
        points=options.point_scale,
        features=[feature for feature in data.features if feature.column in in_use],
        intercept=intercept,
        terms=terms,
        random_intercept=random_intercept,
        covariance=covariance,
    )


def likelihood_statistics(outcomes: Outcomes, log_odds: Floats) -> FitStatistics:
    """Those that any fit has. AIC, BIC and the test need a count of parameters, which a shrunken fit lacks."""
    fit = row_fit(log_odds.copy(), outcomes.signs, outcomes.mass)
    return statistics_of(fit.log_likelihood, list(outcomes.mass_by_outcome()))


def statistics_of(value: float, totals: list[float]) -> FitStatistics:
    """From a log-likelihood, and the weight of each outcome."""
    return statistics_against(value, sum(part * math.log(part / sum(totals)) for part in totals if part > 0))


def statistics_against(value: float, null: float) -> FitStatistics:
    """From the log-likelihoods of a fit and of its null model."""
    return FitStatistics(
        log_likelihood=value,
        null_log_likelihood=null,
        deviance=-2 * value,
        null_deviance=-2 * null,
        aic=None,
        bic=None,
        pseudo_r2=1 - value / null if null else 0.0,
        llr_p_value=None,
    )


def fit_model(data: TrainingData, options: TrainOptions, limits: Limits) -> FittedModel:
    """Fit by the yes/no method that the options name."""
    model: FittedModel = resolve_name(options.fit_method.fitter)(data, options, limits)
    return model


def fit_outcomes(data: TrainingData, options: TrainOptions, limits: Limits) -> FittedOutcomes:
    """Fit by the method for several outcomes that the options name."""
    model: FittedOutcomes = resolve_name(options.fit_method.fitter)(data, options, limits)
    return model
