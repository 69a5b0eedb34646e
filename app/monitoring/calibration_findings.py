"""Miscalibration in words: in which rows, since when, by how much, and what would mend it."""

import math
from dataclasses import dataclass

from app.errors import quote
from app.findings import Cause, Finding, Note, by_cause, percent, plural
from app.monitoring.calibration import TOLERATED_SHIFT
from app.monitoring.days import opening
from app.monitoring.feeds import Feeds
from app.monitoring.known import Known
from app.monitoring.schemas import CalibrationCheck, WrongSlope, first_day_off
from app.monitoring.training import Training
from app.numerics.arrays import TINY

STANDS_OUT_ERRORS = 3  # By which a level must lie beyond the error of all rows to be named beside it.
THEN_COMPARE = "and judge the new version against this one with POST /compare."
RETRAIN = f"If the inputs and outcomes are sound, retrain on recent rows, {THEN_COMPARE}"


def _log_odds(probability: float) -> float:
    within = min(max(probability, TINY), 1 - 1e-12)
    return math.log(within / (1 - within))


@dataclass(frozen=True)
class _Shift:
    """A check's shift of the log-odds, roughly, and its standard error."""

    value: float
    std_error: float

    @classmethod
    def of(cls, check: CalibrationCheck) -> "_Shift":
        observed = (check.observed_rate * check.n + 0.5) / (check.n + 1)
        rough = _log_odds(observed) - _log_odds(check.mean_probability)
        value = math.log(check.odds_ratio) if check.odds_ratio else rough
        return cls(value, 1 / math.sqrt(check.n * observed * (1 - observed)))


def _stands_out(level: CalibrationCheck, overall: CalibrationCheck, wrong_slope: WrongSlope | None) -> bool:
    """A shift of all rows puts every level off, and a wrong slope those that score high or low. Only more is news."""
    if not overall.miscalibrated and wrong_slope is None:
        return True
    own, common = _Shift.of(level), _Shift.of(overall).value
    if wrong_slope is not None and wrong_slope.slope is not None:
        common += (wrong_slope.slope - 1) * (_log_odds(level.mean_probability) - _log_odds(overall.mean_probability))
    beyond = math.copysign(1, own.value) * (own.value - common)
    return beyond > max(TOLERATED_SHIFT, STANDS_OUT_ERRORS * own.std_error)


def _erred_in_training(check: CalibrationCheck, training: Training) -> bool:
    level = training.level(check.column, check.level or "") if check.column else None
    if level is None:
        return False
    ratio = level.metrics.observed_expected
    if check.observed_rate > check.mean_probability:
        return ratio.low is not None and ratio.low > 1
    return ratio.high is not None and ratio.high < 1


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
    if _erred_in_training(check, training):
        fact += " (they erred that way in training too)"
    return opening(check.since, f"{fact}.")


def _slope_fact(wrong: WrongSlope) -> str:
    lower, higher = wrong.lower, wrong.higher
    is_extreme = higher.observed_rate - lower.observed_rate < higher.mean_probability - lower.mean_probability
    figure = ""
    if wrong.slope is not None:
        is_extreme, figure = wrong.slope < 1, f" (calibration slope {wrong.slope:.2f})"
    fact = (
        f"the probabilities are too {'extreme' if is_extreme else 'close together'}{figure}: "
        f"the higher ones average {percent(higher.mean_probability)}, and {percent(higher.observed_rate)} of "
        f"{plural(higher.n, 'outcome')} are positive; the lower ones average {percent(lower.mean_probability)}, and "
        f"{percent(lower.observed_rate)} of {lower.n:,} are."
    )
    return opening(wrong.since, fact)


def _remedy(levels: list[CalibrationCheck], training: Training, *, has_lost_ranking: bool) -> str:
    if levels:
        how = "Check that group's inputs and outcomes, train on recent rows,"
        if all(_erred_in_training(level, training) for level in levels):
            how = "The features miss something about that group: find what, train with it,"
        why = "Recalibrating moves every row alike, so it cannot mend one group. "
        return f"{why if training.can_be_recalibrated else ''}{how} {THEN_COMPARE}"
    if not training.can_be_recalibrated:
        return RETRAIN
    if has_lost_ranking:
        return f"Recalibrating would not bring back the ranking. Train on recent rows, {THEN_COMPARE}"
    return f"If the inputs and outcomes are sound, post recent rows to {training.path}/recalibrate, {THEN_COMPARE}"


def calibration_findings(
    checks: list[CalibrationCheck],
    wrong_slope: WrongSlope | None,
    known: Known,
    training: Training,
    feeds: Feeds,
    *,
    ranks_worse: bool,
) -> list[Finding]:
    overall, *levels = checks
    off = [check for check in levels if check.miscalibrated and _stands_out(check, overall, wrong_slope)]
    has_lost_ranking = ranks_worse or (wrong_slope is not None and wrong_slope.is_reversed)
    remedy = _remedy(off, training, has_lost_ranking=has_lost_ranking)
    cause = Cause("miscalibrated", "warning", feeds.advice(remedy, first_day_off(checks, wrong_slope)))
    of_all_rows = [_fact(overall, training)] if overall.miscalibrated else []
    if wrong_slope is not None:
        of_all_rows.append(_slope_fact(wrong_slope))
    notes = [Note(cause, [training.target], fact, math.inf) for fact in of_all_rows]
    sources = {members.column: members.sources for members in known.by_time.groups}
    for check in off:
        notes.append(Note(cause, sources[check.column or ""], _fact(check, training), abs(_Shift.of(check).value)))
    return by_cause(notes)
