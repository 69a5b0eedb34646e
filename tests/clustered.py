"""Tables with a random intercept, and their marginal likelihood by brute force."""

import numpy as np
import pandas as pd
from scipy.special import expit, log_expit, logsumexp

TRUTH = {"Intercept": -0.5, "x": 0.8, "size": -0.4, "plan[b]": 0.5, "plan[c]": -0.3}
FORMULA = "y ~ x + size + plan"
GRID = np.linspace(-8, 8, 801)
LOG_WEIGHTS = -(GRID**2) / 2 - logsumexp(-(GRID**2) / 2)


def design(table):
    return np.column_stack([np.ones(len(table)), table.x, table["size"], table.plan == "b", table.plan == "c"])


def clustered(sizes, deviation, seed=0):
    """`size` is constant within a site. The rows are in no order."""
    rng = np.random.RandomState(seed)  # Its stream is frozen, and R's figures are of these very rows.
    site = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    table = pd.DataFrame(
        {
            "site": [f"site{number:03}" for number in site],
            "x": rng.normal(size=len(site)).round(2),
            "size": rng.normal(size=len(sizes)).round(2)[site],
            "plan": rng.choice(["a", "b", "c"], len(site), p=[0.5, 0.3, 0.2]),
        }
    )
    log_odds = design(table) @ list(TRUTH.values()) + deviation * rng.normal(size=len(sizes))[site]
    return table.assign(y=1 * (rng.random_sample(len(site)) < expit(log_odds)))


def log_likelihood(table, beta, deviation, columns=None):
    """Summed over a fine, fixed grid of intercepts."""
    log_odds = (design(table) if columns is None else columns) @ beta
    rows = log_expit((2 * table.y.to_numpy() - 1)[:, None] * (log_odds[:, None] + deviation * GRID))
    return logsumexp(pd.DataFrame(rows).groupby(table.site.to_numpy()).sum() + LOG_WEIGHTS, axis=1).sum()


def averaged(log_odds, deviation):
    """The probability, averaged over that grid."""
    return expit(np.add.outer(log_odds, deviation * GRID)) @ np.exp(LOG_WEIGHTS)
