"""A generated table of another system's scores."""

import numpy as np
import pandas as pd
from scipy.special import expit


def scored(rows=600, seed=0, digits=2):
    """Scores rounded so that many are tied."""
    rng = np.random.default_rng(seed)
    log_odds = rng.normal(-0.3, 1.2, rows)
    return pd.DataFrame(
        {
            "s": expit(log_odds).round(digits).clip(0.001, 0.999),
            "y": 1 * (rng.random(rows) < expit(0.8 * log_odds - 0.2)),
            "g": rng.choice(list("pqr"), rows, p=[0.5, 0.3, 0.2]),
            "h": rng.choice(list("uv"), rows),
            "counts": rng.integers(1, 5, rows),
            "weights": rng.lognormal(3, 0.7, rows),
        }
    )


ROLES = [[], ["counts"], ["weights"], ["counts", "weights"]]


def options(roles=()):
    return {"score": "s", "target": "y"} | {role: role for role in roles}


def mass(table, roles):
    return table[roles].prod(axis=1).to_numpy(float)
