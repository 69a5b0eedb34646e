"""Whether the probabilities still match the outcomes, overall and in each level of each group."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from app.errors import quote
from app.evaluation.outcomes import Membership
from app.evaluation.schemas import FEWEST_ROWS
from app.evaluation.summary import CALIBRATION_ODDS
from app.findings import Cause, Finding, Note, by_cause, percent, plural
from app.monitoring.days import date_of_moment, opening
from app.monitoring.known import Known
from app.monitoring.odds_shift import ShiftLikelihood, Trials
from app.monitoring.schemas import CalibrationCheck
from app.monitoring.training import Training
from app.numerics.arrays import TINY, Ints

TOLERATED_SHIFT = math.log(CALIBRATION_ODDS)
LEAST_LIKELIHOOD_RATIO = 20  # For all rows. The levels of the groups share another such chance.
TRAINING_ERRORS = 2  # Standard errors of the model's own estimate, by which the tolerance is widened.
MOST_TOLERATED_SHIFT = math.log(1.5)  # However few rows a model was trained on, more than this wants mending.
STANDS_OUT_ERRORS = 3  # By which a level must lie beyond a shift of all rows to be named beside it.


def _tolerance(likelihood: ShiftLikelihood, training_information: float) -> float:
    """A model that was estimated from finite rows is a little off from its first day, which is no news."""
    trials = likelihood.trials
    mean = float(np.average(trials.probability, weights=trials.mass))
    left_by_model = likelihood.information / max(mean * (1 - mean), TINY)
    std_error = 1 / math.sqrt(max(training_information * max(left_by_model, TINY), TINY))
    return min(math.hypot(TOLERATED_SHIFT, TRAINING_ERRORS * std_error), MOST_TOLERATED_SHIFT)


def _check(trials: Trials, design_effect: float, training_information: float, tests: int) -> CalibrationCheck:
    likelihood = ShiftLikelihood(trials, design_effect)
    evidence, start = likelihood.evidence(_tolerance(likelihood, training_information))
    is_off, since = evidence >= math.log(tests * LEAST_LIKELIHOOD_RATIO), None
    if is_off and trials.times is not None:
        first = likelihood.first_shifted_row(start)
        since, trials = date_of_moment(trials.times[first]), trials.take(slice(first, None))
        likelihood = ShiftLikelihood(trials, design_effect) if first else likelihood
    observed = float(trials.positive.sum() / trials.mass.sum())
    return CalibrationCheck(
        miscalibrated=is_off,
        since=since,
        n=trials.n,
        mean_probability=float(np.average(trials.probability, weights=trials.mass)),
        observed_rate=observed,
        odds_ratio=float(f"{math.exp(likelihood.best_shift()):.4g}") if 0 < observed < 1 else None,
    )


def _rows_by_level(members: Membership) -> Iterator[tuple[str, Ints]]:
    order = np.argsort(members.codes.astype(np.uint16, copy=False), kind="stable")
    ends = np.cumsum(np.bincount(members.codes, minlength=len(members.levels)))
    return zip(members.levels, np.split(order, ends[:-1]), strict=True)


def check_calibration(known: Known, training: Training) -> list[CalibrationCheck]:
    """Overall first. A tiny level is left out, since its figures would be those of its members."""
    scores = known.by_time
    mass = np.ones(len(scores)) if scores.mass is None else scores.mass
    trials = Trials(scores.score, mass * scores.outcome, mass, scores.counts, known.times)
    checks = [_check(trials, known.design_effect, training.information, 1)]
    tests = sum(len(members.levels) for members in scores.groups)
    for members in scores.groups:
        for level, rows in _rows_by_level(members):
            own = trials.take(rows)
            if own.n >= FEWEST_ROWS:
                share = training.share(members.column, level) or own.n / scores.n
                check = _check(own, known.design_effect, training.information * share, tests)
                checks.append(check.model_copy(update={"column": members.column, "level": level}))
    return checks


@dataclass(frozen=True)
class _Shift:
    """A check's shift of the log-odds, roughly, and its standard error."""

    value: float
    std_error: float

    @classmethod
    def of(cls, check: CalibrationCheck) -> "_Shift":
        observed = (check.observed_rate * check.n + 0.5) / (check.n + 1)
        predicted = min(max(check.mean_probability, TINY), 1 - 1e-12)
        rough = observed * (1 - predicted) / (predicted * (1 - observed))
        return cls(math.log(check.odds_ratio or rough), 1 / math.sqrt(check.n * observed * (1 - observed)))


def _stands_out(level: CalibrationCheck, overall: CalibrationCheck) -> bool:
    """When all rows are off, so is every level, and only one that is further off is news."""
    if not overall.miscalibrated:
        return True
    own, common = _Shift.of(level), _Shift.of(overall)
    beyond = math.copysign(1, own.value) * (own.value - common.value)
    return beyond > max(TOLERATED_SHIFT, STANDS_OUT_ERRORS * own.std_error)


def _fact(check: CalibrationCheck, training: Training) -> str:
    is_low = check.observed_rate > check.mean_probability
    where = "" if check.column is None else f" where {quote(check.column)} is {quote(check.level)}"
    fact = (
        f"the probabilities are too {'low' if is_low else 'high'}{where}: they average "
        f"{percent(check.mean_probability)}, but {percent(check.observed_rate)} of {plural(check.n, 'outcome')} are "
        "positive"
    )
    if check.odds_ratio is not None:
        fact += f", which is {check.odds_ratio:.3g} times the odds"
    if check.column and (level := training.level(check.column, check.level or "")):
        ratio = level.metrics.observed_expected
        if (ratio.low or 0) > 1 if is_low else (ratio.high or 1) < 1:
            fact += " (they erred that way in training too)"
    return opening(check.since, f"{fact}.")


def calibration_findings(checks: list[CalibrationCheck], known: Known, training: Training) -> list[Finding]:
    overall, *levels = checks
    off = [check for check in levels if check.miscalibrated and _stands_out(check, overall)]
    advice = (
        f"If the inputs and outcomes are sound, post recent rows to {training.path}/recalibrate, and judge the new "
        "version against this one with POST /compare."
    )
    if off:
        advice = (
            "Recalibrating moves every row alike, so it cannot mend one group. Check that group's inputs and outcomes, "
            "train on recent rows, and judge the new version against this one with POST /compare."
        )
    cause, target = Cause("miscalibrated", "warning", advice), training.target
    sources = {members.column: members.sources for members in known.by_time.groups}
    notes = [
        Note(cause, sources[check.column or ""], _fact(check, training), abs(_Shift.of(check).value)) for check in off
    ]
    if overall.miscalibrated:
        notes.insert(0, Note(cause, [target], _fact(overall, training), math.inf))
    return by_cause(notes)
