"""Ridge, lasso and elastic net, on scikit-learn's scale: C * loss + (1 - r) * |b|² / 2 + r * |b|₁."""

from dataclasses import dataclass, replace

import numpy as np

from app.evaluation.scores import Scores
from app.fitting.design import Design
from app.fitting.options import TrainOptions
from app.fitting.splits import deal, rarer_outcome
from app.numerics.arrays import Bools, Floats
from app.numerics.lasso import fit_lasso
from app.numerics.likelihood import Likelihood, fit
from app.numerics.newton import TOLERANCE, Optimum

INNER_FOLDS = 5
STEP = 10 ** (1 / 3)
MOST_STEPS = 24
SEARCH_TOLERANCE = 1e-3
NEGLIGIBLE_GAIN = 0.05  # Of the held-out log-likelihood.


@dataclass(frozen=True)
class Penalty:
    l1_ratio: float
    scales: Floats  # What each coefficient is multiplied by before it is penalised; 0 for the intercept.

    @classmethod
    def of(cls, design: Design, options: TrainOptions) -> "Penalty":
        scales = (design.deviation if options.standardize else 1.0) / design.scale
        scales[0] = 0
        return cls({"auto": 0.0, "ridge": 0.0, "lasso": 1.0}.get(options.method, options.l1_ratio), scales)

    def fit(self, likelihood: Likelihood, c: float, start: Floats | None, tolerance: float = TOLERANCE) -> Optimum:
        smooth = replace(likelihood, ridge=np.diag(self.scales**2 * (1 - self.l1_ratio) / c))
        if not self.l1_ratio:
            return fit(smooth, start, finish=False, tolerance=tolerance)
        return fit_lasso(smooth, self.scales * self.l1_ratio / c, start, tolerance)

    def strongest(self, likelihood: Likelihood) -> float:
        """A C at which the model is still all but empty. Like glmnet, this treats ridge as a faint elastic net."""
        pull = np.abs(likelihood(likelihood.null_start(), False).gradient[1:] / self.scales[1:]).max()
        return max(self.l1_ratio, 0.05) / max(float(pull), 1e-6)


def can_choose_c(labels: Scores) -> bool:
    """Whether the rarer outcome can be dealt into two folds."""
    return rarer_outcome(labels.outcome, labels.counts, labels.clusters) >= 2


def choose_c(penalty: Penalty, likelihood: Likelihood, labels: Scores, rows: Bools, seed: int) -> float:
    """The C with the best held-out log-likelihood among these rows: from strong to weak, until it stops improving."""
    chosen = np.flatnonzero(rows)
    labels = labels.take(chosen)
    folds = min(INNER_FOLDS, rarer_outcome(labels.outcome, labels.counts, labels.clusters))
    dealt = deal(labels.outcome, labels.counts, labels.clusters, np.full(folds, 1 / folds), seed)
    data = replace(
        likelihood.take(chosen[dealt.rows]), weights=replace(labels.take(dealt.rows), counts=dealt.counts).mass
    )
    assert dealt.folds is not None
    parts = [data.take(dealt.folds == fold) for fold in range(folds)]
    rests = [data.weighted(dealt.folds != fold) for fold in range(folds)]
    starts: list[Floats | None] = [None] * folds
    c, values = penalty.strongest(data), {}
    for _ in range(MOST_STEPS):
        betas = [penalty.fit(rest, c, start, SEARCH_TOLERANCE).beta for rest, start in zip(rests, starts, strict=True)]
        values[c] = sum(part.terms(beta)[0] for part, beta in zip(parts, betas, strict=True))
        history = list(values.values())
        if len(history) > 4 and max(history[-2:]) < max(history[:-2]) + NEGLIGIBLE_GAIN:
            break
        c, starts = c * STEP, list(betas)
    return max(values, key=values.__getitem__)
