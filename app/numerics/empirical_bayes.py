"""A logistic model whose blocks of coefficients have normal priors, with the priors' variances learnt from the data.

The variances follow the fixed-point update of MacKay (1992), which Wood and Fasiolo (2017) extend as Fellner and
Schall's: each becomes its part of the squared coefficients over its effective degrees of freedom. It climbs Laplace's
approximation of the marginal likelihood. Variances of one kind are also pulled towards their common level, which
steadies them where the data say little.
"""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import nnls

from app.numerics.arrays import Floats
from app.numerics.block_design import BlockDesign, Kernel, Run
from app.numerics.likelihood import RowFit, row_fit
from app.numerics.linear_algebra import Solver, invert, solver
from app.numerics.newton import Point, maximise

FIRST_VARIANCE = 0.01
LEAST_VARIANCE = 1e-6
LEAST_FREEDOM = 1e-9
MOST_VARIANCE = 25.0  # In squared log-odds. It keeps the fit finite where the outcome is separated.
PULL = 2.0  # The degrees of freedom that the common level of a kind is worth.
UPDATES_PER_ROUND = 3
SETTLED = 0.02  # The typical change in the rows' log-odds below which a round is the last.
LEAST_STEERING_ROWS = 10_000  # Of the sample that gives a step its curvature. Its gradient is from all the rows.
STEERING_ROWS_PER_COLUMN = 30
TOLERANCE = 1e-4
MOST_STEPS = 60
MOST_HALVINGS = 20

Variances = list[list[float]]  # For each of a design's spans, one for each of its kernels.


def first_variances(design: BlockDesign) -> Variances:
    return [[FIRST_VARIANCE] * len(kernels) for kernels in design.kernels]


def _precision(kernels: list[Kernel], variances: list[float]) -> Floats:
    """Of one span's prior; a single number if that is a multiple of the identity."""
    matrices = [kernel.matrix for kernel in kernels if kernel.matrix is not None]
    if not matrices:
        return np.array(1 / variances[0])
    return np.linalg.inv(np.tensordot(variances, matrices, 1))


@dataclass(frozen=True)
class Posterior:
    """The log-likelihood plus the log prior, as an objective for Newton's method."""

    design: BlockDesign
    signs: Floats
    weights: Floats
    variances: Variances

    @cached_property
    def precisions(self) -> list[Floats]:
        return list(map(_precision, self.design.kernels, self.variances))

    def by_row(self, log_odds: Floats) -> RowFit:
        return row_fit(log_odds.copy(), self.signs, self.weights)

    def fit_at(self, beta: Floats) -> RowFit:
        return row_fit(self.design.times(beta), self.signs, self.weights)

    def information(self, fit: RowFit) -> Floats:
        """Fisher's, without the prior. Of a large design, it is estimated from a sample of the rows."""
        rows = max(LEAST_STEERING_ROWS, STEERING_ROWS_PER_COLUMN * self.design.width)
        return self.design.gram(self.design.sampled(fit.variances, rows))

    def with_prior(self, information: Floats) -> Floats:
        curvature = information.copy()
        for span, precision in zip(self.design.spans, self.precisions, strict=True):
            if precision.ndim:
                curvature[span, span] += precision
            else:
                np.fill_diagonal(curvature[span, span], information.diagonal()[span] + precision)
        return curvature

    def pull(self, beta: Floats) -> Floats:
        """Minus the gradient of the log prior."""
        parts = (
            np.dot(precision, beta[span]) for span, precision in zip(self.design.spans, self.precisions, strict=True)
        )
        return np.concatenate([[0.0], *parts])

    def __call__(self, beta: Floats, with_curvature: bool) -> Point:
        design, pull = self.design, self.pull(beta)
        coefficients = design.basis @ beta

        def value_and_sums(run: Run) -> tuple[float, Floats]:
            fit = row_fit(run.times(coefficients), self.signs[run.rows], self.weights[run.rows])
            return fit.log_likelihood, run.sums(fit.residuals)

        value, sums = design.totals(value_and_sums)
        curvature = self.with_prior(self.information(self.fit_at(beta))) if with_curvature else None
        return Point(value - float(beta @ pull) / 2, sums @ design.basis - pull, curvature, design.diagonal_block)

    def solver(self, information: Floats) -> Solver:
        """For the information with the prior, which makes it positive definite."""
        solve = solver(self.with_prior(information), self.design.diagonal_block)
        assert solve is not None
        return solve

    def covariance(self, information: Floats) -> Floats:
        inverse = invert(self.with_prior(information), self.design.diagonal_block)
        assert inverse is not None
        return inverse.matrix


class _Evidence(NamedTuple):
    """What the data say of one variance."""

    kind: str
    square: float
    freedom: float

    def variance(self, common: float) -> float:
        """Pulled towards the common level of its kind."""
        return min(max((self.square + PULL * common) / (self.freedom + PULL), LEAST_VARIANCE), MOST_VARIANCE)


