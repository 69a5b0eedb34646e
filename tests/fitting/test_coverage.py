"""How often the 95% intervals of coefficients hold the truth."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, ndtr

from tests.direct import train

TRUTH = {"Intercept": -0.7, "a": 0.8, "b": -0.4, "d": 0.5}


def sample(rng, sampling):
    rows = 1500 if sampling == "weighted" else 600
    site = np.arange(rows) // 6

    def noise():
        own = rng.normal(size=rows)
        return (own + rng.normal(size=rows)[site]) / np.sqrt(2) if sampling == "clustered" else own

    table = pd.DataFrame({"a": noise().round(3), "b": noise().round(3), "d": 1 * (noise() > 0), "site": site})
    # A Gaussian copula correlates a cluster's outcomes and leaves each row's probability as it is.
    table["y"] = 1 * (ndtr(noise()) < expit(TRUTH["Intercept"] + table[["a", "b", "d"]] @ list(TRUTH.values())[1:]))
    if sampling == "weighted":
        table["w"] = np.where(table.y == 1, 1, np.where(table.a > 0, 2, 6))
        return table[rng.random(rows) < 1 / table.w]
    return table


@pytest.mark.parametrize(
    ("sampling", "options"), [("plain", {}), ("weighted", {"weights": "w"}), ("clustered", {"cluster": "site"})]
)
def test_intervals_cover_at_their_level(sampling, options):
    rng, covered = np.random.default_rng(0), []
    for _ in range(200):
        model = train(sample(rng, sampling), target="y", features="a,b,d", validation="none", **options)
        covered += [row["low"] < TRUTH[row["term"]] < row["high"] for row in model["coefficients"]]
    print(f"coverage, {sampling}: {np.mean(covered):.1%}")

    assert np.mean(covered) == pytest.approx(0.95, abs=0.02)  # Two and a half standard errors of 800 intervals.
