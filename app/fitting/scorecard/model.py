"""The fitted model of `method=scorecard`."""

from dataclasses import dataclass

import numpy as np

from app.errors import InvalidOption
from app.fitting.data import TrainingData
from app.fitting.fitted_model import (
    FitDescription,
    FittedModel,
    MarginalEffects,
    OutOfFold,
    artifact_of,
    likelihood_statistics,
)
from app.fitting.options import TrainOptions
from app.fitting.scorecard.card import describe_card
from app.fitting.scorecard.estimate import CardFit, CardProblem
from app.fitting.scorecard.findings import card_findings, fold_findings
from app.fitting.scorecard.points import base_log_odds, card_term, scale_fault
from app.model.artifact import Artifact, Coefficient
from app.model.scorer import Scorer
from app.numerics.arrays import Floats
from app.tables.limits import Limits


def _artifact(data: TrainingData, options: TrainOptions, fit: CardFit) -> Artifact:
    """An artifact needs a term, so if no column earns points, the first stays with none."""
    columns = [column for column in fit.columns if column.earns_points] or fit.columns[:1]
    terms = [
        card_term(fit.scale, column.prebins.factor, column.prebins.feature, column.points, column.shares)
        for column in columns
    ]
    intercept = Coefficient(position=0, estimate=base_log_odds(fit.scale, fit.base))
    return artifact_of(data, options, "scorecard", intercept, terms)


@dataclass(frozen=True)
class ScorecardModel:
    """A card, and the means to make it again from fewer rows."""

    data: TrainingData
    problem: CardProblem
    fit: CardFit
    scorer: Scorer

    def out_of_fold(self) -> OutOfFold:
        folds, log_odds, fits = self.data.fitted.outcomes.folds, np.empty(len(self.data.fitted)), []
        assert folds is not None
        for fold in np.unique(folds):
            fit, held = self.problem.fit(np.flatnonzero(folds != fold)), np.flatnonzero(folds == fold)
            log_odds[held] = fit.log_odds(held)
            fits.append(fit)
        return OutOfFold(self.scorer.head(log_odds), fold_findings(fits))

    def describe(self, log_odds: Floats) -> FitDescription:
        sample = self.data.fitted
        return FitDescription(
            likelihood_statistics(sample.outcomes, log_odds),
            MarginalEffects([], []),
            collinearity=[],
            findings=card_findings(self.fit, self.data.monotone),
            scorecard=describe_card(self.scorer, sample),
        )


def fit_scorecard(data: TrainingData, options: TrainOptions, limits: Limits) -> FittedModel:
    scale = options.point_scale
    assert scale is not None
    if fault := scale_fault(scale):
        raise InvalidOption(f"`points` cannot be used: {fault}.")
    problem = CardProblem(data, scale, limits)
    fit = problem.fit(np.arange(len(data.fitted)))
    return ScorecardModel(data, problem, fit, Scorer(_artifact(data, options, fit)))
