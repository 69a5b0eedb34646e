import hashlib
import re

import numpy as np
import pytest

from app.findings import info, warning
from app.views import prose
from tests.views.pages import PHONE, assert_groups_match, assert_sound, charts, confusion, percents, shown, slide
from tests.views.samples import HTML, TEXT, audit, customers, post, report, separated, train


def test_the_slider_shows_what_evaluate_gives_at_that_threshold(client, name, show):
    train(client, name, customers(), groups="region")
    later = customers(seed=1)
    page = show(post(client, "/evaluate", later, HTML, model=name))
    at_first, seen = confusion(page), set()

    for share in (0, 0.2, 0.8, 1):
        slide(page, share)
        expected = post(client, "/evaluate", later, model=name, threshold=shown(page, "threshold")).json()
        rates = [expected["metrics"][rate]["value"] for rate in ("false_positive_rate", "false_negative_rate")]
        assert confusion(page) == expected["confusion"]
        assert_groups_match(page, expected)
        assert percents(page.locator("[data-point=roc]"), "cx", "cy") == pytest.approx(rates, abs=1e-4)
        seen.add(expected["confusion"]["tp"])

    assert len(seen) == 4
    page.get_by_role("button", name="Reset").click()
    assert confusion(page) == at_first


def test_a_versions_slider_shows_what_that_threshold_would_store(client, name, show):
    train(client, name, customers(), groups="region")
    page = show(report(client, name))
    page.get_by_role("slider").press("PageDown")
    threshold = shown(page, "threshold")
    stored = client.post(f"/models/{name}/versions/1/threshold", json={"threshold": threshold}).json()

    assert threshold < 0.5
    assert confusion(page) == stored["evaluation"]["confusion"]
    assert_groups_match(page, stored["evaluation"])


def test_the_page_is_complete_without_javascript(client, name, show):
    version = train(client, name, customers(), groups="region", threshold="cost:3").json()
    page = show(report(client, name), java_script_enabled=False)

    assert confusion(page) == version["evaluation"]["confusion"]
    assert_groups_match(page, version["evaluation"])
    assert page.locator(".forest tbody th").all_inner_texts() == ["hours", "plan[pro]"]
    assert len(charts(page)) == 6
    assert page.locator(".levels tbody th").all_inner_texts() == ["basic", "pro"]
    assert not page.locator("#control").is_visible()


def test_the_forest_plot_places_ratios_on_its_labelled_scale(client, name, show):
    rows = train(client, name, customers(), features="hours,plan").json()["coefficients"][1:]
    page = show(report(client, name))
    end = np.log(float(page.locator(".forest .ruler text").last.text_content()))

    for whisker, row in zip(page.locator(".forest .whisker").all(), rows, strict=True):
        drawn = [(2 * at - 1) * end for at in percents(whisker, "x1", "x2")]
        assert drawn == pytest.approx([row["low"], row["high"]], abs=1e-3)


def test_markup_in_names_stays_text(client, name, show):
    column, level = '<img src=x onerror="alert(1)">$x^2$', "</script><script>alert(2)</script>{{7*7}}"
    group, description = "<u>$a$ &amp; b</u>", "</style><h1>$\\frac{1}{2}$</h1>"
    table = customers().replace({"pro": level, "south": level}).rename(columns={"hours": column, "region": group})
    train(client, name, table, groups=group, description=description)
    page = show(report(client, name), viewport=PHONE)
    slide(page, 0.3)

    assert page.locator(".description").inner_text() == description
    assert page.locator(".forest tbody th").first.inner_text() == column
    assert page.locator(".group h2").inner_text() == f"Errors by {group}"
    assert level in page.locator(".rates").inner_text()
    assert [page.locator(tag).count() for tag in ("img", "u", "h1", "script")] == [0, 0, 1, 3]
    assert_sound(page)


def test_the_report_holds_no_row(client):
    table = customers().assign(customer_id=[f"person-{at}" for at in range(600)])
    table.loc[0, "region"] = "island"
    page = audit(client, table, HTML, groups="region").text

    assert "person-" not in page
    assert [score for score in table.risk if f"{score:.12f}"[:-1] in page] == []
    assert page.count("data-rate=") == 3 * 2
    assert "individuals: island" in page


def test_an_imported_equation_has_ratios_and_nothing_to_measure(client, name, show):
    client.post(f"/models/{name}/versions", json={"coefficients": {"Intercept": -4, "hours": 0.9, "huge": 900}})
    page = show(report(client, name), viewport=PHONE)

    assert page.locator(".forest tbody .number").first.inner_text() == "2.460"
    assert page.locator(".forest polygon").count() == 1
    assert page.locator("#confusion").count() == 0
    assert_sound(page)


def test_a_penalised_fit_draws_no_intervals(client, name, show):
    train(client, name, customers(), method="lasso", C=0.02)
    page = show(report(client, name), viewport=PHONE)

    assert page.locator(".forest .whisker:not(.absent)").count() == 0
    assert "removed by the penalty" in page.locator(".forest").inner_text()
    assert_sound(page)


def test_a_threshold_on_deciles_is_drawn_between_two_bars(client, show):
    table = customers()
    page = show(audit(client, table.assign(risk=np.ceil(table.risk * 10)), HTML, threshold=5))

    assert percents(page.locator("#cut"), "x1") == [0.4]
    assert "calibration does not apply" in page.locator("#scores").inner_text()
    assert len(charts(page)) == 3


