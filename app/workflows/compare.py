"""Comparing versions that were fitted to the same rows."""

from collections.abc import Sequence
from typing import NamedTuple

from scipy.special import chdtrc

from app.errors import NotComparable, quote
from app.evaluation.schemas import Evaluation
from app.evaluation.several_schemas import OutcomesEvaluation
from app.findings import info, warning
from app.model.artifact import Artifact, Factor, Term
from app.registry.records import StoredVersion
from app.registry.summary import Summary
from app.tables.cells import normalised
from app.workflows.fingerprint import Fingerprint
from app.workflows.schemas import Compared, Comparison, LikelihoodRatio


class Fitted(NamedTuple):
    """A version, and the rows that it was fitted to."""

    stored: StoredVersion
    summary: Summary
    rows: Fingerprint

    @classmethod
    def of(cls, stored: StoredVersion) -> "Fitted":
        summary = stored.as_version()
        if summary.recalibration:
            raise NotComparable(
                f"{quote(stored.label)} was recalibrated, so its coefficients come from no one fit, and it has no "
                "likelihood to compare. POST rows with outcomes to /compare instead."
            )
        if stored.fingerprint is None:
            raise NotComparable(f"{quote(stored.label)} was imported, so its rows are unknown. POST rows to /compare.")
        return cls(stored, summary, Fingerprint.parse(stored.fingerprint))

    @property
    def terms(self) -> int:
        summary = self.summary
        return len(summary.coefficients) + len(summary.cutpoints or ()) + (summary.random_intercept is not None)


def _check_same_rows(first: Fitted, other: Fitted) -> None:
    # Tables sorted by outcome can share their outcomes by chance; then no column of theirs agrees.
    ours, theirs = first.rows.columns, other.rows.columns
    shared = ours.keys() & theirs.keys()
    alike = not shared or any(ours[key].values == theirs[key].values for key in shared)
    same_file = first.summary.data and other.summary.data and first.summary.data.sha256 == other.summary.data.sha256
    if first.rows.outcomes != other.rows.outcomes or not (alike or same_file):
        raise NotComparable(
            f"{quote(first.stored.label)} and {quote(other.stored.label)} were fitted to different rows, outcomes or "
            "weights, as when missing=drop or a holdout removes different ones. POST one table to /compare instead."
        )


def _spans(wide: Factor, narrow: Factor, unpooled: bool) -> bool:
    """Whether the wide factor, with the intercept, can stand for the narrow one."""
    if normalised(wide.column) != normalised(narrow.column):
        return False
    if wide.kind == narrow.kind:
        return set(narrow.knots) <= set(wide.knots) if wide.kind == "ns" else narrow.degree <= wide.degree
    if wide.kind == "levels":
        return unpooled and narrow.kind != "missing"
    return narrow.kind == "linear" and wide.kind in ("poly", "ns")


def _is_nested(smaller: Fitted, larger: Fitted) -> bool:
    small, large = (Artifact.model_validate_json(fit.stored.artifact) for fit in (smaller, larger))
    wide_features = {normalised(feature.column): feature for feature in large.features}
    for feature in small.features:
        other = wide_features.get(key := normalised(feature.column))
        if other is None:
            return False
        ours, theirs = smaller.rows.columns[key], larger.rows.columns[key]
        is_same_column = ours.values == theirs.values if other.type == feature.type else ours.ties == theirs.ties
        if not is_same_column:
            return False

    def holds(wide: Term, narrow: Term) -> bool:
        return len(wide.factors) == len(narrow.factors) and all(
            any(_spans(w, n, not large.by_column[w.column].pooled) for w in wide.factors) for n in narrow.factors
        )

    return all(any(holds(wide, narrow) for wide in large.terms) for narrow in small.terms)


def _positives(evaluation: Evaluation | OutcomesEvaluation) -> frozenset[int]:
    each = [evaluation] if isinstance(evaluation, Evaluation) else evaluation.by_outcome.values()
    return frozenset(own.positives for own in each)


def _validated_alike(summaries: Sequence[Summary]) -> bool:
    """Whether the validated AUCs are of the same rows. Folds cover the fitted rows, but a holdout covers others."""
    validations = set()
    for summary in summaries:
        evaluation = summary.evaluation
        if evaluation is not None and evaluation.source != "training":
            holdout = (evaluation.n, _positives(evaluation)) if evaluation.source == "holdout" else None
            validations.add(holdout)
    return len(validations) <= 1


def _kind(summary: Summary) -> tuple[str, str | None, list[str]]:
    """What two fits must share, beside their terms, for one to contain the other."""
    cluster = None if summary.random_intercept is None else normalised(summary.random_intercept.column)
    return summary.method, cluster, summary.target.outcomes if summary.cutpoints else []


def _likelihood_ratio(fits: list[Fitted]) -> LikelihoodRatio | str:
    """The test, or why there is none."""
    if len(fits) > 2:
        return "it compares two versions at a time"
    smaller, larger = sorted(fits, key=lambda fit: fit.terms)
    narrow, wide, df = smaller.summary.fit, larger.summary.fit, larger.terms - smaller.terms
    if narrow is None or wide is None or narrow.aic is None or wide.aic is None:
        return "it needs maximum-likelihood fits without weights or clusters; go by the validated AUC"
    if _kind(smaller.summary) != _kind(larger.summary):
        return "the two differ in their kind, their clusters or the order of their outcomes; go by the AIC"
    if not df or not _is_nested(smaller, larger):
        return "neither version's terms extend the other's; go by the AIC and the validated AUC"
    statistic = max(narrow.deviance - wide.deviance, 0.0)
    return LikelihoodRatio(statistic=statistic, df=df, p_value=float(chdtrc(df, statistic)))


def compare(versions: list[StoredVersion]) -> Comparison:
    fits = [Fitted.of(stored) for stored in versions]
    for other in fits[1:]:
        _check_same_rows(fits[0], other)
    is_alike, findings = _validated_alike([fit.summary for fit in fits]), []
    if not is_alike:
        message = (
            "The versions were not validated on the same rows, as when one has a holdout and another has folds, so "
            "their AUCs cannot be ranked and are left out. Train them with the same `validation`, or evaluate them on "
            "one table."
        )
        findings.append(warning("validation_differs", message))
    models = [
        Compared(
            model=fit.stored.identity.model,
            version=fit.stored.identity.version,
            method=fit.summary.method,
            terms=fit.terms,
            aic=fit.summary.fit.aic if fit.summary.fit else None,
            bic=fit.summary.fit.bic if fit.summary.fit else None,
            auc=fit.summary.validated_auc if is_alike else None,
        )
        for fit in fits
    ]
    test = _likelihood_ratio(fits)
    if isinstance(test, LikelihoodRatio):
        return Comparison(models=models, likelihood_ratio=test, findings=findings)
    findings.append(info("no_likelihood_ratio", f"There is no likelihood-ratio test: {test}."))
    return Comparison(models=models, likelihood_ratio=None, findings=findings)
