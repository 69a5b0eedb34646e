"""Cross-validation: each fold's fit, started from the full one."""

from dataclasses import replace

import numpy as np

from app.findings import Finding, info, plural
from app.fitting.methods import Fit, Problem, converged, fit_penalised
from app.fitting.options import PENALISED
from app.numerics.arrays import Bools, Floats, logistic
from app.numerics.firth import fit_firth, refit_intercept
from app.numerics.likelihood import Likelihood
from app.numerics.newton import Optimum
from app.numerics.separation import fit_unless_separated

TOLERANCE = 1e-5  # Of the last step, which is taken.
LARGE_TOLERANCE = 1e-3  # For Firth's costly steps on a large table; the error left is a small part of this.
LARGE = 50_000
UNSEEN = 1e-9  # The share of a column's information that a fold must leave, for the column to stay.


def _refit(problem: Problem, full: Fit, training: Bools, held: Likelihood) -> tuple[Floats, bool]:
    """The coefficients without the held-out rows, and whether separation forced `flic` on this fold alone."""
    likelihood = problem.likelihood.weighted(1.0 * training)
    if full.method in PENALISED:
        return fit_penalised(problem, likelihood, training, full.beta)[0], False

    # The fold's information is the whole less that of the held-out rows. Columns left with none stay at zero.
    lost = held(full.centre, True)
    assert lost.curvature is not None
    information = full.information - lost.curvature
    kept = ~problem.design.dependent(information, UNSEEN * full.information.diagonal())
    information, start = information[np.ix_(kept, kept)], full.centre[kept]
    if not kept.all():
        likelihood = replace(likelihood, matrix=likelihood.matrix.keep(kept))
        start = start if kept[: len(held.matrix.dense)].all() else likelihood.null_start()

    beta, found = np.zeros(len(kept)), None
    if full.method in ("mle", "gee"):
        step = np.linalg.solve(information, lost.gradient[kept])  # Newton's first step needs no pass over the rows.
        near = start - step if full.method == "mle" and np.abs(step).max() < 1 else start
        found = fit_unless_separated(likelihood, near, information, finish=False, tolerance=TOLERANCE, name=False)
    if isinstance(found, Optimum):
        beta[kept] = converged(found)
        if full.method == "gee" and problem.labels.clusters is not None:
            from app.fitting.gee import fit_gee

            beta[kept] = fit_gee(likelihood, problem.labels.clusters, beta[kept])[0]
        return beta, False
    centre = converged(fit_firth(likelihood, start, LARGE_TOLERANCE if len(training) > LARGE else TOLERANCE / 10))
    beta[kept] = centre if full.method == "firth" else refit_intercept(likelihood, centre)
    return beta, found is not None


def out_of_fold(problem: Problem, full: Fit) -> tuple[Floats, list[Finding]]:
    """Each row's probability from the fit that left out its fold."""
    folds = problem.labels.folds
    assert folds is not None
    scores = np.empty(len(folds))

    def validate(fold: int) -> bool:
        rows = np.flatnonzero(folds == fold)
        held = problem.likelihood.take(rows)
        beta, separated = _refit(problem, full, folds != fold, held)
        scores[rows] = logistic(held.matrix.times(beta))
        return separated

    separated = sum(map(validate, np.flatnonzero(np.bincount(folds)).tolist()))
    message = (
        f"In {plural(separated, 'fold')} the remaining rows were separated, so flic was used there. The stored model "
        "is not affected. Pooling rare levels with `min_level_count` usually avoids this."
    )
    return scores, [info("separated_folds", message)] if separated else []
