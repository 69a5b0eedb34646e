"""What the site shows of a version among others. A whole one can take megabytes, so only these fields are read."""

from app.evaluation.schemas import Metrics, Source
from app.evaluation.several_schemas import OutcomesMetrics
from app.findings import Finding
from app.fitting.schemas import ClusterSpread, Recalibration
from app.model.artifact import Method
from app.registry.records import StoredVersion
from app.registry.schemas import Identity
from app.schema import Schema
from app.tables.outcomes import Target


class BriefEvaluation(Schema, extra="ignore"):
    source: Source
    n: int
    positives: int | None = None
    metrics: Metrics | OutcomesMetrics


class BriefSummary(Schema, extra="ignore"):
    """The fields are those of `Summary`."""

    method: Method
    target: Target
    threshold: float | None
    threshold_rule: str | None = None
    description: str | None = None
    recalibration: Recalibration | None = None
    random_intercept: ClusterSpread | None = None
    evaluation: BriefEvaluation | None = None
    findings: list[Finding] = []

    @property
    def validation(self) -> BriefEvaluation | None:
        """Figures on the fitted rows would flatter it."""
        return self.evaluation if self.evaluation and self.evaluation.source != "training" else None

    @property
    def warnings(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "warning"]


class Brief(BriefSummary, Identity):
    @classmethod
    def of(cls, stored: StoredVersion) -> "Brief":
        summary = BriefSummary.model_validate_json(stored.summary)
        return cls.model_construct(**dict(stored.identity), **dict(summary))
