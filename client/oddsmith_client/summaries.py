"""What the larger answers show of themselves. Every figure is the service's own."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from oddsmith_client.display import Block, Grid

if TYPE_CHECKING:  # The schemas' base class imports this module.
    from oddsmith_client import schemas

UNDEFINED = "–"
SMALLEST_P = 0.001
LEVELS_SHOWN = 5
METRICS = ("auc", "log_loss", "brier", "accuracy", "balanced_accuracy", "recall", "precision", "false_positive_rate")
GROUP_RATES = ("selection_rate", "false_positive_rate", "false_negative_rate")


def _figure(value: float | None, form: str = ".4g") -> str:
    return UNDEFINED if value is None else format(value, form)


def _p_value(value: float | None) -> str:
    return f"<{SMALLEST_P}" if value is not None and value < SMALLEST_P else _figure(value, ".3f")


def _estimate(estimate: schemas.Estimate | None, form: str = ".3f") -> str:
    if estimate is None:
        return UNDEFINED
    if estimate.low is None and estimate.high is None:
        return _figure(estimate.value, form)
    return f"{_figure(estimate.value, form)} ({_figure(estimate.low, form)} to {_figure(estimate.high, form)})"


def _heading(field: str) -> str:
    return "AUC" if field == "auc" else field.replace("_", " ").capitalize()


def _findings(findings: Sequence[schemas.Finding]) -> list[Block]:
    return [f"{finding.severity} {finding.code}: {finding.message}" for finding in findings]


def _metrics(by_heading: dict[str, schemas.Metrics | schemas.OutcomesMetrics | schemas.Differences]) -> Grid:
    columns = by_heading.values()
    rows = [
        [_heading(name), *(_estimate(getattr(metrics, name, None)) for metrics in columns)]
        for name in METRICS
        if any(hasattr(metrics, name) for metrics in columns)
    ]
    return Grid(["Metric", *by_heading], rows)


def _group(group: schemas.Group, title: str) -> Grid:
    rows = [
        [level.level, f"{level.n:,}", *(_estimate(getattr(level.metrics, rate), ".1%") for rate in GROUP_RATES)]
        for level in group.levels
    ]
    return Grid([title, "Rows", *map(_heading, GROUP_RATES)], rows)


def _performance(evaluation: schemas.Evaluation | schemas.OutcomesEvaluation) -> list[Block]:
    from oddsmith_client.schemas import Evaluation

    measured = (
        f"Measured on {evaluation.n:,} rows ({evaluation.source}), with {100 * evaluation.confidence:g}% intervals"
    )
    blocks: list[Block] = [measured, _metrics({"Value": evaluation.metrics})]
    if isinstance(evaluation, Evaluation):
        return [*blocks, *(_group(group, group.column) for group in evaluation.groups)]
    outcomes, matrix = evaluation.outcomes, evaluation.confusion_matrix
    counts = [[true, *(f"{matrix[true][likeliest]:,.0f}" for likeliest in outcomes)] for true in outcomes]
    blocks.append(Grid(["True, by likeliest", *outcomes], counts))
    for outcome, own in evaluation.by_outcome.items():
        blocks += [_group(group, f"{group.column}, for {outcome}") for group in own.groups]
    return blocks


def _terms(version: schemas.Version) -> Grid:
    if version.scorecard:
        bins = [
            [feature.column, own.bin, str(own.points), _figure(own.n, ","), _figure(own.event_rate, ".1%")]
            for feature in version.scorecard.features
            for own in feature.bins
        ]
        base = ["Base", "", str(version.scorecard.base), "", ""]
        return Grid(["Column", "Bin", "Points", "Rows", "Event rate"], [base, *bins], labels=2)
    if version.shapes:
        curves = [[shape.column, _figure(shape.importance)] for shape in version.shapes]
        pairs = [[" × ".join(pair.columns), _figure(pair.importance)] for pair in version.pairs or []]
        return Grid(["Column", "Importance"], curves + pairs)
    rows = [
        [
            f"{row.outcome}: {row.term}" if row.outcome else row.term,
            _figure(row.estimate),
            _figure(row.std_error),
            _p_value(row.p_value),
            _estimate(row.odds_ratio, ".4g"),
        ]
        for row in version.coefficients
    ]
    return Grid(["Term", "Estimate", "Std. error", "p", "Odds ratio"], rows)


def _version(version: schemas.Version) -> list[Block]:
    target = version.target
    title = f"{version.model}@{version.version} ({', '.join([*version.aliases, version.method])})"
    if version.threshold is None:
        title += f" predicts {target.column}: {', '.join(target.outcomes)}"
    else:
        title += f" predicts {target.column} = {target.positive}, at a threshold of {version.threshold:.4g}"
    cutpoints = [[own.term, _figure(own.estimate), _figure(own.std_error)] for own in version.cutpoints or []]
    blocks: list[Block] = [title, version.description or "", _terms(version)]
    blocks.append(Grid(["Cutpoint", "Estimate", "Std. error"], cutpoints))
    if spread := version.random_intercept:
        figures = [spread.column, f"{spread.clusters:,}", _figure(spread.std_deviation), _figure(spread.icc)]
        blocks.append(Grid(["Random intercept", "Clusters", "Std. deviation", "ICC"], [figures]))
    if mended := version.recalibration:
        line = f"intercept {mended.intercept:.4g}, slope {mended.slope:.4g}"
        blocks.append(f"Recalibrated from version {mended.of_version}: {line}")
    findings = list(version.findings)
    if version.evaluation:
        blocks += _performance(version.evaluation)
        findings += [finding for finding in version.evaluation.findings if finding not in findings]
    return blocks + _findings(findings)


def _evaluation(evaluation: schemas.Evaluation | schemas.OutcomesEvaluation) -> list[Block]:
    title = f"{_judged(evaluation)} against {evaluation.target}"
    return [title, *_performance(evaluation), *_findings(evaluation.findings)]


def _judged(evaluation: schemas.Evaluation | schemas.OutcomesEvaluation) -> str:
    return evaluation.model or getattr(evaluation, "score", None) or "The model"


def _monitoring(monitoring: schemas.Monitoring) -> list[Block]:
    stability: list[tuple[str, schemas.Stability | schemas.FeatureStability]] = [("(score)", monitoring.drift.score)]
    stability += [(feature.column, feature) for feature in monitoring.drift.features]
    rows = [
        [name, _figure(own.psi, ".3f"), _p_value(own.p_value), _figure(own.log_odds_shift, "+.3f"), str(own.drifted)]
        for name, own in stability
    ]
    periods = [
        [str(own.start), f"{own.n:,}", _figure(own.mean_probability, ".1%"), _estimate(own.observed_rate, ".1%")]
        for own in reversed(monitoring.periods)
    ]
    return [
        f"{monitoring.model}@{monitoring.version}: {monitoring.n:,} rows, {monitoring.outcomes.known:,} with outcomes",
        *_findings(monitoring.findings),
        Grid(["Column", "PSI", "p", "Log-odds shift", "Drifted"], rows),
        Grid(["From", "Rows", "Mean probability", "Observed rate"], periods),
        *(_performance(monitoring.evaluation) if monitoring.evaluation else []),
    ]


def _comparison(comparison: schemas.Comparison) -> list[Block]:
    rows = [
        [f"{own.model}@{own.version}", own.method, _figure(own.aic, ".1f"), _figure(own.bic, ".1f"), _figure(own.auc)]
        for own in comparison.models
    ]
    blocks: list[Block] = [Grid(["Version", "Method", "AIC", "BIC", "AUC"], rows, labels=2)]
    if test := comparison.likelihood_ratio:
        blocks.append(f"Likelihood ratio {test.statistic:.4g} on {test.df} df, p {_p_value(test.p_value)}")
    return blocks + _findings(comparison.findings)


def _paired(comparison: schemas.PairedComparison) -> list[Block]:
    first, second = comparison.evaluations
    sides = {f"First: {_judged(first)}": first.metrics, f"Second: {_judged(second)}": second.metrics}
    swaps = {"Newly flagged": comparison.swaps.newly_flagged, "No longer flagged": comparison.swaps.no_longer_flagged}
    rows = [[name, f"{own.n:,}", f"{own.positives:,}"] for name, own in swaps.items()]
    return [
        _metrics({**sides, "Second less first": comparison.differences}),
        Grid(["By the second", "Rows", "Positive"], rows),
        *_findings(comparison.findings),
    ]


def _values(column: schemas.DescribedColumn) -> str:
    if column.ignored or column.refused:
        return f"left out: {column.ignored}" if column.ignored else f"refused: {column.refused}"
    if column.levels is None:
        return f"{_figure(column.minimum, 'g')} to {_figure(column.maximum, 'g')}"
    return ", ".join(column.levels[:LEVELS_SHOWN]) + (", …" if len(column.levels) > LEVELS_SHOWN else "")


def _description(description: schemas.Description) -> list[Block]:
    rows = [[own.column, own.type or "", _values(own), f"{own.missing:,}"] for own in description.columns]
    columns = Grid(["Column", "Type", "Values", "Missing"], rows, labels=3)
    return [f"{description.rows:,} rows", columns, *_findings(description.findings)]


def _predictions(answer: schemas.Predictions | schemas.OutcomesPredictions) -> list[Block]:
    """Printed in full, a large file's would freeze a notebook."""
    outcomes = getattr(answer, "outcomes", [])
    predictions: Sequence[schemas.Prediction | schemas.OutcomesPrediction] = answer.predictions
    rows = []
    for at, own in enumerate(predictions):
        by_outcome = getattr(own, "probabilities", None) or {}
        figures = [by_outcome.get(outcome) for outcome in outcomes] or [getattr(own, "probability", None)]
        rows.append([str(at) if own.id is None else own.id, own.label_name or UNDEFINED, *map(_figure, figures)])
    title = f"{answer.model}@{answer.version}: {len(rows):,} in `predictions`"
    return [title, Grid(["Row", "Label", *(outcomes or ["Probability"])], rows, labels=2)]


# By the name of the answer's class.
SUMMARIES: dict[str, Callable[[Any], list[Block]]] = {
    "Version": _version,
    "Evaluation": _evaluation,
    "OutcomesEvaluation": _evaluation,
    "Monitoring": _monitoring,
    "Comparison": _comparison,
    "PairedComparison": _paired,
    "Description": _description,
    "Predictions": _predictions,
    "OutcomesPredictions": _predictions,
}
