"""What `Accept: text/plain` answers."""

from itertools import zip_longest

from app.evaluation.schemas import Evaluation, Group, Metrics
from app.evaluation.several_schemas import OutcomesEvaluation
from app.findings import Finding
from app.monitoring.schemas import Monitoring
from app.registry.summary import Version
from app.views import additive_text, clusters, effects, figures, prose, text_tables
from app.views.monitoring import tables as monitoring_tables
from app.views.monitoring.alarms import other_findings
from app.views.monitoring.steps import Origin
from app.views.outcomes import text as outcomes_text
from app.views.terminal import document, paragraph, paragraphs, table
from app.workflows.schemas import Comparison


def _marginal_effects(version: Version) -> list[str]:
    if not version.marginal_effects:
        return []
    heading = ["Average marginal effect", "Percentage points", text_tables.interval_heading(version.confidence)]
    rows = [
        [term + per, figures.per_hundred(change.value), figures.bounds(change, figures.per_hundred)]
        for term, per, change in effects.of(version)
    ]
    return table([heading, *rows], "<>>")


def _clusters(version: Version) -> list[str]:
    if (spread := version.random_intercept) is None:
        return []
    heading = [f"Random intercept of {spread.column}", "", text_tables.interval_heading(version.confidence)]
    rows = [
        [one.name, one.show(one.estimate.value), figures.bounds(one.estimate, one.show)]
        for one in clusters.measures(spread)
    ]
    averaged = clusters.AVERAGED_EFFECTS if version.marginal_effects else ""
    notes = [clusters.fitted(spread), clusters.within(spread), averaged, clusters.validation(version)]
    return table([heading, *rows], "<>>") + paragraphs(notes)


def _model(version: Version) -> list[list[str]]:
    if version.scorecard is not None:
        return additive_text.of_scorecard(version, version.scorecard)
    if version.shapes is not None:
        return additive_text.of_gam(version)
    coefficients = text_tables.coefficients(version.coefficients, version.confidence) + text_tables.fit_notes(version)
    return [coefficients, _clusters(version), _marginal_effects(version)]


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
    interval = text_tables.interval_heading(evaluation.confidence)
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
    return text_tables.error_rates(group) + text_tables.withheld(group)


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


def _title(version: Version, predicted: str) -> list[str]:
    aliases = f" ({', '.join(version.aliases)})" if version.aliases else ""
    return paragraphs([f"{version.model}@{version.version}{aliases} predicts {predicted}", version.description or ""])


def _yes_no_version(version: Version) -> list[list[str]]:
    heading = [
        *_title(version, f"{version.target.column} = {version.target.positive}"),
        *paragraphs([f"{prose.origin(version)}; threshold {prose.threshold(version)}", prose.recalibration(version)]),
        *additive_text.points(version),
    ]
    return [heading, *_model(version), *_performance(version.yes_no_evaluation)]


def _outcomes_version(version: Version) -> list[list[str]]:
    heading = _title(version, outcomes_text.predicted(version))
    heading += paragraph(f"{prose.origin(version)}; the label is the likeliest outcome")
    return [heading, *outcomes_text.of_version(version)]


def of_version(version: Version) -> str:
    blocks = _outcomes_version(version) if version.target.outcomes else _yes_no_version(version)
    return document(*blocks, findings_lines(version.findings))


def of_evaluation(evaluation: Evaluation | OutcomesEvaluation) -> str:
    if isinstance(evaluation, OutcomesEvaluation):
        predicted, blocks = evaluation.target, outcomes_text.of_evaluation(evaluation)
    else:
        predicted, blocks = f"{evaluation.target} = {evaluation.positive}", _performance(evaluation)
    heading = paragraph(f"How {prose.subject(evaluation)} predicts {predicted}")
    if evaluation.created_at:
        heading.append(f"Evaluated {prose.evaluated_at(evaluation)}")
    if evaluation.sha256:
        heading.append(f"SHA-256 of the table: {evaluation.sha256}")
    return document(heading, *blocks, findings_lines(evaluation.findings))


def of_monitoring(monitoring: Monitoring, origin: Origin) -> str:
    blocks = monitoring_tables.of(monitoring, origin)
    return document(*blocks, *_performance(monitoring.evaluation), findings_lines(other_findings(monitoring)))


def _comparison_notes(comparison: Comparison) -> list[str]:
    notes = []
    if several := [one for one in comparison.models if prose.has_several_outcomes(one.method)]:
        notes.append("Terms count the cutpoints, or the coefficients of every outcome.")
    if any(one.auc is not None for one in several):
        notes.append(prose.MEAN_AUC)
    if any(one.method == "mixed" for one in comparison.models):
        notes.append("The terms of a mixed model count the variance of its clusters.")
    return notes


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
    lines = table([heading, *rows], "<<>>>>") + paragraphs(_comparison_notes(comparison))
    return document(lines, test, findings_lines(comparison.findings))
