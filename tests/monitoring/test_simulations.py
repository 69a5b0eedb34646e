"""How often the alarms are false in a year of weekly looks, and how soon they are true. `-s` prints the figures.

SIMULATED_YEARS and SIMULATED_WEEKLY_ROWS ask for more than the suite has time for.
"""

import os
from functools import cache

import numpy as np
import pytest
from scipy.special import expit, logit

from app.evaluation.outcomes import Membership
from app.evaluation.scores import Scores
from app.monitoring.calibration import check_calibration, check_slope
from app.monitoring.drift import judge_drift, watched_columns
from app.monitoring.feeds import Feeds
from app.monitoring.history import History
from app.monitoring.known import Known
from app.monitoring.ranking import check_ranking
from app.monitoring.traffic import JoinedOutcomes, Traffic
from app.tables.times import DAY
from app.workflows.monitor import training_of
from tests.monitoring.population import FIRST_DAY, REGIONS, Deployed, draw

YEARS = int(os.environ.get("SIMULATED_YEARS", "1"))
WEEKLY_ROWS = [int(rows) for rows in os.environ.get("SIMULATED_WEEKLY_ROWS", "100,1000,10000,100000").split(",")]
WEEKS = 52
deployed = cache(Deployed)


def raised(model, traffic):
    """The monitor's checks, without the evaluation and the periods, which take most of its time."""
    columns = watched_columns(model.served.artifact, model.binning, traffic)
    drift = judge_drift(columns, History.of(traffic.by_day, model.binning))
    alarms = {"input_drift": any(feature.drifted for feature in drift.features), "score_drift": drift.score.drifted}
    if traffic.outcomes is not None:
        known, training = Known(traffic.outcomes, 1.0), training_of(model.served, model.summary, 0.3)
        ranking, _ = check_ranking(known, training, Feeds.of(drift))
        alarms["miscalibrated"] = any(check.miscalibrated for check in check_calibration(known, training))
        alarms["wrong_slope"] = check_slope(known, training) is not None
        alarms["ranking_worse"] = ranking.worse
    return {code for code, is_raised in alarms.items() if is_raised}


def tallied(rows, probability):
    """The same rows as counts, with their log-odds rounded to a twentieth: region, outcome, probability and count."""
    steps = np.rint(20 * logit(probability)).clip(-200, 200).astype(int) + 200
    counts = np.bincount((steps * 5 + rows["region"]) * 2 + rows["y"])
    cells = np.flatnonzero(counts)
    return np.array([cells // 2 % 5, cells % 2, expit((cells // 10 - 200) / 20), counts[cells]])


def joined(weeks, *, is_dated):
    region, outcome, probability, counts = np.hstack(weeks)
    regions = Membership("region", REGIONS, region.astype(np.uint16), None, ["region"])
    days = FIRST_DAY + 7.0 * np.repeat(np.arange(len(weeks)), [week.shape[1] for week in weeks])
    known = Scores(outcome == 1, counts, groups=(regions,), score=probability)
    return JoinedOutcomes(known, days * DAY if is_dated else None)


def false_alarms(year, weekly_rows):
    """Of a model trained for this year: when each week is posted alone, and when all weeks so far are judged."""
    model, rng = deployed(year), np.random.default_rng([year, weekly_rows])
    posted, live, by_day, weeks = set(), set(), {}, []
    for week in range(WEEKS):
        rows = draw(rng, weekly_rows)
        seen = model.seen(rows)
        counts = by_day[FIRST_DAY + 7 * week] = model.binning.count(seen)
        weeks.append(tallied(rows, seen.probability))
        posted |= raised(model, Traffic({None: counts}, joined(weeks[-1:], is_dated=False)))
        live |= raised(model, Traffic(by_day, joined(weeks, is_dated=True)))
    return posted, live


def test_quiet_years_seldom_raise_an_alarm():
    years = []
    for at, weekly_rows in enumerate(WEEKLY_ROWS):
        posted, live = zip(*(false_alarms(at * YEARS + year, weekly_rows) for year in range(YEARS)), strict=True)
        print(
            f"{weekly_rows} rows a week, {YEARS} years: posted", [*filter(None, posted)], "live", [*filter(None, live)]
        )
        years += [*posted, *live]

    assert np.mean([bool(codes) for codes in years]) <= 0.05


@pytest.mark.parametrize("quiet_rows", [0, 10_000])
@pytest.mark.parametrize(
    ("code", "n", "change"),
    [
        ("miscalibrated", 1500, {"odds": 2}),
        ("miscalibrated", 8000, {"odds_in_a": 2}),
        ("wrong_slope", 6000, {"signal": 0.5, "odds": 1.17}),
        ("wrong_slope", 1500, {"signal": 2, "odds": 0.63}),
        ("input_drift", 1000, {"income_shift": 0.5}),
        ("input_drift", 300, {"blank": 0.2}),
    ],
)
def test_a_fault_is_caught_nine_times_in_ten(code, n, change, quiet_rows):
    """Posted alone, or live over a week after a quiet stretch of 50 days."""
    caught = []
    for trial in range(20 * min(YEARS, 10)):
        model, rng = deployed(trial % (4 * YEARS)), np.random.default_rng([trial, n])
        quiet, faulty = draw(rng, quiet_rows), draw(rng, n, **{k: v for k, v in change.items() if k != "blank"})
        rows = {name: np.append(quiet[name], faulty[name]) for name in faulty}
        days = np.append(np.arange(quiet_rows) * 50 // max(quiet_rows, 1), 50 + np.arange(n) * 7 // n)
        if code != "input_drift":
            traffic = Traffic({}, model.joined(rows, days if quiet_rows else None))
        else:
            seen = model.seen(rows, (days >= 50) & (rng.random(len(days)) < change.get("blank", 0)))
            parts = {FIRST_DAY + day: days == day for day in np.unique(days)} if quiet_rows else {None: slice(None)}
            traffic = Traffic({day: model.binning.count(seen.take(own)) for day, own in parts.items()})
        caught.append(code in raised(model, traffic))

    print(f"{change} in {n} rows after {quiet_rows} quiet ones: {sum(caught)} of {len(caught)}")
    assert np.mean(caught) >= 0.9
