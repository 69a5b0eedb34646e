"""The one Newton solver. Maximum likelihood, ridge, Firth, profiles and calibration are objectives for it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from app.numerics.arrays import Floats
from app.numerics.linear import invert

TOLERANCE = 1e-7  # Of the last step. That step is taken, so the error left is about its square.
FAR = 0.2  # After a step longer than this, old curvature is no guide.
STALE_AFTER = 12
MOST_HALVINGS = 40


class Point(NamedTuple):
    value: float
    gradient: Floats
    curvature: Floats | None  # Minus the Hessian, or a stand-in for it.


# Takes the coefficients, and whether curvature is wanted.
Objective = Callable[[Floats, bool], Point]


@dataclass(frozen=True)
class Optimum:
    beta: Floats
    point: Point  # One negligible step before `beta`.
    converged: bool


def _inverse(curvature: Floats | None, fixed: Floats | None) -> Floats | None:
    inverted = None if curvature is None else invert(curvature)
    if inverted is None or fixed is None:
        return inverted and inverted[0]
    along = inverted[0] @ fixed
    return inverted[0] - np.outer(along, along / (fixed @ along))


def _updated(inverse: Floats, step: Floats, fall: Floats) -> Floats:
    """The BFGS update, from how far the gradient fell over a step."""
    bend = step @ fall
    if bend <= 0:
        return inverse
    moved = inverse @ fall
    half = np.outer(step, (1 + fall @ moved / bend) / (2 * bend) * step - moved / bend)
    return np.asarray(inverse + half + half.T)


def _ascend(objective: Objective, beta: Floats, step: Floats, here: Point, fresh: bool) -> tuple[Floats, Point] | None:
    """Halve the step until it does not make things worse, up to rounding.

    An ill-conditioned value, such as Firth's determinant, can round by more than a last step gains. The slopes at
    the step's two ends then decide: on a parabola, their mean is the gain.
    """
    step = step * min(1.0, max(5.0, np.abs(beta).max()) / np.abs(step).max(initial=1e-300))
    for _ in range(MOST_HALVINGS):
        point = objective(beta + step, fresh)
        loss = (here.value - point.value) / (1 + abs(here.value))
        if loss <= 1e-10 or (loss <= 1e-6 and (here.gradient + point.gradient) @ step > 0):
            return step, point
        step = step / 2
    return None


def maximise(
    objective: Objective,
    start: Floats,
    *,
    curvature: Floats | None = None,
    reuse: bool = False,
    finish: bool = True,
    fixed: Floats | None = None,
    tolerance: float = TOLERANCE,
    most_steps: int = 200,
) -> Optimum:
    """Climb from `start`.

    With `reuse`, short steps cost a gradient only, and refine the last `curvature` by BFGS. With `finish`,
    convergence is confirmed on curvature computed at the end, which the result then holds. `fixed @ beta` stays as
    it starts. Convergence is judged by the step, because under separation the gain vanishes but the step does not.
    """
    beta, point = start, objective(start, curvature is None)
    inverse = _inverse(point.curvature if curvature is None else curvature, fixed)
    last_size, age = np.inf, 0
    for _ in range(most_steps):
        if inverse is None:
            break
        step = inverse @ point.gradient
        size = float((np.abs(step) / (1 + np.abs(beta))).max())
        # On an ill-conditioned problem, rounding keeps the step from shrinking further.
        settled = size < tolerance or (size < 1e-4 and size > last_size / 2 and step @ point.gradient < 1e-14)
        if settled and (point.curvature is not None or not finish):
            return Optimum(beta + step, point, True)
        last_one = finish and (settled or size * min(1.0, size / last_size or 1.0) < tolerance)
        fresh = bool(not reuse or size > FAR or age >= STALE_AFTER or last_one)
        taken = _ascend(objective, beta, step, point, fresh)
        if taken is None:
            break
        step, reached = taken
        inverse = (
            _inverse(reached.curvature, fixed) if fresh else _updated(inverse, step, point.gradient - reached.gradient)
        )
        beta, point, last_size, age = beta + step, reached, size or np.inf, 0 if fresh else age + 1
    return Optimum(beta, point, False)
