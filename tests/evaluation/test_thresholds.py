"""Threshold rules against trying every threshold."""

import numpy as np
import pytest

from app.errors import InvalidOption
from tests.direct import evaluate
from tests.evaluation.scored import ROLES, mass, options, scored


def best_cut(rule, s, y, weights):
    """The lowest score flagged; infinity to flag nobody, and None if the rule cannot be met."""
    name, _, amount = rule.partition(":")
    amount, merits = float(amount or 0), {}
    cuts = sorted(set(s), reverse=True)
    for cut in [np.inf, *cuts] if name == "cost" else cuts:
        tp, fp, fn, tn = (weights[((s >= cut) == flag) & (y == side)].sum() for flag in (1, 0) for side in (1, 0))
        merits[cut] = {
            "youden": tp / (tp + fn) - fp / (fp + tn),
            "f1": 2 * tp / (2 * tp + fp + fn),
            "cost": -(amount * fn + fp),
            "recall": cut if tp / (tp + fn) >= amount else None,
            "precision": -cut if tp and tp / (tp + fp) >= amount else None,
            "fpr": -cut if fp / (fp + tn) <= amount else None,
            "top": -cut if (tp + fp) / weights.sum() <= amount else None,
        }[name]
    return max((cut for cut in merits if merits[cut] is not None), key=lambda c: round(merits[c], 9), default=None)


@pytest.mark.parametrize("roles", ROLES)
@pytest.mark.parametrize(
    "rule", ["youden", "f1", "cost:5", "cost:1", "cost:0.25", "recall:0.9", "precision:0.8", "fpr:0.05", "top:0.1"]
)
def test_a_rule_flags_the_rows_that_exhaustive_search_does(rule, roles):
    for seed in range(10):
        table = scored(40, seed, digits=1 + seed % 2)
        s = table.s.to_numpy()
        cut = best_cut(rule, s, table.y.to_numpy(), mass(table, roles))
        if cut is None:
            with pytest.raises(InvalidOption):
                evaluate(table, threshold=rule, **options(roles))
        else:
            midway = (min(cut, 1) + s[s < cut].max(initial=0)) / 2
            assert evaluate(table, threshold=rule, **options(roles))["threshold"] == pytest.approx(midway), seed


def test_a_cost_rule_may_flag_nobody_on_any_scale():
    found = evaluate(
        scored().assign(s=lambda table: -10 * table.s), threshold="cost:0.001", direction="higher", **options()
    )

    assert found["confusion"]["tp"] == found["confusion"]["fp"] == 0
