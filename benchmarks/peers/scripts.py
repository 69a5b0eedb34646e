"""The job of /train as an in-process script: polars, a solver, standard errors, five warm-started folds, metrics."""

import copy

import numpy as np
import polars as pl
import tabmat
from glum import GeneralizedLinearRegressor
from scipy.special import expit
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold

# At these tolerances each comes within a hundredth of a standard error of the exact fit, which the benchmark checks.
SOLVERS = {
    "scikit-learn, lbfgs": lambda: LogisticRegression(C=np.inf, tol=1e-7, max_iter=1000, warm_start=True),
    "scikit-learn, newton-cholesky": lambda: LogisticRegression(
        C=np.inf, solver="newton-cholesky", tol=1e-7, warm_start=True
    ),
    "glum": lambda: GeneralizedLinearRegressor(family="binomial", alpha=0, gradient_tol=1e-6, warm_start=True),
}


def _validate(model, matrix, y):
    scores = np.empty(len(y))
    for fitted, held in StratifiedKFold(5, shuffle=True, random_state=0).split(y, y):
        fold = copy.deepcopy(model).fit(matrix[fitted, :], y[fitted])
        scores[held] = expit(matrix[held, :] @ np.ravel(fold.coef_) + fold.intercept_)
    metrics.confusion_matrix(y, scores >= 0.5)
    metrics.log_loss(y, scores)
    metrics.brier_score_loss(y, scores)
    return metrics.roc_auc_score(y, scores)


def _errors(gram, sums, total):
    return np.sqrt(np.diag(np.linalg.inv(np.block([[total, sums], [sums[:, None], gram]]))))[1:]


def numeric(body, solver):
    """The slopes, their standard errors and the validated AUC."""
    frame = pl.read_csv(body)
    matrix, y = frame.drop("y").to_numpy(order="c", writable=True), frame["y"].to_numpy()
    scale = matrix.std(axis=0)
    matrix -= matrix.mean(axis=0)
    matrix /= scale
    model = SOLVERS[solver]().fit(matrix, y)
    p = expit(matrix @ np.ravel(model.coef_) + model.intercept_)
    weights = p * (1 - p)
    scaled = matrix * np.sqrt(weights)[:, None]
    errors = _errors(scaled.T @ scaled, weights @ matrix, weights.sum())
    return np.ravel(model.coef_) / scale, errors / scale, _validate(model, matrix, y)


def categorical(body, solver):
    """The same, on glum's native categories."""
    frame = pl.read_csv(body)
    y, numbers = frame["y"].to_numpy(), frame.select(pl.col(pl.Float64)).to_numpy()
    parts = [tabmat.DenseMatrix(numbers)]
    for column in frame.select(pl.col(pl.String)):
        levels = column.unique().sort()
        codes = column.cast(pl.Enum(levels)).to_physical().to_numpy().astype(np.int32)
        parts.append(tabmat.CategoricalMatrix(codes, categories=levels.to_numpy(), drop_first=True))
    matrix = tabmat.SplitMatrix(parts)
    model = SOLVERS[solver]().fit(matrix, y)
    p = expit(matrix @ model.coef_ + model.intercept_)
    weights = p * (1 - p)
    errors = _errors(matrix.sandwich(weights), matrix.transpose_matvec(weights), weights.sum())
    return model.coef_, errors, _validate(model, matrix, y)
