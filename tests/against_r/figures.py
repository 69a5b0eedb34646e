"""Figures that R gave, each beside its call, and the tables that the calls read.

The tests need no R. With `RSCRIPT=Rscript pytest tests/against_r`, every call is run again and must give its figures.
They came from R 4.2.2 with sandwich 3.0.2, brglm2 0.9, glmnet 4.1.6, geepack 1.3.9, pROC 1.18.0, ordinal 2022.11.16,
nnet 7.3.18 and lme4 1.1.31, and from R 4.5.3 with logistf 1.26.1.
"""

import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from statsmodels.datasets import anes96

PREAMBLE = """
voters <- read.csv("voters.csv")
few <- read.csv("few.csv")
visits <- read.csv("visits.csv")
tight <- list(epsilon = 1e-14, maxit = 1000)
"""
DIGITS = 9  # Significant ones, as the figures are written.


def _voters():
    """944 respondents to the American National Election Studies of 1996, as statsmodels ships them."""
    table = anes96.load_pandas().data[["vote", "age", "income", "selfLR", "educ", "PID", "TVnews", "popul"]].astype(int)
    return table.assign(
        school=np.select([table.educ <= 3, table.educ <= 5], ["basic", "college"], "degree"),
        party=np.select([table.PID <= 1, table.PID <= 4], ["dem", "ind"], "rep"),
        place=table.popul.rank(method="dense").astype(int),  # 99 clusters of very uneven size.
        block=np.arange(len(table)) // 8,  # 118 even ones.
        times=1 + table.TVnews % 3,
        weight=0.5 + table.TVnews / 4,
        risk=expit(table.selfLR - 5 + table.income / 20).round(2),  # A score with many ties.
    )


def _visits(rows=800):
    """Generated visits to 100 clinics, with an ordered `grade` and an unordered `plan`."""
    rng = np.random.RandomState(0)  # Its stream is frozen across versions of numpy.
    age, dose, ward = rng.randint(20, 80, rows), rng.lognormal(size=rows).round(2), rng.randint(3, size=rows)
    clinic = rng.randint(100, size=rows)
    severity = (age - 50) / 25 - 0.4 * np.log(dose) + 0.5 * (ward == 1) + rng.normal(0, 0.6, 100)[clinic]
    appeal = np.array([0 * age, (age - 50) / 30, 0.5 * np.log(dose) - 0.4 * ward]) + rng.gumbel(size=(3, rows))
    return pd.DataFrame(
        {
            "grade": 1 + np.digitize(severity + rng.logistic(size=rows), [-1, 0.2, 1.5]),
            "plan": np.array(["basic", "plus", "pro"])[appeal.argmax(axis=0)],
            "age": age,
            "dose": dose,
            "ward": np.array(["east", "north", "west"])[ward],
            "clinic": clinic,
            "times": rng.randint(1, 4, rows),
            "weight": rng.uniform(0.5, 2.5, rows).round(2),
        }
    )


VISITS = _visits()
VOTERS = _voters()
FEW = VOTERS[:60]  # No Democrat among them voted for Dole, so `party` separates the outcomes.


def _run(rscript, call, tables):
    script = f"{PREAMBLE}\ncat(sprintf('%.{DIGITS}g', unlist({{ {call} }})))"
    with tempfile.TemporaryDirectory() as folder:
        for name, table in {"voters": VOTERS, "visits": VISITS, "few": FEW, **tables}.items():
            table.to_csv(Path(folder, f"{name}.csv"), index=False)
        Path(folder, "call.R").write_text(script)
        return [float(word) for word in subprocess.check_output([rscript, "call.R"], cwd=folder).split()]


def r(call, printed, **tables):
    """The figures that R prints for this call, after `PREAMBLE`. It can read each of `tables` as NAME.csv."""
    figures = [float(word) for word in printed.split()]
    if rscript := os.environ.get("RSCRIPT"):
        # Another BLAS may change the last digits.
        assert _run(rscript, call, tables) == pytest.approx(figures, rel=1e-7)
    return np.array(figures)
