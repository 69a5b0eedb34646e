"""The scores of several outcomes, as the objects and the columns of an answer."""

from typing import Any

import numpy as np

from app.model.outcomes_scorer import EquationParts, OutcomesScorer
from app.scoring.batch import ScoredBatch


@np.errstate(all="ignore")
def _explanation(batch: ScoredBatch) -> EquationParts:
    assert isinstance(batch.served.scorer, OutcomesScorer)
    return batch.served.scorer.equation_parts(batch.inputs.as_arrays())


def outcome_objects(batch: ScoredBatch) -> list[dict[str, Any]]:
    assert batch.probabilities is not None
    names = batch.served.outcomes
    if batch.probabilities.ndim == 1:
        rows, labels = [batch.probabilities.tolist()], [batch.label]
    else:
        rows, labels = batch.probabilities.T.tolist(), np.atleast_1d(batch.label).tolist()
    return [
        {"probabilities": dict(zip(names, row)), "label": label, "label_name": names[label]}  # noqa: B905
        for row, label in zip(rows, labels)  # noqa: B905
    ]


def add_outcome_explanations(predictions: list[dict[str, Any]], batch: ScoredBatch) -> None:
    why = _explanation(batch)
    heads = [{"term": term} if outcome is None else {"term": term, "outcome": outcome} for outcome, term in why.terms]
    baseline = dict(zip(why.equations, why.baselines, strict=True))
    order = np.argsort(-np.abs(why.contributions), axis=0, kind="stable")
    terms, sizes = order.T.tolist(), np.take_along_axis(why.contributions, order, 0).T.tolist()
    for at, (row, log_odds) in enumerate(zip(predictions, why.log_odds.T.tolist(), strict=True)):
        if row["label"] is not None:
            row["log_odds"], row["baseline"] = dict(zip(why.equations, log_odds, strict=True)), baseline
            pairs = zip(terms[at], sizes[at], strict=True)
            row["contributions"] = [heads[term] | {"log_odds": size} for term, size in pairs]


def outcome_columns(batch: ScoredBatch) -> dict[str, Any]:
    assert batch.probabilities is not None
    by_outcome = batch.probabilities.reshape(-1, batch.rows.height)
    return {f"probability:{name}": own for name, own in zip(batch.served.outcomes, by_outcome, strict=True)}


def outcome_explanation_columns(batch: ScoredBatch) -> dict[str, Any]:
    why = _explanation(batch)
    columns: dict[str, Any] = {}
    for name, log_odds, baseline in zip(why.equations, why.log_odds, why.baselines, strict=True):
        columns |= {f"log_odds:{name}": log_odds, f"baseline:{name}": baseline}
    for (outcome, term), part in zip(why.terms, why.contributions, strict=True):
        columns[f"contribution:{term}" if outcome is None else f"contribution:{outcome}:{term}"] = part
    return columns
