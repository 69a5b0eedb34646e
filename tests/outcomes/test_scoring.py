"""Each new kind scores as its printed coefficients say, by every way in."""

import io
import json
import math

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats
from scipy.special import expit, logit, softmax

from app.errors import InvalidOption, InvalidRows
from app.media_types import CSV, JSON
from app.model.random_intercept import Averaging
from app.model.row_schema import row_schema
from app.scoring.clean_json import decode_clean_json
from app.scoring.pipeline import decode_and_answer
from app.scoring.predict import PredictRequest
from tests.direct import train, upload
from tests.outcomes.population import OPTIONS, PLANS, SEVERITIES, design, patients, records

FRESH = patients(40, seed=1)
SEVERAL = ["ordinal", "multinomial"]


def expected_probabilities(model, table):
    estimates = np.array([row["estimate"] for row in model["coefficients"]])
    if model["method"] == "ordinal":
        at_most = expit(
            np.array([cut["estimate"] for cut in model["cutpoints"]]) - (design(table) @ estimates)[:, None]
        )
        return np.diff(at_most, prepend=0, append=1)
    basic, pro = (row[0] + design(table) @ row[1:] for row in estimates.reshape(2, -1))
    return softmax(np.column_stack([basic, np.zeros(len(table)), pro]), axis=1)


def as_table(model, table, **options):
    request = PredictRequest(upload(table, model="m", **options), CSV)
    return pd.read_csv(io.BytesIO(decode_and_answer(request, model.served).encoded.body))


@pytest.mark.parametrize(("kind", "names"), [("ordinal", SEVERITIES), ("multinomial", PLANS)])
def test_probabilities_follow_from_the_coefficient_table(fitted, kind, names):
    model = fitted(kind)
    expected, predictions, table = expected_probabilities(model, FRESH), model.predict(FRESH), as_table(model, FRESH)

    assert [list(row["probabilities"]) for row in predictions] == [names] * len(FRESH)
    np.testing.assert_allclose([list(row["probabilities"].values()) for row in predictions], expected, atol=1e-12)
    np.testing.assert_allclose(table[[f"probability:{name}" for name in names]], expected, atol=1e-12)
    assert [row["label"] for row in predictions] == table.label.tolist() == expected.argmax(axis=1).tolist()
    assert [row["label_name"] for row in predictions] == [names[at] for at in expected.argmax(axis=1)]


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        *((kind, {}) for kind in OPTIONS),
        ("ordinal", {"positive": "moderate"}),
        ("ordinal", {"positive": "severe,critical", "explain": True}),
        ("multinomial", {"explain": True}),
        ("mixed", {"explain": True, "reasons": 2}),
    ],
)
def test_a_row_scores_alike_alone_in_a_batch_and_from_a_file(fitted, kind, options):
    model, table = fitted(kind), FRESH.assign(clinic=["new", None, *FRESH.clinic[2:]], age=[9, *FRESH.age[1:]])
    rows = [row | {"clinic": None} if pd.isna(row["clinic"]) else row for row in records(table)]
    clean = PredictRequest(upload(rows, model="m", **options), JSON).clean

    def exact_part(predictions):  # Intervals go through a matrix product.
        return [row | {"interval": None} for row in predictions]

    together = exact_part(model.predict(rows, **options))

    assert decode_clean_json(clean, model.served.scorer.rules, 100) is not None
    assert exact_part(model.predict([row], **options)[0] for row in rows) == together
    assert exact_part(model.predict(table, **options)) == together


def test_many_outcomes_score_to_the_same_bit_alone():
    table = patients().assign(grade=lambda rows: pd.qcut(rows.age + np.tile([-2, 0, 2], 500), 12, labels=False))
    for method in SEVERAL:
        model = train(table, target="grade", features="dose,ward", method=method, validation="none")
        for options in ({}, {"positive": "0,2,3,4,5,6,7,8,9,11"}):
            alone = [model.predict([row], **options)[0] for row in records(FRESH)]
            assert alone == model.predict(records(FRESH), **options)


