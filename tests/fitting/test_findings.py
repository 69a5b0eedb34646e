"""Each finding fires on its planted fault, and seldom on sound data."""

import io
from collections import Counter

import numpy as np
import pandas as pd
import pytest

from app.errors import InvalidOption
from tests.direct import train
from tests.fitting.reference import draw


def sound(rng, rows, extra=lambda table: 0, strength=1.0):
    """Normal, skewed, counted, 0/1 and categorical features, with log-odds that are linear in them."""
    table = pd.DataFrame({"a": rng.normal(size=rows), "income": rng.lognormal(0, 0.8, rows)})
    table["b"] = 0.5 * table.a + rng.normal(size=rows)
    table["visits"], table["d"] = rng.poisson(1.5, rows), rng.integers(0, 2, rows)
    table["plan"] = rng.choice(list("pqr"), rows, p=[0.5, 0.3, 0.2])
    table["group"] = np.where(0.4 * table.a + rng.normal(size=rows) > 0.3, "u", "v")
    signal = 0.8 * table.a - 0.3 * table.income + 0.3 * table.visits + 0.4 * table.d + 0.4 * (table.plan == "q")
    table["y"] = draw(rng, strength * (signal - 0.8) + extra(table))
    return table


def fitted(table, method="auto"):
    table.to_parquet(body := io.BytesIO())
    return train(body.getvalue(), target="y", groups="group", method=method)


def changed(**columns):
    return lambda rng, rows: sound(rng, rows).assign(**columns)


def noise(table, *shape):
    return np.random.default_rng(table.y.sum()).normal(size=(len(table), *shape))


def padded(rng, rows):
    table = sound(rng, rows)
    return table.join(pd.DataFrame(noise(table, 50)).add_prefix("n"))


def mistyped(rng, rows):
    table = sound(rng, rows)
    table.loc[table.y.idxmin(), "a"] = 999 if rows > 1000 else 40
    return table


FAULTS = {
    "possible_leakage": (changed(after=lambda t: t.y + 0.2 * noise(t)), "after"),
    "rare_level": (changed(plan=lambda t: t.plan.mask(t.index < 3, "z")), "plan"),
    "collinearity": (changed(copy=lambda t: t.a + 0.15 * noise(t)), "copy"),
    "nonlinear": (lambda rng, rows: sound(rng, rows, lambda t: 0.9 * (t.b**2 - 1.2)), "b"),
    "influential_rows": (mistyped, "a"),
    "imbalanced": (lambda rng, rows: sound(rng, rows, lambda _: -3.3), "y"),
    "weak_model": (lambda rng, rows: sound(rng, rows, strength=0), "a"),
    "proxy": (changed(district=lambda t: (t.group == "u") + 0.35 * noise(t)), "district"),
    "few_events": (padded, "y"),
    "overfit": (padded, None),
}


@pytest.mark.parametrize(
    ("code", "rows", "runs"),
    [(code, 300, 10) for code in FAULTS] + [(code, 30_000, 1) for code in FAULTS if FAULTS[code][0] is not padded],
)
def test_a_planted_fault_is_found(code, rows, runs):
    (make, column), rng = FAULTS[code], np.random.default_rng(0)
    method = "flic" if make is padded else "auto"  # `auto` would shrink a padded table.
    findings = [fitted(make(rng, rows), method).finding(code) for _ in range(runs)]

    assert sum(bool(found) and column in [None, *found["columns"]] for found in findings) >= 0.9 * runs


@pytest.mark.parametrize(("rows", "runs"), [(300, 120), (2000, 60), (20_000, 20), (100_000, 2)])
def test_sound_data_seldom_raise_a_finding(rows, runs):
    rng = np.random.default_rng(0)
    raised = Counter(finding["code"] for _ in range(runs) for finding in fitted(sound(rng, rows))["findings"])
    print(f"{runs} sound tables of {rows} rows:", {code: raised[code] for code in FAULTS if raised[code]})

    assert {code: raised[code] for code in FAULTS if raised[code] > 0.05 * runs} == {}


def test_idle_and_heavy_tailed_features_seldom_raise_a_finding():
    rng, raised = np.random.default_rng(0), Counter()
    for _ in range(80):
        table = sound(rng, 300).assign(income=rng.lognormal(0, 1.5, 300))
        table["claims"] = rng.exponential(size=300) * (rng.random(300) < 0.15)
        table["y"] = draw(rng, 0.9 * table.a + 0.3 * table.claims - 0.6)
        raised.update(finding["code"] for finding in fitted(table)["findings"])
    print("80 tables with idle features:", {code: raised[code] for code in FAULTS if raised[code]})

    assert max(raised[code] for code in FAULTS) <= 4


def test_uneven_weights_seldom_raise_overfit_and_do_not_hide_it():
    rng = np.random.default_rng(0)

    def raised(table, spread):
        table = table.assign(w=rng.lognormal(0, spread, len(table)))
        return bool(train(table, target="y", weights="w", method="mle").finding("overfit"))

    false, true = (
        sum(raised(sound(rng, 500), 1.5) for _ in range(100)),
        sum(raised(padded(rng, 300), 1) for _ in range(10)),
    )
    print(f"overfit with weights: {false} of 100 sound tables, {true} of 10 padded ones")

    assert false <= 5
    assert true >= 9


@pytest.mark.parametrize("rows", [400, 5000])
@pytest.mark.parametrize("value", [999_999, 1e12])
def test_an_outlier_that_flattens_the_slope_is_named(rows, value):
    table = sound(np.random.default_rng(0), rows)
    table.loc[table.y.idxmin(), "a"] = value

    assert fitted(table).finding("influential_rows")["message"].startswith(f"Row {table.y.idxmin()} ")


def test_an_outlier_on_the_line_is_no_curve():
    table = sound(np.random.default_rng(0), 1000)
    table.loc[table.y.idxmax(), "a"] = 999_999

    assert not fitted(table).finding("nonlinear")


@pytest.mark.parametrize("scale", [1e-158, 1e-200, 1e-320])
def test_vanishing_values_are_refused(scale):
    table = sound(np.random.default_rng(0), 300)
    with pytest.raises(InvalidOption, match="'a' are too small"):
        fitted(table.assign(a=table.a * scale))


def test_findings_name_their_columns():
    table = sound(np.random.default_rng(0), 60_000).assign(site=lambda t: t.index % 10)
    model = train(table, target="y", groups="group", cluster="site")
    found = model.evaluate(table[:500], cluster="site", threshold="f1")["findings"]

    assert model.finding("few_clusters")["columns"] == ["site"]
    assert {"few_clusters", "threshold_chosen_here"} <= {finding["code"] for finding in found}
    assert all(finding["columns"] for finding in model["findings"] + found)
