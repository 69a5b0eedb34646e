"""The fitted model of `method=gam`."""

from dataclasses import dataclass

import numpy as np

from app.fitting.data import TrainingData
from app.fitting.fitted_model import (
    FitDescription,
    FittedModel,
    MarginalEffects,
    OutOfFold,
    artifact_of,
    likelihood_statistics,
)
from app.fitting.gam.estimate import GamFit, GamProblem
from app.fitting.options import TrainOptions
from app.fitting.shapes import describe_pairs, describe_shapes, shape_inputs
from app.model.artifact import Artifact, Coefficient, Term
from app.model.scorer import Scorer
from app.numerics.arrays import Floats
from app.tables.limits import Limits

# Heights are multiples of this, so that their differences are exact and a monotone curve is so to the last bit.
GRAIN = 2.0**-32


def _artifact(data: TrainingData, options: TrainOptions, problem: GamProblem, fit: GamFit) -> Artifact:
    mass, terms = fit.bayes.posterior.weights, []
    for piece, block, heights in zip(fit.pieces, fit.bayes.posterior.design.blocks, fit.coefficients, strict=True):
        if direction := problem.direction_of(piece):  # The solver meets its constraints only to rounding.
            heights = direction * np.maximum.accumulate(direction * heights)
        estimates, means = np.round(heights / GRAIN) * GRAIN + 0.0, mass @ block.rows / mass.sum()
        coefficients = [Coefficient(position=at, estimate=estimates[at], mean=means[at]) for at in range(len(means))]
        terms.append(Term(factors=piece.term.factors, coefficients=coefficients))
    return artifact_of(data, options, "gam", Coefficient(position=0, estimate=fit.intercept), terms)


@dataclass(frozen=True)
class GamModel:
    data: TrainingData
    problem: GamProblem
    fit: GamFit
    scorer: Scorer

    def out_of_fold(self) -> OutOfFold:
        sample = self.data.fitted
        folds, log_odds = sample.outcomes.folds, np.empty(len(sample))
        assert folds is not None
        for fold in np.unique(folds):
            held = folds == fold
            log_odds[held] = self.problem.fit(np.flatnonzero(~held)).log_odds(sample.inputs.take(held))
        return OutOfFold(self.scorer.head(log_odds), [])

    def _std_errors(self) -> dict[str, Floats]:
        """Of each column's effect at the points of its shape, from the posterior covariance (Wahba's intervals)."""
        bayes, artifact = self.fit.bayes, self.scorer.artifact
        covariance, spans = bayes.posterior.covariance(bayes.curvature), bayes.posterior.design.spans
        errors = {}
        for feature in artifact.features:
            inputs = shape_inputs(artifact, feature)
            effects: list[Floats] = []
            places: list[int] = []
            for piece, term, span in zip(self.fit.pieces, artifact.terms, spans, strict=True):
                if term.columns == [feature.column]:
                    centred = piece.columns(inputs).toarray() - [coefficient.mean for coefficient in term.coefficients]
                    effects.append(centred if piece.basis is None else centred @ piece.basis)
                    places += range(span.start, span.stop)
            effect = np.concatenate(effects, axis=1)
            variances = ((effect @ covariance[np.ix_(places, places)]) * effect).sum(axis=1)
            errors[feature.column] = np.sqrt(np.maximum(variances, 0))
        return errors

    def describe(self, log_odds: Floats) -> FitDescription:
        sample = self.data.fitted
        return FitDescription(
            likelihood_statistics(sample.outcomes, log_odds),
            MarginalEffects([], []),
            collinearity=[],
            findings=[],
            shapes=describe_shapes(self.scorer, sample, self._std_errors()),
            pairs=describe_pairs(self.scorer, sample),
        )


def fit_gam(data: TrainingData, options: TrainOptions, limits: Limits) -> FittedModel:
    problem = GamProblem(data, options, limits)
    fit = problem.fit(np.arange(len(data.fitted)))
    return GamModel(data, problem, fit, Scorer(_artifact(data, options, problem, fit)))
