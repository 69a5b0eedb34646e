"""Checks that look at the fit's residuals: curvature that it missed, and single rows that move it."""

from dataclasses import replace

import numpy as np
from scipy.special import chdtrc

from app.errors import listing
from app.evaluation.outcomes import Outcomes
from app.findings import Finding, info, warning
from app.fitting.linear.problem import Fit, FitProblem
from app.numerics.arrays import Floats, Ints, evenly_spaced, sample_by_outcome
from app.numerics.likelihood import Likelihood, fit
from app.numerics.linear_algebra import invert
from app.numerics.matrix import Matrix
from app.numerics.threads import parallel

CURVATURE_ROWS = 20_000
CURVATURE_ALPHA = 0.01  # Shared among the features.
CURVATURE_SIZE = 0.12  # The typical departure from the line, in log-odds.
CURVATURE_BATCH = 20  # Features tested together.
HINGE_QUANTILES = np.array([0.02, 1 / 3, 2 / 3, 0.98])
GLANCE_ROWS = 2000
REFIT_RIDGE = 1e-2
REFIT_TOLERANCE = 1e-2
REFIT_STEPS = 30
NEGLIGIBLE_INFORMATION = 1e-7  # Of the intercept's.
SMALLEST_STATISTIC = 1e-9

SUSPECT_ROWS = 300
FARTHEST_ROWS = 20
INFLUENCE = 2.0  # Standard errors.
HIGHEST_LEVERAGE = 1 - 1e-9
MOST_ROWS_NAMED = 10

LEAST_ROWS_PER_COLUMN = 10
MOST_SEPARATED = 0.5  # Of the rows.


def _residuals_can_tell(problem: FitProblem, full: Fit) -> bool:
    """Residuals say little if the rows are few for the columns, or if most of them are predicted perfectly."""
    is_separated = full.separation is not None and full.separation.share > MOST_SEPARATED
    return not is_separated and problem.outcomes.n >= LEAST_ROWS_PER_COLUMN * problem.design.matrix.width


def _hinges(values: Floats) -> list[Floats]:
    """Hinges at the terciles, flat beyond the outer 2% so that outliers do not drive the test."""
    glance = np.sort(values[evenly_spaced(len(values), GLANCE_ROWS)])
    low, first, second, top = glance[(HINGE_QUANTILES * (len(glance) - 1)).astype(np.intp)]
    if low == top:
        return []
    hinges = [np.clip(values, low, first) - first] if low < first < top else []
    hinges += [np.clip(values, second, top) - second] if low < second < top else []
    return [hinge / (top - low) for hinge in hinges or [np.clip(values, low, (low + top) / 2)]]


def _inverse_quadratic_form(matrix: Floats, vector: Floats, floor: float) -> float:
    """vector @ inverse(matrix) @ vector, leaving out directions in which the matrix is all but zero."""
    sizes, directions = np.linalg.eigh(matrix)
    return float(((vector @ directions)[sizes > floor] ** 2 / sizes[sizes > floor]).sum())


def _curved_columns(values: dict[str, Floats], likelihood: Likelihood, start: Floats, outcomes: Outcomes) -> list[str]:
    """The columns whose hinges would improve the fit: by a score test, and by enough to matter."""
    found = fit(likelihood, start, tolerance=REFIT_TOLERANCE, most_steps=REFIT_STEPS)
    inverse = invert(found.point.curvature) if found.converged and found.point.curvature is not None else None
    if inverse is None:
        return []
    matrix, (_, residuals, variances) = likelihood.matrix, likelihood.by_row(found.beta)
    gradient, root, total = matrix.sums(residuals), np.sqrt(variances), float(variances.sum())

    def curved_among(some: list[str]) -> list[str]:
        hinges = {column: own for column in some if (own := _hinges(values[column]))}
        added = np.array([hinge for own in hinges.values() for hinge in own]).reshape(-1, len(outcomes))
        overlap = matrix.sums_many(added * variances)
        projection = inverse.matrix @ overlap
        scores = added @ residuals - projection.T @ gradient
        flagged, end = [], 0
        for column, own in hinges.items():
            span = slice(end, end + len(own))
            end = span.stop
            scaled = added[span] * root
            spread = information = np.array([scaled @ row for row in scaled]) - overlap[:, span].T @ projection[:, span]
            if outcomes.weights is not None or outcomes.clusters is not None:
                novel = Matrix(added[span] - np.array([matrix.times(fitted) for fitted in projection[:, span].T]))
                if outcomes.clusters is not None:
                    spread = novel.clustered_gram(residuals, outcomes.clusters)
                elif outcomes.weights is not None:
                    spread = novel.gram(variances * outcomes.weights)
            statistic, gain = (
                _inverse_quadratic_form(form, scores[span], NEGLIGIBLE_INFORMATION * total)
                for form in (spread, information)
            )
            size = np.sqrt(max(gain * (1 - len(own) / max(statistic, SMALLEST_STATISTIC)), 0) / total)
            if chdtrc(len(own), statistic) < CURVATURE_ALPHA / len(values) and size > CURVATURE_SIZE:
                flagged.append(column)
        return flagged

    columns = list(values)
    batches = [columns[at : at + CURVATURE_BATCH] for at in range(0, len(columns), CURVATURE_BATCH)]
    return [column for flagged in parallel(curved_among, batches, len(outcomes)) for column in flagged]


