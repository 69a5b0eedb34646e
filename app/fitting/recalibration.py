"""Recalibrating a model of any method: its coefficients are moved along one line, and nothing else is refitted."""

from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from app.errors import InvalidOption, NotConverged, Separated
from app.fitting.calibration_line import Line, fit_intercept, fit_line, slope_p_value, speaks_against_slope
from app.fitting.data import Sample
from app.fitting.gam.model import GRAIN
from app.fitting.prevalence import prior_shift
from app.fitting.schemas import RecalibrationMethod
from app.fitting.scorecard.card import card_fault
from app.fitting.scorecard.points import (
    base_log_odds,
    calibrated_base,
    card_term,
    point_unit,
    whole_point_shift,
    whole_points,
)
from app.model.artifact import Artifact, Coefficient, Term
from app.model.scorer import Scorer
from app.numerics.arrays import Floats, Rows
from app.numerics.threads import parallel


class Recalibrated(NamedTuple):
    """The new model, and how it came from the old."""

    scorer: Scorer
    line: Line
    moves_slope: bool
    slope_p_value: float | None


def _scaled(term: Term, slope: float) -> Term:
    """Heights go back onto their grain, so that a monotone curve stays so to the last bit."""
    estimates = slope * np.array([coefficient.estimate for coefficient in term.coefficients])
    if term.is_looked_up and slope != 1:
        estimates = np.round(estimates / GRAIN) * GRAIN + 0.0
    coefficients = [
        Coefficient(position=old.position, estimate=estimate, mean=old.mean)
        for old, estimate in zip(term.coefficients, estimates.tolist(), strict=True)
    ]
    return Term(factors=term.factors, coefficients=coefficients)


def _with_coefficients(artifact: Artifact, intercept: float, terms: list[Term]) -> Scorer:
    """The covariance goes, since it is of the old estimates, and so do the bins of the old scores."""
    moved = Coefficient(position=0, estimate=intercept, mean=artifact.intercept.mean)
    return Scorer(
        artifact.model_copy(update={"intercept": moved, "terms": terms, "covariance": None, "reference": None})
    )


def _card_terms(parent: Scorer, slope: float) -> list[Term]:
    artifact, scale, terms = parent.artifact, parent.artifact.points, []
    assert scale is not None
    for term, scored in zip(artifact.terms, parent.terms, strict=True):
        (factor,) = term.factors
        shares = np.zeros(len(scored.estimates))
        shares[scored.kept] = [coefficient.mean for coefficient in term.coefficients]
        points = whole_points(scale, slope * scored.estimates, shares)
        terms.append(card_term(scale, factor, artifact.by_column[factor.column], points, shares))
    return terms


def _card(parent: Scorer, slope: float, sample: Sample, rows: Rows, prior: float) -> Scorer:
    """The points are scaled and rounded. The base is then fitted to `rows`, so that it takes up the rounding."""
    artifact, scale = parent.artifact, parent.artifact.points
    assert scale is not None
    terms = artifact.terms if slope == 1 else _card_terms(parent, slope)
    totals = _with_coefficients(artifact, 0.0, terms).log_odds(sample.inputs)[rows] / point_unit(scale)
    base = calibrated_base(scale, np.rint(totals).astype(np.int64), sample.outcomes.take(rows))
    card = _with_coefficients(artifact, base_log_odds(scale, base) + whole_point_shift(scale, prior), terms)
    if fault := card_fault(card):
        raise InvalidOption(f"A slope of {slope:.3g} leaves no scorecard: {fault}. Use method=intercept.")
    return card


@dataclass(frozen=True)
class Recalibrator:
    """A model, rows with outcomes, and its log-odds for them."""

    parent: Scorer
    sample: Sample
    log_odds: Floats
    method: RecalibrationMethod
    prevalence: float | None

    def _fit(self, rows: Rows, method: RecalibrationMethod) -> Recalibrated:
        artifact, log_odds = self.parent.artifact, self.log_odds[rows]
        outcomes = self.sample.outcomes.take(rows)
        line = fit_intercept(log_odds, outcomes)
        p_value = slope_p_value(log_odds, outcomes, line)
        moves_slope = method == "slope" or (method == "auto" and speaks_against_slope(p_value))
        if moves_slope:
            line = fit_line(log_odds, outcomes)
        prior = 0.0 if self.prevalence is None else prior_shift(self.sample, self.prevalence)
        line = Line(line.intercept + prior, line.slope)
        if not artifact.is_card:
            intercept = line.intercept + line.slope * artifact.intercept.estimate
            scorer = _with_coefficients(artifact, intercept, [_scaled(term, line.slope) for term in artifact.terms])
        else:
            scorer = _card(self.parent, line.slope, self.sample, rows, prior)
            if not moves_slope:  # Only the base moved, so the line can be told exactly.
                line = Line(scorer.artifact.intercept.estimate - artifact.intercept.estimate)
        return Recalibrated(scorer, line, moves_slope, p_value)

    def fit(self) -> Recalibrated:
        return self._fit(slice(None), self.method)

    def _fit_fold(self, rows: Rows) -> Scorer:
        """A fold whose rows give no slope keeps that of 1."""
        with suppress(InvalidOption, Separated, NotConverged):
            return self._fit(rows, self.method).scorer
        return self._fit(rows, "intercept").scorer

    def out_of_fold(self) -> Floats:
        """Each row's probability when the choice of `auto`, the line and any rounding are made without its fold."""
        folds, probabilities = self.sample.outcomes.folds, np.empty(len(self.sample))
        assert folds is not None

        def score_fold(fold: int) -> None:
            scorer, held = self._fit_fold(np.flatnonzero(folds != fold)), np.flatnonzero(folds == fold)
            probabilities[held] = scorer.head(scorer.log_odds(self.sample.inputs.take(held)))

        parallel(score_fold, np.unique(folds).tolist(), len(self.sample))
        return probabilities
