"""The linear algebra behind Newton's steps, against numpy and finite differences."""

import numpy as np
import pytest

from app.numerics.firth import FirthLikelihood, fit_firth
from app.numerics.likelihood import Likelihood
from app.numerics.linear_algebra import invert, solver
from app.numerics.matrix import Coded, Matrix


def likelihood_of(rows, levels):
    rng = np.random.default_rng(0)
    dense = np.vstack([np.ones(rows), rng.normal(size=(2, rows))])
    matrix = Matrix(dense, (Coded(np.arange(rows) % (levels + 1), levels), Coded(rng.integers(0, 3, rows), 2)))
    return Likelihood(matrix, np.sign(dense[1] + rng.logistic(size=rows)))


def test_eliminating_a_diagonal_block_changes_no_answer():
    matrix = likelihood_of(600, 120).matrix
    gram, vector = matrix.gram(np.ones(600)), np.arange(matrix.width, dtype=float)
    inverse, log_determinant = invert(gram, matrix.diagonal_block)

    assert matrix.diagonal_block == slice(3, 123)
    assert np.allclose(inverse, np.linalg.inv(gram))
    assert log_determinant == pytest.approx(np.linalg.slogdet(gram)[1])
    assert solver(gram, matrix.diagonal_block)(vector) == pytest.approx(np.linalg.solve(gram, vector))
    assert solver(gram - 3 * np.eye(len(gram)), matrix.diagonal_block) is None


@pytest.mark.parametrize("many_levels", [5, 100])
def test_firths_curvature_is_exact_on_a_small_table(many_levels, monkeypatch):
    monkeypatch.setattr("app.numerics.matrix.MANY_LEVELS", many_levels)
    likelihood = likelihood_of(60, 6)
    objective, beta = FirthLikelihood(likelihood), fit_firth(likelihood).beta
    nudges = 1e-5 * np.eye(len(beta))
    falls = [objective(beta - nudge, False).gradient - objective(beta + nudge, False).gradient for nudge in nudges]

    assert objective(beta, True).curvature == pytest.approx(np.array(falls) / 2e-5, abs=1e-6)