def nonlinear(problem: FitProblem, full: Fit) -> list[Finding]:
    """A finding on the numbers that enter as a straight line, though the log-odds curve along them."""
    data = problem.data
    curved = {f.column for t in data.terms for f in t.factors if f.kind not in ("linear", "missing")}
    columns = [f.column for f in data.features if f.column not in curved and not f.binary]
    outcomes = problem.outcomes
    if not columns or not _residuals_can_tell(problem, full):
        return []
    rows = sample_by_outcome(outcomes.outcome, CURVATURE_ROWS)  # That changes only the intercept.
    values = {column: data.fitted.inputs.values[column][rows] for column in columns}
    # Refitted with a faint ridge, so that neither a penalty nor separation bends the residuals. It is fainter still
    # on a large coefficient, as of a column that one outlier has squeezed.
    likelihood = replace(problem.likelihood.take(rows), ridge=REFIT_RIDGE / np.maximum(full.beta**2, 1))
    start = full.beta + (likelihood.null_start() - problem.likelihood.null_start())
    findings = []
    if len(rows) < len(outcomes):
        findings.append(
            info("sampled", f"The check for non-linear log-odds used a seeded sample of {len(rows):,} rows.", columns)
        )
    if flagged := _curved_columns(values, likelihood, start, outcomes.take(rows)):
        message = (
            f"The log-odds do not follow a straight line in {listing(flagged)}, so the coefficient averages over a "
            f"curve. Use method=gam, which finds the curves, or let it bend in a `formula`, with ns({flagged[0]}, 4) "
            f"or log({flagged[0]})."
        )
        findings.append(warning("nonlinear", message, flagged))
    return findings


def _suspects(likelihood: Likelihood, residuals: Floats) -> Ints:
    """Rows with a large residual far from the centre. Only they can move a slope, so no other is tried.

    The farthest of all are tried whatever their residual, since they can bend the fit until it is small.
    """
    reach = np.concatenate(
        likelihood.matrix.by_blocks(lambda _, block: np.einsum("ij,ij->j", block.dense, block.dense))
    )
    pull = residuals**2 * reach
    pull[np.argpartition(reach, -FARTHEST_ROWS)[-FARTHEST_ROWS:]] = np.inf
    return np.argpartition(pull, -SUSPECT_ROWS)[-SUSPECT_ROWS:] if len(pull) > SUSPECT_ROWS else np.arange(len(pull))


def influential(problem: FitProblem, full: Fit) -> list[Finding]:
    """Rows whose removal would move a numeric slope by several standard errors (Pregibon's one-step DFBETAS)."""
    data, design, likelihood, outcomes = problem.data, problem.design, problem.likelihood, problem.outcomes
    binary = {feature.column for feature in data.features if feature.binary}
    is_numeric = [
        all(f.kind not in ("levels", "missing") and f.column not in binary for f in t.factors) for t in data.terms
    ]
    watched = np.array([*is_numeric, False])[design.term[design.order]]
    inverse = invert(full.information)
    if not watched.any() or inverse is None or not _residuals_can_tell(problem, full):
        return []
    _, residuals, variances = likelihood.by_row(full.optimum)
    if outcomes.counts is not None:
        residuals, variances = residuals / outcomes.counts, variances / outcomes.counts
    rows = _suspects(likelihood, residuals)
    design_rows = design.matrix.take(rows).to_dense()
    moves = inverse.matrix @ design_rows
    leverage = np.minimum((moves * design_rows).sum(axis=0) * variances[rows], HIGHEST_LEVERAGE)
    slopes = design.to_centred[watched]
    errors = np.sqrt(((slopes @ inverse.matrix) * slopes).sum(axis=1))
    if outcomes.weights is not None:
        errors *= np.sqrt(np.average(outcomes.weights, weights=outcomes.mass))  # Kish's design effect.
    shifts = np.abs(slopes @ moves * (residuals[rows] / (1 - leverage))) / errors[:, None]
    if not (shifts > INFLUENCE).any():
        return []
    watched[np.flatnonzero(watched)] = (shifts > INFLUENCE).any(axis=1)
    columns = problem.columns_of(watched)
    culprits = np.unique(np.arange(data.table_rows)[data.fitted.rows][rows[(shifts > INFLUENCE).any(axis=0)]])
    named = ("Rows " if len(culprits) > 1 else "Row ") + ", ".join(map(str, culprits[:MOST_ROWS_NAMED]))
    message = (
        f"{named} (counted from 0) can alone move the "
        f"coefficient of {listing(columns)} by about {shifts.max():,.1f} standard errors. Check for a typing error or "
        "a code that belongs in `missing_values`, or tame the column with log() or ns() in a `formula`."
    )
    return [warning("influential_rows", message, columns)]
