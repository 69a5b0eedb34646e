"""Firth's fit where its information is singular to within rounding, and its short cut on a large table."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, log_expit

from app.numerics.firth import FirthLikelihood
from app.numerics.likelihood import Likelihood
from app.numerics.matrix import Matrix
from tests.direct import train


@pytest.mark.parametrize("seed", range(5))
def test_an_overshoot_never_looks_better_than_it_is(seed):
    """A level of one row, pushed ever further. Uncentred, its information is exact; centred, rounding swamps it."""
    rng = np.random.default_rng(seed)
    plain = np.vstack([np.ones(200), rng.normal(size=200), np.arange(200) == 0])
    signs = np.append(1.0, rng.choice([-1.0, 1.0], 199))
    means = np.append(0, plain[1:].mean(axis=1))
    objective = FirthLikelihood(Likelihood(Matrix(plain - means[:, None]), signs))

    for push in np.linspace(5, 60, 56):
        beta = np.array([0.1, 0.3, push])
        log_odds = beta @ plain
        information = (plain * expit(log_odds) * expit(-log_odds)) @ plain.T
        exact = log_expit(signs * log_odds).sum() + np.linalg.slogdet(information).logabsdet / 2

        found = objective(beta + np.array([beta @ means, 0, 0]), with_curvature=True).value

        assert found <= exact + 0.1
        assert push > 20 or found == pytest.approx(exact)


def test_rare_levels_of_a_large_table_get_half_a_row_of_each_outcome():
    # With one categorical column, Firth's estimate adds 1/2 to each cell (Firth 1993; Heinze and Schemper 2002).
    cells = {"a": (9000, 16000), "b": (4000, 3000), "c": (0, 3), "d": (1, 0), "e": (2, 5), "f": (0, 400)}
    rows = [(level, y) for level, (events, others) in cells.items() for y in [1] * events + [0] * others]
    log_odds = {level: np.log((events + 0.5) / (others + 0.5)) for level, (events, others) in cells.items()}

    found = train(pd.DataFrame(rows, columns=["c", "y"]), target="y", method="firth").column()

    assert [found[f"c[{level}]"] for level in "bcdef"] == pytest.approx(
        [log_odds[v] - log_odds["a"] for v in "bcdef"], abs=1e-7
    )
