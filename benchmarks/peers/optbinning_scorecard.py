"""optbinning's Scorecard, with its defaults, on given folds. It runs in an environment of its own.

Its arguments are CSV files with the columns `y` and `fold`. It prints each one's out-of-fold AUC and CPU time, as JSON.
"""

import json
import sys
import time

import numpy as np
import pandas as pd
from optbinning import BinningProcess, Scorecard
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score


def fitted_card(features, outcome):
    levels = [name for name in features if not pd.api.types.is_numeric_dtype(features[name])]
    card = Scorecard(
        BinningProcess(list(features), categorical_variables=levels),
        LogisticRegression(max_iter=1000),
        scaling_method="pdo_odds",
        scaling_method_params={"pdo": 20, "odds": 50, "scorecard_points": 600},
    )
    return card.fit(features, outcome, metric_missing="empirical")  # By default, missing values would get no weight.


def out_of_fold(table):
    features, probabilities, began = table.drop(columns=["y", "fold"]), np.empty(len(table)), time.process_time()
    for fold in table.fold.unique():
        held = table.fold == fold
        probabilities[held] = fitted_card(features[~held], table.y[~held]).predict_proba(features[held])[:, 1]
    return {"value": roc_auc_score(table.y, probabilities), "seconds": time.process_time() - began}


if __name__ == "__main__":
    print(json.dumps({path: out_of_fold(pd.read_csv(path)) for path in sys.argv[1:]}))