def _evidence(
    kernels: list[Kernel], variances: list[float], precision: Floats, beta: Floats, covariance: Floats
) -> list[_Evidence]:
    if not precision.ndim:
        freedom = len(beta) - float(covariance.trace() * precision)
        return [_Evidence(kernels[0].kind, float(beta @ beta), max(freedom, 0.0))]
    pull, learnt = precision @ beta, precision - precision @ covariance @ precision
    return [
        _Evidence(kind, variance**2 * float(pull @ matrix @ pull), max(variance * float(np.vdot(matrix, learnt)), 0.0))
        for variance, (kind, matrix) in zip(variances, kernels, strict=True)
        if matrix is not None
    ]


def _updated(posterior: Posterior, beta: Floats, covariance: Floats) -> Variances:
    design = posterior.design
    evidence = [
        _evidence(kernels, variances, precision, beta[span], covariance[span, span])
        for kernels, span, variances, precision in zip(
            design.kernels, design.spans, posterior.variances, posterior.precisions, strict=True
        )
    ]
    by_kind = defaultdict(list)
    for found in chain.from_iterable(evidence):
        by_kind[found.kind].append(found)
    common = {kind: _common(own) for kind, own in by_kind.items()}
    return [[found.variance(common[found.kind]) for found in own] for own in evidence]


def _common(evidence: list[_Evidence]) -> float:
    """The level of one kind's variances. Roots are averaged, so that one strong feature does not loosen the rest."""
    squares, freedoms = np.array([(found.square, found.freedom) for found in evidence]).T
    freedoms = np.maximum(freedoms, LEAST_FREEDOM)
    return float(np.average(np.sqrt(squares / freedoms), weights=freedoms) ** 2)


class _Place(NamedTuple):
    """Some coefficients, and each row's log-odds under them."""

    beta: Floats
    log_odds: Floats


def _step_towards(posterior: Posterior, here: _Place, goal: Floats) -> _Place:
    """The first of the goal and the points halfway to it that is no worse than here."""

    def value(place: _Place) -> float:
        return posterior.by_row(place.log_odds).log_likelihood - float(place.beta @ posterior.pull(place.beta)) / 2

    floor, there = value(here), _Place(goal, posterior.design.times(goal))
    for _ in range(MOST_HALVINGS):
        if value(there) >= floor:
            return there
        there = _Place((here.beta + there.beta) / 2, (here.log_odds + there.log_odds) / 2)
    return here


@dataclass(frozen=True)
class BayesFit:
    """Coefficients under a posterior's variances."""

    posterior: Posterior
    beta: Floats
    information: Floats  # From a point near `beta`. In a large design it is rough, but enough to steer by.

    def covariance(self) -> Floats:
        """From the information of every row, at `beta`."""
        posterior = self.posterior
        return posterior.covariance(posterior.design.gram(posterior.fit_at(self.beta).variances))


def learn_variances(posterior: Posterior, beta: Floats, rounds: int, *, warming_rounds: int = 0) -> BayesFit:
    """Each round passes over the rows, updates the variances on the quadratic that this gives, and steps to its top.

    Far from the mode that quadratic misleads, so warming rounds only move the coefficients.
    """
    design = posterior.design
    here = _Place(beta, design.times(beta))
    for updates in [0] * warming_rounds + [UPDATES_PER_ROUND] * rounds:
        fit = posterior.by_row(here.log_odds)
        information = posterior.information(fit)
        aim = information @ here.beta + design.sums(fit.residuals)
        for _ in range(updates):
            covariance = posterior.covariance(information)
            posterior = replace(posterior, variances=_updated(posterior, covariance @ aim, covariance))
        before, here = here, _step_towards(posterior, here, posterior.solver(information)(aim))
        if updates and np.sqrt(np.average((here.log_odds - before.log_odds) ** 2, weights=fit.variances)) < SETTLED:
            break
    return BayesFit(posterior, here.beta, information)


def find_mode(start: BayesFit) -> BayesFit:
    """The best coefficients under the posterior's variances."""
    found = maximise(
        start.posterior,
        start.beta,
        solve=start.posterior.solver(start.information),
        reuse_curvature=True,
        long_step=np.inf,
        final_curvature=False,
        tolerance=TOLERANCE,
        most_steps=MOST_STEPS,
    )
    return replace(start, beta=found.beta)


def constrained_mode(fit: BayesFit, constraints: Floats) -> BayesFit:
    """The best coefficients with `constraints @ beta >= 0`, by Newton's steps projected through the dual problem."""
    posterior = fit.posterior
    if (constraints @ fit.beta >= 0).all():
        return fit
    root = np.linalg.cholesky(posterior.with_prior(posterior.information(posterior.fit_at(fit.beta))))
    whitened = solve_triangular(root, constraints.T, lower=True)

    def projected(point: Floats, gradient: Floats) -> Floats:
        free = root.T @ point + solve_triangular(root, gradient, lower=True)
        multipliers, _ = nnls(whitened, -free, maxiter=MOST_STEPS * len(constraints))
        return np.asarray(solve_triangular(root.T, free + whitened @ multipliers))

    beta = projected(fit.beta, np.zeros(len(fit.beta)))
    here = _Place(beta, posterior.design.times(beta))
    for _ in range(MOST_STEPS):
        before, here = here, _step_towards(posterior, here, projected(here.beta, posterior(here.beta, False).gradient))
        if np.abs(here.beta - before.beta).max() < TOLERANCE:
            break
    return replace(fit, beta=here.beta)