@pytest.mark.parametrize(
    ("kind", "positive", "columns"),
    [
        ("ordinal", "severe,critical", [2, 3]),
        ("ordinal", "MILD", [0]),
        ("ordinal", "critical,moderate", [1, 3]),
        ("multinomial", "plus", [1]),
        ("multinomial", "basic,pro", [0, 2]),
    ],
)
def test_a_question_sums_its_outcomes(fitted, kind, positive, columns):
    model = fitted(kind)
    expected = expected_probabilities(model, FRESH)[:, columns].sum(axis=1)

    predictions = model.predict(FRESH, positive=positive, threshold=0.3)

    assert [row["probability"] for row in predictions] == pytest.approx(expected, abs=1e-12)
    assert [row["label"] for row in predictions] == (expected >= 0.3).tolist()
    for in_json in (positive, positive.split(",")):
        body = {"rows": records(FRESH), "positive": in_json, "threshold": 0.3}
        assert model.predict(body) == predictions


def test_far_out_rows_keep_their_small_probabilities(fitted):
    model = fitted("ordinal")
    row = FRESH.head(1).assign(age=60.0)
    sum_of_terms = (design(row) @ [own["estimate"] for own in model["coefficients"]])[0]
    at_most = [math.exp(cut["estimate"] - sum_of_terms) for cut in model["cutpoints"]]

    found = model.predict(row)[0]["probabilities"]

    assert list(found.values()) == pytest.approx([*np.diff(at_most, prepend=0), 1], rel=1e-9, abs=0)


@pytest.mark.parametrize("kind", SEVERAL)
def test_a_skipped_row_has_no_probabilities(fitted, kind):
    good = records(FRESH)[0]
    rows = [good, good | {"ward": "z"}, good | {"age": 1.7e308, "dose": -1.7e308}]

    first, *skipped = fitted(kind).predict(rows, on_error="skip", explain=True)
    table = as_table(fitted(kind), rows, on_error="skip", explain=True)

    assert first == fitted(kind).predict([good], explain=True)[0]
    assert [(row["probabilities"], row["label"], row["errors"][0]["code"]) for row in skipped] == [
        (None, None, "unknown_level"),
        (None, None, "out_of_domain"),
    ]
    assert table.drop(columns=["warnings", "errors"]).isna().all(axis=1).tolist() == [False, True, True]
    with pytest.raises(InvalidRows):
        fitted(kind).predict(rows[2:])


@pytest.mark.parametrize("kind", SEVERAL)
def test_each_equation_is_the_sum_of_its_parts(fitted, kind):
    expected = expected_probabilities(fitted(kind), FRESH)
    if kind == "ordinal":
        log_odds = logit(1 - expected.cumsum(axis=1)[:, :-1])
    else:
        log_odds = np.log(expected[:, [0, 2]] / expected[:, [1]])

    for row, own in zip(fitted(kind).predict(FRESH, explain=True), log_odds, strict=True):
        assert list(row["log_odds"].values()) == pytest.approx(own)
        for name, total in row["log_odds"].items():
            parts = [part["log_odds"] for part in row["contributions"] if part.get("outcome", name) == name]
            assert (len(parts), row["baseline"][name] + sum(parts)) == (3, pytest.approx(total))


def test_the_two_sides_of_a_cutpoint_mirror_each_other(fitted):
    above, below = (
        fitted("ordinal").predict(FRESH.head(1), positive=side, explain=True, reasons=3)[0]
        for side in ("severe,critical", "mild,moderate")
    )

    assert above["interval"]["low"] == pytest.approx(1 - below["interval"]["high"])
    assert above["baseline"] == pytest.approx(-below["baseline"])
    assert sorted(reason["column"] for reason in above["reasons"] + below["reasons"]) == ["age", "dose", "ward"]