def test_labels_have_no_slider_and_no_curves(client, show):
    table = customers()
    table["risk"] = (table.risk > 0.4) * 1
    page = show(audit(client, table, HTML, groups="region"))

    assert confusion(page) == audit(client, table).json()["confusion"]
    assert charts(page) == []
    assert not page.locator("#control").is_visible()


def test_an_undefined_rate_has_no_mark(client, show):
    page = show(audit(client, customers().assign(y=0), HTML, groups="region", positive=1))
    slide(page, 0.3)
    missed = page.locator(".rates tbody tr").first.locator("td").last

    assert missed.locator(".reading span").inner_text() == "–"
    assert not missed.locator(".dot").is_visible()
    assert "ROC curve" not in charts(page)
    assert_sound(page)


def test_weighted_counts_keep_their_fractions(client, show):
    table = customers().assign(w=np.linspace(0.2, 3, 600))
    page = show(audit(client, table, HTML, weights="w", groups="region"), viewport=PHONE)
    slide(page, 0.3)
    expected = audit(client, table, weights="w", threshold=shown(page, "threshold")).json()

    assert confusion(page) == pytest.approx(expected["confusion"], abs=0.05)
    assert "sampling weights" in page.locator("#confusion").inner_text()
    assert_sound(page)


def test_marginal_effects_are_shown_in_percentage_points(client, name, show):
    effects = train(client, name, customers(), formula="y ~ ns(hours, 3) + plan").json()["marginal_effects"]
    page = show(report(client, name))

    assert page.locator(".effects tbody th").all_inner_texts() == ["hours", "plan[pro]"]
    for cell, effect in zip(page.locator(".effects tbody .number").all_inner_texts(), effects, strict=True):
        assert cell == "{:.2f} ({:.2f} to {:.2f})".format(*(100 * x for x in effect["average"].values()))


def test_the_page_says_which_levels_and_features_it_leaves_out(client, name, show):
    table = customers(3000).assign(state=[f"s{at % 50}" for at in range(3000)], shop=np.arange(3000) // 40)
    noise = {f"x{at}": np.random.default_rng(at).normal(0, 1, 3000) for at in range(1, 9)}
    train(client, name, table.assign(**noise), categorical="shop")
    page = show(report(client, name))
    states, shops = (page.locator("#profiles figure", has_text=column) for column in ("state", "shop"))

    assert "9 of 13 features" in page.locator("#profiles").inner_text()
    assert (states.locator("tbody tr").count(), states.locator("figcaption").inner_text()) == (50, "state")
    assert shops.locator("figcaption").inner_text() == "shop: the 60 largest of 75 levels"


def test_each_interval_is_marked_where_two_kinds_are_mixed(client, name, show):
    rows = train(client, name, separated()).json()["coefficients"]
    page = show(report(client, name), viewport=PHONE)
    expected = [row["interval_method"] for row in rows]

    assert set(expected[1:]) == {"wald", "profile"}
    assert [mark.lower() for mark in page.locator(".forest .method").all_inner_texts()] == expected[1:]
    assert [mark.lower() for mark in page.locator("#coefficients .method").all_inner_texts()] == expected
    assert_sound(page)


def test_a_threshold_near_one_is_never_printed_as_one(client, name):
    train(client, name, customers(), threshold=0.99997312345678)
    text = client.get(f"/models/{name}/versions/1", headers=TEXT).text

    for view in (report(client, name).text, client.get(f"/?after={name[:-1]}&limit=1").text, text):
        assert "0.9999731" in view
    assert not re.search(r"threshold (of )?1\b", text)


def test_an_evaluation_has_its_date_fingerprint_and_calibration(client, show):
    table = customers()
    response = audit(client, table, HTML)
    digest = hashlib.sha256(response.request.content).hexdigest()

    for view in (show(response).locator("main").inner_text(), audit(client, table, TEXT).text):
        assert digest in view
        assert re.search(r"\d{4}-\d\d-\d\d \d\d:\d\d UTC", view)
        assert re.search(rf"Mean probability\D+{table.risk.mean():.1%}", view)
        assert f"{table.y.sum() / table.risk.sum():.3f}" in view.partition("Observed / expected")[2][:80]
        assert "slope held at 1" in view


def test_findings_keep_their_order_among_warnings_and_among_notes():
    findings = [info("d", ""), warning("c", ""), info("a", ""), warning("b", "")]

    assert [finding.code for finding in prose.warnings_first(findings)] == ["c", "b", "d", "a"]


@pytest.mark.parametrize(
    ("scale", "shift", "threshold"), [(0, 0.3, 0.5), (0, 7, 7), (1e300, 0, 1e299), (1e-9, 0, 0.5), (-50, 0, 400)]
)
def test_scores_of_any_size_are_drawn_inside_their_chart(client, show, scale, shift, threshold):
    table = customers(60)
    scaled = table.assign(risk=table.risk * scale + shift)
    page = show(audit(client, scaled, HTML, threshold=threshold, direction="lower" if scale < 0 else "higher"))
    points = " ".join(line.get_attribute("points") for line in page.locator(".plot polyline").all())

    assert all(0 <= float(at) <= 100 for at in re.split("[ ,]", points))
    assert confusion(page)["tp"] + confusion(page)["fn"] == table.y.sum()
    assert_sound(page)


def test_print_drops_the_slider_and_names_the_threshold_shown(client, show):
    page = show(audit(client, customers(), HTML))
    slide(page, 0)
    page.emulate_media(media="print")

    assert not page.locator("#control").is_visible()
    assert page.locator("#confusion h2").inner_text() == "Decisions at a threshold of 0"
