"""The one Newton solver. Maximum likelihood, ridge, Firth, profiles and calibration are objectives for it."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from app.numerics.arrays import TINY, Floats
from app.numerics.linear_algebra import Solver, solver

TOLERANCE = 1e-7  # Of the last step. That step is taken, so the error left is about its square.
LONG_STEP = 0.2  # After a step longer than this, old curvature is no guide.
STALE_AFTER = 12  # Steps on one curvature.
MOST_STEPS = 200
MOST_HALVINGS = 40
GROSS_LOSS = 0.05  # Of the value. A step that loses more is cut by three halvings at once.
LONGEST_STEP = 5.0  # In any coefficient, unless one is already larger.
ROUNDING_LOSS = 1e-10  # Of the value. A step that loses no more is taken.
ILL_CONDITIONED_LOSS = 1e-6  # And one that loses no more than this, if the slopes say that it climbs.
SMALL_STEP = 1e-4
NEGLIGIBLE_GAIN = 1e-14


class Point(NamedTuple):
    """An objective's value and derivatives at some coefficients."""

    value: float
    gradient: Floats
    curvature: Floats | None  # Minus the Hessian, or a stand-in for it.
    diagonal: slice | None = None  # Many columns whose own block of the curvature is diagonal.


class Objective(Protocol):
    """A function to maximise. Curvature costs most, so it is computed only on request."""

    def __call__(self, beta: Floats, with_curvature: bool) -> Point: ...


@dataclass(frozen=True)
class Optimum:
    """Where the solver stopped."""

    beta: Floats
    point: Point  # One negligible step before `beta`.
    converged: bool
    solve: Solver | None = None  # For the last curvature computed. A neighbouring problem can start with it.


class WarmStart(NamedTuple):
    """What a fit can borrow from a neighbouring one: its coefficients, and a solver for its curvature."""

    beta: Floats
    solve: Solver | None = None


class _InverseCurvature:
    """The inverse of a curvature, refined by BFGS from the steps taken since (Nocedal and Wright, algorithm 7.4).

    Its steps leave `fixed @ beta` as it is.
    """

    def __init__(self, solve: Solver, fixed: Floats | None) -> None:
        self.solve = solve
        self.constraint = None if fixed is None else (fixed, solve(fixed))
        self.history: list[tuple[Floats, Floats, float]] = []
        self.age = 0

    def learn(self, step: Floats, fall: Floats) -> None:
        """Take in how far the gradient fell over a step."""
        self.age += 1
        if (bend := float(step @ fall)) > 0:
            self.history.append((step, fall, bend))

    def step(self, gradient: Floats) -> Floats:
        shares = []
        for step, fall, bend in reversed(self.history):
            shares.append(step @ gradient / bend)
            gradient = gradient - shares[-1] * fall
        direction = self.solve(gradient)
        if self.constraint is not None:
            fixed, along = self.constraint
            direction -= along * (fixed @ direction / (fixed @ along))
        for (step, fall, bend), share in zip(self.history, reversed(shares), strict=True):
            direction += (share - fall @ direction / bend) * step
        return direction


def _inverse_at(point: Point, fixed: Floats | None) -> _InverseCurvature | None:
    solve = None if point.curvature is None else solver(point.curvature, point.diagonal)
    return None if solve is None else _InverseCurvature(solve, fixed)


def step_size(step: Floats, beta: Floats, reach: Floats | float = 1.0) -> float:
    """The largest change in a coefficient: absolute for a small one, and relative for a large one."""
    return float((np.abs(step) / (1 / reach + np.abs(beta))).max())


def _ascend(objective: Objective, beta: Floats, step: Floats, here: Point, fresh: bool) -> tuple[Floats, Point] | None:
    """Halve the step until it does not make things worse, up to rounding.

    An ill-conditioned value, such as Firth's determinant, can round by more than a last step gains. The slopes at
    the step's two ends then decide: on a parabola, their mean is the gain.
    """
    step = step * min(1.0, max(LONGEST_STEP, np.abs(beta).max()) / np.abs(step).max(initial=TINY))
    for halvings in range(MOST_HALVINGS):
        point = objective(beta + step, fresh and not halvings)
        loss = (here.value - point.value) / (1 + abs(here.value))
        if loss <= ROUNDING_LOSS or (loss <= ILL_CONDITIONED_LOSS and (here.gradient + point.gradient) @ step > 0):
            return step, objective(beta + step, True) if fresh and halvings else point
        step = step / (2 if loss < GROSS_LOSS else 8)
    return None


def maximise(
    objective: Objective,
    start: Floats,
    *,
    solve: Solver | None = None,
    reuse_curvature: bool = False,
    long_step: float = LONG_STEP,
    final_curvature: bool = True,
    fixed: Floats | None = None,
    reach: Floats | float = 1.0,
    tolerance: float = TOLERANCE,
    most_steps: int = MOST_STEPS,
) -> Optimum:
    """Climb from `start`, at first with the curvature behind `solve` if that is given.

    With `reuse_curvature`, steps shorter than `long_step` cost a gradient only. With `final_curvature`, convergence is
    confirmed on curvature computed at the end, which the result then holds. `fixed @ beta` stays as it starts.
    Convergence is judged by the step, because under separation the gain vanishes but the step does not. `reach` is the
    size of each column's values.
    """
    beta, point = start, objective(start, solve is None)
    inverse = _inverse_at(point, fixed) if solve is None else _InverseCurvature(solve, fixed)
    last_size = np.inf
    for _ in range(most_steps):
        if inverse is None:
            break
        step = inverse.step(point.gradient)
        size = step_size(step, beta, reach)
        if not np.isfinite(size):
            break
        # On an ill-conditioned problem, rounding keeps the step from shrinking further.
        is_rounding = last_size / 2 < size < SMALL_STEP and step @ point.gradient < NEGLIGIBLE_GAIN
        settled = size < tolerance or is_rounding
        if settled and (point.curvature is not None or not final_curvature):
            return Optimum(beta + step, point, True, inverse.solve)
        last_one = final_curvature and (settled or size * min(1.0, size / last_size or 1.0) < tolerance)
        fresh = bool(not reuse_curvature or size > long_step or inverse.age >= STALE_AFTER or last_one)
        taken = _ascend(objective, beta, step, point, fresh)
        if taken is None:
            break
        step, reached = taken
        if fresh:
            inverse = _inverse_at(reached, fixed)
        else:
            inverse.learn(step, point.gradient - reached.gradient)
        beta, point, last_size = beta + step, reached, size or np.inf
    return Optimum(beta, point, False)