@pytest.mark.parametrize(
    ("kind", "options", "cause"),
    [
        ("ordinal", {"threshold": 0.3}, "`threshold` needs a yes/no question"),
        ("multinomial", {"reasons": 2}, "`reasons` needs a yes/no question"),
        ("ordinal", {"positive": "grave"}, "none of the outcomes"),
        ("multinomial", {"positive": PLANS}, "leaves no question"),
        ("ordinal", {"positive": "moderate", "explain": True}, "not a sum of terms"),
        ("multinomial", {"positive": "pro", "reasons": 1}, "not a sum of terms"),
        ("mixed", {"positive": "0"}, "chooses among several outcomes"),
    ],
)
def test_what_has_no_meaning_is_refused_with_the_reason(fitted, kind, options, cause):
    with pytest.raises(InvalidOption, match=cause):
        fitted(kind).predict(FRESH, **options)


def averaged(log_odds, deviation):
    def integrand(z):
        return expit(log_odds + deviation * z) * stats.norm.pdf(z)

    return integrate.quad(integrand, -14, 14, points=[-log_odds / max(deviation, 3)], epsabs=0, epsrel=1e-12)[0]


@pytest.mark.parametrize("deviation", [0, 0.3, 1, 2.2, 8, 30])
def test_the_average_over_clusters_matches_quadrature(deviation):
    at_zero = np.array([-25, -4, -0.5, 0, 1.5, 12])

    found = Averaging(deviation).log_odds(at_zero)

    assert expit(found) == pytest.approx([averaged(own, deviation) for own in at_zero], rel=1e-9, abs=0)


def test_a_known_cluster_gets_its_mode_and_any_other_the_average(fitted):
    model, row = fitted("mixed"), records(FRESH)[0]
    intercept, *slopes = model.column().values()
    at_zero, stored = intercept + design(FRESH)[0] @ slopes, model.served.artifact.random_intercept
    without = {name: cell for name, cell in row.items() if name != "clinic"}

    known, blank, new = model.predict([row, row | {"clinic": ""}, row | {"clinic": "elsewhere"}])

    assert known["probability"] == pytest.approx(expit(at_zero + stored.modes[stored.ids.index(row["clinic"])]))
    assert blank["probability"] == pytest.approx(averaged(at_zero, stored.std_deviation))
    assert model.predict([without]) == model.predict(pd.DataFrame([without])) == [blank]
    assert new == blank | {"warnings": [{"code": "unknown_level", "column": "clinic"}]}
    assert "warnings" not in known


def test_cluster_ids_are_text_but_survive_a_column_of_floats():
    table = patients().assign(clinic=lambda rows: rows.clinic.str.removeprefix("clinic-"))
    model = train(table, features="age", validation="none", **OPTIONS["mixed"])

    text, number, from_pandas, padded = model.predict([{"age": 0, "clinic": c} for c in ("7", 7, "7.0", "07")])

    assert text == number == from_pandas
    assert padded["warnings"] == [{"code": "unknown_level", "column": "clinic"}]


def test_the_cluster_is_one_more_part_of_an_explanation(fitted):
    for row in fitted("mixed").predict(FRESH.assign(clinic=["new", *FRESH.clinic[1:]]), explain=True):
        parts = {part["term"]: part["log_odds"] for part in row["contributions"]}
        assert set(parts) == {"age", "dose", "ward", "(1 | clinic)"}
        assert expit(row["baseline"] + sum(parts.values())) == pytest.approx(row["probability"])


def test_neither_a_version_nor_its_schema_lists_a_cluster(fitted):
    schema = row_schema(fitted("mixed").served.artifact, "m")

    assert "clinic-" not in json.dumps([fitted("mixed"), schema])
    assert "clinic" in schema["properties"].keys() - set(schema["required"])


def test_an_outcome_with_a_comma_can_be_asked_for_by_its_name():
    names = dict(zip(PLANS, ["no", "yes, often", "yes,once"], strict=True))
    model = train(patients().replace({"plan": names}), target="plan", features="age", method="multinomial")
    each = [row["probabilities"] for row in model.predict(FRESH)]

    for name in names.values():
        assert model.probabilities(FRESH, positive=name) == pytest.approx([own[name] for own in each])
