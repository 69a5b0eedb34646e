"""Whether the probabilities still match the outcomes: overall, in each level of each group, and at their two ends."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from app.evaluation.metrics import probability_metrics
from app.evaluation.outcomes import Membership
from app.evaluation.schemas import FEWEST_ROWS
from app.evaluation.summary import CALIBRATION_ODDS
from app.monitoring.days import date_of_moment
from app.monitoring.known import Known
from app.monitoring.odds_shift import ShiftLikelihood
from app.monitoring.odds_slope import TiltLikelihood
from app.monitoring.schemas import CalibrationCheck, Half, WrongSlope
from app.monitoring.training import Training
from app.monitoring.trials import Trials
from app.numerics.arrays import TINY, Ints
from app.numerics.intervals import critical_value
from app.schema import Estimate

TOLERATED_SHIFT = math.log(CALIBRATION_ODDS)
LEAST_LIKELIHOOD_RATIO = 20  # For all rows. The levels of the groups share another such chance.
LEAST_SLOPE_RATIO = 100  # Higher, since a shift is fitted beside the slope, and the ratio then has no exact bound.
TRAINING_ERRORS = 2  # Standard errors of the model's own estimate, by which the tolerance is widened.
MOST_TOLERATED_SHIFT = math.log(1.5)  # However few rows a model was trained on, more than this wants mending.


def _tolerance(likelihood: ShiftLikelihood, training_information: float) -> float:
    """A model that was estimated from finite rows is a little off from its first day, which is no news."""
    mean = likelihood.trials.mean_probability
    left_by_model = likelihood.information / max(mean * (1 - mean), TINY)
    std_error = 1 / math.sqrt(max(training_information * max(left_by_model, TINY), TINY))
    return min(math.hypot(TOLERATED_SHIFT, TRAINING_ERRORS * std_error), MOST_TOLERATED_SHIFT)


def check_shift(trials: Trials, design_effect: float, training_information: float, tests: int) -> CalibrationCheck:
    likelihood = ShiftLikelihood(trials, design_effect)
    evidence, start = likelihood.evidence(_tolerance(likelihood, training_information))
    is_off, since = evidence >= math.log(tests * LEAST_LIKELIHOOD_RATIO), None
    if is_off and trials.times is not None:
        first = likelihood.first_shifted_row(start)
        since, trials = date_of_moment(trials.times[first]), trials.take(slice(first, None))
        likelihood = ShiftLikelihood(trials, design_effect) if first else likelihood
    observed = trials.observed_rate
    return CalibrationCheck(
        miscalibrated=is_off,
        since=since,
        n=trials.n,
        mean_probability=trials.mean_probability,
        observed_rate=observed,
        odds_ratio=float(f"{math.exp(likelihood.best_shift()):.4g}") if 0 < observed < 1 else None,
    )


def _rows_by_level(members: Membership) -> Iterator[tuple[str, Ints]]:
    order = np.argsort(members.codes.astype(np.uint16, copy=False), kind="stable")
    ends = np.cumsum(np.bincount(members.codes, minlength=len(members.levels)))
    return zip(members.levels, np.split(order, ends[:-1]), strict=True)


def check_calibration(known: Known, training: Training) -> list[CalibrationCheck]:
    """Overall first. A tiny level is left out, since its figures would be those of its members."""
    scores, trials = known.by_time, Trials.of(known.by_time, known.times)
    checks = [check_shift(trials, known.design_effect, training.information, 1)]
    tests = sum(len(members.levels) for members in scores.groups)
    for members in scores.groups:
        for level, rows in _rows_by_level(members):
            own = trials.take(rows)
            if own.n >= FEWEST_ROWS:
                share = training.share(members.column, level) or own.n / scores.n
                check = check_shift(own, known.design_effect, training.information * share, tests)
                checks.append(check.model_copy(update={"column": members.column, "level": level}))
    return checks


def _half(trials: Trials) -> Half:
    return Half(n=trials.n, mean_probability=trials.mean_probability, observed_rate=trials.observed_rate)


def check_slope(known: Known, training: Training) -> WrongSlope | None:
    trials = Trials.of(known.by_time, known.times)
    tolerance = _tolerance(ShiftLikelihood(replace(trials, times=None), known.design_effect), training.information)
    first = TiltLikelihood(trials, known.design_effect).first_tilted_row(tolerance, math.log(LEAST_SLOPE_RATIO))
    if first is None:
        return None
    trials, scores = trials.take(slice(first, None)), known.by_score.take(known.order >= first)
    is_higher = trials.probability > trials.mean_probability
    if is_higher.all() or not is_higher.any():
        return None
    return WrongSlope(
        since=None if trials.times is None else date_of_moment(trials.times[0]),
        slope=probability_metrics(scores, critical_value(0.95)).get("calibration_slope", Estimate()).value,
        lower=_half(trials.take(~is_higher)),
        higher=_half(trials.take(is_higher)),
    )
