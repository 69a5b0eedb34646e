"""What `Accept: text/plain` answers."""

from app.evaluation.schemas import Evaluation, Group, Metrics
from app.findings import Finding
from app.views import figures, prose
from app.views.terminal import document, paragraph, table
from app.workflows.schemas import Comparison, Version


def _coefficients(version: Version) -> list[str]:
    heading = ["Term", "Estimate", "Std. error", "p", "Odds ratio", f"{figures.level(version.confidence)} interval"]
    rows = [
        [
            row.term,
            figures.log_odds(row.estimate),
            "" if row.std_error is None else figures.log_odds(row.std_error),
            "" if row.p_value is None else figures.p_value(row.p_value),
            figures.odds_ratio(row.odds_ratio.value),
            figures.bounds(row.odds_ratio, figures.odds_ratio),
        ]
        for row in version.coefficients
    ]
    statistics = prose.fit_statistics(version)
    return table([heading, *rows], "<>>>>>") + (paragraph(statistics) if statistics else [])


def _confusion(evaluation: Evaluation) -> list[str]:
    cells = evaluation.confusion
    rows = [
        [evaluation.target, "Flagged", "Not flagged"],
        [evaluation.positive, figures.count(cells.tp), figures.count(cells.fn)],
        [evaluation.negative, figures.count(cells.fp), figures.count(cells.tn)],
    ]
    weighted = "; counts are weighted" if prose.is_weighted(evaluation) else ""
    heading = f"{prose.source(evaluation)}, at threshold {figures.threshold(evaluation.threshold)}{weighted}"
    return paragraph(heading) + table(rows, "<>>")


def _measure(metrics: Metrics, measure: prose.Measure) -> list[str]:
    estimate = getattr(metrics, measure.field)
    return [measure.name, measure.show(estimate.value), figures.bounds(estimate, measure.show)]


def _metrics(evaluation: Evaluation) -> list[str]:
    interval = f"{figures.level(evaluation.confidence)} interval"
    rows = [
        _measure(evaluation.metrics, left) + _measure(evaluation.metrics, right)
        for left, right in zip(prose.AT_THRESHOLD, prose.OF_SCORES, strict=True)
    ]
    lines = table([["At the threshold", "", interval, "At any threshold", "", interval], *rows], "<>><>>")
    if elsewhere := evaluation.at_prevalence:
        lines += paragraph(
            f"At a prevalence of {figures.percent(elsewhere.prevalence)}: precision "
            f"{figures.percent(elsewhere.precision)}, negative predictive value "
            f"{figures.percent(elsewhere.negative_predictive_value)}"
        )
    return lines


def _group(group: Group) -> list[str]:
    rows = [
        [
            level.level + (" (reference)" if level.level == group.reference else ""),
            f"{level.n:,}",
            figures.percent(level.metrics.selection_rate.value),
            figures.with_bounds(level.metrics.false_positive_rate, figures.percent),
            figures.with_bounds(level.metrics.false_negative_rate, figures.percent),
        ]
        for level in group.levels
    ]
    return table([[group.column, "Rows", "Flagged", "False positive rate", "False negative rate"], *rows], "<>>>>")


def _performance(evaluation: Evaluation | None) -> list[list[str]]:
    if evaluation is None:
        return []
    return [_confusion(evaluation), _metrics(evaluation), *map(_group, evaluation.groups)]


def _findings(findings: list[Finding]) -> list[str]:
    return [
        line
        for finding in prose.warnings_first(findings)
        for line in paragraph(f"{finding.severity} {finding.code}: {finding.message}", hang=2)
    ]


def of_version(version: Version) -> str:
    aliases = f" ({', '.join(version.aliases)})" if version.aliases else ""
    target = version.target
    heading = [
        *paragraph(f"{version.model}@{version.version}{aliases} predicts {target.column} = {target.positive}"),
        *(paragraph(version.description) if version.description else []),
        *paragraph(f"{prose.origin(version)}; threshold {prose.threshold(version)}"),
    ]
    return document(heading, _coefficients(version), *_performance(version.evaluation), _findings(version.findings))


def of_evaluation(evaluation: Evaluation) -> str:
    heading = paragraph(f"How {prose.subject(evaluation)} predicts {evaluation.target} = {evaluation.positive}")
    return document(heading, *_performance(evaluation), _findings(evaluation.findings))


def of_comparison(comparison: Comparison) -> str:
    rows = [
        [
            f"{one.model}@{one.version}",
            one.method,
            str(one.terms),
            figures.tenths(one.aic),
            figures.tenths(one.bic),
            figures.number(one.auc),
        ]
        for one in comparison.models
    ]
    test = []
    if ratio := comparison.likelihood_ratio:
        test = paragraph(
            f"Likelihood-ratio test: statistic {figures.number(ratio.statistic)}, df {ratio.df}, "
            f"p {figures.p_value(ratio.p_value)}"
        )
    heading = ["Version", "Method", "Terms", "AIC", "BIC", "Validated AUC"]
    return document(table([heading, *rows], "<<>>>>"), test, _findings(comparison.findings))
