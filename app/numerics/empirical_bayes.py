"""A logistic model whose blocks of coefficients have normal priors, with the priors' variances learnt from the data.

The variances follow the fixed-point update of MacKay (1992), which Wood and Fasiolo (2017) extend as Fellner and
Schall's: each becomes its part of the squared coefficients over its effective degrees of freedom. It climbs Laplace's
approximation of the marginal likelihood. Variances of one kind are also pulled towards their common level, which
steadies them where the data say little.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import nnls

from app.numerics.arrays import Floats
from app.numerics.block_design import Block, BlockDesign, Kernel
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
ROUNDING = 1e-5  # Of the single-precision curvature's diagonal, added so that it stays positive definite.
TOLERANCE = 1e-4
MOST_STEPS = 60
MOST_HALVINGS = 20

Variances = list[list[float]]  # For each block, one for each of its kernels.


def first_variances(kernels: Iterable[list[Kernel]]) -> Variances:
    return [[FIRST_VARIANCE] * len(own) for own in kernels]


def _precision(block: Block, variances: list[float]) -> Floats:
    """Of the block's prior; a single number if that is a multiple of the identity."""
    if block.kernels[0].is_identity:
        return np.array(1 / variances[0])
    return np.linalg.inv(np.tensordot(variances, [kernel.matrix for kernel in block.kernels], 1))


@dataclass(frozen=True)
class Posterior:
    """The log-likelihood plus the log prior, as an objective for Newton's method."""

    design: BlockDesign
    signs: Floats
    weights: Floats
    variances: Variances

    @cached_property
    def precisions(self) -> list[Floats]:
        return list(map(_precision, self.design.blocks, self.variances))

    def by_row(self, beta: Floats) -> RowFit:
        return row_fit(self.design.times(beta), self.signs, self.weights)

    def information(self, variances: Floats) -> Floats:
        gram = self.design.gram(variances)
        np.fill_diagonal(gram, gram.diagonal() * (1 + ROUNDING))
        return gram

    def with_prior(self, information: Floats) -> Floats:
        curvature = information.copy()
        for span, precision in zip(self.design.spans, self.precisions, strict=True):
            curvature[span, span] += precision if precision.ndim else precision * np.eye(span.stop - span.start)
        return curvature

    def pull(self, beta: Floats) -> Floats:
        """Minus the gradient of the log prior."""
        parts = (
            np.dot(precision, beta[span]) for span, precision in zip(self.design.spans, self.precisions, strict=True)
        )
        return np.concatenate([[0.0], *parts])

    def __call__(self, beta: Floats, with_curvature: bool) -> Point:
        fit, pull = self.by_row(beta), self.pull(beta)
        curvature = self.with_prior(self.information(fit.variances)) if with_curvature else None
        gradient = self.design.sums(fit.residuals) - pull
        return Point(fit.log_likelihood - float(beta @ pull) / 2, gradient, curvature, self.design.diagonal_block)

    def solver(self, curvature: Floats) -> Solver:
        solve = solver(curvature, self.design.diagonal_block)
        assert solve is not None  # The prior makes it positive definite.
        return solve

    def covariance(self, curvature: Floats) -> Floats:
        inverse = invert(curvature, self.design.diagonal_block)
        assert inverse is not None
        return inverse.matrix


class _Evidence(NamedTuple):
    """What the data say of one variance."""

    square: float
    freedom: float


def _evidence(
    block: Block, variances: list[float], precision: Floats, beta: Floats, covariance: Floats
) -> list[_Evidence]:
    if not precision.ndim:
        return [_Evidence(float(beta @ beta), max(len(beta) - float(covariance.trace() * precision), 0.0))]
    pull, learnt = precision @ beta, precision - precision @ covariance @ precision
    return [
        _Evidence(
            variance**2 * float(pull @ kernel.matrix @ pull), max(variance * float(np.vdot(kernel.matrix, learnt)), 0.0)
        )
        for variance, kernel in zip(variances, block.kernels, strict=True)
    ]


