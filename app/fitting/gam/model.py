"""The fitted model of `method=gam`."""

from dataclasses import dataclass
from itertools import product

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
from app.fitting.gam.pieces import Piece
from app.fitting.options import TrainOptions
from app.fitting.shapes import describe_pairs, describe_shapes, shape_inputs, terms_by_column
from app.model.artifact import Artifact, Coefficient, Term
from app.model.scorer import Scorer
from app.model.terms import Inputs
from app.numerics.arrays import Floats, spans_of, sum_by
from app.numerics.threads import parallel
from app.tables.limits import Limits

# Heights are multiples of this, so that their differences are exact and a monotone curve is so to the last bit.
GRAIN = 2.0**-32


def _term(pieces: list[Piece], heights: Floats, means: Floats) -> Term:
    estimates = np.round(heights / GRAIN) * GRAIN + 0.0
    coefficients = [Coefficient(position=at, estimate=estimates[at], mean=means[at]) for at in range(len(means))]
    return Term(factors=[piece.factor for piece in pieces], coefficients=coefficients)


def _main_terms(problem: GamProblem, beta: Floats, shares: Floats) -> list[Term]:
    pieces, design, terms = problem.main_effects, problem.design, []
    means, places = design.column_sums(shares), spans_of([piece.block.size for piece in pieces], start=1)
    for piece, span, place in zip(pieces, design.spans, places, strict=True):
        heights = piece.block.expand(beta[span])
        if direction := problem.direction_of(piece):  # The solver meets its constraints only to rounding.
            heights = direction * np.maximum.accumulate(direction * heights)
        terms.append(_term([piece], heights, means[place]))
    return terms


def _pair_term(first: Piece, second: Piece, coefficients: Floats, inputs: Inputs, shares: Floats) -> Term:
    """A grid, along which the first varies fastest."""
    by_second = coefficients.reshape(second.block.width, first.block.width)
    heights, size = second.block.expand(first.block.expand(by_second.T).T).ravel(), first.block.size
    means = sum(
        sum_by(column + size * row, shares * across * down, len(heights))
        for (column, across), (row, down) in product(first.cells(inputs), second.cells(inputs))
    )
    return _term([first, second], heights, np.asarray(means))


def _artifact(data: TrainingData, options: TrainOptions, problem: GamProblem, fit: GamFit) -> Artifact:
    posterior, beta, margins = fit.bayes.posterior, fit.bayes.beta, problem.margins
    shares, spans = posterior.weights / posterior.weights.sum(), posterior.design.spans[len(problem.main_effects) :]

    def pair_term(at: int) -> Term:
        pair = fit.pairs[at]
        return _pair_term(margins[pair.first], margins[pair.second], beta[spans[at]], data.fitted.inputs, shares)

    terms = _main_terms(problem, beta, shares) + parallel(pair_term, range(len(fit.pairs)), len(shares))
    return artifact_of(data, options, "gam", Coefficient(position=0, estimate=beta[0]), terms)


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

        def score(fold: int) -> None:
            held = folds == fold
            log_odds[held] = self.problem.log_odds(self.problem.fit(np.flatnonzero(~held)))[held]

        if self.problem.has_room_for_all_cores:
            parallel(score, np.unique(folds), len(sample))
        else:
            for fold in np.unique(folds):
                score(fold)
        return OutOfFold(self.scorer.head(log_odds), [])

    def _std_errors(self) -> dict[str, Floats]:
        """Of each column's effect at the points of its shape, from the posterior covariance (Wahba's intervals)."""
        posterior, artifact = self.fit.bayes.posterior, self.scorer.artifact
        covariance = self.fit.bayes.covariance()
        errors = {}
        for column, positions in terms_by_column(artifact).items():
            inputs = shape_inputs([artifact.terms[at] for at in positions], artifact.by_column[column])
            effects: list[Floats] = []
            places: list[int] = []
            for at in positions:
                piece, term, span = self.problem.main_effects[at], artifact.terms[at], posterior.design.spans[at]
                centred = piece.columns(inputs).toarray() - [coefficient.mean for coefficient in term.coefficients]
                effects.append(centred if piece.block.basis is None else centred @ piece.block.basis)
                places += range(span.start, span.stop)
            effect = np.concatenate(effects, axis=1)
            variances = ((effect @ covariance[np.ix_(places, places)]) * effect).sum(axis=1)
            errors[column] = np.sqrt(np.maximum(variances, 0))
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
