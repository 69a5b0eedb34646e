"""What training asks of a method, whatever the method does inside."""

from collections.abc import Callable
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import NamedTuple, Protocol

from app.findings import Finding
from app.fitting.data import TrainingData
from app.fitting.options import TrainOptions
from app.fitting.schemas import Collinearity, FitStatistics, MarginalEffect
from app.model.scorer import Scorer
from app.numerics.arrays import Floats
from app.tables.limits import Limits


class OutOfFold(NamedTuple):
    """Each fitted row's probability from a fit that left out its fold, and findings on those fits."""

    probabilities: Floats
    findings: list[Finding]


class MarginalEffects(NamedTuple):
    """The table of marginal effects, and findings on how it was computed."""

    table: list[MarginalEffect]
    findings: list[Finding]


@dataclass(frozen=True)
class FitDescription:
    """What only the method can say of its fit. A list is empty if the method has no such statistic."""

    statistics: FitStatistics
    marginal_effects: MarginalEffects
    collinearity: list[Collinearity]
    findings: list[Finding]


class FittedModel(Protocol):
    """A model fitted to `TrainingData.fitted`. `out_of_fold` and `describe` may run at once, on two threads."""

    @property
    def scorer(self) -> Scorer:
        """The scorer of its artifact."""

    def out_of_fold(self) -> OutOfFold:
        """Repeats, without each fold in turn, every step that saw the outcome. Called only if the rows have folds."""

    def describe(self, log_odds: Floats) -> FitDescription:
        """`log_odds` are the scorer's, for the fitted rows."""


Fitter = Callable[[TrainingData, TrainOptions, Limits], FittedModel]


def fit_model(data: TrainingData, options: TrainOptions, limits: Limits) -> FittedModel:
    """Fit by the method that the options name."""
    fitter: Fitter = resolve_name(options.fit_method.fitter)
    return fitter(data, options, limits)