def _updated(posterior: Posterior, beta: Floats, covariance: Floats) -> Variances:
    design = posterior.design
    evidence = [
        _evidence(block, variances, precision, beta[span], covariance[span, span])
        for block, span, variances, precision in zip(
            design.blocks, design.spans, posterior.variances, posterior.precisions, strict=True
        )
    ]
    by_kind = defaultdict(list)
    for block, own in zip(design.blocks, evidence, strict=True):
        for kernel, found in zip(block.kernels, own, strict=True):
            by_kind[kernel.kind].append(found)
    common = {kind: _common(own) for kind, own in by_kind.items()}
    return [
        [
            min(
                max((found.square + PULL * common[kernel.kind]) / (found.freedom + PULL), LEAST_VARIANCE), MOST_VARIANCE
            )
            for kernel, found in zip(block.kernels, own, strict=True)
        ]
        for block, own in zip(design.blocks, evidence, strict=True)
    ]


def _common(evidence: list[_Evidence]) -> float:
    """The level of one kind's variances. Roots are averaged, so that one strong feature does not loosen the rest."""
    squares, freedoms = np.array(evidence).T
    freedoms = np.maximum(freedoms, LEAST_FREEDOM)
    return float(np.average(np.sqrt(squares / freedoms), weights=freedoms) ** 2)


def _step_towards(posterior: Posterior, beta: Floats, goal: Floats) -> Floats:
    """The first of the goal and the points halfway to it that is no worse than `beta`."""

    def value(point: Floats) -> float:
        return posterior.by_row(point).log_likelihood - float(point @ posterior.pull(point)) / 2

    floor = value(beta)
    for _ in range(MOST_HALVINGS):
        if value(goal) >= floor:
            return goal
        goal = (beta + goal) / 2
    return beta


@dataclass(frozen=True)
class BayesFit:
    posterior: Posterior
    beta: Floats
    curvature: Floats  # From a point near `beta`.


def learn_variances(posterior: Posterior, beta: Floats, rounds: int, *, warming_rounds: int = 0) -> BayesFit:
    """Each round passes over the rows once, then updates the variances on the quadratic that this gives.

    Far from the mode that quadratic misleads, so warming rounds only move the coefficients.
    """
    design = posterior.design
    for updates in [0] * warming_rounds + [UPDATES_PER_ROUND] * rounds:
        fit = posterior.by_row(beta)
        information = posterior.information(fit.variances)
        aim = information @ beta + design.sums(fit.residuals)
        for _ in range(updates):
            covariance = posterior.covariance(posterior.with_prior(information))
            posterior = replace(posterior, variances=_updated(posterior, covariance @ aim, covariance))
        curvature = posterior.with_prior(information)
        before, beta = beta, _step_towards(posterior, beta, posterior.solver(curvature)(aim))
        if updates and np.sqrt(np.average(design.times(beta - before) ** 2, weights=fit.variances)) < SETTLED:
            break
    return find_mode(posterior, beta, curvature)


def find_mode(posterior: Posterior, beta: Floats, curvature: Floats | None = None) -> BayesFit:
    """The best coefficients under the posterior's variances. `curvature` is computed at `beta` if it is not given."""
    curvature = posterior(beta, True).curvature if curvature is None else curvature
    assert curvature is not None
    solve = posterior.solver(curvature)
    found = maximise(
        posterior,
        beta,
        solve=solve,
        reuse_curvature=True,
        long_step=np.inf,
        final_curvature=False,
        tolerance=TOLERANCE,
        most_steps=MOST_STEPS,
    )
    return BayesFit(posterior, found.beta, curvature)


def constrained_mode(fit: BayesFit, constraints: Floats) -> BayesFit:
    """The best coefficients with `constraints @ beta >= 0`, by Newton's steps projected through the dual problem."""
    posterior, beta = fit.posterior, fit.beta
    if (constraints @ beta >= 0).all():
        return fit
    root = np.linalg.cholesky(fit.curvature)
    whitened = solve_triangular(root, constraints.T, lower=True)

    def projected(point: Floats, gradient: Floats) -> Floats:
        free = root.T @ point + solve_triangular(root, gradient, lower=True)
        multipliers, _ = nnls(whitened, -free, maxiter=MOST_STEPS * len(constraints))
        return np.asarray(solve_triangular(root.T, free + whitened @ multipliers))

    beta = projected(beta, np.zeros(len(beta)))
    for _ in range(MOST_STEPS):
        before, beta = beta, _step_towards(posterior, beta, projected(beta, posterior(beta, False).gradient))
        if np.abs(beta - before).max() < TOLERANCE:
            break
    return replace(fit, beta=beta)
