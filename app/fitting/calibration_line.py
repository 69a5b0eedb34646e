"""The line from a model's log-odds to those that some rows bear out (Cox's logistic recalibration)."""

import math
from typing import NamedTuple

import numpy as np

from app.errors import InvalidOption, NotConverged, Separated
from app.evaluation.calibration import NARROWEST_SPREAD
from app.evaluation.outcomes import Outcomes
from app.numerics.arrays import Floats, sum_by
from app.numerics.intervals import two_sided_p
from app.numerics.likelihood import Likelihood, fit, row_fit
from app.numerics.matrix import Matrix

SLOPE_EVIDENCE = 0.05  # The p-value under which the rows speak against a slope of 1.
# A row is wild if its log-odds lie further from the median than both of these.
CERTAINTY = 36.0  # From here on, a probability is 1 to a float's precision.
WILD_SPREADS = 20
RETRAIN = "Check how these rows' columns and outcomes are coded; if they are right, train a new version."


class Line(NamedTuple):
    """New log-odds are the intercept plus the slope times the old."""

    intercept: float
    slope: float = 1.0


def with_wild_rows_drawn_in(log_odds: Floats) -> Floats:
    """A code such as 999999 puts a row so far out that it alone would decide the slope."""
    centre, spread = _centre_and_spread(log_odds)
    reach = max(CERTAINTY, WILD_SPREADS * spread)
    return np.clip(log_odds, centre - reach, centre + reach)


def _centre_and_spread(log_odds: Floats) -> tuple[float, float]:
    """The median, and the typical distance from it of the rows that have any."""
    centre = float(np.median(log_odds))
    distances = np.abs(log_odds[log_odds != centre] - centre)
    return centre, float(np.median(distances)) if len(distances) else 0.0


def _solved(likelihood: Likelihood, start: Floats) -> Floats:
    found = fit(likelihood, start, final_curvature=False)
    if not found.converged:
        raise NotConverged(
            "The recalibration did not converge. Look for rows whose inputs are far out of range, or in other units."
        )
    return found.beta


def fit_intercept(log_odds: Floats, outcomes: Outcomes) -> Line:
    """With the slope held at 1, so that the mean probability equals the observed rate. It needs both outcomes."""
    # The start flags as many rows as are positive. There the likelihood is curved, however far off the model is.
    share = float(np.average(~outcomes.outcome, weights=outcomes.mass))
    centre = float(np.quantile(log_odds, share, weights=outcomes.mass, method="inverted_cdf"))
    likelihood = Likelihood(Matrix(np.ones((1, len(log_odds)))), outcomes.signs, outcomes.mass, log_odds - centre)
    return Line(float(_solved(likelihood, np.zeros(1))[0]) - centre)


def slope_p_value(log_odds: Floats, outcomes: Outcomes, shift: Line) -> float | None:
    """Rao's score test of a slope of 1, with a sandwich variance for weights and clusters. `shift` is that fit."""
    _, residuals, variances = row_fit(log_odds + shift.intercept, outcomes.signs, outcomes.mass)
    if np.ptp(log_odds) <= NARROWEST_SPREAD or not variances.any():
        return None
    centred = log_odds - np.average(log_odds, weights=variances)
    parts = residuals * centred
    if outcomes.clusters is not None:
        variance = np.square(sum_by(outcomes.clusters, parts)).sum()
    elif outcomes.weights is not None:
        variance = (np.square(parts) / (1.0 if outcomes.counts is None else outcomes.counts)).sum()
    else:
        variance = variances @ np.square(centred)
    return two_sided_p(parts.sum() / math.sqrt(variance)) if variance > 0 else None


def speaks_against_slope(p_value: float | None) -> bool:
    return p_value is not None and p_value < SLOPE_EVIDENCE


def fit_line(log_odds: Floats, outcomes: Outcomes) -> Line:
    """Both by maximum likelihood. It refuses a slope that is undefined, infinite, or not above 0."""
    if np.ptp(log_odds) <= NARROWEST_SPREAD:
        raise InvalidOption("The version gives all these rows one score, so there is no slope. Use method=intercept.")
    positive, negative = log_odds[outcomes.outcome], log_odds[~outcomes.outcome]
    if positive.min() >= negative.max():
        raise Separated(
            "No negative row scores above a positive one, so the slope would be infinite. Use method=intercept, or "
            "send more rows. If there are many already, check that no input is known only after the outcome."
        )
    if positive.max() <= negative.min():
        raise InvalidOption(
            f"No positive row scores above a negative one, so the slope would be below 0, which is refused. {RETRAIN}"
        )
    centre, spread = _centre_and_spread(log_odds)
    design = Matrix(np.stack([np.ones(len(log_odds)), (log_odds - centre) / spread]))
    at_centre, rise = _solved(
        Likelihood(design, outcomes.signs, outcomes.mass), np.array([outcomes.base_log_odds(), 0.0])
    ).tolist()
    slope = rise / spread
    if rise <= NARROWEST_SPREAD:
        raise InvalidOption(
            f"The slope would be {round(slope, 6) + 0.0:.3g}, and one of 0 or less is refused: in these rows a higher "
            f"score means no higher risk, which no recalibration can mend. {RETRAIN}"
        )
    return Line(at_centre - slope * centre, slope)
