"""Options, splits and comparisons of ordinal, multinomial and mixed models. `tests/against_r` holds them to R."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from app.errors import AmbiguousPositive, InvalidOption, OneClass, Separated, TooLarge
from tests.direct import compare, train
from tests.outcomes.population import OPTIONS, PLANS, SEVERITIES, patients, records

TABLE = patients()


def test_a_target_of_several_outcomes_names_the_two_methods():
    with pytest.raises(AmbiguousPositive, match=r"method=ordinal.*method=multinomial"):
        train(TABLE, target="plan", features="age")


@pytest.mark.parametrize(
    ("kind", "changes", "cause"),
    [
        ("ordinal", {"order": []}, "from low to high in `order`"),
        ("ordinal", {"order": SEVERITIES[1:]}, "leaves out 'mild'"),
        ("ordinal", {"order": [*SEVERITIES, "fatal"]}, "names 'fatal', which no row"),
        ("ordinal", {"order": [*SEVERITIES, "MILD"]}, "each outcome once"),
        ("ordinal", {"reference": "severity:mild"}, "no baseline"),
        ("multinomial", {"reference": "plan:gold"}, "none of the outcomes"),
        *(
            ("multinomial", {name: "0.5"}, "belongs to a yes/no model")
            for name in ("threshold", "positive", "prevalence")
        ),
        ("mixed", {"order": "0,1"}, "unless `method` is ordinal or multinomial"),
        ("mixed", {"cluster": []}, "needs `cluster`"),
        ("mixed", {"weights": "dose"}, "cannot be used with mixed"),
        ("mixed", {"features": "age,clinic"}, "cannot also be a feature"),
        ("mixed", {"groups": "sex*clinic"}, "never lists its clusters"),
    ],
)
def test_options_that_cannot_work_are_refused_with_the_reason(kind, changes, cause):
    with pytest.raises(InvalidOption, match=cause):
        train(TABLE, **{"features": "age"} | OPTIONS[kind] | changes)


def test_numbers_are_ordered_by_size_and_json_may_list_the_order_either_way():
    graded = TABLE.assign(grade=TABLE.severity.map(dict(zip(SEVERITIES, [-1, 2, 9, 10], strict=True))))
    options = {"method": "ordinal", "features": "age", "validation": "none"}

    by_size = train(graded, target="grade", **options)

    assert [cut["term"] for cut in by_size["cutpoints"]] == ["-1|2", "2|9", "9|10"]
    for order in (SEVERITIES, ", ".join(SEVERITIES)):
        named = train({"rows": records(TABLE), "order": order}, target="severity", **options)
        assert named.column() == by_size.column()


@pytest.mark.parametrize("values", [np.arange(1500) % 51, np.arange(1500)])
def test_over_fifty_outcomes_are_too_large(values):
    with pytest.raises(TooLarge, match="at most 50 outcomes"):
        train(TABLE.assign(y=values), target="y", features="age", method="ordinal")


def test_an_outcome_with_no_usable_row_is_named():
    with pytest.raises(OneClass, match="No usable row of 'plan' is 'pro'"):
        train(TABLE.assign(n=1 * (TABLE.plan != "pro")), features="age", counts="n", **OPTIONS["multinomial"])


def test_a_holdout_has_its_share_of_each_outcome():
    model = train(TABLE, features="age", validation="holdout", test_size=0.2, **OPTIONS["multinomial"])

    held = [model["evaluation"]["by_outcome"][name]["positives"] for name in PLANS]

    assert held == pytest.approx(0.2 * TABLE.plan.value_counts()[PLANS], abs=1)
    assert list(model["data"]["by_outcome"].values()) == (TABLE.plan.value_counts()[PLANS] - held).tolist()


@pytest.mark.parametrize("method", ["ordinal", "multinomial"])
def test_an_outcome_of_two_rows_does_not_stop_the_validation(method):
    grades = TABLE.severity.map(SEVERITIES.index).where(~TABLE.index.isin([3, 4]), 7)

    evaluation = train(TABLE.assign(grade=grades), target="grade", features="age", method=method)["evaluation"]

    assert (evaluation["source"], evaluation["by_outcome"]["7"]["positives"]) == ("cross_validation", 2)


def test_later_rows_of_a_known_cluster_are_validated_with_its_intercept():
    dated = TABLE.assign(day=pd.date_range("2020-01-01", periods=len(TABLE)).astype(str))

    model = train(dated, features="age", time_column="day", test_from="2023-01-01", **OPTIONS["mixed"])

    posted = model.evaluate(dated[dated.day >= "2023-01-01"])
    assert model["evaluation"]["metrics"]["log_loss"] == pytest.approx(posted["metrics"]["log_loss"])


@pytest.mark.parametrize(
    ("kind", "at", "words"),
    [
        ("ordinal", 0, "With a rise of 1 in age, the odds of severity being above any given level are"),
        ("multinomial", 6, "With a rise of 1 in age, the odds of plan = pro rather than plus are"),
        ("mixed", 1, "times as high within the same clinic, other inputs being equal."),
    ],
)
def test_each_sentence_says_which_odds(fitted, kind, at, words):
    row = fitted(kind)["coefficients"][at]

    assert words in row["interpretation"]
    assert f"{np.exp(row['estimate']):.3g}"[:3] in row["interpretation"]


@pytest.mark.parametrize(("kind", "terms", "df"), [("ordinal", 7, 3), ("multinomial", 10, 6), ("mixed", 6, 3)])
def test_nested_fits_get_a_likelihood_ratio(fitted, kind, terms, df):
    small, large = train(TABLE, features="age", **OPTIONS[kind]), fitted(kind)
    statistic = 2 * (large["fit"]["log_likelihood"] - small["fit"]["log_likelihood"])

    found = compare(small, large)

    assert found["models"][1]["terms"] == terms
    assert found["models"][1]["aic"] == pytest.approx(2 * terms - 2 * large["fit"]["log_likelihood"])
    assert found["likelihood_ratio"] == pytest.approx(
        {"statistic": statistic, "df": df, "p_value": stats.chi2.sf(statistic, df)}
    )


def test_kinds_are_compared_by_aic_alone(fitted):
    unordered = train(TABLE, target="severity", features="age,dose,ward", method="multinomial")
    pooled = train(TABLE, target="relapsed", features="age,dose,ward")

    for first, second in ((fitted("ordinal"), unordered), (fitted("mixed"), pooled)):
        found = compare(first, second)
        assert found["models"][0]["aic"] < found["models"][1]["aic"]
        assert found["likelihood_ratio"] is None
        assert "differ in their kind" in found["findings"][0]["message"]


def numbered_clinics():
    return TABLE.assign(clinic=TABLE.clinic.str.removeprefix("clinic-"))


def test_a_cluster_is_one_however_its_whole_number_is_spelt():
    table = numbered_clinics()
    respelt = table.assign(clinic=table.clinic.where(table.index % 2 == 0, table.clinic + ".0"))

    plain, mixed_up = (train(own, features="age", **OPTIONS["mixed"]) for own in (table, respelt))

    assert mixed_up["random_intercept"]["clusters"] == 60
    assert mixed_up.probabilities(table) == plain.probabilities(respelt) == plain.probabilities(table)


def test_na_is_no_cluster_among_numbers_but_is_one_among_words():
    numbers, words = (own.assign(clinic=own.clinic.mask(own.index < 30, "NA")) for own in (numbered_clinics(), TABLE))

    with pytest.raises(InvalidOption, match="'NA' among its numbers"):
        train(numbers, features="age", **OPTIONS["mixed"])
    assert train(words, features="age", **OPTIONS["mixed"])["random_intercept"]["clusters"] == 61


@pytest.mark.parametrize("term", ["(1 | clinic)", "(age|clinic)", "dose | clinic"])
def test_a_formula_written_for_lme4_is_told_the_options(term):
    with pytest.raises(InvalidOption, match="method=mixed and cluster="):
        train(TABLE, formula=f"relapsed ~ age + {term}")


@pytest.mark.parametrize("column", ["age", "ward"])
def test_blanks_that_separate_are_given_their_remedy(column):
    table = TABLE.copy()
    table.loc[TABLE.index[TABLE.plan == "pro"][:20], column] = None

    with pytest.raises(Separated, match=f"missing=drop, in case the blanks of '{column}'"):
        train(table, features="age,ward", **OPTIONS["multinomial"])
    assert train(table, features="age,ward", missing="drop", **OPTIONS["multinomial"])["data"]["rows_used"] == 1480


def test_the_last_remedy_for_separation_works_as_it_is_written():
    table = TABLE.assign(ward=TABLE.ward.mask((TABLE.plan == "pro") & (TABLE.index < 60), "only pro"))

    with pytest.raises(Separated, match=r"the default method, `positive` and negative=\*"):
        train(table, features="age,ward", **OPTIONS["multinomial"])
    assert train(table, features="age,ward", target="plan", positive="pro", negative="*")["coefficients"]
