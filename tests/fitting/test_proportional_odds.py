"""Brant's test holds its level, and its finding needs a departure that is both clear and large."""

import numpy as np
import pytest
from scipy.special import expit

from tests.fitting.several import CUTPOINTS, fit_alone, fitted, sample


def departing(rows, by, rng):
    """The slope of `d` grows by so much from the first cutpoint to the last."""
    table = sample("ordinal", rows, rng)
    slopes = 0.5 + np.linspace(0, by, len(CUTPOINTS))
    above = expit((0.8 * table.a - 0.4 * table.b).to_numpy()[:, None] + np.outer(table.d, slopes) - CUTPOINTS)
    return table.assign(y=(rng.random((rows, 1)) < above).sum(axis=1))


@pytest.mark.parametrize("options", [{}, {"weights": "w"}, {"cluster": "site"}])
def test_it_holds_its_level_and_raises_no_finding_on_proportional_odds(options):
    rng, p_values = np.random.default_rng(0), []
    for _ in range(100):
        table = sample("ordinal", 1200, rng, clustered="cluster" in options)
        described = fit_alone(table.assign(w=rng.lognormal(0, 0.5, len(table))), "ordinal", **options).describe()
        p_values.append(described.proportional_odds.p_value)
        assert described.findings == []

    assert np.quantile(p_values, [0.1, 0.5]) == pytest.approx([0.1, 0.5], abs=0.13)
    assert np.mean(np.array(p_values) < 0.05) <= 0.1


@pytest.mark.parametrize(("rows", "tables"), [(60, 30), (300, 30), (100_000, 1)])
@pytest.mark.parametrize("cutpoints", [CUTPOINTS, np.linspace(-4, 4, 19)])
def test_proportional_odds_of_any_size_raise_no_finding(rows, tables, cutpoints):
    rng = np.random.default_rng(0)
    for _ in range(tables):
        described = fit_alone(sample("ordinal", rows, rng, cutpoints=cutpoints), "ordinal").describe()
        assert "non_proportional_odds" not in [finding.code for finding in described.findings]


@pytest.mark.parametrize("options", [{}, {"cluster": "site"}])
def test_a_large_departure_is_named(options):
    model = fitted(departing(2000, 1.2, np.random.default_rng(0)), "ordinal", **options)
    finding = model.finding("non_proportional_odds")

    assert finding["columns"] == ["d"]
    assert "method=multinomial" in finding["message"]


def test_a_small_departure_is_significant_but_no_finding():
    model = fitted(departing(100_000, 0.2, np.random.default_rng(0)), "ordinal")

    assert model["proportional_odds"]["p_value"] < 1e-6
    assert model.finding("non_proportional_odds") is None


def test_counts_give_the_test_of_the_repeated_rows():
    table = departing(3000, 1, np.random.default_rng(0))[["a", "d", "y"]].round()
    counted = fitted(table.value_counts().reset_index(), "ordinal", "a,d", counts="count")

    assert counted["proportional_odds"]["statistic"] == pytest.approx(
        fitted(table, "ordinal", "a,d")["proportional_odds"]["statistic"]
    )


def test_a_separated_cut_is_left_out():
    table = sample("ordinal")
    table.loc[table.d == 0, "y"] = np.minimum(table.y, 2)
    test = fitted(table, "ordinal")["proportional_odds"]
    merged = fitted(table.assign(y=np.minimum(table.y, 2)), "ordinal")["proportional_odds"]

    assert (test["df"], test["statistic"]) == (3, pytest.approx(merged["statistic"]))


def test_it_is_withheld_with_two_outcomes_or_few_clusters():
    table = sample("ordinal")

    assert "proportional_odds" not in fitted(table.assign(y=table.y // 2), "ordinal")
    assert "proportional_odds" not in fitted(table.assign(site=table.site % 12), "ordinal", cluster="site")


def test_a_column_that_gives_away_one_cut_is_possible_leakage():
    table = sample("ordinal").assign(after=lambda table: (table.y > 1) + table.index % 10 / 20)

    assert fitted(table, "ordinal", "a,after").finding("possible_leakage")["columns"] == ["after"]


@pytest.mark.parametrize("options", [{}, {"weights": "w"}])
def test_a_rare_level_among_many_outcomes_does_not_make_it_reject(options):
    """Such a level often has no row between two cuts, where Brant's own variance is about zero."""
    rng, p_values = np.random.default_rng(0), []
    for _ in range(30):
        table = sample("ordinal", 2000, rng, cutpoints=np.linspace(-2, 2, 10))
        table = table.assign(b=1 * (table.index < 20), w=rng.lognormal(0, 0.5, len(table)))
        p_values.append(fit_alone(table, "ordinal", **options).describe().proportional_odds.p_value)

    assert np.mean(np.array(p_values) < 0.05) <= 0.1
