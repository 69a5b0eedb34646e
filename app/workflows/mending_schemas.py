"""The requests and answers of recalibration and of the paired comparison."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from app.errors import InvalidOption
from app.evaluation.options import PostedOptions
from app.evaluation.schemas import Direction, Evaluation
from app.evaluation.thresholds import probability_threshold
from app.findings import Finding
from app.fitting.options import LEAST_PREVALENCE, Tag
from app.fitting.schemas import RecalibrationMethod
from app.options import Name, Number, Threshold, split_list
from app.registry.schemas import Promotion
from app.schema import Estimate, Schema


class RecalibrateOptions(Promotion, PostedOptions):
    """The options of a recalibration. The version's target, groups and confidence are the defaults."""

    method: RecalibrationMethod = "auto"
    """`intercept` holds the slope at 1, `slope` fits both, and `auto` moves the slope only on evidence."""
    threshold: Threshold | None = None
    """A number, or a rule such as top:0.1. By default the parent's rule, or else its number."""
    prevalence: Number | None = Field(None, ge=LEAST_PREVALENCE, le=1 - LEAST_PREVALENCE)
    """The true base rate, if the rows were sampled on their outcome. The intercept and the evaluation move to it."""
    folds: int = Field(5, ge=2, le=100)
    """The number of stratified folds."""
    seed: int = Field(0, ge=0, le=2**53)
    """Seeds the folds."""
    description: str | None = Field(None, max_length=10_000)
    """Free text, kept with the version. By default the parent's."""
    tags: dict[Annotated[str, Field(max_length=200)], Tag] = Field({}, max_length=100)
    """A mapping, kept with the version. By default the parent's."""

    @model_validator(mode="after")
    def _suit_a_model(self) -> Self:
        self.refuse("has no effect, since a version keeps its own", "missing_values")
        if self.threshold is not None:
            probability_threshold(self.threshold)
        return self


def _references(given: Any) -> Any:
    return split_list([given]) if isinstance(given, str) else given


class ComparedModels(Schema):
    """The one option of `POST /compare` that the server needs before a worker reads the table."""

    models: Annotated[list[Name], Field(min_length=1, max_length=2), BeforeValidator(_references)]
    """The two versions, as `churn@1,churn@2`; with `score`, the second alone."""


class PairedOptions(ComparedModels, PostedOptions):
    """The options of `POST /compare`. The versions' target and groups are the defaults."""

    score: Name | None = None
    """In place of the first version: the column of another system's probabilities, scores or 0/1 labels."""
    threshold: Threshold | None = None
    """With `score`: its threshold, as a number or a rule; 0.5 by default. A version decides by its own."""
    direction: Direction = "higher"
    """With `score`: the end that means positive. `lower` flags the scores at or below the threshold."""

    @model_validator(mode="after")
    def _two_sources(self) -> Self:
        if len(self.models) != (1 if self.score else 2):
            raise InvalidOption("`models` takes two versions, as churn@1,churn@2; or one, if `score` names a column.")
        self.refuse("has no effect, since a version keeps its own", "missing_values")
        if not self.score:
            self.refuse("is for `score`; each version decides by its own", "threshold", "direction")
        return self


class Differences(Schema):
    """The second less the first, with paired intervals."""

    auc: Estimate
    """Over 0 if the second ranks better."""
    log_loss: Estimate
    """Under 0 if the second's probabilities are better; null unless both give probabilities."""
    brier: Estimate
    """Likewise."""


class Swapped(Schema):
    """Rows whose label changes. With `counts`, the rows that they stand for; weights do not enter."""

    n: int
    """How many."""
    positives: int
    """Those with the positive outcome."""


class Swaps(Schema):
    """What would change if the second took over from the first, each at its own threshold."""

    newly_flagged: Swapped
    """Flagged by the second only."""
    no_longer_flagged: Swapped
    """Flagged by the first only."""


class PairedComparison(Schema):
    """Two versions, or a column of scores and a version, on the same posted rows."""

    evaluations: list[Evaluation]
    """The first's and the second's, each as from `/evaluate`."""
    differences: Differences
    """How they differ."""
    swaps: Swaps
    """The rows on which they decide differently."""
    findings: list[Finding]
    """Which is better, or that the rows cannot tell; and what there is to know about the table."""
