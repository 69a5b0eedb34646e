"""Cross-validation: each fold's fit, started from the full one."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from app.findings import Finding, info, plural
from app.fitting.data import TrainingData
from app.fitting.fitted_model import OutOfFold
from app.fitting.linear.problem import Estimator, Fit, FitProblem, FoldFit, FoldRows
from app.fitting.methods import FLIC, MLE, RIDGE, FitMethod
from app.numerics.arrays import Bools, Floats, Ints, logistic
from app.numerics.likelihood import Likelihood
from app.numerics.linear_algebra import dependent_by_projection, is_well_determined, solver
from app.numerics.newton import WarmStart
from app.numerics.threads import CORES

FOLD_TOLERANCE = 1e-5  # Of the last step, which is taken.
LONGEST_FIRST_STEP = 1  # In any standardised coefficient.
NO_MOVE = 1e-6  # Along a direction of unit length.
AMPLE_SHARE = 1e-4  # A column that keeps this share of its information in a fold is surely still determined.
UNSEEN_SHARE = 1e-10  # One that keeps less of its sum of squares, after regression on earlier ones, is not.

FoldSolver = Callable[[Likelihood, WarmStart], FoldFit]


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
    moves = np.linalg.qr(free[candidates]).Q.T
    chosen = np.zeros(len(terms), np.bool_)
    chosen[candidates] = ~dependent_by_projection(moves, np.full(len(candidates), NO_MOVE))
    return chosen


def _refit_without_unseen(
    problem: FitProblem, full: Fit, likelihood: Likelihood, rebased: list[int], solve_fold: FoldSolver
) -> FoldFit:
    """For a fold whose rows may not determine every column. Those that they do not get a coefficient of zero."""
    design, matrix = problem.design, likelihood.matrix
    gram = matrix.tamed.gram(np.sign(likelihood.frequencies))
    kept = ~design.dependent(gram, UNSEEN_SHARE * np.maximum(gram.diagonal(), 1))
    # Each column left out is this combination of the others, on the fold's rows.
    stand_ins = np.linalg.solve(gram[np.ix_(kept, kept)], gram[np.ix_(kept, ~kept)])
    start = full.optimum[kept] + stand_ins @ full.optimum[~kept]
    beta = np.zeros(len(kept))
    beta[kept], fallback = solve_fold(replace(likelihood, matrix=matrix.keep(kept)), WarmStart(start))
    if (rebased or design.whitening is not None) and not kept.all():
        # Whitened columns are mixtures, so it is in original units that the coefficients must be made zero.
        idle = np.eye(len(kept))[:, ~kept]
        idle[kept] = -stand_ins
        zeroed = ~kept[design.order]
        if rebased:
            free = design.to_centred @ idle * design.scale[design.order, None]
            zeroed = _to_zero(design.term[design.order], zeroed, free, rebased)
        unseen = design.to_centred[zeroed] * design.scale[design.order][zeroed, None]
        amounts, *_ = np.linalg.lstsq(unseen @ idle, unseen @ beta, rcond=None)
        beta -= idle @ amounts
    return FoldFit(beta, fallback)


def refit_unpenalised(
    problem: FitProblem, full: Fit, fold: FoldRows, solve_fold: FoldSolver, *, is_maximum_likelihood: bool = False
) -> FoldFit:
    """Find the columns that the fold's training rows determine and a start for them, and hand both to `solve_fold`."""
    likelihood = problem.likelihood.weighted(fold.training)
    # The fold's information is the whole less that of the held-out rows, to the accuracy of the fit.
    lost = fold.held_out(full.optimum, True)
    assert lost.curvature is not None
    information, start = full.information - lost.curvature, full.optimum
    if not is_well_determined(information, AMPLE_SHARE * full.information.diagonal()):
        rebased = _without_baseline(problem.data, fold.training)
        return _refit_without_unseen(problem, full, likelihood, rebased, solve_fold)
    if is_maximum_likelihood:
        # The gradient of all the rows is zero, so Newton's first step needs no pass over the training rows.
        step = np.linalg.solve(information, lost.gradient)
        start = start - step if np.abs(step).max() < LONGEST_FIRST_STEP else start
    return solve_fold(likelihood, WarmStart(start, solver(information)))


def fallback_findings(data: TrainingData, fallbacks: list[FitMethod | None], why_mle: str) -> list[Finding]:
    """`why_mle` says how the method that allows for clusters fails in a fold."""
    findings = []
    if count := fallbacks.count(FLIC):
        message = (
            f"In {plural(count, 'fold')} the remaining rows were separated, so flic was used there. The stored model "
            "is not affected. Pooling rare levels with `min_level_count` usually avoids this."
        )
        columns = [feature.column for feature in data.features if feature.levels] or [data.target.column]
        findings.append(info("separated_folds", message, columns))
    if count := fallbacks.count(MLE):
        message = (
            f"In {plural(count, 'fold')} {why_mle}, so mle was used there. The stored model is not affected, but "
            "compare it with method=mle."
        )
        findings.append(info("uncorrelated_folds", message, [data.target.column]))
    return findings


def out_of_fold(problem: FitProblem, estimator: Estimator, full: Fit) -> OutOfFold:
    """Each row's probability from the fit that left out its fold."""
    folds = problem.outcomes.folds
    assert folds is not None
    scores, numbers = np.empty(len(folds)), np.flatnonzero(np.bincount(folds)).tolist()

    def score(fold: int) -> FitMethod | None:
        rows = np.flatnonzero(folds == fold)
        held = problem.likelihood.take(rows)
        beta, fallback = estimator.refit(problem, full, FoldRows(folds != fold, held))
        scores[rows] = logistic(held.matrix.times_keeping_ties(beta))
        return fallback

    if full.method == RIDGE and problem.wide_ridge:  # Other fits share out their rows among the cores.
        with ThreadPoolExecutor(CORES) as threads:
            fallbacks = list(threads.map(score, numbers))
    else:
        fallbacks = [score(fold) for fold in numbers]
    why_mle = "GEE found no valid correlation within a cluster"
    return OutOfFold(scores, fallback_findings(problem.data, fallbacks, why_mle))
