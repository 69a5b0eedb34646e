"""The terminal tables that every kind of model shares."""

from app.errors import listing
from app.evaluation.schemas import FEWEST_ROWS, Group
from app.fitting.schemas import CoefficientRow
from app.registry.summary import Version
from app.views import figures, prose
from app.views.terminal import paragraph, paragraphs, table


def interval_heading(confidence: float) -> str:
    return f"{figures.confidence_level(confidence)} interval"


def coefficients(rows: list[CoefficientRow], confidence: float) -> list[str]:
    heading = ["Term", "Estimate", "Std. error", "p", "Odds ratio", interval_heading(confidence), "Method"]
    is_mixed = prose.mixes_intervals(rows)
    cells = [
        [
            row.term,
            figures.log_odds(row.estimate),
            "" if row.std_error is None else figures.log_odds(row.std_error),
            "" if row.p_value is None else figures.p_value(row.p_value),
            figures.odds_ratio(row.odds_ratio.value),
            figures.bounds(row.odds_ratio, figures.odds_ratio),
            prose.INTERVALS[row.interval_method] if is_mixed and row.interval_method else "",
        ]
        for row in rows
    ]
    return table([heading, *cells], "<>>>>><")


def fit_notes(version: Version) -> list[str]:
    return paragraphs([prose.interval_methods(version.coefficients), prose.fit_statistics(version)])


def error_rates(group: Group) -> list[str]:
    rows = [
        [
            level.level + (" (reference)" if level.level == group.reference else ""),
            f"{level.n:,}",
            figures.percent(level.metrics.selection_rate.value),
            figures.with_bounds(level.metrics.false_positive_rate, figures.percent),
            figures.with_bounds(level.metrics.false_negative_rate, figures.percent),
        ]
        for level in prose.shown_levels(group)
    ]
    return table([[group.column, "Rows", "Flagged", "False positive rate", "False negative rate"], *rows], "<>>>>")


def withheld(group: Group) -> list[str]:
    if not (levels := prose.withheld(group)):
        return []
    return paragraph(
        f"Levels of {group.column} with under {FEWEST_ROWS} rows are not shown, because their rates would "
        f"describe individuals: {listing(levels, prose.MOST_NAMES_LISTED)}"
    )
