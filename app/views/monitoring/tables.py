"""The monitor's answer, as blocks of text for a terminal."""

from app.findings import MOST_FACTS
from app.monitoring.schemas import Monitoring
from app.views import figures
from app.views.monitoring import alarms, bins, calibration, steps, timeline, verdict
from app.views.terminal import paragraph, paragraphs, printable, table

MOST_PERIODS = 26


def _verdict(monitoring: Monitoring) -> list[list[str]]:
    result = verdict.of(monitoring)
    subject = f"{monitoring.model}@{monitoring.version} predicts {monitoring.target} = {monitoring.positive}"
    heading = [
        *paragraph(f"{result.headline}. {result.summary}"),
        *paragraph(f"{subject}; threshold {figures.threshold(monitoring.threshold)}. {verdict.window(monitoring)}"),
    ]
    raised = [
        paragraph(f"{alarm.title} ({alarm.code}): {' '.join(alarm.facts)} {alarm.advice}", hang=2)
        for alarm in alarms.of(monitoring)
    ]
    checks = [[check.name, verdict.STATE_NAMES[check.state], check.reason] for check in result.checks]
    return [heading, *raised, table([["Check", "State", "Why"], *checks], "<<<")]


def _steps(monitoring: Monitoring, origin: steps.Origin) -> list[str]:
    """Commands are never wrapped, so that they can be pasted."""
    lines = []
    for number, step in enumerate(steps.of(monitoring, origin), 1):
        lines += paragraph(f"{number}. {step.title}. {step.reason}", hang=3)
        lines += [f"   {printable(command)}" for command in step.commands]
    return ["What to do next", *lines] if lines else []


def _totals(monitoring: Monitoring) -> list[str]:
    training, outcomes = monitoring.training, monitoring.outcomes
    auc = monitoring.evaluation.metrics.auc.value if monitoring.evaluation else None
    rows = [
        ["", "These rows", "Training"],
        ["Mean probability", *map(figures.fine_percent, (monitoring.mean_probability, training.mean_probability))],
        ["Share flagged", *map(figures.fine_percent, (monitoring.selection_rate, training.selection_rate))],
        ["AUC", *map(figures.fraction, (auc, training.auc.value))],
    ]
    counts = f"Outcomes: {outcomes.known:,} known, {outcomes.pending:,} pending, {outcomes.unknown:,} unknown"
    return [*table(rows, "<>>"), counts]


def _periods(monitoring: Monitoring) -> list[str]:
    periods = timeline.shown(monitoring, MOST_PERIODS)
    rows = [
        [
            str(period.start),
            f"{period.n:,}",
            figures.fine_percent(period.mean_probability),
            figures.percent(period.selection_rate),
            figures.thousandths(period.score_psi),
            f"{period.known:,}" if monitoring.evaluation else "",
            figures.fine_percent(period.observed_rate.value) if monitoring.evaluation else "",
            figures.fraction(period.auc.value) if monitoring.evaluation else "",
            timeline.what_drifted(period),
        ]
        for period in periods
    ]
    heading = [monitoring.period.capitalize(), "Rows", "Mean prob.", "Flagged", "PSI", "Outcomes", "Positive", "AUC"]
    lines = table([[*heading, "Drifted"], *rows], "<>>>>>>><") if rows else []
    if len(periods) < len(monitoring.periods):
        lines.append(f"These are the latest {len(periods)} of {len(monitoring.periods):,} {monitoring.period}s.")
    return lines


def _inputs(monitoring: Monitoring) -> list[str]:
    listed = bins.listed_inputs(monitoring)
    rows = [
        [
            feature.column,
            figures.thousandths(bins.judged(feature).psi),
            alarms.odds_factor(bins.judged(feature).log_odds_shift),
            f"drifted{alarms.when_changed(feature)}" if feature.drifted else "",
        ]
        for feature in listed
    ]
    lines = table([["Input", "PSI", "Factor on the odds", "State"], *rows], "<>><") if rows else []
    if len(listed) < len(monitoring.drift.features):
        lines.append(f"These are {len(listed)} of {len(monitoring.drift.features):,} inputs. The JSON has them all.")
    return lines


def _bins(monitoring: Monitoring) -> list[list[str]]:
    """Of the inputs that the alarm spells out."""
    tables = []
    for feature in [one for one in monitoring.drift.features if one.drifted][:MOST_FACTS]:
        parts = bins.shown(bins.judged(feature))
        rows = [[part.bin, figures.percent(part.reference), figures.percent(part.current)] for part in parts]
        now = alarms.when_changed(feature).strip().capitalize() or "Now"
        tables.append(table([[feature.column, "Training", now], *rows], "<>>"))
    return tables


def _calibration(monitoring: Monitoring) -> list[str]:
    rows = [
        [
            "All rows" if check.column is None else f"{check.column} = {check.level}",
            f"{check.n:,}",
            figures.fine_percent(check.mean_probability),
            figures.fine_percent(check.observed_rate),
            figures.number(check.odds_ratio),
            f"off{alarms.stretch(check.since)}" if check.miscalibrated else "",
        ]
        for check in calibration.listed(monitoring)
    ]
    if not rows:
        return []
    lines = table([["Calibration", "Outcomes", "Expected", "Observed", "Odds ratio", "State"], *rows], "<>>>><")
    return lines + paragraphs([calibration.wrong_slope(monitoring), calibration.left_out(monitoring)])


def of(monitoring: Monitoring, origin: steps.Origin) -> list[list[str]]:
    blocks = [*_verdict(monitoring), _steps(monitoring, origin)]
    if monitoring.n:
        blocks += [_totals(monitoring), _periods(monitoring), _inputs(monitoring), *_bins(monitoring)]
    return [*blocks, _calibration(monitoring)]
