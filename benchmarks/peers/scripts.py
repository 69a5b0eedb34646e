"""The job of /train as an in-process script: polars, a solver, standard errors, five warm-started folds, metrics."""

import copy
from typing import NamedTuple

import numpy as np
import polars as pl
import tabmat
from glum import GeneralizedLinearRegressor
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold

from benchmarks.harness import best
from benchmarks.peers.audit_script import ranking

TOLERANCES = (1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8)
MOST_ERROR = 0.01  # Of any coefficient, in standard errors.


class Solver(NamedTuple):
    """A library's solver, and how it is set."""

    name: str  # glum, or one of scikit-learn's.
    precision: type = np.float64
    tolerance: float = TOLERANCES[-1]

    def __str__(self):
        library = "glum" if self.name == "glum" else f"scikit-learn, {self.name}"
        return f"{library}, {self.precision.__name__}, {self.tolerance:.0e}"

    def model(self):
        if self.name == "glum":
            return GeneralizedLinearRegressor(family="binomial", alpha=0, gradient_tol=self.tolerance, warm_start=True)
        return LogisticRegression(C=np.inf, solver=self.name, tol=self.tolerance, max_iter=1000, warm_start=True)


def is_accurate(slopes, exact, errors):
    return np.abs((slopes - exact) / errors).max() < MOST_ERROR


def loosest(solver, is_good_enough):
    """The solver at the loosest tolerance that passes the test; None if none does."""
    return next(filter(is_good_enough, (solver._replace(tolerance=tolerance) for tolerance in TOLERANCES)), None)


def _folds(y):
    return StratifiedKFold(5, shuffle=True, random_state=0).split(y, y)


def _validated_auc(model, matrix, y):
    scores = np.empty(len(y))
    for fitted, held in _folds(y):
        fold = copy.deepcopy(model).fit(matrix[fitted, :], y[fitted])
        scores[held] = expit(matrix[held, :] @ np.ravel(fold.coef_) + fold.intercept_)
    # In numpy, which takes a fifth of the time of scikit-learn's metrics.
    order = np.argsort(-scores)
    figures = ranking(scores[order], y[order].astype(np.float64)) | {
        "confusion": np.bincount(2 * y + (scores >= 0.5)),
        "log_loss": -np.log(np.abs(1 - y - scores)).mean(),
        "brier": np.square(scores - y).mean(),
    }
    return figures["auc"][0]


def _errors(gram, sums, total):
    return np.sqrt(np.diag(np.linalg.inv(np.block([[total, sums], [sums[:, None], gram]]))))[1:]


class Design(NamedTuple):
    matrix: object
    y: np.ndarray
    scale: np.ndarray | float  # What each column was divided by.


def standardised(body, precision):
    frame = pl.read_csv(body)
    numbers = frame.drop("y").cast(pl.Float32 if precision is np.float32 else pl.Float64)
    scale = np.array(numbers.std().row(0))
    matrix = numbers.to_numpy(order="c", writable=True)
    matrix -= np.array(numbers.mean().row(0), precision)
    matrix /= scale.astype(precision)
    return Design(matrix, frame["y"].to_numpy(), scale)


def with_categories(body, precision):
    """On glum's native categories."""
    frame = pl.read_csv(body)
    parts = [tabmat.DenseMatrix(frame.select(pl.col(pl.Float64)).to_numpy().astype(precision, copy=False))]
    for column in frame.select(pl.col(pl.String)):
        levels = column.unique().sort()
        codes = column.cast(pl.Enum(levels)).to_physical().to_numpy().astype(np.int32)
        parts.append(tabmat.CategoricalMatrix(codes, categories=levels.to_numpy(), drop_first=True, dtype=precision))
    return Design(tabmat.SplitMatrix(parts), frame["y"].to_numpy(), 1.0)


def whole_job(read, body, solver):
    """The slopes, their standard errors and the validated AUC."""
    matrix, y, scale = read(body, solver.precision)
    model = solver.model().fit(matrix, y)
    p = expit(matrix @ np.ravel(model.coef_) + model.intercept_).astype(solver.precision)
    weights = p * (1 - p)
    if isinstance(matrix, np.ndarray):
        scaled = matrix * np.sqrt(weights)[:, None]
        gram, sums = scaled.T @ scaled, weights @ matrix
    else:
        gram, sums = matrix.sandwich(weights), matrix.transpose_matvec(weights)
    errors = _errors(gram, sums, weights.sum())
    return np.ravel(model.coef_) / scale, errors / scale, _validated_auc(model, matrix, y)


def _full_and_first_fold(design, solver):
    matrix, y, scale = design
    full = solver.model().fit(matrix, y)
    fitted, _ = next(_folds(y))
    fold = copy.deepcopy(full).fit(matrix[fitted, :], y[fitted])
    return np.array([np.ravel(full.coef_), np.ravel(fold.coef_)]) / scale


def fastest_accurate(read, body, names, errors):
    """The quickest of these solvers in double precision, and in single, each at its loosest tolerance.

    The fit to all the rows and a warm-started fold must both be accurate: a fold that hardly moves would leak.
    """
    designs = {precision: read(body, precision) for precision in (np.float64, np.float32)}
    exact = _full_and_first_fold(designs[np.float64], Solver(names[0]))

    def is_good_enough(solver):
        return is_accurate(_full_and_first_fold(designs[solver.precision], solver), exact, errors)

    def seconds(solver):
        return best(lambda: whole_job(read, body, solver), 1)[0]

    tuned = [[loosest(Solver(name, precision), is_good_enough) for name in names] for precision in designs]
    return [min(filter(None, solvers), key=seconds) for solvers in tuned if any(solvers)]
