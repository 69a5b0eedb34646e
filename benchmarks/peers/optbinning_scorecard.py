"""optbinning's Scorecard. It runs in an environment of its own, and prints its figures as JSON.

`accuracy FILE...` gives the out-of-fold AUC and the CPU time of each CSV, by its columns `y` and `fold`, with the
default binning. `speed FILE ROUNDS` gives the AUC and the median time of the whole job, with binning tuned for speed.
"""

import json
import statistics
import sys
import time

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from optbinning import BinningProcess, Scorecard
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

FOLDS = 5
# A third of the default's time, at the same AUC to three decimals.
QUICK_BINNING = {"prebinning_method": "quantile", "max_n_prebins": 12, "monotonic_trend": "auto_heuristic"}


def held_out_scores(table, held, binning):
    """By a card that is fitted to the other rows."""
    features = table.drop(columns="y")
    levels = [name for name in features if not pd.api.types.is_numeric_dtype(features[name])]
    card = Scorecard(
        BinningProcess(
            list(features), categorical_variables=levels, binning_fit_params=dict.fromkeys(features, binning)
        ),
        LogisticRegression(max_iter=1000),
        scaling_method="pdo_odds",
        scaling_method_params={"pdo": 20, "odds": 50, "scorecard_points": 600},
    )
    card.fit(features[~held], table.y[~held], metric_missing="empirical")  # By default, blanks would get no weight.
    return card.predict_proba(features[held])[:, 1] if held.any() else []


def validated_auc(table, parts, binning, processes):
    scores = Parallel(processes)(delayed(held_out_scores)(table, held, binning) for held in parts)
    probabilities = np.empty(len(table))
    for held, own in zip(parts, scores, strict=True):
        probabilities[held] = own
    return roc_auc_score(table.y, probabilities)


def accuracy(*paths):
    results = {}
    for path in paths:
        table, began = pd.read_csv(path), time.process_time()
        folds = table.pop("fold").to_numpy()
        auc = validated_auc(table, [folds == fold for fold in np.unique(folds)], {}, processes=1)
        results[path] = {"value": auc, "seconds": time.process_time() - began}
    return results


def speed(path, rounds):
    """Read the file, and fit all rows and five folds, one on each core. A first round starts the processes."""
    times = []
    for _ in range(1 + int(rounds)):
        began, table = time.perf_counter(), pd.read_csv(path)
        folds = np.arange(len(table)) % FOLDS
        auc = validated_auc(table, [folds == fold for fold in range(-1, FOLDS)], QUICK_BINNING, processes=-1)
        times.append(time.perf_counter() - began)
    return {"value": auc, "seconds": statistics.median(times[1:])}


if __name__ == "__main__":
    print(json.dumps({"accuracy": accuracy, "speed": speed}[sys.argv[1]](*sys.argv[2:])))
