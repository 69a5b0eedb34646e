"""Evaluating a model, or another system's scores, on a posted table."""

from dataclasses import replace
from datetime import UTC, datetime

import numpy as np

from app.errors import InvalidOption, listing, quote
from app.evaluation.membership import GroupReader, group_key, sources
from app.evaluation.metrics import Terms, ranks_backwards
from app.evaluation.options import EvaluateOptions
from app.evaluation.rows import read_observations, target_from, with_mean_one
from app.evaluation.schemas import Evaluation
from app.evaluation.scores import Membership, Scores
from app.evaluation.summary import at_prevalence, evaluate_scores, terms_for, with_curves
from app.evaluation.thresholds import Rule, parse_threshold, probability_threshold, resolve, threshold_findings
from app.findings import Finding, info, plural, warning, weightiest_first
from app.model.artifact import Grouping
from app.numerics.arrays import Bools, Floats
from app.numerics.intervals import critical_value
from app.numerics.threads import beside
from app.registry.records import Served
from app.tables.cells import fold, key
from app.tables.columns import Needs, Table
from app.tables.faults import Faults
from app.tables.hints import likely_causes
from app.tables.missing import MissingCodes, read_missing_codes
from app.tables.numbers import learn_style, numbers_only
from app.tables.options import parse_options
from app.tables.outcomes import Target
from app.workflows.predict import Scored, score_table
from app.workflows.upload import Upload

LARGEST_SCORE = 1e300
ROW_WARNINGS = {
    "extrapolation": "lie outside the training range. Check their units, or retrain on rows that cover them",
    "unknown_level": "were scored as (other). Check their spelling, or retrain on rows that have those levels",
}


def _needs(options: EvaluateOptions, served: Served | None) -> Needs:
    own = served.scorer.reader.needs if served else Needs([options.score or ""])
    target = options.target or (served.artifact.target.column if served else "")
    kept = [column for group in served.artifact.grouping.groups for column in sources(group)] if served else []
    return Needs(
        [*own.columns, target, *options.mass_columns, *options.group_columns],
        text=[*own.text, target, *options.group_columns, *kept, *filter(None, [options.cluster])],
        decimal_comma=own.decimal_comma or options.decimal == ",",
        names=options.columns,
        thousands=own.thousands,
        percent=own.percent,
    )


def _target(table: Table, options: EvaluateOptions, served: Served | None, missing: MissingCodes) -> Target:
    column = options.target or (served.artifact.target.column if served else "")
    if served and not options.given("positive", "negative", "positive_above"):
        return served.artifact.target.model_copy(update={"column": table[column].name})
    return target_from(table, column, options, missing)


def _redefined(own: Target, target: Target) -> list[Finding]:
    """Whether the options count as positive something other than what the model's scores are the chance of."""
    if own.has_same_positives(target):
        return []
    counted = {key(value) for value in target.positive_values}
    opposite = {key(value) for value in (own.negative, *own.negative_values)}
    if counted and counted <= opposite and fold(own.column) == fold(target.column):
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


def _posted_scores(table: Table, options: EvaluateOptions, faults: Faults, missing: MissingCodes) -> Floats:
    column = table[options.score or ""]
    style = learn_style(column, table, options.decimal)
    values = numbers_only(column, style, faults, missing.keys_in(column.name), required=True)
    faults.add(column.name, "missing_value", np.isnan(values), "The score is missing. See the option `on_error`.")
    faults.add(column.name, "out_of_domain", np.abs(values) > LARGEST_SCORE, "is too large.", column)
    return values


def _groups(
    table: Table,
    options: EvaluateOptions,
    kept: Grouping,
    faults: Faults,
    missing: MissingCodes,
    counts: Floats | None,
) -> tuple[tuple[Membership, ...], list[Finding]]:
    """The groups asked for, or else those of the model's that the table has."""
    groups, findings = options.groups, []
    if not options.given("groups"):
        groups = [group for group in kept.groups if all(table.find(column) for column in sources(group))]
        if absent := [group for group in kept.groups if group not in groups]:
            message = f"The model reports by {listing(absent)}, which the table lacks. Add it to see its error rates."
            findings.append(info("group_absent", message, absent))
    columns = {fold(column) for group in groups for column in sources(group)}
    idle = [name for name in [*options.cuts, *options.categorical] if fold(name) not in columns]
    if idle := idle or [name for name in options.reference if group_key(name) not in map(group_key, groups)]:
        raise InvalidOption(f"`cuts`, `categorical` or `reference` names {quote(idle[0])}, which is not in `groups`.")
    uncut = set(map(fold, options.categorical))
    if both := [name for name in options.cuts if fold(name) in uncut]:
        raise InvalidOption(f"{quote(both[0])} is in both `cuts` and `categorical`. Leave it out of one.")
    reader = GroupReader(
        table,
        faults,
        {name: points for name, points in kept.cuts.items() if fold(name) not in uncut} | options.cuts,
        missing,
        categorical=[*kept.categorical, *options.categorical],
        decimal=options.decimal,
        counts=counts,
    )
    members = reader.read_all(groups, options.reference, kept.reference)
    return members, findings + reader.findings


