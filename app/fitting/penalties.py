"""Ridge, lasso and elastic net, on scikit-learn's scale: C * loss + (1 - r) * |b|² / 2 + r * |b|₁."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from app.evaluation.scores import Scores
from app.fitting.design import Design
from app.fitting.options import TrainOptions
from app.fitting.splits import deal, rarer_outcome
from app.numerics.arrays import Bools, Floats
from app.numerics.lasso import fit_lasso
from app.numerics.likelihood import Likelihood, fit
from app.numerics.linear import Solver
from app.numerics.newton import TOLERANCE, Optimum

INNER_FOLDS = 5
STEP = 10 ** (1 / 3)
LEAST_STEPS = 5
MOST_STEPS = 24
SEARCH_TOLERANCE = 1e-3
NEGLIGIBLE_GAIN = 0.05  # Of the held-out log-likelihood.


class Start(NamedTuple):
    """What a fit can borrow from a neighbouring one."""

    beta: Floats
    solve: Solver | None = None


@dataclass(frozen=True)
class Penalty:
    l1_ratio: float
    scales: Floats  # What each coefficient is multiplied by before it is penalised; 0 for the intercept.

    @classmethod
    def of(cls, design: Design, options: TrainOptions) -> "Penalty":
        scales = (design.deviation if options.standardize else 1.0) / design.scale
        scales[0] = 0
        return cls({"auto": 0.0, "ridge": 0.0, "lasso": 1.0}.get(options.method, options.l1_ratio), scales)

    def fit(self, likelihood: Likelihood, c: float, near: Start | None, tolerance: float = TOLERANCE) -> Optimum:
        smooth = replace(likelihood, ridge=self.scales**2 * (1 - self.l1_ratio) / c)
        start, solve = near or (None, None)
        if not self.l1_ratio:
            return fit(smooth, start, solve, finish=False, tolerance=tolerance)
        return fit_lasso(smooth, self.scales * self.l1_ratio / c, start, tolerance)

    def strongest(self, likelihood: Likelihood) -> float:
        """A C at which the model is still all but empty. Like glmnet, this treats ridge as a faint elastic net."""
        pull = np.abs(likelihood(likelihood.null_start(), False).gradient[1:] / self.scales[1:]).max()
        return max(self.l1_ratio, 0.05) / max(float(pull), 1e-6)


def can_choose_c(labels: Scores) -> bool:
    """Whether the rarer outcome can be dealt into two folds."""
    return rarer_outcome(labels.outcome, labels.counts, labels.inseparable) >= 2


class Search:
    """The search for the C with the best held-out log-likelihood, over inner folds of the given rows."""

    def __init__(self, penalty: Penalty, likelihood: Likelihood, labels: Scores, rows: Bools, seed: int) -> None:
        chosen = np.flatnonzero(rows)
        labels = labels.take(chosen)
        count = min(INNER_FOLDS, rarer_outcome(labels.outcome, labels.counts, labels.inseparable))
        dealt = deal(labels.outcome, labels.counts, labels.inseparable, np.full(count, 1 / count), seed)
        assert dealt.folds is not None
        mass = replace(labels.take(dealt.rows), counts=dealt.counts).mass
        self.penalty, self.data = penalty, replace(likelihood.take(chosen[dealt.rows]), weights=mass)
        self.held_out = [self.data.take(dealt.folds == fold) for fold in range(count)]
        self.training = [self.data.weighted(dealt.folds != fold) for fold in range(count)]

    def _try(self, c: float, starts: Sequence[Start | None]) -> tuple[float, list[Start]]:
        """The held-out log-likelihood at this C, and each fold's fit."""
        fits = [
            self.penalty.fit(rows, c, start, SEARCH_TOLERANCE)
            for rows, start in zip(self.training, starts, strict=True)
        ]
        value = sum(rows.terms(found.beta)[0] for rows, found in zip(self.held_out, fits, strict=True))
        return value, [Start(found.beta, found.solve) for found in fits]

    def from_strongest(self) -> float:
        """From strong to weak, until two steps in a row bring no gain."""
        c, values = self.penalty.strongest(self.data), {}
        starts: Sequence[Start | None] = [None] * len(self.training)
        for _ in range(MOST_STEPS):
            values[c], starts = self._try(c, starts)
            history = list(values.values())
            if len(history) >= LEAST_STEPS and max(history[-2:]) < max(history[:-2]) + NEGLIGIBLE_GAIN:
                break
            c *= STEP
        return max(values, key=values.__getitem__)

    def around(self, c: float, beta: Floats) -> float:
        """From a C that is likely to be near the best, and its fit, in whichever direction brings a gain."""
        best, starts = self._try(c, [Start(beta)] * len(self.training))
        for factor in (1 / STEP, STEP):
            origin = c
            for _ in range(MOST_STEPS):
                value, fits = self._try(c * factor, starts)
                if value < best + NEGLIGIBLE_GAIN:
                    break
                c, best, starts = c * factor, value, fits
            if c != origin:
                break
        return c
