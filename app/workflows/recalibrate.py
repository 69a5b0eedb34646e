"""Recalibration: a version and rows with outcomes in, a version ready to store out."""

from dataclasses import dataclass
from functools import partial

from app.errors import InvalidOption
from app.evaluation.observations import read_observations
from app.evaluation.outcomes import Outcomes
from app.evaluation.scores import Scores, VersionScores
from app.evaluation.selection import selective_outcomes
from app.evaluation.thresholds import Rule, probability_threshold
from app.findings import Finding, info
from app.fitting.calibration_line import with_wild_rows_drawn_in
from app.fitting.coefficients import coefficient_table
from app.fitting.data import Sample, sample_of
from app.fitting.observed_rates import by_strength, feature_profiles
from app.fitting.options import TrainOptions
from app.fitting.proxies import group_features
from app.fitting.recalibration import Recalibrated, Recalibrator
from app.fitting.schemas import Recalibration
from app.fitting.splits import split_rows
from app.fitting.targets import check_every_outcome
from app.model.artifact import Grouping
from app.model.scorer import Scorer
from app.monitoring.freezing import freeze_reference
from app.numerics.arrays import Floats
from app.options import parse_options
from app.registry.production import Production
from app.registry.records import NewVersion, StoredVersion
from app.registry.schemas import Promotion
from app.registry.served import Served
from app.registry.summary import DataSummary, Provenance, Summary, tables_seen
from app.scoring.batch import score
from app.scoring.seen import seen_rows
from app.scoring.table_rows import decode_table
from app.tables.columns import Table
from app.tables.faults import Faults
from app.tables.hints import likely_causes
from app.tables.outcomes import Target
from app.tables.upload import Upload
from app.workers.progress import stage
from app.workflows import recalibration_findings as findings_on
from app.workflows.mending_schemas import RecalibrateOptions
from app.workflows.posted_rows import read_grouping, rows_marked, rows_to_use, table_needs, take_reweighted
from app.workflows.score_sources import ModelSource, row_findings
from app.workflows.versions import Draft, add_learnt_terms, derive, inherited_threshold, with_threshold

# A parent with one of these findings has intervals that are too narrow.
UNSOUND_INTERVALS = ("copied_rows", "few_clusters")


@dataclass(frozen=True)
class PostedRows:
    """A table as a recalibration reads it."""

    target: Target
    grouping: Grouping
    fitted: Sample  # The rows with an outcome, in folds.
    log_odds: Floats  # The parent's, for those.
    scored: Sample  # With the rows that have no outcome yet, which are part of the traffic all the same.
    selection: str | None  # A sentence, if outcomes are known mostly on one side of the parent's threshold.
    data: DataSummary
    findings: list[Finding]


def _rows(table: Table, sha256: str, parent: Served, options: RecalibrateOptions) -> PostedRows:
    source, artifact, faults = ModelSource(parent, options), parent.artifact, Faults()
    target, _ = source.target(table, artifact.missing_codes)
    seen = read_observations(table, target, options, faults, artifact.missing_codes)
    batch = score(parent, decode_table(table, parent.scorer.rules, options.decimal))
    faults.found += batch.rows.faults.found
    grouped = read_grouping(table, options, artifact.grouping, faults, artifact.missing_codes, seen.counts)
    used, dropped = rows_to_use(seen.usable, faults, options)
    check_every_outcome(seen.outcome[used], target)

    as_training = TrainOptions(
        model=parent.name,
        target=target.column,
        **options.model_dump(include={"cluster", "folds", "seed", "prevalence"}),
    )
    split = split_rows(seen, list(batch.inputs.values.values()), used, None, as_training)
    fitted = sample_of(split.fitted, batch.inputs, seen, grouped.members, split.originals)
    everyone, is_scored = Outcomes(seen.outcome, seen.counts, seen.weights), ~faults.rows(table.height)
    if everyone.mass is not None:
        is_scored &= everyone.mass > 0
    kept = rows_marked(is_scored)
    scored, traffic = take_reweighted(everyone, kept), seen_rows(batch).take(kept)
    findings = table.findings + seen.findings + dropped + grouped.findings
    findings += findings_on.changed_inputs(parent, traffic, scored)
    return PostedRows(
        target=artifact.target if target.is_same_outcome(artifact.target) and not options.negative else target,
        grouping=grouped.grouping,
        fitted=fitted,
        log_odds=with_wild_rows_drawn_in(batch.log_odds[fitted.rows]),
        scored=Sample(traffic.inputs, scored, kept),
        selection=selective_outcomes(traffic.is_flagged, used[kept], scored.counts),
        data=DataSummary(
            rows=table.height,
            rows_used=int(used.sum()),
            positives=fitted.outcomes.positives,
            observations=fitted.outcomes.n,
            sha256=sha256,
        ),
        findings=findings + split.findings + row_findings(batch.warnings),
    )


def _read(upload: Upload, parent: Served) -> tuple[RecalibrateOptions, PostedRows]:
    """The body and the table do not outlive this function, which keeps the peak of memory down."""
    body = upload.open()
    options = parse_options(RecalibrateOptions, upload.pairs, body.options)
    table, sha256 = body.table_and_sha256(table_needs(options, ModelSource(parent, options)))
    del body
    with likely_causes(table):
        return options, _rows(table, sha256, parent, options)


