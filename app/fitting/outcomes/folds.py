"""Cross-validation of several outcomes: each fold's fit, started from the full one."""

from functools import cached_property

import numpy as np

from app.errors import NotConverged
from app.findings import Finding, info, plural
from app.fitting.data import TrainingData
from app.fitting.fitted_model import OutOfFold
from app.fitting.linear.folds import AMPLE_SHARE, FOLD_TOLERANCE, LONGEST_FIRST_STEP, UNSEEN_SHARE
from app.fitting.outcomes.estimate import OutcomesFit
from app.numerics.arrays import Floats
from app.numerics.linear_algebra import is_well_determined, solver
from app.numerics.newton import WarmStart
from app.numerics.outcomes import OutcomesLikelihood, Steadied, climb
from app.numerics.separation import STEPS_BEFORE_SUSPICION

# The weak penalty is a normal prior with this deviation, on the log-odds that a level, the change between a column's
# only two values, or two deviations of any other column add.
PRIOR_DEVIATION = 2.5


class _Refitter:
    """Fits the training rows of each fold."""

    def __init__(self, full: OutcomesFit[OutcomesLikelihood]) -> None:
        self.full = full

    @cached_property
    def _strengths(self) -> Floats:
        matrix = self.full.likelihood.matrix
        spans = np.ones(matrix.width)
        for at, column in enumerate(matrix.dense):
            low, high = column.min(), column.max()
            spans[at] = high - low if ((column == low) | (column == high)).all() else 2
        return (spans / PRIOR_DEVIATION) ** 2

    def _warm_start(self, training: OutcomesLikelihood, held_out: OutcomesLikelihood) -> WarmStart | None:
        """None if the training rows leave a coefficient undetermined, as they do when they lack a level."""
        full = self.full
        # The fold's information is the whole less that of the held-out rows, and so is its gradient, which was zero.
        lost = held_out(full.beta, True)
        assert lost.curvature is not None
        information = full.information - lost.curvature
        if is_well_determined(information, AMPLE_SHARE * full.information.diagonal()):
            solve = solver(information, lost.diagonal)
            step = 0.0 if solve is None else solve(lost.gradient)
            is_safe = np.abs(step).max() < LONGEST_FIRST_STEP and training.admits(full.beta - step)
            return WarmStart(full.beta - step if is_safe else full.beta, solve)
        gram = training.matrix.tamed.gram(np.ones(training.matrix.height))
        return WarmStart(full.beta) if is_well_determined(gram, UNSEEN_SHARE * np.maximum(gram.diagonal(), 1)) else None

    def by_maximum_likelihood(self, training: OutcomesLikelihood, held_out: OutcomesLikelihood) -> Floats | None:
        if not training.totals.all() or training.is_plainly_separated():
            return None
        if (start := self._warm_start(training, held_out)) is None:
            return None
        found = climb(
            training, start, final_curvature=False, tolerance=FOLD_TOLERANCE, most_steps=STEPS_BEFORE_SUSPICION
        )
        return found.beta if found.converged else None

    def steadied(self, training: OutcomesLikelihood) -> Floats:
        objective = Steadied(training, self._strengths)
        found = climb(training, WarmStart(self.full.beta), objective, final_curvature=False, tolerance=FOLD_TOLERANCE)
        if not found.converged:
            raise NotConverged(
                "The fit of a fold did not converge, as happens with extreme values. Check the data for codes such as "
                "999999 (`missing_values`)."
            )
        return found.beta


def _steadied_folds(data: TrainingData, count: int) -> Finding:
    message = (
        f"In {plural(count, 'fold')} the remaining rows were separated, or lacked an outcome or a level, so a weak "
        "penalty was used there. The stored model is not affected. Pooling rare levels with `min_level_count`, or "
        "merging rare outcomes, usually avoids this."
    )
    return info("separated_folds", message, [f.column for f in data.features if f.levels] or [data.target.column])


def out_of_fold(full: OutcomesFit[OutcomesLikelihood]) -> OutOfFold:
    """Each row's probabilities from the fit that left out its fold."""
    folds, likelihood, refitter = full.problem.outcomes.folds, full.likelihood, _Refitter(full)
    assert folds is not None
    probabilities, steadied = np.empty((likelihood.count, len(folds))), 0
    for fold in np.flatnonzero(np.bincount(folds)):
        rows = np.flatnonzero(folds == fold)
        training, held_out = likelihood.take(folds != fold), likelihood.take(rows)
        beta = refitter.by_maximum_likelihood(training, held_out)
        if beta is None:
            beta, steadied = refitter.steadied(training), steadied + 1
        probabilities[np.ix_(full.positions, rows)] = held_out.probabilities(beta)
    return OutOfFold(probabilities, [_steadied_folds(full.problem.data, steadied)] if steadied else [])
