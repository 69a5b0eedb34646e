"""The report and the text answer of a `gam`."""

import re
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest

from app.fitting.schemas import PairShape, Shape, ShapePoint
from app.model.artifact import Feature
from app.registry.summary import Version
from app.schema import Estimate
from app.tables.outcomes import Target
from app.views import pages, shape_charts, shapes
from tests.views.pages import PHONE, UNEARNED, assert_sound
from tests.views.samples import TEXT, post, report

MARKUP = "<img src=x>\u202eplan"


def loans(n=2500):
    rng = np.random.default_rng(0)
    age, debt = rng.uniform(20, 70, n), np.round(rng.lognormal(7, 2, n)) * (rng.random(n) < 0.6)
    plan, shop, is_blank = rng.choice(["basic", "<b>pro"], n), rng.integers(30, size=n), rng.random(n) < 0.1
    log_odds = ((age - 45) / 15) ** 2 - 2 + 1.5 * (debt > 0) + 1.5 * is_blank + (shop - 15) / 15
    log_odds += np.where(plan == "basic", 1, -1) * (age - 45) / 12
    y = rng.random(n) < 1 / (1 + np.exp(-log_odds))
    columns = {"age": age, "debt": np.where(is_blank, np.nan, debt), MARKUP: plan, "shop": [f"s{at}" for at in shop]}
    return pd.DataFrame(columns | {"y": y * 1})


@pytest.fixture(scope="module")
def gam(server):
    return post(server.client, "/train", loans(), model="curves", target="y", method="gam", validation="none").json()


def shape(values, heights, reach=None, column="x"):
    bounds = [(None, None) if reach is None else (height - reach, height + reach) for height in heights]
    curve = [
        ShapePoint(value=value, log_odds=Estimate(value=height, low=low, high=high))
        for value, height, (low, high) in zip(values, heights, bounds, strict=True)
    ]
    return Shape(column=column, importance=None, curve=curve)


def drawn(one):
    return shape_charts.curve(one, shape_charts.scale([one]))


def test_report_draws_curves_levels_and_pairs(client, show, gam):
    page = show(report(client, "curves"), viewport=PHONE)
    assert_sound(page)
    assert not UNEARNED.search(page.locator("main").inner_text())
    assert page.locator("#importance th[scope=row]").all_inner_texts() == [one["column"] for one in gam["shapes"]]
    assert page.locator("#shapes bdi").first.inner_text() == MARKUP
    figures = page.locator("#shapes figure")
    age, debt, shop = (figures.filter(has=page.locator(f"b:text-is('{name}')")) for name in ("age", "debt", "shop"))
    assert "falls, then rises" in age.locator("svg[role=img]").get_attribute("aria-label")
    assert [age.locator(mark).count() for mark in (".band", ".missing", ".uneven")] == [1, 0, 0]
    assert [debt.locator(mark).count() for mark in (".band", ".missing .dot", ".uneven")] == [1, 1, 1]
    assert shop.locator(".dot").count() == 12
    assert "Not shown: 18 levels" in shop.inner_text()
    # The risk was made to rise with age on the basic plan, and to fall on the other.
    rows = page.locator("#pairs figure").first.locator("tbody tr")
    signs = {row.locator("th").inner_text(): row.locator("td").all_inner_texts() for row in rows.all()}
    assert {level: row[0] + row[-1] for level, row in signs.items()} == {"basic": "−+", "<b>pro": "+−"}


def test_text_gives_importances_directions_and_pairs(client, gam):
    answer = client.get("/models/curves/versions/1", headers=TEXT).text
    importance = next(one["importance"] for one in gam["shapes"] if one["column"] == "age")
    assert re.search(rf"\nage +{importance:.3f} +-[\d.]+ to \+[\d.]+ +falls, then rises\n", answer)
    assert re.search(r"\nPair .*\n.*age", answer)
    assert not UNEARNED.search(answer)


def test_imported_model_has_no_bands_or_importances(client, show, gam):
    exported = client.get("/models/curves/versions/1/export").json()
    assert client.post("/models/curves-copy/versions", json=exported).is_success
    page = show(report(client, "curves-copy"))
    assert_sound(page)
    assert page.locator("#shapes figure").count() == 4
    assert page.locator(".band, .bar, .whisker:not(.absent)").count() == 0
    assert "Importance" not in client.get("/models/curves-copy/versions/1", headers=TEXT).text


@pytest.mark.parametrize(
    ("heights", "reach", "expected"),
    [
        ([0, 0, 1, 2], None, "rises"),
        ([2, 1, 1.1, 0], None, "mostly falls"),
        ([0, 2, 1.9, 1], None, "rises, then falls"),
        ([0, 1, 0, 1], None, "rises and falls"),
        ([0, 0.001, 0, 0.01], 1, "flat"),
        ([-0.2, 0, 0.1, 0.2], 0.3, "rises (uncertain)"),
        ([-0.2, 0, 0.1, 0.4], 0.3, "rises"),
    ],
)
def test_direction(heights, reach, expected):
    assert shapes.direction(shape(range(4), heights, reach)) == expected


def test_a_jump_from_zero_is_not_drawn_as_an_upright_line():
    chart = drawn(shape([0, 1, 250, 500, 750], [-1, 1, 1, 1, 1]))
    assert chart.plot.x.ticks == [(0, "0"), (25, "1"), (50, "250"), (75, "500"), (100, "750")]


def test_labels_tell_close_knots_apart():
    assert [label for _, label in drawn(shape([2011, 2012, 2013, 9999], [0, 1, 2, 3])).plot.x.ticks] == [
        "2011",
        "2012",
        "2013",
        "10k",
    ]


def test_heat_map_keeps_each_cell_with_its_values():
    grid = [[0, 1], [-0.3, 2.5], [0.1, -1]]
    turned = shape_charts.heat_map(
        PairShape(columns=["x", "g"], importance=None, values=[[1, 2, 3], ["a", "b"]], log_odds=grid)
    )
    assert (turned.down, turned.headings) == ("g", ["1", "2", "3"])
    assert [(label, [cell.shade for cell in cells]) for label, cells in turned.rows] == [
        ("a", ["nil", "down2", "up1"]),
        ("b", ["up4", "up5", "down4"]),
    ]


def test_hundreds_of_columns_make_a_page_of_sane_size():
    columns = [f"x{at}" for at in range(300)]
    version = Version(
        model="wide",
        version=1,
        aliases=[],
        parent=None,
        created_at=datetime.now(UTC),
        method="gam",
        threshold=0.5,
        confidence=0.95,
        target=Target(column="y", positive="1", negative="0"),
        features=[Feature(column=column, type="numeric") for column in columns],
        coefficients=[],
        shapes=[shape(range(30), np.sin(range(30)), 0.1, column) for column in columns],
    )
    page = pages.version_report(version)
    assert page.partition("<details>")[0].count("<figure>") == 18
    assert "102 more columns" in page
    assert "Not shown: 180 further columns" in page
    assert len(page) < 500_000
