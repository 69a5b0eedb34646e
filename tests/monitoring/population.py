"""A population whose true risk is known, as tables to post and as traffic that skips the reading."""

import json
from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit

from app.evaluation.outcomes import Membership
from app.evaluation.scores import Scores
from app.model.terms import Inputs
from app.monitoring.counts import Binning, SeenRows
from app.monitoring.traffic import JoinedOutcomes
from app.registry.summary import read_record
from app.tables.times import DAY
from app.workflows.posted_monitor import monitor_posted
from tests.direct import train, upload

REGIONS = ["a", "b", "c", "d", "e"]
FIRST_DAY = 20_458  # Monday, 2026-01-05.


def draw(rng, n, *, odds=1.0, odds_in_a=1.0, income_shift=0.0, signal=1.0):
    """About 22% are positive, and the AUC is 0.75. Each region is a fifth of the rows."""
    income, age, debt = rng.normal(income_shift, 1, n), rng.normal(0, 1, n), rng.exponential(1, n)
    owner, region = (rng.random(n) < 0.3) * 1.0, rng.integers(0, 5, n)
    log_odds = -1.5 + signal * (-0.7 * income + 0.4 * age + 0.5 * (debt - 1) - 0.4 * (owner - 0.3) + 0.1 * (region - 2))
    log_odds += np.log(odds) + np.log(odds_in_a) * (region == 0)
    y = rng.random(n) < expit(log_odds)
    return {"income": income, "age": age, "debt": debt, "owner": owner, "region": region, "y": y}


def table(seed, n, **changes):
    frame = pd.DataFrame(draw(np.random.default_rng(seed), n, **changes))
    return frame.assign(region=np.array(REGIONS)[frame.region], y=frame.y * 1).round(4)


def dated(frame, first, days):
    """Spread evenly over some days."""
    offsets = pd.to_timedelta(np.arange(len(frame)) * days // len(frame), unit="D")
    return frame.assign(on=(pd.Timestamp(first) + offsets).strftime("%Y-%m-%d"))


@cache
def model(seed=0):
    return train(table(seed, 5000), target="y", features="income,age,debt,owner,region", groups="region", threshold=0.3)


def monitor(trained, rows, **options):
    return json.loads(monitor_posted(trained.stored(), upload(rows, model="m", **options)).model_dump_json())


def finding(answer, code):
    return next((found for found in answer["findings"] if found["code"] == code), None)


def warnings(answer):
    return {found["code"] for found in answer["findings"] if found["severity"] == "warning"}


def feature(answer, column):
    return next(found for found in answer["drift"]["features"] if found["column"] == column)


class Deployed:
    """A model that scores drawn rows."""

    def __init__(self, seed):
        self.served, (self.summary, _) = model(seed).served, read_record(model(seed).new.summary)
        self.binning = Binning.of(self.served.scorer)

    def seen(self, rows, blank=None):
        inputs = Inputs({name: values for name, values in rows.items() if name != "y"}, {})
        probability = expit(self.served.scorer.log_odds(inputs))
        if blank is not None:
            probability[blank] = np.nan
        return SeenRows(inputs, probability, probability >= 0.3, {} if blank is None else {"income": blank})

    def joined(self, rows, days=None):
        regions = Membership("region", REGIONS, rows["region"].astype(np.uint16), None, ["region"])
        known = Scores(rows["y"], groups=(regions,), score=self.seen(rows).probability)
        return JoinedOutcomes(known, None if days is None else (FIRST_DAY + days) * float(DAY))
