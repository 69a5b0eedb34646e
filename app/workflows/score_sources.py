"""Where the scores of an evaluation come from: a stored model, or a column of another system's."""

from typing import Protocol

import numpy as np

from app.errors import InvalidOption, listing, quote
from app.evaluation.observations import target_from
from app.evaluation.options import EvaluateOptions, OutcomeOptions
from app.evaluation.schemas import Evaluation
from app.evaluation.scores import Scores
from app.evaluation.thresholds import DEFAULT_THRESHOLD, Rule, parse_threshold, probability_threshold
from app.findings import Finding, info, plural, warning
from app.model.artifact import Grouping
from app.model.inputs import DecodedRows, RowWarnings
from app.numerics.arrays import Floats
from app.registry.served import Served
from app.scoring.batch import ScoredBatch, score, score_outcomes
from app.scoring.table_rows import decode_table, feature_needs
from app.tables.cells import key, normalised
from app.tables.columns import Needs, Table
from app.tables.faults import Faults
from app.tables.missing import MissingCodes, read_missing_codes
from app.tables.numbers import learn_style, numbers_only
from app.tables.outcomes import Target

LARGEST_SCORE = 1e300
ROW_WARNINGS = {
    "extrapolation": "lie outside the training range. Check their units, or retrain on rows that cover them",
    "unknown_level": "were scored as (other). Check their spelling, or retrain on rows that have those levels",
}


class ScoreSource(Protocol):
    """The scores, and the defaults that come with them."""

    label: str | None  # Of the version.
    needs: Needs
    target_column: str
    grouping: Grouping
    confidence: float
    can_be_recalibrated: bool

    def missing_codes(self, table: Table) -> MissingCodes: ...

    def target(self, table: Table, missing: MissingCodes) -> tuple[Target, list[Finding]]: ...

    def scores(self, table: Table, missing: MissingCodes, faults: Faults) -> tuple[Floats, list[Finding]]: ...

    def are_probabilities(self, scores: Scores) -> bool: ...

    def threshold(self, scores: Scores) -> float | Rule: ...

    def ranks_backwards(self, evaluation: Evaluation) -> Finding:
        """What to make of scores whose AUC is clearly under 0.5."""


def _backwards(evaluation: Evaluation) -> str:
    return f"The AUC is {evaluation.metrics.auc.value:.3f}, so the scores rank the outcomes the wrong way round."


def _redefined(own: Target, target: Target) -> list[Finding]:
    """Whether the options count as positive something other than what the model's scores are the chance of."""
    if own.has_same_positives(target):
        return []
    counted = {key(value) for value in target.positive_values}
    opposite = {key(value) for value in (own.negative, *own.negative_values)}
    if counted and counted <= opposite and normalised(own.column) == normalised(target.column):
        raise InvalidOption(
            f"The model gives the probability of {quote(own.positive)}, so {quote(target.positive)} cannot be the "
            "positive outcome. Leave out `positive` and `negative`, and read specificity and "
            "negative_predictive_value for the other side; or train a model with that `positive`."
        )
    message = (
        f"The model gives the probability that {quote(own.column)} is {quote(own.positive)}, but is judged here on "
        f"whether {quote(target.column)} is {quote(target.positive)}. Unless those mean the same, leave out "
        "`positive`, `negative` and `positive_above`, or train a model for this outcome."
    )
    return [warning("outcome_redefined", message, [target.column])]


def row_findings(warnings: list[RowWarnings]) -> list[Finding]:
    findings = []
    for code, advice in ROW_WARNINGS.items():
        if marked := {warning.column: warning.rows for warning in warnings if warning.code == code}:
            count = len(np.unique(np.concatenate(list(marked.values()))))
            findings.append(info(code, f"Values of {listing(marked)} in {plural(count, 'row')} {advice}.", marked))
    return findings


def _findings_on_rows(batch: ScoredBatch) -> list[Finding]:
    """With how a mixed model scored the rows' clusters, since it does much better on those that it knows."""
    intercept, clusters = batch.served.artifact.random_intercept, batch.inputs.clusters
    findings = row_findings([own for own in batch.warnings if own.column in batch.served.artifact.by_column])
    if intercept is None:
        return findings
    known = 0 if clusters is None else int(np.count_nonzero(clusters >= 0))
    message = (
        f"{known:,} of {plural(batch.rows.height, 'row')} are of a {quote(intercept.column)} that the model knows, and "
        "were scored with its own intercept. Any others were averaged over the clusters, as in the version's "
        "validation. Rows that were themselves fitted flatter the model."
    )
    return [*findings, info("known_clusters", message, [intercept.column])]


def as_asked(served: Served, options: OutcomeOptions) -> Served:
    """A model of several outcomes as the yes/no model that `positive` makes of it. Any other is left as it is."""
    if not served.has_several_outcomes:
        return served
    reason = "cannot be used with a model of several outcomes, in which `positive` sets some against all the rest"
    options.refuse(reason, "negative", "positive_above")
    return served if options.positive is None else served.asking(options.positive)


