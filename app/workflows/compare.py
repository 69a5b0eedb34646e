"""Comparing versions that were fitted to the same rows."""

import hashlib
import json
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from app.errors import NotComparable, quote
from app.evaluation.schemas import Evaluation
from app.evaluation.several_schemas import OutcomesEvaluation
from app.findings import info, warning
from app.fitting.data import TrainingData
from app.model.artifact import Artifact, Factor, Term
from app.numerics.arrays import Rows, evenly_spaced
from app.registry.records import StoredVersion
from app.registry.summary import Summary
from app.tables import cells
from app.tables.cells import normalised
from app.workflows.schemas import Compared, Comparison, LikelihoodRatio

FINGERPRINT_ROWS = 5_000
DIGEST_LENGTH = 16


class _ColumnDigests(NamedTuple):
    """Digests of a feature's values, and of which neighbouring rows are tied in it."""

    values: str
    ties: str


class _Fingerprint(NamedTuple):
    """What `fingerprint` wrote, read back."""

    outcomes: str
    columns: dict[str, _ColumnDigests]

    @classmethod
    def parse(cls, text: str) -> "_Fingerprint":
        stored = json.loads(text)
        return cls(stored["outcomes"], {key: _ColumnDigests(*pair) for key, pair in stored["columns"].items()})


def _digest(array: np.ndarray) -> str:
    return hashlib.sha256(array.tobytes()).hexdigest()[:DIGEST_LENGTH]


def fingerprint(data: TrainingData) -> str:
    """Digests of the fitted rows' outcomes and of each feature, the same whatever the format or the folds."""
    outcomes, rows = data.fitted.outcomes, np.arange(data.table_rows)[data.fitted.rows]
    first: Rows = slice(None)
    if outcomes.counts is not None:  # A row with a count can stand once in each fold.
        _, first = np.unique(rows, return_index=True)
    if outcomes.codes is None:
        digest = hashlib.sha256(np.packbits(outcomes.outcome[first]).tobytes())
    else:  # By name, so that their order makes no difference.
        ranks = np.argsort(np.argsort([cells.key(name) or "" for name in data.target.outcomes]))
        digest = hashlib.sha256(ranks[outcomes.codes[first]].astype(np.uint8).tobytes())
    if outcomes.mass is not None:
        digest.update(np.bincount(rows, outcomes.mass)[rows[first]].astype(np.float32).tobytes())
    columns = {}
    for feature in data.features:
        values = data.fitted.inputs.values[feature.column][first][evenly_spaced(data.rows_used, FINGERPRINT_ROWS)] + 0.0
        # Which neighbours are tied is the same whether a column is read as numbers or as levels.
        ties = np.packbits(values[1:] == values[:-1])
        columns[normalised(feature.column)] = _ColumnDigests(_digest(values), _digest(ties))
    return json.dumps({"outcomes": digest.hexdigest(), "columns": columns})


def _spans(wide: Factor, narrow: Factor, unpooled: bool) -> bool:
    """Whether the wide factor, with the intercept, can stand for the narrow one."""
    if normalised(wide.column) != normalised(narrow.column):
        return False
    if wide.kind == narrow.kind:
        return set(narrow.knots) <= set(wide.knots) if wide.kind == "ns" else narrow.degree <= wide.degree
    if wide.kind == "levels":
        return unpooled and narrow.kind != "missing"
    return narrow.kind == "linear" and wide.kind in ("poly", "ns")


def _is_nested(small: Artifact, large: Artifact, small_rows: _Fingerprint, large_rows: _Fingerprint) -> bool:
    wide_features = {normalised(feature.column): feature for feature in large.features}
    for feature in small.features:
        other = wide_features.get(key := normalised(feature.column))
        if other is None:
            return False
        ours, theirs = small_rows.columns[key], large_rows.columns[key]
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


def compare(versions: list[StoredVersion]) -> Comparison:
    names = [stored.label for stored in versions]
    summaries = [stored.as_version() for stored in versions]
    if moved := [name for name, summary in zip(names, summaries, strict=True) if summary.recalibration]:
        raise NotComparable(
            f"{quote(moved[0])} was recalibrated, so its coefficients come from no one fit, and it has no likelihood "
            "to compare. POST rows with outcomes to /compare instead."
        )
    if imported := [name for name, stored in zip(names, versions, strict=True) if stored.fingerprint is None]:
        raise NotComparable(f"{quote(imported[0])} was imported, so its rows are unknown. POST rows to /compare.")
    fingerprints = [_Fingerprint.parse(stored.fingerprint or "") for stored in versions]
    first, first_data = fingerprints[0], summaries[0].data
    for name, own, summary in zip(names, fingerprints, summaries, strict=True):
        # Tables sorted by outcome can share their outcomes by chance; then no column of theirs agrees.
        shared = own.columns.keys() & first.columns.keys()
        alike = not shared or any(own.columns[key].values == first.columns[key].values for key in shared)
        same_file = summary.data and first_data and summary.data.sha256 == first_data.sha256
        if own.outcomes != first.outcomes or not (alike or same_file):
            raise NotComparable(
                f"{quote(names[0])} and {quote(name)} were fitted to different rows, outcomes or weights, as when "
                "missing=drop or a holdout removes different ones. POST one table to /compare instead."
            )
    is_alike, findings = _validated_alike(summaries), []
    if not is_alike:
        message = (
            "The versions were not validated on the same rows, as when one has a holdout and another has folds, so "
            "their AUCs cannot be ranked and are left out. Train them with the same `validation`, or evaluate them on "
            "one table."
        )
        findings.append(warning("validation_differs", message))
    models = [
        Compared(
            model=stored.identity.model,
            version=stored.identity.version,
            method=summary.method,
            terms=len(summary.coefficients) + len(summary.cutpoints or ()) + (summary.random_intercept is not None),
            aic=summary.fit.aic if summary.fit else None,
            bic=summary.fit.bic if summary.fit else None,
            auc=summary.validated_auc if is_alike else None,
        )
        for stored, summary in zip(versions, summaries, strict=True)
    ]
    small, large, *more = sorted(range(len(models)), key=lambda at: models[at].terms)
    narrow, wide = summaries[small].fit, summaries[large].fit
    df = models[large].terms - models[small].terms
    if more:
        reason = "it compares two versions at a time"
    elif narrow is None or wide is None or narrow.aic is None or wide.aic is None:
        reason = "it needs maximum-likelihood fits without weights or clusters; go by the validated AUC"
    elif _kind(summaries[small]) != _kind(summaries[large]):
        reason = "the two differ in their kind, their clusters or the order of their outcomes; go by the AIC"
    elif not df or not _is_nested(
        Artifact.model_validate_json(versions[small].artifact),
        Artifact.model_validate_json(versions[large].artifact),
        fingerprints[small],
        fingerprints[large],
    ):
        reason = "neither version's terms extend the other's; go by the AIC and the validated AUC"
    else:
        statistic = max(narrow.deviance - wide.deviance, 0.0)
        test = LikelihoodRatio(statistic=statistic, df=df, p_value=float(chdtrc(df, statistic)))
        return Comparison(models=models, likelihood_ratio=test, findings=findings)
    finding = info("no_likelihood_ratio", f"There is no likelihood-ratio test: {reason}.")
    return Comparison(models=models, likelihood_ratio=None, findings=[*findings, finding])