def _rows_to_use(usable: Bools, faults: Faults, options: EvaluateOptions) -> tuple[Bools, list[Finding]]:
    faults = faults.only(usable)
    used = usable & ~faults.rows(len(usable))
    if options.on_error == "fail" or not used.any():
        faults.raise_any()
    if not faults.found:
        return used, []
    # A finding can end up in a report, so it quotes no cell.
    message = (
        f"Left out {plural(int(usable.sum() - used.sum()), 'row')} that could not be read, which biases the figures "
        "unless they are like the rest. Use on_error=fail to list them."
    )
    return used, [warning("dropped_rows", message, (fault.column for fault in faults.found))]


def _row_warnings(scored: Scored) -> list[Finding]:
    findings = []
    for code, advice in ROW_WARNINGS.items():
        if marked := {column: rows for kind, column, rows in scored.warnings if kind == code}:
            count = len(np.unique(np.concatenate(list(marked.values()))))
            findings.append(info(code, f"Values of {listing(marked)} in {plural(count, 'row')} {advice}.", marked))
    return findings


def _threshold(scores: Scores, options: EvaluateOptions, served: Served | None) -> float | Rule:
    if options.threshold is not None:
        return (probability_threshold if served or scores.are_probabilities else parse_threshold)(options.threshold)
    if scores.score[0] < 0 or scores.score[-1] > 1:
        raise InvalidOption(
            f"The scores run from {scores.score[0]:g} to {scores.score[-1]:g}, so they need a `threshold`."
        )
    return served.artifact.threshold if served else 0.5


def _backwards(evaluation: Evaluation, options: EvaluateOptions) -> Finding:
    """For scores that rank the outcomes the wrong way round. If no `direction` was stated, that is the likely cause."""
    fact = f"The AUC is {evaluation.metrics.auc.value:.3f}, so the scores rank the outcomes the wrong way round."
    if options.score and not options.given("direction"):
        raise InvalidOption(
            f"{fact} If a low {quote(options.score)} means {quote(evaluation.positive)}, as with credit points, send "
            "direction=lower. Otherwise check `positive`, or send direction=higher to audit them as they are."
        )
    advice = "Check `direction` and `positive`." if options.score else "Check how these rows' columns are coded."
    return warning("weak_model", f"{fact} {advice}", [options.score or evaluation.target])


def evaluate(upload: Upload, served: Served | None, *, curves: bool = False) -> Evaluation:
    body = upload.open()
    options = parse_options(EvaluateOptions, upload.pairs, body.options)
    with beside(body.sha256, len(body.data) // 100) as hashed:
        table, faults, sha256 = body.table(_needs(options, served)), Faults(), hashed()
    del body, hashed
    missing = served.artifact.missing_codes if served else read_missing_codes(options.missing_values, table)
    with likely_causes(table):
        target = _target(table, options, served, missing)
    redefined = _redefined(served.artifact.target, target) if served else []
    seen = read_observations(table, target, options, faults, missing)
    scored = score_table(table, served, options.decimal, faults) if served else None
    score = scored.probability if scored else _posted_scores(table, options, faults, missing)
    groups, findings = _groups(
        table, options, served.artifact.grouping if served else Grouping(), faults, missing, seen.counts
    )
    with likely_causes(table):
        used, dropped = _rows_to_use(seen.usable, faults, options)
    findings += table.findings + redefined + seen.findings + dropped + (_row_warnings(scored) if scored else [])

    scores = Scores(score, seen.outcome, seen.counts, seen.weights, seen.clusters, groups=groups)
    scores = (scores if used.all() else scores.take(used)).in_order()
    scores = replace(scores, weights=with_mean_one(scores.weights, scores.counts))
    rule = _threshold(scores, options, served)
    if isinstance(rule, Rule):
        message = (
            f"The rule {rule} chose the threshold on these same rows, so it will do a little worse on new ones. "
            "To see by how much, evaluate other rows with this number as `threshold`."
        )
        findings.append(info("threshold_chosen_here", message, [options.score or target.column]))
    confidence = served.artifact.confidence if served and not options.given("confidence") else options.confidence
    if options.direction == "lower":
        scores = replace(scores, score=-scores.score).take(slice(None, None, -1))
        threshold = resolve(rule, scores) if isinstance(rule, Rule) else -rule
        terms = Terms(threshold, critical_value(confidence), probabilities=False, direction="lower")
    else:
        terms = terms_for(scores, resolve(rule, scores), confidence, from_model=served is not None)
    evaluation = evaluate_scores(
        scores, target, "posted", terms, confidence, [options.cluster] if options.cluster else []
    )
    evaluation.model, evaluation.score = served.label if served else None, options.score
    evaluation.created_at, evaluation.sha256 = datetime.now(UTC).replace(microsecond=0), sha256
    if ranks_backwards(scores, evaluation.metrics.auc, terms.z):
        findings.append(_backwards(evaluation, options))
    findings += threshold_findings(rule, evaluation.metrics, target.column)
    evaluation.findings = weightiest_first(evaluation.findings + findings)
    if options.prevalence is not None:
        evaluation.at_prevalence = at_prevalence(options.prevalence, evaluation.metrics)
    return with_curves(evaluation, scores, terms) if curves or options.curves else evaluation
