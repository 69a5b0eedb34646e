"""Columns that give the outcome away: they separate it, and not merely because the table is short or wide."""

import math

import numpy as np
from scipy.special import gammaln, logsumexp

from app.errors import listing
from app.evaluation.scores import Scores
from app.findings import Finding, warning
from app.fitting.data import TrainingData
from app.fitting.methods import ROWS_PER_TERM, Fit, FitProblem, rarer_rows
from app.model.artifact import Feature
from app.model.terms import Inputs
from app.numerics.arrays import Bools, Floats
from app.numerics.separation import in_pure_levels, split_by

CHANCE = 0.01  # Separation is suspect if outcomes shuffled at random would be separated less often than this.
GIVEN_AWAY = 0.95  # The share of the rows that one column must predict perfectly.
GLANCE = 2000  # Rows. A column that predicts under half of these is cleared without a look at the rest.


def _log_choose(total: float, chosen: Floats | float) -> Floats:
    return np.asarray(gammaln(total + 1) - gammaln(chosen + 1) - gammaln(total - chosen + 1))


def _is_beyond_chance(labels: Scores, log_patterns: float) -> bool:
    """Whether a model that can fit only so many patterns of outcomes would rarely fit a shuffled one."""
    return bool(log_patterns - _log_choose(labels.n, labels.positives) < math.log(CHANCE))


def _log_linear_patterns(rows: int, slopes: int) -> float:
    """The log of the most patterns of outcomes that so many slopes and an intercept can separate (Cover 1965)."""
    return float(math.log(2) + logsumexp(_log_choose(rows - 1, np.arange(min(slopes + 1.0, rows)))))


def _predicted_rows(feature: Feature, inputs: Inputs, outcome: Bools) -> Bools:
    """The rows that this column alone predicts perfectly: by its levels, by a cut, or by being missing."""
    values = inputs.values[feature.column]
    if feature.levels:
        return in_pure_levels(values, outcome, ~outcome)
    if feature.column not in inputs.absent:
        return split_by(values, outcome, ~outcome)
    missing = inputs.absent[feature.column] > 0
    by_absence = in_pure_levels(missing.astype(np.intp), outcome, ~outcome)
    return by_absence | split_by(values, outcome & ~missing, ~outcome & ~missing)


def _gives_away(feature: Feature, data: TrainingData) -> bool:
    inputs, labels = data.fitted.inputs, data.fitted.labels
    own = Inputs(
        {feature.column: inputs.values[feature.column]},
        {column: absent for column, absent in inputs.absent.items() if column == feature.column},
    )
    glance = slice(None, None, max(1, len(labels) // GLANCE))
    seen = labels.outcome[glance]
    if labels.counts is None and 0 < seen.mean() < 1 and _predicted_rows(feature, own.take(glance), seen).mean() < 0.5:
        return False
    predicted = labels.take(np.flatnonzero(_predicted_rows(feature, own, labels.outcome)))
    if predicted.n < GIVEN_AWAY * labels.n or rarer_rows(predicted) < 0.5 * rarer_rows(labels):
        return False
    log_patterns = len(feature.levels) * math.log(2) if feature.levels else _log_linear_patterns(predicted.n, 1)
    return _is_beyond_chance(predicted, log_patterns + math.log(len(data.features)))


def _revealing_combination(problem: FitProblem, fit: Fit) -> list[str]:
    """The columns that together separate every row, if they are few for the rows."""
    if fit.separation is None or not fit.separation.complete:
        return []
    labels, separating = problem.labels, problem.design.touched_by(fit.separation.directions)
    count = int(separating.sum())
    log_patterns = _log_linear_patterns(labels.n, count) + float(_log_choose(problem.design.slopes, count))
    if rarer_rows(labels) < ROWS_PER_TERM * count or not _is_beyond_chance(labels, log_patterns):
        return []
    return problem.columns_of(separating)


def leakage(data: TrainingData, problem: FitProblem, fit: Fit) -> list[Finding]:
    if fit.separation is None and fit.c is None:  # An unpenalised fit has shown that nothing separates.
        return []
    alone = [feature.column for feature in data.features if _gives_away(feature, data)]
    columns = alone or _revealing_combination(problem, fit)
    if not columns:
        return []
    message = (
        f"The outcome can be read off {listing(columns)} in {'all or nearly all rows' if alone else 'every row'}. If "
        "that is known only after the outcome, the model will fail in use: leave it out of `features`."
    )
    return [warning("possible_leakage", message, columns)]
