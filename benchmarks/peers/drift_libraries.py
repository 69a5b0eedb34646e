"""Evidently or NannyML, in an environment of its own, judging the drift of a table's columns and of its scores.

The arguments are one of `SET_UPS`, the CSV file of the training rows, and the model's estimates as JSON. Each line of
input names a CSV file, and is answered by a line of JSON: the columns that drifted.
"""

import json
import sys
from functools import partial

import numpy as np
import polars as pl

THRESHOLD = 0.1  # Of each library's distance.


def evidently(training, *, is_preset):
    """Its drift report as it comes; or tuned, with one index a column and no second pass for the summary."""
    from evidently import DataDefinition, Dataset, Report
    from evidently.metrics import ValueDrift
    from evidently.presets import DataDriftPreset

    definition = DataDefinition(numerical_columns=list(training))
    reference = Dataset.from_pandas(training, definition)

    def drifted(rows):
        metrics = [DataDriftPreset()] if is_preset else [ValueDrift(column=name, method="psi") for name in training]
        found = Report(metrics).run(Dataset.from_pandas(rows, definition), reference).dict()["metrics"]
        return [own["config"]["column"] for own in found if "column" in own["config"] and own["value"] >= THRESHOLD]

    return drifted


def nannyml(training):
    """Fitted beforehand, with all rows in one chunk, and the quicker of its two distances between histograms."""
    from nannyml import UnivariateDriftCalculator
    from nannyml.thresholds import ConstantThreshold

    calculator = UnivariateDriftCalculator(
        list(training),
        treat_as_numerical=list(training),
        continuous_methods=["hellinger"],
        chunk_number=1,
        thresholds={"hellinger": ConstantThreshold(upper=THRESHOLD)},
    ).fit(training)

    def drifted(rows):
        found = calculator.calculate(rows).to_df()  # It keeps every earlier result above this one.
        return [name for name in training if found[name, "hellinger", "alert"].iloc[-1]]

    return drifted


SET_UPS = {
    "Evidently, tuned": partial(evidently, is_preset=False),
    "Evidently, its preset": partial(evidently, is_preset=True),
    "NannyML": nannyml,
}


def read_and_score(path, estimates):
    """By polars, which is quicker at it than pandas."""
    rows = pl.read_csv(path)
    log_odds = estimates["Intercept"] + sum(estimates[column.name] * column.to_numpy() for column in rows)
    return rows.with_columns(score=1 / (1 + np.exp(-log_odds))).to_pandas()


if __name__ == "__main__":
    _, name, training_path, model = sys.argv
    read = partial(read_and_score, estimates=json.loads(model))
    judge = SET_UPS[name](read(training_path))
    for line in sys.stdin:
        print(json.dumps(judge(read(line.strip()))), flush=True)
