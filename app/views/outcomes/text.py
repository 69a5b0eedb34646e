"""The text answer's account of a model of several outcomes, and of its evaluation."""

from app.evaluation.several_schemas import OutcomesEvaluation
from app.fitting.schemas import BrantTerm, Cutpoint, ProportionalOdds
from app.registry.summary import Version
from app.views import figures, prose, text_tables
from app.views.outcomes import confusion, wording
from app.views.terminal import paragraph, table


def predicted(version: Version) -> str:
    order = ", from low to high" if version.cutpoints else ""
    return f"{version.target.column}{order}: {'; '.join(version.target.outcomes)}"


def _equations(version: Version) -> list[list[str]]:
    blocks = []
    for outcome, rows in wording.equations(version).items():
        title = [] if outcome is None else paragraph(f"{outcome} rather than {version.baseline}")
        blocks.append(title + text_tables.coefficients(rows, version.confidence))
    return [*blocks, paragraph(f"{wording.ratios(version)}.") + text_tables.fit_notes(version)]


def _cutpoints(cutpoints: list[Cutpoint], confidence: float) -> list[str]:
    rows = [
        [
            cutpoint.term,
            figures.log_odds(cutpoint.estimate),
            "" if cutpoint.std_error is None else figures.log_odds(cutpoint.std_error),
            figures.bounds(wording.estimate_of(cutpoint), figures.log_odds),
        ]
        for cutpoint in cutpoints
    ]
    heading = ["Cutpoint", "Estimate", "Std. error", text_tables.interval_heading(confidence)]
    return table([heading, *rows], "<>>>") + paragraph(wording.CUTPOINTS)


def _tested(name: str, test: ProportionalOdds | BrantTerm) -> list[str]:
    return [name, figures.number(test.statistic), str(test.df), figures.p_value(test.p_value)]


def _proportional_odds(version: Version) -> list[str]:
    if (test := version.proportional_odds) is None:
        return paragraph(wording.why_untested(version))
    rows = [_tested("All terms", test), *(_tested(term.term, term) for term in test.terms)]
    return table([["Proportional odds", "Chi-squared", "df", "p"], *rows], "<>>>") + paragraph(wording.BRANT)


def _grid(evaluation: OutcomesEvaluation) -> list[str]:
    matrix = confusion.matrix(evaluation)
    rows = [[outcome, *(figures.count(cell.rows) for cell in cells)] for outcome, cells in matrix.items()]
    return table([[evaluation.target, *evaluation.outcomes], *rows], "<" + ">" * len(evaluation.outcomes))


def _labels_given(evaluation: OutcomesEvaluation) -> list[str]:
    """The cells that are not empty, for a matrix that is too wide for a terminal."""
    rows = []
    for outcome, cells in confusion.matrix(evaluation).items():
        given = sorted((cell for cell in cells if cell.rows), key=lambda cell: -cell.rows)
        rows.append([outcome, "; ".join(f"{cell.label} ({figures.count(cell.rows)})" for cell in given) or "no rows"])
    return table([[evaluation.target, "Labelled (rows)"], *rows], "<<")


def _confusion(evaluation: OutcomesEvaluation) -> list[str]:
    weighted = "; counts are weighted" if confusion.is_weighted(evaluation) else ""
    heading = paragraph(f"{prose.source(evaluation)}; true outcomes down, and the likeliest across{weighted}")
    return heading + (_labels_given(evaluation) if confusion.is_crowded(evaluation) else _grid(evaluation))


def _together(evaluation: OutcomesEvaluation) -> list[str]:
    rows = []
    for measure in wording.TOGETHER:
        estimate = getattr(evaluation.metrics, measure.field)
        rows.append([measure.name, measure.show(estimate.value), figures.bounds(estimate, measure.show)])
    heading = ["All outcomes", "", text_tables.interval_heading(evaluation.confidence)]
    commonest = figures.percent(wording.commonest_share(evaluation))
    return table([heading, *rows], "<>>") + paragraph(
        f"Always naming the commonest outcome has an accuracy of {commonest}."
    )


def _each(evaluation: OutcomesEvaluation) -> list[str]:
    rows = [
        [
            outcome,
            f"{own.positives:,}",
            *(figures.with_bounds(getattr(own.metrics, one.field), one.show) for one in wording.OF_EACH),
        ]
        for outcome, own in evaluation.by_outcome.items()
    ]
    return table([["Against the rest", "Rows", *(one.name for one in wording.OF_EACH)], *rows], "<>>>>")


def _calibration(evaluation: OutcomesEvaluation) -> list[str]:
    rows = [
        [
            outcome,
            figures.with_bounds(own.metrics.prevalence, figures.fine_percent),
            figures.fine_percent(own.metrics.mean_probability.value),
            figures.with_bounds(own.metrics.calibration_slope),
        ]
        for outcome, own in evaluation.by_outcome.items()
    ]
    return table([["Calibration", "Observed share", "Mean probability", "Slope (ideally 1)"], *rows], "<>>>")


def _groups(evaluation: OutcomesEvaluation) -> list[list[str]]:
    blocks = []
    for by_outcome in wording.groups(evaluation):
        _, any_group = by_outcome[0]
        blocks.append(paragraph(f"Errors by {any_group.column}. {wording.FLAGGED}") + text_tables.withheld(any_group))
        blocks += [
            paragraph(f"{evaluation.target} = {outcome}") + text_tables.error_rates(group)
            for outcome, group in by_outcome
            if prose.shown_levels(group)
        ]
    return blocks


def _performance(evaluation: OutcomesEvaluation) -> list[list[str]]:
    return [
        _confusion(evaluation),
        _together(evaluation),
        _each(evaluation),
        _calibration(evaluation),
        *_groups(evaluation),
    ]


def _question(model: str, outcomes: list[str]) -> list[str]:
    advice = "To ask a yes/no question, name the outcomes that count in `positive`, on /predict or /evaluate:"
    # The request stays on one line however long, so that it can be copied.
    return [*paragraph(advice), f"POST /predict?{wording.question(model, outcomes[-1])}"]


def of_version(version: Version) -> list[list[str]]:
    blocks = _equations(version)
    if version.cutpoints:
        blocks += [_cutpoints(version.cutpoints, version.confidence), _proportional_odds(version)]
    if isinstance(version.evaluation, OutcomesEvaluation):
        blocks += _performance(version.evaluation)
    return [*blocks, _question(f"{version.model}@{version.version}", version.target.outcomes)]


def of_evaluation(evaluation: OutcomesEvaluation) -> list[list[str]]:
    return [*_performance(evaluation), _question(prose.subject(evaluation), evaluation.outcomes)]
