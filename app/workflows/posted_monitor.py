"""Judging a version on a posted table, which is read into the same `Traffic` that live scoring gives."""

from dataclasses import replace
from itertools import compress

import numpy as np

from app.errors import NoRows
from app.evaluation.observations import read_masses
from app.evaluation.outcomes import Outcomes
from app.evaluation.scores import Scores
from app.evaluation.thresholds import Rule, probability_threshold
from app.model.terms import Inputs
from app.monitoring.design_effects import clustering_effects, weighting_effect
from app.monitoring.schemas import Monitoring, MonitorOptions
from app.monitoring.traffic import JoinedOutcomes, Overrides, Traffic
from app.numerics.arrays import Bools, Floats
from app.options import parse_options
from app.registry.records import StoredVersion
from app.registry.served import Served
from app.registry.summary import read_record
from app.scoring.batch import ScoredBatch, score
from app.scoring.seen import seen_rows
from app.scoring.table_rows import check_days, decode_table, read_texts
from app.tables.body import Body
from app.tables.columns import Needs, Table
from app.tables.faults import Faults
from app.tables.hints import likely_causes
from app.tables.outcomes import read_outcomes
from app.tables.times import read_times
from app.tables.upload import Upload
from app.workflows.monitor_question import Monitored, monitored
from app.workflows.posted_rows import read_grouping, rows_marked, rows_to_use, table_needs, take_reweighted
from app.workflows.score_sources import ModelSource, as_asked


def _scored(table: Table, served: Served, options: MonitorOptions) -> ScoredBatch:
    """A cell that the model cannot take is counted. A column that the table lacks is the caller's mistake."""
    threshold = None if options.threshold is None else probability_threshold(options.threshold)
    assert not isinstance(threshold, Rule)
    batch = score(served, decode_table(table, served.scorer.rules, options.decimal), threshold)
    Faults([fault for fault in batch.rows.faults.found if table.find(fault.column) is None]).raise_any()
    return batch


def _joined(
    subject: Monitored,
    rows: Scores,
    inputs: Inputs,
    cluster_ids: list[str | None] | None,
    is_known: Bools,
    times: Floats | None,
    threshold: float,
) -> JoinedOutcomes:
    """A row without a score has nothing to set its outcome against."""
    is_scored = ~np.isnan(rows.score)
    known, unknown = np.flatnonzero(is_scored & is_known), rows.take(is_scored & ~is_known)
    if times is not None:
        known = known[np.argsort(times[known], kind="stable")]
    return JoinedOutcomes(
        known=take_reweighted(rows, known),
        times=None if times is None else times[known],
        unknown=unknown.n,
        unknown_flagged=unknown.take(unknown.score >= threshold).n,
        probabilities=subject.probabilities(inputs, known),
        cluster_ids=None if cluster_ids is None else [cluster_ids[row] for row in known.tolist()],
    )


def _cluster_ids(table: Table, served: Served, used: Bools) -> list[str | None] | None:
    """For a mixed model, if the table has its column."""
    column = served.logged_columns.cluster
    ids = read_texts(table, [column]).get(column) if column else None
    return None if ids is None else list(compress(ids, used))


def _wants_outcomes(options: MonitorOptions, served: Served) -> bool:
    """With several outcomes, `positive` also says which scores to judge."""
    of_outcomes = ["target", "negative", "positive_above", "groups"]
    return bool(options.given(*of_outcomes) or (options.given("positive") and not served.was_fitted_to_several))


def _needs(served: Served, options: MonitorOptions, body: Body) -> Needs:
    source, when = ModelSource(served, options), list(filter(None, [options.time_column]))
    needs = table_needs(options, source)
    columns = [*needs.columns, *when]
    if body.format == "delimited" and not _wants_outcomes(options, served):
        columns.remove(source.target_column)  # Or every line of a file without it would be tried as the header.
    return replace(needs, columns=columns, text=[*needs.text, *when])


def _traffic(table: Table, subject: Monitored, options: MonitorOptions) -> Traffic:
    served = subject.served
    source, faults, missing = ModelSource(served, options), Faults(), served.artifact.missing_codes
    table.find_distinct([source.target_column, *options.group_columns, *filter(None, [options.time_column])])
    batch = _scored(table, served, options)
    counts, weights, clusters = read_masses(table, source.target_column, options, faults)
    times = read_times(table, options.time_column, options.time_format, faults).seconds if options.time_column else None
    rows = Outcomes(np.zeros(table.height, np.bool_), counts, weights, clusters)
    target, is_known, findings = None, None, list(table.findings)
    if table.find(source.target_column) or _wants_outcomes(options, served):
        target, redefined = source.target(table, missing)
        codes = missing.keys_in(target.column)
        outcomes, taken = read_outcomes(table, subject.labelled_by(target), faults, codes, options.decimal)
        grouped = read_grouping(table, options, source.grouping, faults, missing, counts)
        rows, is_known = subject.with_labels(replace(rows, groups=grouped.members), outcomes), ~np.isnan(outcomes)
        findings += redefined + taken + grouped.findings

    usable = np.ones(table.height, np.bool_) if rows.mass is None else rows.mass > 0
    if not usable.any():
        raise NoRows("Every row has a count or a weight of 0.")
    used, dropped = rows_to_use(usable, faults, options)
    kept = rows_marked(used)
    seen, rows = seen_rows(batch).take(kept), take_reweighted(rows, kept)
    if times is not None:
        times = times[kept]
        check_days(times)
    joined = None
    if is_known is not None:
        scores, ids = Scores.of(rows, seen.probability), _cluster_ids(table, served, used)
        joined = _joined(subject, scores, seen.inputs, ids, is_known[kept], times, batch.threshold)
    return Traffic(
        by_day=served.binning.count_by_day(seen, times, rows.mass),
        outcomes=joined,
        findings=findings + dropped,
        overrides=Overrides(target, batch.threshold, source.confidence),
        weighting_effect=weighting_effect(rows),
        clustering_effects=clustering_effects(served.binning, seen, rows),
        cluster=options.cluster,
    )


def monitor_posted(version: StoredVersion, upload: Upload, *, curves: bool = False) -> Monitoring:
    served = Served.lean(version.identity.model, version.identity.version, version.artifact)
    body = upload.open()
    options = parse_options(MonitorOptions, upload.pairs, body.options)
    as_asked(served, options)  # Raises if the options put no yes/no question to a model of several outcomes.
    subject = monitored(served, options.positive, options.groups)
    table = body.table(_needs(subject.served, options, body))
    del body
    served.check_can_score(table.height, upload.limits)
    with likely_causes(table):
        traffic = _traffic(table, subject, options)
    summary, _ = read_record(version.summary)
    return subject.judge(summary, traffic, options.period, curves=curves)
