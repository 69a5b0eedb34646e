"""Comparing versions that were fitted to the same rows."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import chdtrc

from app.errors import NotComparable, quote
from app.findings import info, warning
from app.fitting.data import TrainingData
from app.model.artifact import Artifact, Factor, Term
from app.numerics.arrays import Rows
from app.registry.records import StoredVersion
from app.registry.summary import Summary
from app.tables.cells import normalised
from app.workflows.schemas import Compared, Comparison, LikelihoodRatio

FINGERPRINT_ROWS = 5_000


def fingerprint(data: TrainingData) -> str:
    """Digests of the fitted rows' outcomes and of each feature, the same whatever the format or the folds."""
    outcomes, rows = data.fitted.outcomes, np.arange(data.table_rows)[data.fitted.rows]
    first: Rows = slice(None) if outcomes.counts is None else np.unique(rows, return_index=True)[1]
    digest = hashlib.sha256(np.packbits(outcomes.outcome[first]).tobytes())
    if outcomes.mass is not None:
        digest.update(np.bincount(rows, outcomes.mass)[rows[first]].astype(np.float32).tobytes())
    columns = {}
    for feature in data.features:
        values = data.fitted.inputs.values[feature.column][first][:: max(1, data.rows_used // FINGERPRINT_ROWS)] + 0.0
        # Which neighbours are tied is the same whether a column is read as numbers or as levels.
        parts = (values, np.packbits(values[1:] == values[:-1]))
        columns[normalised(feature.column)] = [hashlib.sha256(part.tobytes()).hexdigest()[:16] for part in parts]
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


def _is_nested(small: Artifact, large: Artifact, digests: list[dict[str, Any]]) -> bool:
    wide_features = {normalised(feature.column): feature for feature in large.features}
    for feature in small.features:
        other = wide_features.get(key := normalised(feature.column))
        part = int(other is not None and other.type != feature.type)
        if other is None or digests[0][key][part] != digests[1][key][part]:
            return False

    def holds(wide: Term, narrow: Term) -> bool:
        return len(wide.factors) == len(narrow.factors) and all(
            any(_spans(w, n, not large.by_column[w.column].pooled) for w in wide.factors) for n in narrow.factors
        )

    return all(any(holds(wide, narrow) for wide in large.terms) for narrow in small.terms)


def _validated_alike(summaries: Sequence[Summary]) -> bool:
    """Whether the validated AUCs are of the same rows. Folds cover the fitted rows, but a holdout covers others."""
    validations = set()
    for summary in summaries:
        evaluation = summary.evaluation
        if evaluation is not None and evaluation.source != "training":
            holdout = (evaluation.n, evaluation.positives) if evaluation.source == "holdout" else None
            validations.add(holdout)
    return len(validations) <= 1


def compare(versions: list[StoredVersion]) -> Comparison:
    names = [stored.label for stored in versions]
    if imported := [name for name, stored in zip(names, versions, strict=True) if stored.fingerprint is None]:
        raise NotComparable(f"{quote(imported[0])} was imported, so its rows are unknown. Compare with /evaluate.")
    prints = [json.loads(stored.fingerprint or "") for stored in versions]
    summaries = [stored.as_version() for stored in versions]
    for name, own, summary in zip(names, prints, summaries, strict=True):
        # Tables sorted by outcome can share their outcomes by chance; then no column of theirs agrees.
        shared = own["columns"].keys() & prints[0]["columns"].keys()
        alike = not shared or any(set(own["columns"][key]) & set(prints[0]["columns"][key][:1]) for key in shared)
        same_file = summary.data and summaries[0].data and summary.data.sha256 == summaries[0].data.sha256
        if own["outcomes"] != prints[0]["outcomes"] or not (alike or same_file):
            raise NotComparable(
                f"{quote(names[0])} and {quote(name)} were fitted to different rows, outcomes or weights, as when "
                "missing=drop or a holdout removes different ones. Evaluate both on one table instead."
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
            terms=len(summary.coefficients),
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
    elif not df or not _is_nested(
        Artifact.model_validate_json(versions[small].artifact),
        Artifact.model_validate_json(versions[large].artifact),
        [prints[small]["columns"], prints[large]["columns"]],
    ):
        reason = "neither version's terms extend the other's; go by the AIC and the validated AUC"
    else:
        statistic = max(narrow.deviance - wide.deviance, 0.0)
        test = LikelihoodRatio(statistic=statistic, df=df, p_value=float(chdtrc(df, statistic)))
        return Comparison(models=models, likelihood_ratio=test, findings=findings)
    finding = info("no_likelihood_ratio", f"There is no likelihood-ratio test: {reason}.")
    return Comparison(models=models, likelihood_ratio=None, findings=[*findings, finding])
