"""What `POST /compare` answers as text: the two side by side."""

from app.evaluation.schemas import FEWEST_ROWS, Evaluation, Group
from app.findings import Finding
from app.views import figures, prose
from app.views.terminal import document, paragraph, table
from app.views.text import findings_lines
from app.views.text_tables import interval_heading
from app.workflows.mending_schemas import Differences, PairedComparison, Swaps

OF_SCORES = ("auc", "log_loss", "brier", "prevalence", "mean_probability", "calibration_slope")
AT_THRESHOLD = ("selection_rate", "recall", "precision", "false_positive_rate")
MEASURES = {measure.field: measure for measure in (*prose.OF_SCORES, *prose.AT_THRESHOLD)}


def _name(evaluation: Evaluation) -> str:
    return evaluation.model or evaluation.score or ""


def _signed(value: float | None) -> str:
    return figures.ABSENT if value is None else f"{round(value, 4) + 0.0:+.4f}"


def _side_by_side(field: str, evaluations: list[Evaluation]) -> list[str]:
    measure = MEASURES[field]
    return [measure.name, *(measure.show(getattr(one.metrics, field).value) for one in evaluations)]


def _measures(comparison: PairedComparison) -> list[str]:
    evaluations = comparison.evaluations
    interval = interval_heading(evaluations[0].confidence)
    rows = [["", *map(_name, evaluations), "Difference", interval]]
    for field in OF_SCORES:
        row = _side_by_side(field, evaluations)
        if field in Differences.model_fields:
            difference = getattr(comparison.differences, field)
            rows.append([*row, _signed(difference.value), figures.bounds(difference, _signed)])
        else:
            rows.append([*row, "", ""])
    thresholds = [f"{prose.flagged_side(one)} {figures.threshold(one.threshold)}" for one in evaluations]
    rows.append(["Flags a score of", *thresholds, "", ""])
    rows += [[*_side_by_side(field, evaluations), "", ""] for field in AT_THRESHOLD]
    return table(rows, "<>>>>")


def _swaps(swaps: Swaps, second: Evaluation) -> list[str]:
    rows = [
        [name, f"{swapped.n:,}", f"{swapped.positives:,}"]
        for name, swapped in (("Newly flagged", swaps.newly_flagged), ("No longer flagged", swaps.no_longer_flagged))
    ]
    return table([[f"If {_name(second)} took over", "Rows", "Positive"], *rows], "<>>")


def _group(first: Group, second: Group) -> list[str]:
    def change(before: float | None, after: float | None) -> str:
        return f"{figures.percent(before)} → {figures.percent(after)}"

    rows = [
        [
            old.level,
            f"{old.n:,}",
            change(old.metrics.selection_rate.value, new.metrics.selection_rate.value),
            change(old.metrics.false_positive_rate.value, new.metrics.false_positive_rate.value),
            change(old.metrics.false_negative_rate.value, new.metrics.false_negative_rate.value),
        ]
        for old, new in zip(first.levels, second.levels, strict=True)
        if old.n >= FEWEST_ROWS
    ]
    return table([[first.column, "Rows", "Flagged", "False positive rate", "False negative rate"], *rows], "<>>>>")


def _of_each(first: Evaluation, second: Evaluation) -> list[Finding]:
    """Those that the two share come once; the others name their side."""
    shared = [finding for finding in first.findings if finding in second.findings]
    return shared + [
        finding.model_copy(update={"message": f"For {_name(one)}: {finding.message}"})
        for one in (first, second)
        for finding in one.findings
        if finding not in shared
    ]


def of_comparison(comparison: PairedComparison) -> str:
    first, second = comparison.evaluations
    heading = [
        *paragraph(f"{_name(second)} against {prose.subject(first)}, predicting {first.target} = {first.positive}"),
        *paragraph(f"{prose.source(first)}; a difference is {_name(second)} less {_name(first)}"),
    ]
    return document(
        heading,
        findings_lines(comparison.findings),
        _measures(comparison),
        _swaps(comparison.swaps, second),
        *map(_group, first.groups, second.groups),
        findings_lines(_of_each(first, second)),
    )
