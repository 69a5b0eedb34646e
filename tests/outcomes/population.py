"""Simulated patients, with a severity, a choice of plan and a clinic."""

import numpy as np
import pandas as pd

SEVERITIES = ["mild", "moderate", "severe", "critical"]
PLANS = ["basic", "plus", "pro"]
OPTIONS = {
    "ordinal": {"method": "ordinal", "target": "severity", "order": SEVERITIES},
    "multinomial": {"method": "multinomial", "target": "plan", "reference": "plan:plus"},
    "mixed": {"method": "mixed", "target": "relapsed", "cluster": "clinic"},
}


def patients(count=1500, seed=0):
    rng = np.random.default_rng(seed)
    age, dose, ward = rng.normal(size=count), rng.lognormal(0, 0.5, count), rng.choice(["a", "b", "c"], count)
    risk = age - 0.6 * dose + 0.8 * (ward == "b")
    clinic = rng.integers(60, size=count)
    utilities = np.column_stack([np.zeros(count), risk, 1 - dose]) + rng.gumbel(size=(count, 3))
    in_clinic = risk + np.random.default_rng(99).normal(0, 1.5, 60)[clinic]
    return pd.DataFrame(
        {
            "age": age,
            "dose": dose,
            "ward": ward,
            "sex": rng.choice(["f", "m"], count),
            "clinic": [f"clinic-{number}" for number in clinic],
            "severity": np.array(SEVERITIES)[np.searchsorted([-1.5, 0, 1.5], risk + rng.logistic(size=count))],
            "plan": np.array(PLANS)[utilities.argmax(axis=1)],
            "relapsed": 1 * (rng.logistic(size=count) < in_clinic),
        }
    )


def design(table):
    """The columns of the terms age, dose and ward."""
    return np.column_stack([table.age, table.dose, table.ward == "b", table.ward == "c"]).astype(float)


def records(table):
    return table.to_dict("records")
