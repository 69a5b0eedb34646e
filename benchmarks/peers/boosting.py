"""What `method=gam` does, by scikit-learn's gradient boosting: read the CSV, fit all rows and five folds, and validate.

Small trees, long steps and coarse bins reach a given log loss in a quarter of the time that the defaults take.
"""

import numpy as np
import polars as pl
from joblib import Parallel, delayed
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss

FOLDS = 5
MOST_TREES = 150


def _fitted(x, y, trees):
    settings = {"learning_rate": 0.5, "max_leaf_nodes": 6, "max_bins": 48, "early_stopping": False}
    return HistGradientBoostingClassifier(max_iter=trees, random_state=0, **settings).fit(x, y)


def _arrays(frame):
    return frame.drop("y").to_numpy(), frame["y"].to_numpy()


def fewest_trees(frame, held, loss):
    """That bring the log loss of the rows held out down to this."""
    x, y = _arrays(frame)
    stages = _fitted(x[~held], y[~held], MOST_TREES).staged_predict_proba(x[held])
    is_positive = y[held] == 1
    losses = (-np.log(np.where(is_positive, stage[:, 1], stage[:, 0])).mean() for stage in stages)
    return next(trees for trees, reached in enumerate(losses, 1) if reached <= loss)


def _held_out_scores(x, y, held, trees):
    model = _fitted(x[~held], y[~held], trees)
    return model.predict_proba(x[held])[:, 1] if held.any() else []


def validated_log_loss(body, trees, processes):
    """One process spreads each fit over the cores, and several take a fit each."""
    x, y = _arrays(pl.read_csv(body))
    folds, probabilities = np.arange(len(y)) % FOLDS, np.empty(len(y))
    parts = [folds == fold for fold in range(-1, FOLDS)]  # The first holds nothing out.
    scores = Parallel(processes)(delayed(_held_out_scores)(x, y, held, trees) for held in parts)
    for held, own in zip(parts, scores, strict=True):
        probabilities[held] = own
    return log_loss(y, probabilities)
