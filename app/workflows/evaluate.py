"""Evaluating a model, or another system's scores, on a posted table."""

from dataclasses import replace
from datetime import UTC, datetime

from app.errors import InvalidOption, listing, quote
from app.evaluation.membership import GroupReader, group_key, sources
from app.evaluation.metrics import Cutoff, ranks_backwards
from app.evaluation.observations import read_observations, with_mean_one
from app.evaluation.options import EvaluateOptions
from app.evaluation.outcomes import Membership
from app.evaluation.schemas import Evaluation
from app.evaluation.scores import Scores
from app.evaluation.summary import at_prevalence, evaluate_scores, with_curves
from app.evaluation.thresholds import Rule, resolve, threshold_findings
from app.findings import Finding, info, plural, warning, weightiest_first
from app.model.artifact import Grouping
from app.numerics.arrays import Bools, Floats
from app.numerics.intervals import critical_value
from app.options import parse_options
from app.registry.served import Served
from app.tables.cells import normalised
from app.tables.columns import Needs, Table
from app.tables.faults import Faults
from app.tables.hints import likely_causes
from app.tables.missing import MissingCodes
from app.tables.outcomes import Target
from app.tables.upload import Upload
from app.workflows.score_sources import ScoreSource, source_of


def _needs(options: EvaluateOptions, source: ScoreSource) -> Needs:
    own, target = source.needs, source.target_column
    usual_groups = [column for group in source.grouping.groups for column in sources(group)]
    return replace(
        own,
        columns=[*own.columns, target, *options.mass_columns, *options.group_columns],
        text=[*own.text, target, *options.group_columns, *usual_groups, *filter(None, [options.cluster])],
        decimal_comma=own.decimal_comma or options.decimal == ",",
        names=options.columns,
    )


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
    columns = {normalised(column) for group in groups for column in sources(group)}
    idle = [name for name in [*options.cuts, *options.categorical] if normalised(name) not in columns]
    if idle := idle or [name for name in options.reference if group_key(name) not in map(group_key, groups)]:
        raise InvalidOption(f"`cuts`, `categorical` or `reference` names {quote(idle[0])}, which is not in `groups`.")
    uncut = set(map(normalised, options.categorical))
    if both := [name for name in options.cuts if normalised(name) in uncut]:
        raise InvalidOption(f"{quote(both[0])} is in both `cuts` and `categorical`. Leave it out of one.")
    reader = GroupReader(
        table,
        faults,
        {name: points for name, points in kept.cuts.items() if normalised(name) not in uncut} | options.cuts,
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


def _read_scores(table: Table, source: ScoreSource, options: EvaluateOptions) -> tuple[Scores, Target, list[Finding]]:
    """The usable rows' scores and outcomes, in order."""
    faults, missing = Faults(), source.missing_codes(table)
    target, redefined = source.target(table, missing)
    seen = read_observations(table, target, options, faults, missing)
    score, doubts = source.scores(table, missing, faults)
    groups, grouping = _groups(table, options, source.grouping, faults, missing, seen.counts)
    used, dropped = _rows_to_use(seen.usable, faults, options)
    scores = Scores(seen.outcome, seen.counts, seen.weights, seen.clusters, groups=groups, score=score)
    scores = (scores if used.all() else scores.take(used)).in_order()
    scores = replace(scores, weights=with_mean_one(scores.weights, scores.counts))
    return scores, target, grouping + table.findings + redefined + seen.findings + dropped + doubts


def _chosen_here(rule: float | Rule, column: str) -> list[Finding]:
    if not isinstance(rule, Rule):
        return []
    message = (
        f"The rule {rule} chose the threshold on these same rows, so it will do a little worse on new ones. "
        "To see by how much, evaluate other rows with this number as `threshold`."
    )
    return [info("threshold_chosen_here", message, [column])]


def evaluate(upload: Upload, served: Served | None, *, curves: bool = False) -> Evaluation:
    body = upload.open()
    options = parse_options(EvaluateOptions, upload.pairs, body.options)
    source = source_of(options, served)
    table, sha256 = body.table_and_sha256(_needs(options, source))
    del body
    with likely_causes(table):
        scores, target, findings = _read_scores(table, source, options)

    rule, z = source.threshold(scores), critical_value(source.confidence)
    if options.direction == "lower":
        scores = replace(scores, score=-scores.score).take(slice(None, None, -1))
        threshold = resolve(rule, scores) if isinstance(rule, Rule) else -rule
        cutoff = Cutoff(threshold, z, probabilities=False, direction="lower")
    else:
        cutoff = Cutoff(resolve(rule, scores), z, source.are_probabilities(scores))
    cluster = [options.cluster] if options.cluster else []
    evaluation = evaluate_scores(scores, target, "posted", cutoff, source.confidence, cluster)
    evaluation.model, evaluation.score = source.label, options.score
    evaluation.created_at, evaluation.sha256 = datetime.now(UTC).replace(microsecond=0), sha256

    findings += _chosen_here(rule, options.score or target.column)
    findings += threshold_findings(rule, evaluation.metrics, target.column)
    if ranks_backwards(scores, evaluation.metrics.auc, z):
        findings.append(source.ranks_backwards(evaluation))
    evaluation.findings = weightiest_first(evaluation.findings + findings)
    if options.prevalence is not None:
        evaluation.at_prevalence = at_prevalence(options.prevalence, evaluation.metrics)
    return with_curves(evaluation, scores, cutoff) if curves or options.curves else evaluation
