"""Linear programs that look for a direction of the coefficients along which no margin falls and some rise.

A margin is the log-odds of a row's own outcome against another.
"""

from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from app.numerics.arrays import Bools, Floats

if TYPE_CHECKING:
    from scipy.sparse import csr_array

SLACK = 1e-9  # Of a margin, for coefficients of at most 1 on standardised columns.
SEPARATED_MARGIN = 1e-6
ROWS_ADDED = 400  # To the linear program at a time, or if that is more:
ROWS_ADDED_PER_COLUMN = 4
INTERCEPT_COST = 1e-6  # Beside a cost of 1 for each slope.


class Margins(Protocol):
    """A matrix with a row for each margin and a column for each coefficient. It need never be held whole."""

    @property
    def intercepts(self) -> int:
        """How many of the first columns are intercepts."""

    def along(self, direction: Floats) -> Floats:
        """How far each margin moves."""

    def rows(self, chosen: Bools) -> "csr_array": ...

    def total(self, chosen: Bools) -> Floats:
        """The sum of those rows."""

    def keep(self, columns: Bools) -> "Margins": ...


def _linear_program(margins: Margins, used: Bools, gain: Floats | None, floor: Floats, guess: Floats) -> Floats | None:
    """A direction whose margins reach `floor` on the used rows: with the most `gain`, or else with the least L1 norm.

    The program starts from the rows that `guess` fits worst, and takes in those that its answer violates.
    """
    from scipy import sparse
    from scipy.optimize import linprog

    width, working, slack = len(guess), np.zeros(len(used), np.bool_), margins.along(guess)
    while True:
        waiting = np.flatnonzero(used & ~working & ((slack < -SLACK) | (not working.any())))
        if not len(waiting):
            return guess
        working[waiting[np.argsort(slack[waiting])[: max(ROWS_ADDED, ROWS_ADDED_PER_COLUMN * width)]]] = True
        sides: Any = -margins.rows(working)
        options: Any = {"primal_feasibility_tolerance": SLACK / 10}
        if gain is None:
            cost = np.tile(np.arange(width) >= margins.intercepts, 2) + INTERCEPT_COST
            answer = linprog(cost, sparse.hstack([sides, -sides]), -floor[working], options=options)
        else:
            answer = linprog(-gain, sides, -floor[working], bounds=(-1, 1), options=options)
        if not answer.success:
            return None
        found = np.asarray(answer.x)
        guess = found if gain is not None else found[:width] - found[width:]
        slack = margins.along(guess) - floor


def simplest_direction(margins: Margins, used: Bools, separated: Bools, guess: Floats) -> Floats:
    """A direction with few columns that raises the `separated` margins, and lowers none of those used.

    The least L1 norm still leans on bystanders to widen the margin, so its smallest entries go, by bisection.
    """
    floor, intercepts = separated.astype(np.float64), margins.intercepts
    best = _linear_program(margins, used, None, floor, guess)
    if best is None:
        return guess
    ranks = np.concatenate([np.zeros(intercepts), 1 + np.argsort(np.argsort(-np.abs(best[intercepts:])))])
    too_few, enough = 0, int(np.count_nonzero(best[intercepts:]))
    while enough - too_few > 1:
        kept = ranks <= (count := (too_few + enough) // 2)
        found = _linear_program(margins.keep(kept), used, None, floor, best[kept])
        if found is None:
            too_few = count
        else:
            best, enough = np.zeros(len(kept)), count
            best[kept] = found
    return best


def some_separated(margins: Margins, used: Bools, attempt: Floats) -> Bools:
    """Some of the used margins that can rise without end while none falls, if any can. `attempt` is a failed fit."""
    if margins.along(attempt)[used].min() > SEPARATED_MARGIN:
        return used
    direction = _linear_program(margins, used, margins.total(used), np.zeros(len(used)), attempt)
    return used & (False if direction is None else margins.along(direction) > SEPARATED_MARGIN)
