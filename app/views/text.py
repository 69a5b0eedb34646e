"""What `Accept: text/plain` answers."""

from itertools import zip_longest

from app.errors import listing
from app.evaluation.schemas import FEWEST_ROWS, Evaluation, Group, Metrics
from app.findings import Finding
from app.monitoring.schemas import Monitoring
from app.registry.summary import Version
from app.views import additive_text, effects, figures, prose
from app.views.monitoring import tables as monitoring_tables
from app.views.monitoring.alarms import other_findings
from app.views.monitoring.steps import Origin
from app.views.terminal import document, paragraph, table
from app.workflows.schemas import Comparison


def _coefficients(version: Version) -> list[str]:
    heading = [
        "Term",
        "Estimate",
        "Std. error",
        "p",
        "Odds ratio",
        f"{figures.confidence_level(version.confidence)} interval",
    ]
    is_mixed = prose.mixes_intervals(version.coefficients)
    rows = [
        [
            row.term,
            figures.log_odds(row.estimate),
            "" if row.std_error is None else figures.log_odds(row.std_error),
            "" if row.p_value is None else figures.p_value(row.p_value),
            figures.odds_ratio(row.odds_ratio.value),
            figures.bounds(row.odds_ratio, figures.odds_ratio),
            prose.INTERVALS[row.interval_method] if is_mixed and row.interval_method else "",
        ]
        for row in version.coefficients
    ]
    notes = [prose.interval_methods(version.coefficients), prose.fit_statistics(version)]
    lines = table([[*heading, "Method"], *rows], "<>>>>><")
    return lines + [line for note in notes if note for line in paragraph(note)]


def _marginal_effects(version: Version) -> list[str]:
    if not version.marginal_effects:
        return []
    heading = [
        "Average marginal effect",
        "Percentage points",
        f"{figures.confidence_level(version.confidence)} interval",
    ]
    rows = [
        [term + per, figures.per_hundred(change.value), figures.bounds(change, figures.per_hundred)]
        for term, per, change in effects.of(version)
    ]
    return table([heading, *rows], "<>>")


def _model(version: Version) -> list[list[str]]:
    if version.scorecard is not None:
        return additive_text.of_scorecard(version, version.scorecard)
    if version.shapes is not None:
        return additive_text.of_gam(version)
    return [_coefficients(version), _marginal_effects(version)]


def _confusion(evaluation: Evaluation) -> list[str]:
    cells = evaluation.confusion
    rows = [
        [evaluation.target, "Flagged", "Not flagged"],
        [evaluation.positive, figures.count(cells.tp), figures.count(cells.fn)],
        [evaluation.negative, figures.count(cells.fp), figures.count(cells.tn)],
    ]
    weighted = "; counts are weighted" if prose.is_weighted(evaluation) else ""
    heading = f"{prose.source(evaluation)}, at threshold {figures.threshold(evaluation.threshold)}{weighted}"
    if evaluation.direction == "lower":
        heading += "; a row is flagged when its score is at most that"
    return paragraph(heading) + table(rows, "<>>")


def _measure(metrics: Metrics, measure: prose.Measure | None) -> list[str]:
    if measure is None:
        return ["", "", ""]
    estimate = getattr(metrics, measure.field)
    return [measure.name, measure.show(estimate.value), figures.bounds(estimate, measure.show)]


def _metrics(evaluation: Evaluation) -> list[str]:
    interval = f"{figures.confidence_level(evaluation.confidence)} interval"
    rows = [
        _measure(evaluation.metrics, left) + _measure(evaluation.metrics, right)
        for left, right in zip_longest(prose.AT_THRESHOLD, prose.OF_SCORES)
    ]
    lines = table([["At the threshold", "", interval, "At any threshold", "", interval], *rows], "<>><>>")
    if evaluation.metrics.calibration_intercept.value is not None:
        lines += paragraph(prose.CALIBRATION_PAIR)
    if benefit := prose.net_benefit(evaluation):
        lines += paragraph(
            f"Net benefit per 100 rows: {figures.per_hundred(benefit.model)}, against "
            f"{figures.per_hundred(benefit.treat_all)} for flagging all and 0 for flagging none"
        )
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
        if level.n >= FEWEST_ROWS
    ]
    lines = table([[group.column, "Rows", "Flagged", "False positive rate", "False negative rate"], *rows], "<>>>>")
    if withheld := prose.withheld(group):
        lines += paragraph(
            f"Levels of {group.column} with under {FEWEST_ROWS} rows are not shown, because their rates would "
            f"describe individuals: {listing(withheld, prose.MOST_NAMES_LISTED)}"
        )
    return lines


def _performance(evaluation: Evaluation | None) -> list[list[str]]:
    if evaluation is None:
        return []
    return [_confusion(evaluation), _metrics(evaluation), *map(_group, evaluation.groups)]


def findings_lines(findings: list[Finding]) -> list[str]:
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
        *(paragraph(prose.recalibration(version)) if version.recalibration else []),
        *additive_text.points(version),
    ]
    return document(
        heading, *_model(version), *_performance(version.yes_no_evaluation), findings_lines(version.findings)
    )


def of_evaluation(evaluation: Evaluation) -> str:
    heading = paragraph(f"How {prose.subject(evaluation)} predicts {evaluation.target} = {evaluation.positive}")
    if evaluation.created_at:
        heading.append(f"Evaluated {prose.evaluated_at(evaluation)}")
    if evaluation.sha256:
        heading.append(f"SHA-256 of the table: {evaluation.sha256}")
    return document(heading, *_performance(evaluation), findings_lines(evaluation.findings))


def of_monitoring(monitoring: Monitoring, origin: Origin) -> str:
    blocks = monitoring_tables.of(monitoring, origin)
    return document(*blocks, *_performance(monitoring.evaluation), findings_lines(other_findings(monitoring)))


def of_comparison(comparison: Comparison) -> str:
    rows = [
        [
            f"{one.model}@{one.version}",
            one.method,
            str(one.terms),
            figures.tenths(one.aic),
            figures.tenths(one.bic),
            figures.fraction(one.auc),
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
    return document(table([heading, *rows], "<<>>>>"), test, findings_lines(comparison.findings))
