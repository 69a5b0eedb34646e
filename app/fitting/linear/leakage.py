"""Columns that give the outcome away: they separate it, and not merely because the table is short or wide."""

import math

import numpy as np
from scipy.special import gammaln, logsumexp

from app.errors import listing
from app.evaluation.outcomes import Outcomes
from app.findings import Finding, warning
from app.fitting.data import TrainingData
from app.fitting.linear.auto import ROWS_PER_TERM
from app.fitting.linear.problem import Fit, FitProblem
from app.model.artifact import Feature
from app.model.terms import Inputs
from app.numerics.arrays import Bools, Floats, evenly_spaced
from app.numerics.separation import in_pure_levels, split_by

CHANCE = 0.01  # Separation is suspect if outcomes shuffled at random would be separated less often than this.
GIVEN_AWAY = 0.95  # The share of the rows that one column must predict perfectly.
GIVEN_AWAY_OF_RARER = 0.5  # And the share of the rarer outcome's rows.
GLANCE_ROWS = 2000
CLEARED_AT_A_GLANCE = 0.5  # A column that predicts a smaller share of those rows is not looked at further.


def _log_choose(total: float, chosen: Floats | float) -> Floats:
    return np.asarray(gammaln(total + 1) - gammaln(chosen + 1) - gammaln(total - chosen + 1))


def _is_beyond_chance(outcomes: Outcomes, log_patterns: float) -> bool:
    """Whether a model that can fit only so many patterns of outcomes would rarely fit a shuffled one."""
    return bool(log_patterns - _log_choose(outcomes.n, outcomes.positives) < math.log(CHANCE))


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


def gives_away(feature: Feature, data: TrainingData) -> bool:
    inputs, outcomes = data.fitted.inputs, data.fitted.outcomes
    own = Inputs(
        {feature.column: inputs.values[feature.column]},
        {column: absent for column, absent in inputs.absent.items() if column == feature.column},
    )
    glance = evenly_spaced(len(outcomes), GLANCE_ROWS)
    seen = outcomes.outcome[glance]
    can_glance = outcomes.counts is None and 0 < seen.mean() < 1
    if can_glance and _predicted_rows(feature, own.take(glance), seen).mean() < CLEARED_AT_A_GLANCE:
        return False
    predicted = outcomes.take(np.flatnonzero(_predicted_rows(feature, own, outcomes.outcome)))
    if predicted.n < GIVEN_AWAY * outcomes.n or predicted.rarer_rows < GIVEN_AWAY_OF_RARER * outcomes.rarer_rows:
        return False
    log_patterns = len(feature.levels) * math.log(2) if feature.levels else _log_linear_patterns(predicted.n, 1)
    return _is_beyond_chance(predicted, log_patterns + math.log(len(data.features)))


def _revealing_combination(problem: FitProblem, fit: Fit) -> list[str]:
    """The columns that together separate every row, if they are few for the rows."""
    if fit.separation is None or not fit.separation.complete:
        return []
    outcomes, separating = problem.outcomes, problem.design.touched_by(fit.separation.directions)
    count = int(separating.sum())
    log_patterns = _log_linear_patterns(outcomes.n, count) + float(_log_choose(problem.design.slopes, count))
    if outcomes.rarer_rows < ROWS_PER_TERM * count or not _is_beyond_chance(outcomes, log_patterns):
        return []
    return problem.columns_of(separating)


def leakage(problem: FitProblem, fit: Fit) -> list[Finding]:
    if fit.separation is None and not fit.method.is_penalised:  # An unpenalised fit has shown that nothing separates.
        return []
    alone = [feature.column for feature in problem.data.features if gives_away(feature, problem.data)]
    return leaking(alone or _revealing_combination(problem, fit), "all or nearly all rows" if alone else "every row")


def leaking(columns: list[str], extent: str) -> list[Finding]:
    if not columns:
        return []
    message = (
        f"The outcome can be read off {listing(columns)} in {extent}. If "
        "that is known only after the outcome, the model will fail in use: leave it out of `features`."
    )
    return [warning("possible_leakage", message, columns)]
