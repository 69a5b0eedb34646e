"""Making a version ready to store, from a fit or from another version, and what is derived from a stored one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from app.errors import InvalidOption
from app.evaluation.confusion import count_confusion
from app.evaluation.metrics import performance
from app.evaluation.schemas import Source
from app.evaluation.scores import Scores, VersionScores
from app.evaluation.summary import cutoff_for, evaluate_scores, with_curves
from app.evaluation.thresholds import Rule, parse_threshold, probability_threshold, resolve, threshold_findings
from app.findings import Finding, weightiest_first
from app.fitting.data import Sample
from app.fitting.scorecard.card import describe_card
from app.fitting.shapes import describe_pairs, describe_shapes
from app.model.artifact import Artifact
from app.model.scorer import Scorer
from app.numerics.threads import beside
from app.registry.names import model_name
from app.registry.records import NewVersion, StoredVersion
from app.registry.schemas import Overview, Promotion
from app.registry.summary import Apparent, Provenance, Summary, Version, VersionRecord, read_record
from app.schema import Estimate
from app.tables.cells import number_text
from app.workflows.schemas import ThresholdOptions


@dataclass(frozen=True)
class Draft:
    """A version's parts, decoded, while it is being made."""

    artifact: Artifact
    summary: Summary
    provenance: Provenance
    scores: VersionScores | None = None
    fingerprint: str | None = None  # Of the fitted rows.

    @classmethod
    def of(cls, stored: StoredVersion) -> "Draft":
        summary, provenance = read_record(stored.summary)
        scores = None if stored.scores is None else VersionScores.unpack(stored.scores)
        return cls(Artifact.model_validate_json(stored.artifact), summary, provenance, scores, stored.fingerprint)


def add_learnt_terms(summary: Summary, scorer: Scorer, sample: Sample | None = None) -> None:
    """The card or the curves of an artifact that was not fitted here and now, if it has either."""
    if scorer.artifact.is_card:
        summary.scorecard = describe_card(scorer, sample)
    elif scorer.artifact.method == "gam":
        summary.shapes, summary.pairs = describe_shapes(scorer, sample), describe_pairs(scorer, sample)


def new_version(name: str, promotion: Promotion, draft: Draft) -> NewVersion:
    summary = draft.summary
    summary.findings = weightiest_first(summary.findings)
    overview = Overview(
        method=summary.method,
        threshold=summary.threshold,
        target=summary.target.column,
        description=summary.description,
        tags=summary.tags,
        auc=summary.validated_auc,
        warnings=sum(finding.severity == "warning" for finding in summary.findings),
    )
    return NewVersion(
        model=model_name(name),
        promotion=promotion,
        artifact=draft.artifact.model_dump_json(),
        summary=VersionRecord.of(summary, draft.provenance).model_dump_json(),
        overview=overview.model_dump_json(),
        scores=None if draft.scores is None else draft.scores.pack(),
        fingerprint=draft.fingerprint,
    )


def derive(parent: StoredVersion, promotion: Promotion, change: Callable[[Draft], Draft]) -> NewVersion:
    """A new version of the same model: the parent with this change."""
    before = Draft.of(parent)
    after = change(before)
    shares_scores = after.scores is before.scores
    made = new_version(parent.identity.model, promotion, replace(after, scores=None) if shares_scores else after)
    return replace(made, parent=parent.identity.version, shares_scores=shares_scores)


def _source(scores: VersionScores) -> Source:
    if scores.validated is None:
        return "training"
    return "holdout" if scores.validated.folds is None else "cross_validation"


def _evaluated(draft: Draft, scores: VersionScores, rule: float | Rule, notes: Sequence[Finding]) -> Summary:
    """The rule is resolved on the fitted rows' scores, and the result evaluated on those and on the validation rows."""
    summary, provenance, fitted = draft.summary, draft.provenance, scores.fitted
    cutoff = cutoff_for(fitted, resolve(rule, fitted), summary.confidence, from_model=True)
    cluster = [provenance.cluster] if provenance.cluster else []
    evaluate = partial(
        evaluate_scores,
        scores.evaluated,
        summary.target,
        _source(scores),
        cutoff,
        summary.confidence,
        cluster,
        can_be_recalibrated=draft.artifact.can_be_recalibrated,
    )
    with beside(evaluate, len(fitted)) as evaluated:
        on_fitted = (
            None if scores.validated is None else performance(fitted, count_confusion(fitted, cutoff.threshold), cutoff)
        )
        evaluation = evaluated()
    on_fitted = on_fitted or evaluation
    if provenance.folds == "random":
        evaluation.metrics.calibration_intercept = Estimate()  # Random folds force it to zero, so it says nothing.
    evaluation.findings += [*notes, *threshold_findings(rule, evaluation.metrics, summary.target.column)]
    evaluation.findings = weightiest_first(evaluation.findings)
    outdated = summary.evaluation.findings if summary.evaluation else []
    changes = {
        "threshold": cutoff.threshold,
        "threshold_rule": str(rule) if isinstance(rule, Rule) else None,
        "evaluation": evaluation,
        "apparent": Apparent(confusion=on_fitted.confusion, metrics=on_fitted.metrics),
        "findings": [finding for finding in summary.findings if finding not in outdated] + evaluation.findings,
    }
    return summary.model_copy(update=changes)


def with_threshold(draft: Draft, rule: float | Rule, notes: Sequence[Finding] = ()) -> Draft:
    """`notes` are findings on the choice of the threshold, which go when it changes again."""
    if draft.scores is not None:
        summary = _evaluated(draft, draft.scores, rule, notes)
    elif isinstance(rule, Rule):
        raise InvalidOption("An imported version has no scores to resolve a rule on. Find the number with /evaluate.")
    else:
        summary = draft.summary.model_copy(update={"threshold": rule})
    return replace(draft, summary=summary, artifact=draft.artifact.model_copy(update={"threshold": summary.threshold}))


def inherited_threshold(number: float, rule: str | None, owner: str, fitted: Scores) -> tuple[float | Rule, str]:
    """Another version's rule, or else its number, and a sentence that says which. `owner` names that version."""
    fact = f"The threshold of {number_text(number)} is that of {owner}."
    if rule is None:
        return number, fact
    try:
        resolve(parse_threshold(rule), fitted)
    except InvalidOption:
        return number, f"{fact} Its rule, {rule}, cannot be met on these rows."
    return parse_threshold(rule), f"The threshold follows {rule}, the rule of {owner}."


def rethreshold(parent: StoredVersion, options: ThresholdOptions) -> NewVersion:
    def change(draft: Draft) -> Draft:
        if draft.artifact.target.outcomes:
            raise InvalidOption(
                f"{parent.label} has no threshold: its label is the likeliest of several outcomes. To ask it a yes/no "
                "question, send `positive` and `threshold` to /predict or /evaluate."
            )
        return with_threshold(draft, probability_threshold(options.threshold))

    return derive(parent, options, change)


def with_curves_added(stored: StoredVersion) -> Version:
    version = stored.as_version()
    if stored.scores is not None and (evaluation := version.yes_no_evaluation) is not None:
        scores = VersionScores.unpack(stored.scores).evaluated
        cutoff = cutoff_for(scores, evaluation.threshold, version.confidence, from_model=True)
        version.evaluation = with_curves(evaluation, scores, cutoff)
    return version
