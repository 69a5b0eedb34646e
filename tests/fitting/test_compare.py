"""Comparing versions, and making one from another's scores."""

import json

import numpy as np
import pytest
from scipy.stats import chi2

from app.errors import NotComparable
from app.workflows.schemas import ThresholdOptions
from app.workflows.versions import rethreshold
from tests.direct import compare, train
from tests.fitting.reference import design, glm, people

TABLE = people(500).assign(k=np.arange(500) % 4, w=1 + np.arange(500) % 3)


def fitted(formula, table=TABLE, **options):
    return train(table, formula=f"y ~ {formula}", **options)


@pytest.mark.parametrize(("narrow", "wide"), [("a", "a + g"), ("a + g", "g*a"), ("b", "poly(b, 3)"), ("k", "C(k)")])
def test_nested_fits_get_the_likelihood_ratio_test(narrow, wide):
    models = [fitted(wide), fitted(narrow, seed=3)]
    table = TABLE.assign(k=TABLE.k.astype(str))
    large, small = (glm(design(table, model.column()), TABLE.y) for model in models)
    statistic, df = small.deviance - large.deviance, small.df_resid - large.df_resid
    found = compare(*models)

    assert found["likelihood_ratio"] == pytest.approx(
        {"statistic": statistic, "df": df, "p_value": chi2.sf(statistic, df)}
    )
    assert [row["aic"] for row in found["models"]] == pytest.approx([large.aic, small.aic])


@pytest.mark.parametrize(
    ("narrow", "wide", "options"),
    [
        ("a", "b + g", {}),
        ("log(b)", "poly(b, 2)", {}),
        ("ns(b, 2)", "ns(b, 3)", {}),
        ("a", "a + b", {"weights": "w"}),
        ("a", "a + b", {"method": "firth"}),
    ],
)
def test_other_pairs_get_no_test(narrow, wide, options):
    found = compare(fitted(narrow, **options), fitted(wide, **options))

    assert found["likelihood_ratio"] is None
    assert found["findings"][0]["code"] == "no_likelihood_ratio"


@pytest.mark.parametrize("other", [TABLE[1:], TABLE.assign(y=1 - TABLE.y), TABLE.assign(a=TABLE.b)])
def test_fits_on_other_rows_are_not_comparable(other):
    with pytest.raises(NotComparable):
        compare(fitted("a"), fitted("a + g", other))


@pytest.mark.parametrize("options", [{}, {"weights": "w", "validation": "holdout"}, {"counts": "w", "cluster": "b"}])
@pytest.mark.parametrize("rule", ["youden", "recall:0.9"])
def test_a_new_threshold_gives_what_training_with_it_gives(rule, options):
    parent = fitted("a + g", groups="d", threshold="fpr:0.1", **options).stored()
    moved = json.loads(rethreshold(parent, ThresholdOptions(threshold=rule)).summary)
    direct = fitted("a + g", groups="d", threshold=rule, **options)

    for part in ("threshold", "evaluation", "apparent", "findings"):
        assert moved[part] == direct[part], part
