"""Recalibration and the paired comparison, called in this process, and tables whose truth is known."""

import json

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from app import tasks
from app.media_types import JSON
from tests.direct import Trained, upload


def recalibrate(parent, table, number=1, **options):
    return Trained(tasks.recalibrate(upload(table, **options), parent.stored(number)))


def compare(table, *models, accept=JSON, **options):
    stored = [model.stored(number) for number, model in enumerate(models, 1)]
    answer = tasks.compare_on_rows(upload(table, models=[one.label for one in stored], **options), stored, accept)
    return json.loads(answer) if accept == JSON else answer


def imported(document):
    return Trained(tasks.import_version("m", upload(document)))


def equation(target="y", **coefficients):
    return imported(
        {"coefficients": coefficients, "target": target, "positive": "1", "negative": "0", "threshold": 0.5}
    )


def codes(answer):
    return [finding["code"] for finding in answer["findings"]]


def log_odds(model, table):
    return logit(np.array(model.probabilities(table)))


def customers(rows, seed, intercept=0.0, slope=1.0):
    """The true log-odds are the intercept plus the slope times those of the usual customers."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "x": rng.normal(size=rows).round(3),
            "z": rng.normal(size=rows).round(3),
            "plan": rng.choice(["basic", "plus", "pro"], rows),
            "region": rng.choice(["north", "south"], rows),
        }
    )
    usual = -1 + 1.2 * table.x - 0.7 * table.z + 0.8 * (table.plan == "pro")
    return table.assign(y=(rng.random(rows) < expit(intercept + slope * usual)).astype(int))
