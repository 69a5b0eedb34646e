"""What the site shows of a version among others. A whole one can take megabytes, so a page keeps only this."""

from dataclasses import dataclass

from app.evaluation.schemas import Metrics
from app.evaluation.several_schemas import OutcomesMetrics
from app.findings import Finding
from app.registry.schemas import Identity
from app.registry.summary import Version
from app.tables.outcomes import Target
from app.views import prose


@dataclass(frozen=True)
class Brief:
    identity: Identity
    target: Target
    method: str
    cluster: str | None
    is_recalibrated: bool
    description: str | None
    threshold: float | None
    threshold_rule: str | None
    metrics: Metrics | OutcomesMetrics | None  # Only validated ones, since those of the fitted rows flatter it.
    validation: str
    warnings: list[Finding]


def brief_of(version: Version) -> Brief:
    evaluation = version.evaluation if version.evaluation and version.evaluation.source != "training" else None
    return Brief(
        identity=Identity(**{name: getattr(version, name) for name in Identity.model_fields}),
        target=version.target,
        method=version.method,
        cluster=version.random_intercept.column if version.random_intercept else None,
        is_recalibrated=version.recalibration is not None,
        description=version.description,
        threshold=version.threshold,
        threshold_rule=version.threshold_rule,
        metrics=evaluation.metrics if evaluation else None,
        validation=prose.source(evaluation) if evaluation else "Not validated",
        warnings=[finding for finding in version.findings if finding.severity == "warning"],
    )