class ModelSource:
    def __init__(self, served: Served, options: OutcomeOptions) -> None:
        served = as_asked(served, options)
        self._served, self._options, artifact = served, options, served.artifact
        self.label: str | None = served.label
        self.needs = feature_needs(served.scorer.rules)
        self.target_column = options.target or artifact.target.column
        self.grouping, self.can_be_recalibrated = artifact.grouping, artifact.can_be_recalibrated
        self.confidence = options.confidence if options.given("confidence") else artifact.confidence

    def missing_codes(self, table: Table) -> MissingCodes:
        return self._served.artifact.missing_codes

    def target(self, table: Table, missing: MissingCodes) -> tuple[Target, list[Finding]]:
        own = self._served.artifact.target
        if self._served.was_fitted_to_several or not self._options.given("positive", "negative", "positive_above"):
            return own.model_copy(update={"column": table[self.target_column].name}), []
        target = target_from(table, self.target_column, self._options, missing)
        return target, _redefined(own, target)

    def _decoded(self, table: Table) -> DecodedRows:
        return decode_table(table, self._served.scorer.rules, self._options.decimal)

    def scores(self, table: Table, missing: MissingCodes, faults: Faults) -> tuple[Floats, list[Finding]]:
        batch = score(self._served, self._decoded(table))
        faults.found += batch.rows.faults.found
        return batch.probability, _findings_on_rows(batch)

    def are_probabilities(self, scores: Scores) -> bool:
        return True

    def threshold(self, scores: Scores) -> float | Rule:
        given = self._options.threshold
        return self._served.artifact.threshold if given is None else probability_threshold(given)

    def ranks_backwards(self, evaluation: Evaluation) -> Finding:
        message = f"{_backwards(evaluation)} Check how these rows' columns are coded."
        return warning("weak_model", message, [evaluation.target])


class OutcomesSource(ModelSource):
    """A model of several outcomes that is asked no yes/no question. Its scores are (outcomes, rows)."""

    def scores(self, table: Table, missing: MissingCodes, faults: Faults) -> tuple[Floats, list[Finding]]:
        batch = score_outcomes(self._served, self._decoded(table))
        assert batch.probabilities is not None
        faults.found += batch.rows.faults.found
        return batch.probabilities, _findings_on_rows(batch)


class ColumnSource:
    def __init__(self, column: str, options: EvaluateOptions) -> None:
        self._column, self._options = column, options
        self.label: str | None = None
        self.needs = Needs([column])
        self.target_column = options.target or ""
        self.grouping, self.can_be_recalibrated = Grouping(), True
        self.confidence = options.confidence

    def missing_codes(self, table: Table) -> MissingCodes:
        return read_missing_codes(self._options.missing_values, table)

    def target(self, table: Table, missing: MissingCodes) -> tuple[Target, list[Finding]]:
        return target_from(table, self.target_column, self._options, missing), []

    def scores(self, table: Table, missing: MissingCodes, faults: Faults) -> tuple[Floats, list[Finding]]:
        column = table[self._column]
        style = learn_style(column, table, self._options.decimal)
        values = numbers_only(column, style, faults, missing.keys_in(column.name), required=True)
        faults.add(column.name, "missing_value", np.isnan(values), "The score is missing. See the option `on_error`.")
        faults.add(column.name, "out_of_domain", np.abs(values) > LARGEST_SCORE, "is too large.", column)
        return values, []

    def are_probabilities(self, scores: Scores) -> bool:
        return scores.are_probabilities

    def threshold(self, scores: Scores) -> float | Rule:
        lowest, highest, given = scores.score[0], scores.score[-1], self._options.threshold
        if given is not None:
            return probability_threshold(given) if scores.are_probabilities else parse_threshold(given)
        if lowest < 0 or highest > 1:
            raise InvalidOption(f"The scores run from {lowest:g} to {highest:g}, so they need a `threshold`.")
        return DEFAULT_THRESHOLD

    def ranks_backwards(self, evaluation: Evaluation) -> Finding:
        if not self._options.given("direction"):
            raise InvalidOption(
                f"{_backwards(evaluation)} If a low {quote(self._column)} means {quote(evaluation.positive)}, as with "
                "credit points, send direction=lower. Otherwise check `positive`, or send direction=higher to audit "
                "them as they are."
            )
        return warning("weak_model", f"{_backwards(evaluation)} Check `direction` and `positive`.", [self._column])


def source_of(options: EvaluateOptions, served: Served | None) -> ScoreSource:
    if options.score:
        return ColumnSource(options.score, options)
    if served is None:
        raise InvalidOption("`model` was not found at either end of the body. Give it in the query.")
    return ModelSource(served, options)
