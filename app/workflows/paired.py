"""Comparing two versions, or a column of scores and a version, on the same posted rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from app.errors import InvalidOption, NotComparable
from app.evaluation.membership import group_key
from app.evaluation.observations import read_observations
from app.evaluation.options import EvaluateOptions
from app.evaluation.outcomes import Outcomes
from app.evaluation.paired import auc_difference, brier_difference, log_loss_difference
from app.evaluation.schemas import Direction, Evaluation
from app.evaluation.scores import Scores
from app.evaluation.selection import selective_outcomes
from app.findings import Finding, warning, weightiest_first
from app.model.artifact import Grouping
from app.numerics.arrays import Bools, Floats
from app.numerics.intervals import critical_value
from app.numerics.threads import beside
from app.options import parse_options
from app.registry.records import StoredVersion
from app.registry.served import Served
from app.registry.summary import read_record, tables_seen
from app.schema import Estimate
from app.tables.columns import Needs, Table
from app.tables.faults import Faults
from app.tables.hints import likely_causes
from app.tables.outcomes import Target
from app.tables.upload import Upload
from app.workflows.evaluate import judge
from app.workflows.mending_schemas import Differences, PairedComparison, PairedOptions, Swapped, Swaps
from app.workflows.posted_rows import read_grouping, rows_marked, rows_to_use, table_needs, take_reweighted
from app.workflows.score_sources import ScoreSource, as_asked, source_of
from app.workflows.verdict import verdict


class Contender(NamedTuple):
    """One side of the comparison, and the options under which `/evaluate` would judge it."""

    source: ScoreSource
    options: EvaluateOptions


@dataclass(frozen=True)
class PairedRows:
    """A table as both sides scored it. The arrays have every row of it, and `outcomes` those that are `used`."""

    target: Target
    outcomes: Outcomes
    scores: list[Floats]
    used: Bools
    is_scored: Bools
    counts: Floats | None
    doubts: list[list[Finding]]  # On each side's scores.
    findings: list[Finding]

    @property
    def used_scores(self) -> list[Floats]:
        return [score[rows_marked(self.used)] for score in self.scores]


def _check_same_outcome(served: Sequence[Served]) -> None:
    if several := [version.label for version in served if version.has_several_outcomes]:
        raise InvalidOption(
            f"{several[0]} has several outcomes, and rows are compared on a yes/no question. Name the outcomes that "
            "count in `positive`."
        )
    first, second = served[0], served[-1]
    ours, theirs = first.artifact.target, second.artifact.target
    if not ours.is_same_outcome(theirs):
        raise NotComparable(
            f"{first.label} predicts {ours.claim}, but {second.label} predicts {theirs.claim}. Judge each with "
            "/evaluate."
        )


def _contenders(options: PairedOptions, served: Sequence[Served]) -> list[Contender]:
    """Both get the outcome column and the confidence of the first version, unless those are given."""
    own = {name: getattr(options, name) for name in options.model_fields_set}
    of_score = {name: own.pop(name) for name in options.given("score", "threshold", "direction")}
    del own["models"]
    shared = {"target": served[0].artifact.target.column, "confidence": served[0].artifact.confidence} | own
    contenders = []
    if options.score:
        as_column = EvaluateOptions(**shared, **of_score)
        contenders.append(Contender(source_of(as_column, None), as_column))
    for version in served:
        as_model = EvaluateOptions(**shared, model=version.label)
        contenders.append(Contender(source_of(as_model, version), as_model))
    return contenders


def _needs(options: PairedOptions, sources: Sequence[ScoreSource]) -> Needs:
    first, second = (table_needs(options, source) for source in sources)
    return replace(
        first,
        columns=[*first.columns, *second.columns],
        text=[*first.text, *second.text],
        decimal_comma=first.decimal_comma or second.decimal_comma,
        thousands=[*first.thousands, *second.thousands],
        percent=[*first.percent, *second.percent],
    )


def _groups_of_either(first: Grouping, second: Grouping) -> Grouping:
    """So that both are audited alike. Where they band a column differently, the first has its way."""
    groups = {group_key(group): group for group in [*first.groups, *second.groups]}
    return Grouping(
        groups=list(groups.values()),
        cuts=second.cuts | first.cuts,
        reference=second.reference | first.reference,
        categorical=[*first.categorical, *second.categorical],
    )


def _score(table: Table, source: ScoreSource, faults: Faults) -> tuple[Floats, list[Finding]]:
    """A cell that neither side can take is one fault."""
    own = Faults()
    scored = source.scores(table, source.missing_codes(table), own)
    for fault in own.found:
        faults.add(fault.column, fault.code, Faults([fault]).rows(table.height), fault.message, fault.quoted)
    return scored


def _read(table: Table, sources: Sequence[ScoreSource], options: PairedOptions) -> PairedRows:
    first, second = sources
    version = second if options.score else first
    faults, missing = Faults(), version.missing_codes(table)
    target, redefined = version.target(table, missing)
    seen = read_observations(table, target, options, faults, missing)
    scores, doubts = zip(*(_score(table, source, faults) for source in sources), strict=True)
    grouping = _groups_of_either(first.grouping, second.grouping)
    groups, _, grouped = read_grouping(table, options, grouping, faults, missing, seen.counts)
    used, dropped = rows_to_use(seen.usable, faults, options)
    return PairedRows(
        target=target,
        outcomes=take_reweighted(seen.with_groups(groups), rows_marked(used)),
        scores=list(scores),
        used=used,
        is_scored=~faults.rows(table.height),
        counts=seen.counts,
        doubts=list(doubts),
        findings=grouped + table.findings + redefined + seen.findings + dropped,
    )


def _flagged(score: Floats, evaluation: Evaluation) -> Bools:
    return score <= evaluation.threshold if evaluation.direction == "lower" else score >= evaluation.threshold


def _auc_difference(rows: PairedRows, direction: Direction, z: float) -> Estimate:
    first, second = rows.used_scores
    return auc_difference(rows.outcomes, -first if direction == "lower" else first, second, z)


def _differences(rows: PairedRows, in_auc: Estimate, of_first: Evaluation, z: float) -> Differences:
    if of_first.metrics.log_loss.value is None:
        return Differences(auc=in_auc, log_loss=Estimate(), brier=Estimate())
    first, second = rows.used_scores
    return Differences(
        auc=in_auc,
        log_loss=log_loss_difference(rows.outcomes, first, second, z),
        brier=brier_difference(rows.outcomes, first, second, z),
    )


def _swaps(rows: PairedRows, before: Bools, after: Bools) -> Swaps:
    def swapped(marks: Bools) -> Swapped:
        own = rows.outcomes.take(marks[rows.used])
        return Swapped(n=own.n, positives=own.positives)

    return Swaps(newly_flagged=swapped(after & ~before), no_longer_flagged=swapped(before & ~after))


def _selective(rows: PairedRows, is_flagged: Bools) -> list[Finding]:
    counts = None if rows.counts is None else rows.counts[rows.is_scored]
    fact = selective_outcomes(is_flagged[rows.is_scored], rows.used[rows.is_scored], counts)
    if fact is None:
        return []
    message = (
        f"{fact} So the two are compared mostly on rows that the first chose, which understates its ranking, and one "
        "kind of swap is hardly seen. Go by the losses, or collect outcomes for a random share of the other rows."
    )
    return [warning("selective_outcomes", message, [rows.target.column])]


def _seen_before(versions: Sequence[StoredVersion], sha256: str) -> list[Finding]:
    labels = {stored.label: None for stored in versions if sha256 in tables_seen(*read_record(stored.summary))}
    if not labels:
        return []
    message = (
        f"This is a table that {' and '.join(labels)} {'was' if len(labels) == 1 else 'were'} fitted or recalibrated "
        "on, which flatters whichever follows it more closely. Compare them on rows that neither has seen."
    )
    return [warning("seen_rows", message)]


def compare_on_rows(upload: Upload, versions: Sequence[StoredVersion]) -> PairedComparison:
    """`versions` are those that the option `models` names."""
    body = upload.open()
    options = parse_options(PairedOptions, upload.pairs, body.options)
    served = [Served(stored.identity.model, stored.identity.version, stored.artifact) for stored in versions]
    served = [as_asked(version, options) for version in served]
    _check_same_outcome(served)
    contenders = _contenders(options, served)
    sources = [contender.source for contender in contenders]
    table, sha256 = body.table_and_sha256(_needs(options, sources))
    del body
    for version in served:
        version.check_can_score(table.height, upload.limits)
    with likely_causes(table):
        rows = _read(table, sources, options)

    z = critical_value(sources[0].confidence)
    with beside(partial(_auc_difference, rows, options.direction, z), len(rows.outcomes)) as in_auc:
        evaluations = [
            judge(Scores.of(rows.outcomes, score).in_order(), rows.target, *contender, sha256, doubts)
            for contender, score, doubts in zip(contenders, rows.used_scores, rows.doubts, strict=True)
        ]
        differences = _differences(rows, in_auc(), evaluations[0], z)
    before, after = map(_flagged, rows.scores, evaluations)
    findings = [verdict(evaluations, differences, rows.outcomes), *rows.findings]
    findings += _seen_before(versions, sha256) + _selective(rows, before)
    return PairedComparison(
        evaluations=evaluations,
        differences=differences,
        swaps=_swaps(rows, before, after),
        findings=weightiest_first(findings),
    )