def _keep_intervals(summary: Summary, parent: Summary) -> None:
    """Where only the intercept moved, every other estimate is the parent's, and as uncertain as it was there."""
    if summary.confidence != parent.confidence or any(found.code in UNSOUND_INTERVALS for found in parent.findings):
        return
    for row, old in zip(summary.coefficients[1:], parent.coefficients[1:], strict=True):
        for field in ("std_error", "z", "p_value", "low", "high", "interval_method", "odds_ratio"):
            setattr(row, field, getattr(old, field))
    summary.collinearity = parent.collinearity
    curves = {shape.column: shape.curve for shape in parent.shapes or ()}
    for shape in summary.shapes or ():
        shape.curve = curves[shape.column]


def _describe(parent: Summary, scorer: Scorer, sample: Sample, fitted: Scores, ranked: list[str]) -> Summary:
    """What is true of the new coefficients on the posted rows. Fit statistics and marginal effects are left out."""
    artifact = scorer.artifact
    summary = Summary(
        method=artifact.method,
        threshold=artifact.threshold,
        confidence=artifact.confidence,
        description=parent.description,
        tags=parent.tags,
        target=artifact.target,
        features=artifact.features,
        points=artifact.points,
        monotone=parent.monotone,
        coefficients=coefficient_table(scorer),
        profiles=feature_profiles(scorer, sample, fitted.score, ranked),
    )
    add_learnt_terms(summary, scorer, sample)
    return summary


def _threshold(
    options: RecalibrateOptions, label: str, parent: Draft, rows: PostedRows, found: Recalibrated, fitted: Scores
) -> tuple[float | Rule, list[Finding]]:
    if options.threshold is not None:
        return probability_threshold(options.threshold), []
    number, rule = parent.artifact.threshold, parent.summary.threshold_rule
    threshold, fact = inherited_threshold(number, None if rows.selection else rule, f"its parent, {label}", fitted)
    if rule and rows.selection:
        fact += f" Its rule, {rule}, needs outcomes from both sides of the threshold."
    if not isinstance(threshold, Rule):
        fact += findings_on.change_in_flags(parent.artifact, found, _traffic(rows, options))
    return threshold, [info("threshold_inherited", f"{fact} Give `threshold` to choose another.", [rows.target.column])]


def _traffic(rows: PostedRows, options: RecalibrateOptions) -> Sample:
    """The rows that stand for those to come. To be weighted to a prevalence, a row needs an outcome."""
    return rows.scored if options.prevalence is None else rows.fitted.weighted_to(options.prevalence)


def _recalibrated(served: Served, options: RecalibrateOptions, rows: PostedRows, parent: Draft) -> Draft:
    stage("fitting")
    confidence = options.confidence if options.given("confidence") else parent.artifact.confidence
    changes = {"target": rows.target, "grouping": rows.grouping, "confidence": confidence}
    base = Scorer(parent.artifact.model_copy(update=changes))
    recalibrator = Recalibrator(base, rows.fitted, rows.log_odds, options.method, options.prevalence)
    found = recalibrator.fit()
    scorer, sample = found.scorer, rows.fitted.weighted_to(options.prevalence)
    fitted = sample.scored(scorer.head(scorer.log_odds(sample.inputs)))

    stage("validating")
    has_folds = sample.outcomes.folds is not None
    validated = sample.scored(recalibrator.out_of_fold()).in_order() if has_folds else None

    stage("diagnosing")
    summary = _describe(parent.summary, scorer, sample, fitted, by_strength(scorer, sample))
    summary = summary.model_copy(update=options.model_dump(include=set(options.given("description", "tags"))))
    summary.data, summary.prevalence = rows.data, options.prevalence
    summary.recalibration = Recalibration(
        intercept=found.line.intercept,
        slope=found.line.slope,
        method="slope" if found.moves_slope else "intercept",
        slope_p_value=found.slope_p_value,
        of_version=served.version,
    )
    if not found.moves_slope:
        _keep_intervals(summary, parent.summary)
    summary.findings = rows.findings + group_features(rows.fitted, scorer.artifact)
    traffic = _traffic(rows, options)
    reference = freeze_reference(scorer, traffic.inputs, traffic.outcomes)
    provenance = Provenance(
        folds="random" if has_folds else None,
        cluster=options.cluster,
        earlier_tables=tables_seen(parent.summary, parent.provenance),
    )

    stage("evaluating")
    scores = VersionScores(fitted.in_order(), validated)
    draft = Draft(scorer.artifact.model_copy(update={"reference": reference}), summary, provenance, scores)
    draft = with_threshold(draft, *_threshold(options, served.label, parent, rows, found, scores.fitted))
    draft.summary.findings += findings_on.recalibration(draft, parent, served.label, rows.selection)
    return draft


def recalibrate(upload: Upload, parent: StoredVersion, production: Production | None) -> NewVersion:
    """`production` is that of the parent's model, as it stood when the request came."""
    served = Served(parent.identity.model, parent.identity.version, parent.artifact)
    if not served.artifact.can_be_recalibrated:
        raise InvalidOption(
            f"{served.label} is a model of the kind {served.artifact.method}, whose probabilities come from no single "
            "equation that a line could correct. Train a new version on the recent rows instead."
        )
    options, rows = _read(upload, served)
    if production is not None and options.promote and not options.force:
        production.check_successor(rows.target)
    promotion = Promotion(**options.model_dump(include=set(Promotion.model_fields)))
    return derive(parent, promotion, partial(_recalibrated, served, options, rows))
