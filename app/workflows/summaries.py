"""What a version says of itself, whatever its kind: from its artifact alone, and from its fit."""

from app.fitting.coefficients import coefficient_table, cutpoint_table
from app.fitting.data import TrainingData
from app.fitting.fitted_model import FitDescription
from app.fitting.options import TrainOptions
from app.fitting.proxies import group_features
from app.fitting.schemas import ClusterSpread
from app.model.scorer import Scorer
from app.numerics.arrays import sum_by
from app.registry.summary import DataSummary, Provenance, Summary


def summary_of_artifact(scorer: Scorer) -> Summary:
    artifact = scorer.artifact
    return Summary(
        method=artifact.method,
        threshold=None if artifact.target.outcomes else artifact.threshold,
        confidence=artifact.confidence,
        target=artifact.target,
        baseline=artifact.baseline,
        features=artifact.features,
        points=artifact.points,
        coefficients=coefficient_table(scorer),
        cutpoints=cutpoint_table(scorer),
        random_intercept=None if artifact.random_intercept is None else ClusterSpread.of(artifact.random_intercept),
    )


def _data_summary(data: TrainingData, options: TrainOptions, digest: str) -> DataSummary:
    rows, by_outcome = data.fitted.outcomes, None
    if rows.codes is not None:
        by_outcome = dict(zip(data.target.outcomes, map(int, sum_by(rows.codes, rows.counts)), strict=True))
    return DataSummary(
        rows=data.table_rows,
        rows_used=data.rows_used,
        positives=None if by_outcome else rows.positives,
        by_outcome=by_outcome,
        observations=rows.n,
        sha256=digest,
        test_from=options.test_from,
    )


def summary_of_fit(
    data: TrainingData, options: TrainOptions, scorer: Scorer, described: FitDescription, digest: str
) -> Summary:
    """It lacks the evaluation. `digest` is the table's."""
    of_groups = group_features(data.fitted, scorer.artifact)
    return summary_of_artifact(scorer).model_copy(
        update={
            "description": options.description,
            "tags": options.tags,
            "data": _data_summary(data, options, digest),
            "fit": described.statistics,
            "marginal_effects": described.marginal_effects.table,
            "shapes": described.shapes,
            "pairs": described.pairs,
            "scorecard": described.scorecard,
            "proportional_odds": described.proportional_odds,
            "random_intercept": described.random_intercept,
            "monotone": {name: "up" if sign > 0 else "down" for name, sign in data.monotone.items()} or None,
            "prevalence": options.prevalence,
            "collinearity": described.collinearity,
            "findings": data.findings + described.findings + of_groups + described.marginal_effects.findings,
        }
    )


def provenance_of_fit(data: TrainingData, options: TrainOptions) -> Provenance:
    provenance = Provenance(cluster=options.cluster)
    if data.fitted.outcomes.folds is not None:
        provenance.folds = "given" if options.fold_column else "random"
    return provenance
