"""Firth's objective where its information is singular to within rounding."""

import numpy as np
import pytest
from scipy.special import expit, log_expit

from app.numerics.firth import FirthLikelihood
from app.numerics.likelihood import Likelihood
from app.numerics.matrix import Matrix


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
