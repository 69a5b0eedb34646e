"""Where the stops lie, and which rows follow them. Expected counts are made directly from the table."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from tests.direct import evaluate
from tests.evaluation.scored import options, scored


def curves(table, **extra):
    return evaluate(table, curves="true", **options() | extra)


def counted(rows, flagged):
    y = rows.y == 1
    cells = {"tp": flagged & y, "fp": flagged & ~y, "fn": ~flagged & y, "tn": ~flagged & ~y}
    return {name: int(cell.sum()) for name, cell in cells.items()}


def with_levels(sizes):
    cells = [cell for cell, size in sizes.items() for _ in range(size)]
    return scored(len(cells), digits=6).assign(g=[cell[0] for cell in cells], h=[cell[1] for cell in cells])


def test_two_blank_cells_are_held_still_and_both_sexes_move():
    table = scored(900, digits=6)
    table.loc[[3, 8], "h"] = None
    found = curves(table, groups="h,g")

    for at in found["thresholds"]:
        flagged = table.s >= np.where(table.h.isna(), 0.5, at["threshold"])
        assert (at["confusion"], at["held"]) == (counted(table, flagged), 2)
        assert [level["level"] for level in at["groups"]] == list("uvpqr")
        for level in at["groups"]:
            own = table[level["column"]] == level["level"]
            assert level["confusion"] == counted(table[own], flagged[own])
            assert level["held"] == table.h[own].isna().sum()


def test_no_curve_or_stop_depends_on_the_scores_of_rows_held_still():
    table = scored(digits=6)
    table.loc[[0, 1], "g"] = "island"
    answers = []
    for island in ([0.000123, 0.999876], [0.49, 0.51]):
        table.loc[[0, 1], "s"] = island
        answers.append(curves(table, groups="g,h,g*h"))

    for field in ("thresholds", "roc", "precision_recall", "calibration", "score_density", "net_benefit"):
        assert answers[0][field] == answers[1][field]
    assert answers[0]["roc"][-1] == {"threshold": 0, "false_positive_rate": 1, "recall": 1}


@pytest.mark.parametrize(
    ("sizes", "groups", "held_overall", "held_by_level"),
    [
        ({"pu": 50, "qu": 20, "ru": 5}, "g", 0, {"p": 0, "q": 0, "r": 0}),
        ({"pu": 50, "qu": 20, "ru": 3, "su": 3}, "g", 0, {"p": 0, "q": 0}),
        ({"pu": 50, "qu": 20, "ru": 1}, "g", 1, {"p": 0, "q": 0}),
        ({"pu": 2, "qu": 1}, "g", 0, {}),
        ({"pu": 50, "pv": 9, "qu": 20, "qv": 1}, "g,g*h", 1, {"p": 0, "q": 1, "p, u": 0, "p, v": 0, "q, u": 0}),
        ({"pu": 50, "pv": 3, "qu": 20, "qv": 3}, "g,g*h", 0, {"p": 3, "q": 3, "p, u": 0, "q, u": 0}),
        ({"pu": 50, "qu": 3, "rv": 20, "sv": 3}, "g,h", 0, {"p": 0, "r": 0, "u": 3, "v": 3}),
        ({"pu": 50, "qu": 4, "qv": 4}, "g,g*h", 0, {"p": 0, "q": 0, "p, u": 0}),
    ],
)
def test_rows_are_held_only_where_a_subtraction_would_expose_them(sizes, groups, held_overall, held_by_level):
    found = curves(with_levels(sizes), groups=groups)
    (in_force,) = (at for at in found["thresholds"] if at["threshold"] == 0.5)
    exact = {level["level"]: level["confusion"] for group in found["groups"] for level in group["levels"]}

    assert (in_force["confusion"], in_force["held"]) == (found["confusion"], held_overall)
    assert {level["level"]: level["held"] for level in in_force["groups"]} == held_by_level
    assert all(level["confusion"] == exact[level["level"]] for level in in_force["groups"])


@pytest.mark.parametrize("seed", range(40))
def test_no_count_or_subtraction_follows_under_five_rows(seed):
    rng = np.random.default_rng(seed)
    table = scored(int(rng.integers(8, 150)), seed, digits=6)
    for column in "ghk":
        table[column] = [f"{column}{code}" for code in rng.geometric(rng.uniform(0.4, 0.95), len(table))]
    groups = ["g", "h", "k", "g*h", "g*k"]
    first, *_, last = curves(table, groups=",".join(groups), positive=1)["thresholds"]

    def moved(at_first, at_last):
        return sum(at_first["confusion"][cell] - at_last["confusion"][cell] for cell in ("tp", "fp"))

    levels = [(a["column"], a["level"], moved(a, b)) for a, b in zip(first["groups"], last["groups"], strict=True)]
    exposed = [count for *_, count in levels]
    exposed += [moved(first, last) - sum(count for column, _, count in levels if column == group) for group in groups]
    for (_, coarse, count), group in ((level, group) for level in levels for group in groups):
        exposed.append(count - sum(n for c, name, n in levels if c == group and coarse in name.split(", ")))
    totals = [sum(count for column, _, count in levels if column == group) for group in groups]
    whole = moved(first, last)
    exposed += [abs(a - b) for a, b in combinations(totals, 2) if whole in (a, b)]
    assert [count for count in exposed if 0 < count < 5] == []


def test_counts_stay_exact_when_most_rows_lie_in_tiny_levels():
    table = scored(digits=6).assign(g=["big"] * 100 + [f"zip {at // 2}" for at in range(500)])

    for at in curves(table, groups="g,h")["thresholds"]:
        flagged = table.s >= at["threshold"]
        assert at["confusion"] == counted(table, flagged)
        assert at["groups"][1]["confusion"] == counted(table[table.h == "u"], flagged[table.h == "u"])


def test_a_row_that_stands_for_five_is_no_tiny_level():
    table = scored(50).assign(g=["island"] + ["main"] * 49, counts=5)
    at = curves(table, groups="g", counts="counts")["thresholds"][0]

    assert (at["held"], len(at["groups"])) == (0, 2)


def test_hundreds_of_levels_all_move_on_fewer_stops():
    table = scored(2500, digits=6).assign(g=[f"shop {at % 500}" for at in range(2500)])
    stops = curves(table, groups="g")["thresholds"]

    assert 20 < len(stops) < 60
    assert {len(at["groups"]) for at in stops} == {500}


def test_stops_are_round_numbers_and_include_each_hundredth():
    stops = [at["threshold"] for at in curves(scored(2000, digits=12))["thresholds"]]

    assert {at / 100 for at in range(95)} <= set(stops)
    assert [stop for stop in stops if round(stop, 3) != stop] == []


@pytest.mark.parametrize(("centre", "spread"), [(-9, 2), (11, 2), (0, 12)])
def test_crowded_scores_get_stops_of_their_own(centre, spread):
    rng = np.random.default_rng(0)
    log_odds = rng.normal(centre, spread, 5000)
    table = pd.DataFrame({"s": expit(log_odds), "y": 1 * (log_odds + rng.logistic(size=5000) > centre + 2)})
    flagged = [at["rates"]["selection_rate"] for at in curves(table)["thresholds"]]

    assert np.abs(np.diff(flagged)).max() < 0.05


@pytest.mark.parametrize(("scale", "shift", "threshold"), [(-500, 850, 620), (-1, 1, 0.4), (-1, 0, -0.5)])
def test_curves_of_a_low_score_are_in_the_callers_units(scale, shift, threshold):
    table = scored()
    table["s"] = (table.s * scale + shift).round(2)
    found = curves(table, direction="lower", threshold=threshold, groups="g")
    stops, bins = [at["threshold"] for at in found["thresholds"]], found["score_density"]

    assert stops == sorted(stops)
    assert threshold in stops
    for at in found["thresholds"]:
        assert at["confusion"] == counted(table, table.s <= at["threshold"])
    for point in found["roc"][1:]:
        assert point["recall"] == pytest.approx((table.s[table.y == 1] <= point["threshold"]).mean())
    for part in bins[1:]:
        inside = table.s[table.y == 1].between(part["low"], part["high"], inclusive="right")
        assert part["positive"] * (part["high"] - part["low"]) == pytest.approx(inside.mean())
    assert bins[0]["low"] <= table.s.min() < table.s.max() <= bins[-1]["high"]
    assert found["net_benefit"] == found["calibration"] == []


def test_vanishing_scores_have_a_density():
    table = scored().assign(s=lambda table: (table.s - 0.5) * 1e-320)

    assert evaluate(table, threshold=0, curves="true", **options())["score_density"]
