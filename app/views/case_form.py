"""The form for one case. Of the training data it tells only what a version's schema does, which a predict key reads."""

from dataclasses import dataclass

from app.model.artifact import Artifact, Feature, Method
from app.model.points import PointScale
from app.model.row_schema import example_row
from app.tables.levels import MISSING, OTHER
from app.tables.outcomes import Target
from app.views import figures


@dataclass(frozen=True)
class CaseField:
    column: str
    levels: list[str]  # Empty for a number.
    takes_other_levels: bool
    may_be_blank: bool
    hint: str
    example: str


@dataclass(frozen=True)
class CaseForm:
    method: Method
    target: Target
    threshold: float
    baseline: str | None
    points: PointScale | None
    fields: list[CaseField]
    cluster: str | None
    cluster_term: str | None

    @property
    def has_reasons(self) -> bool:
        """Reasons need one equation, and a training average to be measured from."""
        return not self.target.outcomes and self.method != "equation"


def _as_typed(value: str | float, feature: Feature) -> str:
    """A model that learnt decimal commas may read 1.234 as 1234, so its numbers are shown with commas."""
    if isinstance(value, str):
        return value
    return figures.in_full(value).replace(".", feature.decimal or ".")


def _hint(feature: Feature) -> str:
    if feature.levels:
        return "Any other value counts as rare." if feature.pooled else ""
    if feature.minimum is None or feature.maximum is None:
        return "A number."
    if feature.binary:
        return "0 or 1."
    low, high = (_as_typed(float(f"{end:.10g}"), feature) for end in (feature.minimum, feature.maximum))
    unit = f" ({feature.unit})" if feature.unit else ""
    return f"Trained on {low} to {high}{unit}."


def case_form(artifact: Artifact) -> CaseForm:
    example, intercept = example_row(artifact), artifact.random_intercept
    fields = [
        CaseField(
            column=feature.column,
            levels=[level for level in feature.levels if level not in (MISSING, OTHER)],
            takes_other_levels=OTHER in feature.levels,
            may_be_blank=feature.nullable,
            hint=_hint(feature),
            example=_as_typed(example[feature.column], feature),
        )
        for feature in artifact.features
    ]
    return CaseForm(
        method=artifact.method,
        target=artifact.target,
        threshold=artifact.threshold,
        baseline=artifact.baseline,
        points=artifact.points,
        fields=fields,
        cluster=intercept.column if intercept else None,
        cluster_term=intercept.term_name if intercept else None,
    )
