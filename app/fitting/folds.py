"""Cross-validation: each fold's fit, started from the full one."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from app.errors import InvalidOption, NotConverged
from app.findings import Finding, info, plural
from app.fitting.data import TrainingData
from app.fitting.methods import Fit, FitProblem, converged, fit_penalised
from app.fitting.options import PENALISED
from app.model.artifact import Method
from app.numerics.arrays import Bools, Floats, Ints, logistic
from app.numerics.firth import fit_firth, refit_intercept
from app.numerics.likelihood import Likelihood
from app.numerics.linear import Solver, dependent_by_projection, is_well_determined, solver
from app.numerics.newton import Optimum
from app.numerics.separation import fit_unless_separated

TOLERANCE = 1e-5  # Of the last step, which is taken.
LARGE_TOLERANCE = 1e-3  # For Firth's costly steps on a large table; the error left is a small part of this.
LARGE = 50_000
AMPLE = 1e-4  # A column that keeps this share of its information in a fold is surely still determined.
UNSEEN = 1e-10  # One that keeps less of its sum of squares than this, after regression on earlier ones, is not.


class FoldFit(NamedTuple):
    beta: Floats
    fallback: Method | None = None  # The method used instead, if that of the full fit has no estimate on this fold.


def _by_gee(likelihood: Likelihood, clusters: Ints, independent: Floats) -> FoldFit:
    """The fit that takes the rows as `independent` estimates the same coefficients, so it can stand in."""
    from app.fitting.gee import fit_gee  # It imports statsmodels, which takes seconds.

    try:
        return FoldFit(fit_gee(likelihood, clusters, independent).beta)
    except (InvalidOption, NotConverged):
        return FoldFit(independent, "mle")


def _estimate(
    problem: FitProblem, method: Method, likelihood: Likelihood, start: Floats, solve: Solver | None
) -> FoldFit:
    is_firth = method in ("firth", "flic")
    if not is_firth:
        found = fit_unless_separated(likelihood, start, solve, finish=False, tolerance=TOLERANCE, name=False)
        if isinstance(found, Optimum):
            if method == "gee" and problem.labels.clusters is not None:
                return _by_gee(likelihood, problem.labels.clusters, converged(found))
            return FoldFit(converged(found))
    tolerance = LARGE_TOLERANCE if likelihood.matrix.height > LARGE else TOLERANCE / 10
    centre = converged(fit_firth(likelihood, start, tolerance))
    return FoldFit(centre if method == "firth" else refit_intercept(likelihood, centre), None if is_firth else "flic")


def _without_baseline(data: TrainingData, training: Bools) -> list[int]:
    """The terms that use a column whose baseline level these rows lack."""
    values = data.fitted.inputs.values
    columns = {
        feature.column
        for feature in data.features
        if feature.reference and feature.levels.index(feature.reference) not in values[feature.column][training]
    }
    return [at for at, term in enumerate(data.terms) if columns.intersection(term.columns)]


def _to_zero(terms: Ints, left_out: Bools, free: Floats, rebased: list[int]) -> Bools:
    """Which rows of the coefficient table to make zero, given how they move along the fold's `free` directions.

    They are those left out, except in a `rebased` term: there the first level seen becomes the baseline.
    """
    candidates = np.flatnonzero(left_out | np.isin(terms, rebased))
    candidates = candidates[np.argsort(-terms[candidates], kind="stable")]
    moves = np.linalg.qr(free[candidates])[0].T
    chosen = np.zeros(len(terms), np.bool_)
    chosen[candidates] = ~dependent_by_projection(moves, np.full(len(candidates), 1e-6))
    return chosen


def _refit_without_unseen(problem: FitProblem, full: Fit, likelihood: Likelihood, rebased: list[int]) -> FoldFit:
    """For a fold whose rows may not determine every column. Those that they do not get a coefficient of zero."""
    design, matrix = problem.design, likelihood.matrix
    gram = matrix.tamed.gram(np.sign(likelihood.frequencies))
    kept = ~design.dependent(gram, UNSEEN * np.maximum(gram.diagonal(), 1))
    # Each column left out is this combination of the others, on the fold's rows.
    stand_ins = np.linalg.solve(gram[np.ix_(kept, kept)], gram[np.ix_(kept, ~kept)])
    start = full.centre[kept] + stand_ins @ full.centre[~kept]
    beta = np.zeros(len(kept))
    beta[kept], fallback = _estimate(problem, full.method, replace(likelihood, matrix=matrix.keep(kept)), start, None)
    if (rebased or design.whitening is not None) and not kept.all():
        # Whitened columns are mixtures, so it is in original units that the coefficients must be made zero.
        idle = np.eye(len(kept))[:, ~kept]
        idle[kept] = -stand_ins
        zeroed = ~kept[design.order]
        if rebased:
            free = design.to_centred @ idle * design.scale[design.order, None]
            zeroed = _to_zero(design.term[design.order], zeroed, free, rebased)
        unseen = design.to_centred[zeroed] * design.scale[design.order][zeroed, None]
        beta -= idle @ np.linalg.lstsq(unseen @ idle, unseen @ beta, rcond=None)[0]
    return FoldFit(beta, fallback)


def _refit(data: TrainingData, problem: FitProblem, full: Fit, training: Bools, held: Likelihood) -> FoldFit:
    """The fit without the held-out rows."""
    likelihood = problem.likelihood.weighted(training)
    if full.method in PENALISED:
        return FoldFit(fit_penalised(problem, likelihood, training, full)[0])

    # The fold's information is the whole less that of the held-out rows, to the accuracy of the fit.
    lost = held(full.centre, True)
    assert lost.curvature is not None
    information, start = full.information - lost.curvature, full.centre
    if not is_well_determined(information, AMPLE * full.information.diagonal()):
        return _refit_without_unseen(problem, full, likelihood, _without_baseline(data, training))
    if full.method == "mle":
        step = np.linalg.solve(information, lost.gradient)  # Newton's first step needs no pass over the rows.
        start = start - step if np.abs(step).max() < 1 else start
    return _estimate(problem, full.method, likelihood, start, solver(information))


def _fallback_findings(data: TrainingData, fallbacks: list[Method | None]) -> list[Finding]:
    findings = []
    if count := fallbacks.count("flic"):
        message = (
            f"In {plural(count, 'fold')} the remaining rows were separated, so flic was used there. The stored model "
            "is not affected. Pooling rare levels with `min_level_count` usually avoids this."
        )
        columns = [feature.column for feature in data.features if feature.levels] or [data.target.column]
        findings.append(info("separated_folds", message, columns))
    if count := fallbacks.count("mle"):
        message = (
            f"In {plural(count, 'fold')} GEE found no valid correlation within a cluster, so mle was used there. The "
            "stored model is not affected, but compare it with method=mle."
        )
        findings.append(info("uncorrelated_folds", message, [data.target.column]))
    return findings


def out_of_fold(data: TrainingData, problem: FitProblem, full: Fit) -> tuple[Floats, list[Finding]]:
    """Each row's probability from the fit that left out its fold."""
    folds = problem.labels.folds
    assert folds is not None
    scores, fallbacks = np.empty(len(folds)), []
    for fold in np.flatnonzero(np.bincount(folds)).tolist():
        rows = np.flatnonzero(folds == fold)
        held = problem.likelihood.take(rows)
        beta, fallback = _refit(data, problem, full, folds != fold, held)
        scores[rows] = logistic(held.matrix.times(beta))
        fallbacks.append(fallback)
    return scores, _fallback_findings(data, fallbacks)
