"""The report and the text of a mixed model."""

import math

import pandas as pd
import pytest

from tests.views.pages import NARROWEST, NOT_ISOLATED, assert_sound
from tests.views.samples import HTML, TEXT, imported, post, report, train, visits
from tests.views.terminal import cells

MIXED = {"method": "mixed", "cluster": "patient", "features": "hours,plan"}
OF_NEW_CLUSTERS = "Validation is of new clusters"


def one_line(text):
    return " ".join(text.split())


def test_the_spread_of_the_clusters_is_shown_three_ways(client, name, show):
    text = train(client, name, visits(), TEXT, **MIXED).text
    spread = client.get(f"/models/{name}/versions/1").json()["random_intercept"]
    page = show(report(client, name), viewport=NARROWEST, color_scheme="dark")
    deviation, interval = spread["std_deviation"], f"{spread['low']:.3f} to {spread['high']:.3f}"
    # As Merlo and others (2006) give them.
    icc, median_ratio = deviation**2 / (deviation**2 + 3.289868), math.exp(0.953873 * deviation)
    expected = [f"{deviation:.3f}", f"{icc:.1%}", f"{median_ratio:.3f}"]

    assert page.locator("#clusters .tiles b").all_inner_texts() == expected
    assert page.locator("#clusters .tiles span").first.inner_text() == interval
    assert [cells(text, first)[1] for first in ("Standard deviation", "Intraclass", "Median odds")] == expected
    assert cells(text, "Standard deviation")[2] == interval
    for shown in (page.locator("main").inner_text(), one_line(text)):
        assert "60 clusters of patient" in shown
        assert "The odds ratios hold within a cluster" in shown
        assert OF_NEW_CLUSTERS in shown
    assert_sound(page)


@pytest.mark.parametrize(
    ("options", "said"),
    [({"validation": "none"}, "as if its patient were new"), ({"test_from": "2024-01-08"}, "its own patient")],
)
def test_only_held_out_clusters_are_called_a_validation_of_new_ones(client, name, options, said):
    table = visits().assign(day=list(pd.date_range("2024-01-01", periods=10)) * 60)
    dated = {"time_column": "day"} if "test_from" in options else {}
    text = one_line(train(client, name, table, TEXT, **MIXED, **options, **dated).text)

    for shown in (text, report(client, name).text):
        assert said in shown
        assert OF_NEW_CLUSTERS not in shown


def test_no_view_lists_a_cluster(client, name):
    later = visits(n=800, seed=1)
    views = [train(client, name, visits(), TEXT, groups="region", **MIXED).text, report(client, name).text]
    views += [post(client, "/evaluate", later, accepted, model=name).text for accepted in (HTML, TEXT)]
    views += [imported(client, name, clusters=True), report(client, name).text]

    assert all("patient" in view for view in views)
    assert not any("person-" in view for view in views)


def test_an_imported_version_has_a_spread_without_an_interval(client, name, show):
    column = "<u>מטופל</u>"
    table = visits().rename(columns={"patient": column})
    spread = train(client, name, table, **MIXED | {"cluster": column}).json()["random_intercept"]
    trained = show(report(client, name), viewport=NARROWEST)
    text = imported(client, name)
    page = show(report(client, name), viewport=NARROWEST)

    assert cells(text, "Standard deviation") == ["Standard deviation", f"{spread['std_deviation']:.3f}"]
    assert OF_NEW_CLUSTERS not in page.locator("main").inner_text()
    for shown in (trained, page):
        assert column in shown.locator("#clusters").inner_text()
        assert shown.evaluate(NOT_ISOLATED) == []
        assert_sound(shown)


def test_clusters_that_do_not_differ_leave_the_ratios_as_they_are(client, name):
    rows = visits().head(40)
    alike = pd.concat(rows.assign(patient=f"person-{at}", hours=rows.hours + at / 99) for at in range(15))
    text = train(client, name, alike, TEXT, **MIXED).text

    assert [cells(text, first)[1] for first in ("Standard deviation", "Median odds")] == ["0.000", "1.000"]
    assert "nearer to 1" not in one_line(text)


def test_a_comparison_says_that_the_variance_is_a_term(client, name):
    train(client, name, visits(), features="hours,plan")
    train(client, name, visits(), **MIXED)
    text = client.get("/compare", params={"models": f"{name}@1,{name}@2"}, headers=TEXT).text

    assert [cells(text, f"{name}@{number}")[1:3] for number in (1, 2)] == [["mle", "3"], ["mixed", "4"]]
    assert "count the variance of its clusters" in text
    assert "mean" not in text
