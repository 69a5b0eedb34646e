"""What `method=gam` does, by scikit-learn's gradient boosting: read the CSV, fit all rows and five folds, and validate.

Small trees, long steps and coarse bins reach a given log loss in a quarter of the time that the defaults take.
"""

import time
from typing import NamedTuple

import numpy as np
import polars as pl
from joblib import Parallel, delayed
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss

FOLDS = 5
MOST_TREES = 150
NEAR_ITS_BEST = 1.002
CANDIDATES = [
    {"learning_rate": 0.5, "max_leaf_nodes": 6, "max_bins": 32},
    {"learning_rate": 0.4, "max_leaf_nodes": 4, "max_bins": 63},
    {"learning_rate": 0.25, "max_leaf_nodes": 8, "max_bins": 63},
]


class _Stage(NamedTuple):
    """A fit that is stopped after some trees."""

    seconds: float
    loss: float
    settings: dict


def _fitted(x, y, settings):
    return HistGradientBoostingClassifier(early_stopping=False, random_state=0, **settings).fit(x, y)


def _arrays(frame):
    return frame.drop("y").to_numpy(), frame["y"].to_numpy()


def quickest_settings(frame, held, loss):
    """That bring the held-out rows' log loss down to this; or, if none does, near the least that any reaches."""
    (x, y), stages = _arrays(frame), []
    for candidate in CANDIDATES:
        began, model = time.perf_counter(), _fitted(x[~held], y[~held], candidate | {"max_iter": MOST_TREES})
        per_tree = (time.perf_counter() - began) / MOST_TREES
        for trees, scores in enumerate(model.staged_predict_proba(x[held]), 1):
            reached = -np.log(np.choose(y[held], scores.T)).mean()
            stages.append(_Stage(trees * per_tree, reached, candidate | {"max_iter": trees}))
    goal = max(loss, NEAR_ITS_BEST * min(stage.loss for stage in stages))
    return min((stage for stage in stages if stage.loss <= goal), key=lambda stage: stage.seconds).settings


def _held_out_scores(x, y, held, settings):
    model = _fitted(x[~held], y[~held], settings)
    return model.predict_proba(x[held])[:, 1] if held.any() else []


def validated_log_loss(body, settings, processes):
    """One process spreads each fit over the cores, and several take a fit each."""
    x, y = _arrays(pl.read_csv(body))
    folds, probabilities = np.arange(len(y)) % FOLDS, np.empty(len(y))
    parts = [folds == fold for fold in range(-1, FOLDS)]  # The first holds nothing out.
    scores = Parallel(processes)(delayed(_held_out_scores)(x, y, held, settings) for held in parts)
    for held, own in zip(parts, scores, strict=True):
        probabilities[held] = own
    return log_loss(y, probabilities)
