"""Whether the probability of any one of several outcomes is off, which a single question about them may not show."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from app.errors import quote
from app.findings import Cause, Finding, Note, by_cause, percent, plural
from app.monitoring.calibration import check_shift
from app.monitoring.calibration_findings import RETRAIN
from app.monitoring.days import opening
from app.monitoring.design_effects import outcome_clustering_effect, weighting_effect
from app.monitoring.feeds import Feeds
from app.monitoring.schemas import CalibrationCheck
from app.monitoring.traffic import JoinedOutcomes
from app.monitoring.training import Training
from app.monitoring.trials import Trials

TESTS_PER_OUTCOME = 5  # So that together they take a fifth of the chance that the question itself is given.


def check_each_outcome(
    outcomes: JoinedOutcomes, trainings: dict[int, Training], usual_clustering: float, feeds: Feeds
) -> dict[int, CalibrationCheck]:
    """`trainings` is by the position of each outcome to check. The days of a drift that is over are left out."""
    assert outcomes.probabilities is not None
    known, times = replace(outcomes.known, groups=()), outcomes.times
    rows = np.arange(len(known)) if times is None else np.flatnonzero(~feeds.in_ended_drift(times))
    if not len(rows):
        return {}
    known, times, checks = known.take(rows), None if times is None else times[rows], {}
    for position, training in trainings.items():
        scores = replace(known.against_the_rest([position]), score=outcomes.probabilities[position, rows])
        design_effect = (outcome_clustering_effect(scores) or usual_clustering) * weighting_effect(scores)
        tests = TESTS_PER_OUTCOME * len(trainings)
        checks[position] = check_shift(Trials.of(scores, times), design_effect, training.information, tests)
    return checks


def each_outcome_findings(
    checks: dict[int, CalibrationCheck], names: Sequence[str], target: str, feeds: Feeds
) -> list[Finding]:
    off = {names[position]: check for position, check in checks.items() if check.miscalibrated}
    since = min((check.since for check in off.values() if check.since), default=None)
    advice = f"Name that outcome in `positive` to see more. {feeds.advice(RETRAIN, since)}"
    cause, notes = Cause("miscalibrated", "warning", advice), []
    for name, check in off.items():
        error = check.observed_rate - check.mean_probability
        fact = (
            f"the probabilities of {quote(name)} are too {'low' if error > 0 else 'high'}: they average "
            f"{percent(check.mean_probability)}, but it is {percent(check.observed_rate)} of "
            f"{plural(check.n, 'outcome')}."
        )
        notes.append(Note(cause, [target], opening(check.since, fact), abs(error)))
    return by_cause(notes)
