"""Metrics and curves against scikit-learn, scipy and statsmodels."""

import numpy as np
import pytest
from scipy.special import logit
from sklearn import metrics
from statsmodels.stats.proportion import proportion_confint

from tests.direct import evaluate
from tests.evaluation.scored import ROLES, mass, options, scored
from tests.fitting.reference import glm


@pytest.mark.parametrize("roles", ROLES)
def test_metrics_match_scikit_learn(roles):
    table = scored()
    found, weight = evaluate(table, threshold=0.4, **options(roles)), {"sample_weight": mass(table, roles)}
    labels = 1 * (table.s >= 0.4)
    expected = {
        name: getattr(metrics, f"{name}_score")(table.y, labels, **weight)
        for name in ("accuracy", "recall", "precision", "f1", "balanced_accuracy")
    }
    alarms, recall, _ = metrics.roc_curve(table.y, table.s, **weight)
    expected |= {
        "mcc": metrics.matthews_corrcoef(table.y, labels, **weight),
        "auc": metrics.roc_auc_score(table.y, table.s, **weight),
        "average_precision": metrics.average_precision_score(table.y, table.s, **weight),
        "log_loss": metrics.log_loss(table.y, table.s, **weight),
        "brier": metrics.brier_score_loss(table.y, table.s, **weight),
        "ks": np.abs(recall - alarms).max(),
    }

    assert {name: found["metrics"][name]["value"] for name in expected} == pytest.approx(expected)
    for kind, average in found["class_averages"].items():
        theirs = metrics.precision_recall_fscore_support(table.y, labels, average=kind, **weight)[:3]
        assert (average["precision"], average["recall"], average["f1"]) == pytest.approx(theirs)


@pytest.mark.parametrize(("rows", "roles"), [(300, []), (30_000, []), (30_000, ["counts"])])
@pytest.mark.parametrize("distortion", [lambda s: s, lambda s: s**4, lambda s: 0.9 + s.round(1) / 20])
def test_calibration_matches_statsmodels(rows, roles, distortion):
    table = scored(rows)
    table["s"] = distortion(table.s)
    found, counts = evaluate(table, **options(roles))["metrics"], mass(table, roles)
    log_odds, y = logit(table.s.to_numpy()), table.y.to_numpy()
    fits = {
        "calibration_intercept": glm(np.ones(rows), y, offset=log_odds, freq_weights=counts),
        "calibration_slope": glm(np.c_[np.ones(rows), log_odds], y, freq_weights=counts),
    }
    for name, fit in fits.items():
        assert list(found[name].values()) == pytest.approx([fit.params[-1], *fit.conf_int()[-1]], abs=1e-6)


def test_the_auc_interval_is_delongs_over_all_pairs():
    table = scored(200)
    yes, no = (table.s[table.y == side].to_numpy() for side in (1, 0))
    wins = (np.sign(yes[:, None] - no) + 1) / 2
    reach = 1.959964 * np.sqrt(wins.mean(axis=1).var(ddof=1) / len(yes) + wins.mean(axis=0).var(ddof=1) / len(no))

    found = evaluate(table, **options())["metrics"]["auc"]
    assert (found["low"], found["high"]) == pytest.approx((wins.mean() - reach, wins.mean() + reach))


def test_a_weighted_interval_rests_on_kishs_size():
    table = scored()
    weights = table.weights[table.y == 1]
    size = weights.sum() ** 2 / (weights**2).sum()

    found = evaluate(table, **options(["weights"]))["metrics"]["recall"]
    assert (found["low"], found["high"]) == pytest.approx(
        proportion_confint(found["value"] * size, size, 0.05, "wilson")
    )


def test_copies_within_a_cluster_do_not_narrow_an_interval():
    table = scored().reset_index(names="person")
    single = evaluate(table, **options())["metrics"]["recall"]
    copied = evaluate(table.loc[table.index.repeat(5)], cluster="person", **options())["metrics"]["recall"]

    assert copied == pytest.approx(single, abs=1e-3)


@pytest.mark.parametrize("roles", ROLES)
@pytest.mark.parametrize("digits", [1, 9])
def test_each_point_of_a_curve_is_the_count_at_its_threshold(roles, digits):
    table = scored(900, digits=digits)
    found, weights = evaluate(table, curves=True, groups="g", **options(roles)), mass(table, roles)

    def share(hit, among):
        return pytest.approx(weights[hit & among].sum() / weights[among].sum())

    s, y, q = table.s.to_numpy(), table.y.to_numpy() == 1, table.g.to_numpy() == "q"
    assert 10 < len(found["roc"]) < 210
    assert (found["roc"][-1]["recall"], found["roc"][-1]["false_positive_rate"]) == (1, 1)
    for point in found["roc"][1:]:
        assert point["recall"] == share(s >= point["threshold"], y)
        assert point["false_positive_rate"] == share(s >= point["threshold"], ~y)
    for point in found["precision_recall"]:
        assert point["precision"] == share(y, s >= point["threshold"])
    for point in found["thresholds"]:
        assert point["groups"][1]["false_negative_rate"]["value"] == share(s < point["threshold"], y & q)
    for point in found["net_benefit"]:
        t = point["threshold"]
        assert point["model"] == pytest.approx(np.average((s >= t) * np.where(y, 1, -t / (1 - t)), weights=weights))
    assert sum(part["n"] for part in found["calibration"]) == found["n"]
    assert sum(part["positive"] * (part["high"] - part["low"]) for part in found["score_density"]) == pytest.approx(1)
