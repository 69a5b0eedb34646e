"""Whether all is well. That takes more than the lack of an alarm: each check must have had enough to go on."""

from datetime import UTC, datetime
from typing import Literal, NamedTuple

from app.findings import plural
from app.monitoring.looks import ENOUGH_OUTCOMES
from app.monitoring.schemas import ALARMS, Monitoring
from app.registry.checks import Check
from app.views import figures
from app.views.monitoring import alarms

State = Literal["alarm", "clear", "unjudged"]
STATE_NAMES = {"alarm": "Alarm", "clear": "No alarm", "unjudged": "Not judged"}
ENOUGH_ROWS = 300  # With fewer, a feed that goes a fifth blank could well raise no alarm.
ENOUGH_OF_RARER_OUTCOME = 30
# Notes that are no alarm, but rule out "all is well": an alarm that is over, an old gap, and refused rows.
NOTABLE = (*ALARMS, "unscored_rows")
NO_OUTCOMES = "No outcome is known."


class CheckResult(NamedTuple):
    """One of the monitor's checks, and why it stands as it does."""

    name: str
    state: State
    reason: str


class Verdict(NamedTuple):
    """The state of the whole, as a headline and a sentence, with the checks that it rests on."""

    state: State
    headline: str
    summary: str
    checks: list[CheckResult]


def has_finding(monitoring: Monitoring, code: str) -> bool:
    return any(finding.code == code for finding in monitoring.findings)


def _why_not_drift(monitoring: Monitoring, rows: int) -> str | None:
    if not monitoring.n:
        return "There are no rows."
    if has_finding(monitoring, "no_reference"):
        return "This version has no record of its training rows to compare with."
    if not rows:
        return "No row could be scored."
    return f"With {plural(rows, 'row')}, only a gross change would show." if rows < ENOUGH_ROWS else None


def _why_not_scores(monitoring: Monitoring) -> str | None:
    if has_finding(monitoring, "unwatched_question"):
        return "Training kept no record of this question's scores."
    return _why_not_drift(monitoring, monitoring.scored)


def _why_not_outcomes(monitoring: Monitoring) -> str | None:
    if (evaluation := monitoring.evaluation) is None:
        return NO_OUTCOMES
    if evaluation.n < ENOUGH_OUTCOMES:
        return f"With {plural(evaluation.n, 'outcome')}, only a gross error would show."
    rarer = min(evaluation.positives, evaluation.n - evaluation.positives)
    if rarer < ENOUGH_OF_RARER_OUTCOME:
        side = "positive" if rarer == evaluation.positives else "negative"
        return f"With {plural(rarer, f'{side} outcome')}, only a gross error would show."
    return None


def _why_not_calibration(monitoring: Monitoring) -> str | None:
    if monitoring.evaluation and not monitoring.calibration:
        return "Only positive outcomes are known."
    return _why_not_outcomes(monitoring)


def _why_not_errors(monitoring: Monitoring) -> str | None:
    if has_finding(monitoring, "selective_outcomes"):
        return "The rows with an outcome are not typical."
    return _why_not_outcomes(monitoring)


def _why_not_ranking(monitoring: Monitoring) -> str | None:
    if monitoring.training.auc.value is None:
        return "This version has no validated AUC to compare with."
    return _why_not_errors(monitoring)


def _checks(monitoring: Monitoring, raised: list[str]) -> list[CheckResult]:
    def check(name: str, code: str, why_not: str | None, when_clear: str) -> CheckResult:
        if code in raised:
            return CheckResult(name, "alarm", f"{alarms.TITLES[code]}.")
        return CheckResult(name, "unjudged", why_not) if why_not else CheckResult(name, "clear", when_clear)

    def drift_words(has_drifted: bool) -> str:
        return "They changed for a time, and are back to normal." if has_drifted else "Much as in training."

    inputs = drift_words(any(feature.drifted for feature in monitoring.drift.features))
    scores = drift_words(monitoring.drift.score.drifted)
    checks = [
        check("Inputs", "input_drift", _why_not_drift(monitoring, monitoring.n), inputs),
        check("Scores", "score_drift", _why_not_scores(monitoring), scores),
        check("Probabilities", "miscalibrated", _why_not_calibration(monitoring), "Not clearly off."),
        check("Ranking", "ranking_worse", _why_not_ranking(monitoring), "Not clearly worse than in validation."),
    ]
    if "group_gap" in raised or (monitoring.evaluation and monitoring.evaluation.groups):
        checks.append(check("Groups", "group_gap", _why_not_errors(monitoring), "No new gap in errors."))
    return checks


def _joined(names: list[str]) -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"


def _alarm_headline(titles: list[str]) -> str:
    return f"Alarm: {_joined(titles).lower()}"


def of_check(check: Check | None) -> Verdict:
    """For the index. A stored check does not say what could be judged, so it is never shown as clear."""
    if check is None:
        return Verdict("unjudged", "No traffic yet", "", [])
    checked_at = datetime.fromtimestamp(check.checked_at, UTC)
    summary = f"Checked {checked_at:%Y-%m-%d %H:%M} UTC, on {plural(check.n, 'row')}."
    if titles := alarms.titles(check.findings):
        return Verdict("alarm", _alarm_headline(titles), summary, [])
    return Verdict("unjudged", "No alarm" if check.n >= ENOUGH_ROWS else "No alarm, but few rows", summary, [])


def of(monitoring: Monitoring) -> Verdict:
    raised = alarms.of(monitoring)
    checks = _checks(monitoring, [alarm.code for alarm in raised])
    clear = [check.name.lower() for check in checks if check.state == "clear"]
    unjudged = [check.name.lower() for check in checks if check.state == "unjudged"]
    if raised:
        return Verdict(
            "alarm", _alarm_headline([alarm.title for alarm in raised]), "This version needs attention.", checks
        )
    if not monitoring.n:
        return Verdict("unjudged", "Nothing to judge yet", "This version has no rows in this window.", checks)
    if not clear:
        return Verdict(
            "unjudged", "Too little to judge", "There is no alarm, but no check had enough to go on.", checks
        )
    if unjudged:
        summary = f"The {_joined(clear)} raise no alarm. The {_joined(unjudged)} could not be judged."
        return Verdict("unjudged", "No alarm so far, but not everything could be judged", summary, checks)
    is_notable = any(one.severity == "warning" or one.code in NOTABLE for one in monitoring.findings)
    if is_notable:
        return Verdict("clear", "No alarm", "Every check was made, but there is more to know below.", checks)
    return Verdict("clear", "All is well", "Every check was made, and none raised an alarm.", checks)


def window(monitoring: Monitoring) -> str:
    """The rows that were judged, in a sentence or two."""
    if not monitoring.n:
        return "There are no rows."
    sentence = f"Judged on {plural(monitoring.n, 'row')}{alarms.stretch(monitoring.since, monitoring.until)}."
    if refused := monitoring.n - monitoring.scored:
        share = figures.percent(refused / monitoring.n)
        sentence += f" Of those, {refused:,} ({share}) got no score, as for a blank or an unknown level."
    return sentence
