"""Group rates against Fairlearn, and how often a gap is reported."""

import numpy as np
import pandas as pd
import pytest
from fairlearn import metrics as fair
from scipy.special import expit
from scipy.stats import fisher_exact

from app.evaluation.groups import fisher_p
from tests.direct import evaluate
from tests.evaluation.scored import ROLES, mass, options, scored

RATES = {name: getattr(fair, name) for name in ("selection_rate", "false_positive_rate", "false_negative_rate")}


@pytest.mark.parametrize("roles", ROLES)
@pytest.mark.parametrize("group", ["g", "g*h"])
def test_group_rates_match_fairlearn(roles, group):
    table = scored()
    found = evaluate(table, groups=group, **options(roles))["groups"][0]
    members = table.g if group == "g" else table.g + ", " + table.h
    data = {"y_true": table.y, "y_pred": 1 * (table.s >= 0.5), "sensitive_features": members}
    weight = {"sample_weight": mass(table, roles)}
    expected = fair.MetricFrame(metrics=RATES, sample_params=dict.fromkeys(RATES, weight), **data).by_group

    assert [level["level"] for level in found["levels"]] == list(expected.index)
    for level in found["levels"]:
        for rate in RATES:
            own, base = expected[rate][level["level"]], expected[rate][found["reference"]]
            assert level["metrics"][rate]["value"] == pytest.approx(own)
            if level["level"] != found["reference"]:
                assert [gap["value"] for gap in level["gaps"][rate].values()] == pytest.approx([own - base, own / base])
    for name in ("demographic_parity_difference", "equal_opportunity_difference", "equalized_odds_difference"):
        assert found[name] == pytest.approx(getattr(fair, name)(**data, **weight))


@pytest.mark.parametrize(("hits", "sizes"), [((3, 10), (20, 25)), ((0, 9), (5, 900)), ((5200, 4000), (10**4, 8000))])
def test_the_gap_test_doubles_fishers_smaller_tail(hits, sizes):
    cells = [[hit, size - hit] for hit, size in zip(hits, sizes, strict=True)]
    tail = min(fisher_exact(cells, side).pvalue for side in ("less", "greater"))

    assert fisher_p(hits, sizes) == pytest.approx(min(1, 2 * tail))


def gap_is_reported(seed, sampling, shift=0.0):
    """Whole clusters belong to a group and share an error in their scores, which is the hardest case."""
    rng, rows = np.random.default_rng(seed), 1200
    clusters = {"60 clusters": 60, "15 clusters": 15}.get(sampling, rows)
    site = rng.integers(0, clusters, rows) if clusters < rows else np.arange(rows)
    g, y = np.array(list("ppqr"))[site % 4], rng.integers(0, 2, rows)
    s = expit(2 * y - 1 + rng.normal(size=clusters)[site] + rng.normal(size=rows) + shift * (g == "q"))
    table = pd.DataFrame(
        {"s": s.round(3), "y": y, "g": g, "cluster": site, "weights": rng.lognormal(size=rows).round(3)}
    )
    roles = {"plain": [], "weighted": ["weights"]}.get(sampling, ["cluster"])
    return any(finding["code"] == "group_gap" for finding in evaluate(table, groups="g", **options(roles))["findings"])


@pytest.mark.parametrize("sampling", ["plain", "weighted", "60 clusters", "15 clusters"])
def test_a_gap_is_seldom_reported_where_there_is_none(sampling):
    rate = np.mean([gap_is_reported(seed, sampling) for seed in range(200)])
    print(f"group_gap, {sampling}: {rate:.1%}")

    assert rate <= 0.06


@pytest.mark.parametrize("sampling", ["plain", "weighted", "60 clusters"])
def test_a_planted_gap_is_reported(sampling):
    assert sum(gap_is_reported(seed, sampling, shift=2) for seed in range(10)) >= 9


def test_the_gap_test_holds_for_huge_counts():
    size = 10**14

    assert fisher_p((0, 10), (size, size)) == pytest.approx(2 / 2**10)
    assert fisher_p((size // 2, size // 2 + 10**7), (size, size)) == pytest.approx(0.1573, abs=1e-4)


def test_a_gap_summary_needs_two_levels_with_that_rate():
    table = scored()
    one_level = evaluate(table.assign(g="p"), groups="g", **options())["groups"][0]
    one_with_positives = evaluate(table.assign(y=table.y * (table.g == "p")), groups="g", **options())["groups"][0]

    assert [value for name, value in one_level.items() if name.endswith("_difference")] == [None] * 3
    assert one_with_positives["equal_opportunity_difference"] is None
    assert one_with_positives["demographic_parity_difference"] > 0


def gap_messages(rows_in_island, **extra):
    """Every negative row of the island is flagged, and one in 4,000 of the others."""
    table = pd.DataFrame(
        [(0.1, 0, "main", 3999), (0.9, 0, "main", 1), (0.9, 1, "main", 50), (0.9, 0, "island", rows_in_island)],
        columns=["s", "y", "g", "counts"],
    )
    findings = evaluate(table, groups="g", **options(["counts"]), **extra)["findings"]
    return [finding["message"] for finding in findings if finding["code"] == "group_gap"]


def test_a_finding_gives_no_rate_of_a_level_under_five_rows():
    assert gap_messages(4) == gap_messages(4, reference="g:island") == []
    assert "100.0% for 'island' against 0.03%" in gap_messages(5)[0]


def test_each_cause_is_reported_once_for_all_its_groups():
    table = scored(150)
    table["s"] = table.s.where((table.g != "q") & (table.h != "v"), 0.9)
    findings = evaluate(table, groups="g,h,g*h", direction="higher", **options())["findings"]

    for code in ("group_gap", "small_group", "undefined_rate"):
        assert [sorted(finding["columns"]) for finding in findings if finding["code"] == code] == [["g", "h"]]
