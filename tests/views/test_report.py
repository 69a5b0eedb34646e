import re

import numpy as np
import pytest

from tests.views.samples import HTML, audit, customers, post, report, train

PHONE = {"width": 360, "height": 700}


def confusion(page):
    return {cell: shown(page, cell) for cell in ("tp", "fp", "fn", "tn")}


def shown(page, name):
    return float(page.locator(f"#confusion [data-text={name}]").inner_text().replace(",", ""))


def percents(mark, *names):
    return [float(mark.get_attribute(name).rstrip("%")) / 100 for name in names]


def slide(page, share):
    slider = page.get_by_role("slider")
    slider.fill(str(round(share * int(slider.get_attribute("max")))))


def charts(page):
    return [chart.get_attribute("aria-label") for chart in page.locator("svg[role=img]").all()]


def assert_sound(page):
    text = page.locator("main").inner_text()
    assert not re.search(r"\b(None|nan|NaN|inf|undefined)\b", text)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def assert_groups_match(page, evaluation):
    levels = evaluation["groups"][0]["levels"]
    for row, level in zip(page.locator(".rates tbody tr").all(), levels, strict=True):
        assert row.locator("th").inner_text().startswith(level["level"])
        rates = [("false_positive_rate", "fp", "tn"), ("false_negative_rate", "fn", "tp")]
        for cell, (rate, wrong, right) in zip(row.locator("td").all(), rates, strict=True):
            counts, estimate = level["confusion"], level["metrics"][rate]
            drawn = percents(cell.locator(".dot"), "cx") + percents(cell.locator(".whisker"), "x1", "x2")
            assert cell.locator("small").inner_text() == f"{counts[wrong]} of {counts[wrong] + counts[right]}"
            assert f"{estimate['value']:.1%}" in cell.inner_text()
            # Positions are rounded to a hundredth of a percent.
            assert drawn == pytest.approx([estimate["value"], estimate["low"], estimate["high"]], abs=1e-4)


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
    assert len(charts(page)) == 5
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
    assert [page.locator(tag).count() for tag in ("img", "u", "h1", "script")] == [0, 0, 1, 2]
    assert_sound(page)


def test_the_report_holds_no_row(client):
    table = customers().assign(customer_id=[f"person-{at}" for at in range(600)])
    table.loc[0, "region"] = "island"
    page = audit(client, table, HTML, groups="region").text

    assert "person-" not in page
    assert [score for score in table.risk if f"{score:.12f}"[:-1] in page] == []
    assert page.count("data-rate=") == 2 * 2  # A third moving level would give the island away by subtraction.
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


def test_levels_that_the_slider_cannot_move_are_listed_apart(client, show):
    table = customers().assign(shop=[f"shop {at % 30}" for at in range(600)])
    page = show(audit(client, table, HTML, groups="shop"), viewport=PHONE)
    slide(page, 0.3)

    assert [page.locator(f"{kind} tbody tr").count() for kind in (".rates", ".fixed")] == [24, 6]
    assert_sound(page)


@pytest.mark.parametrize(
    ("scale", "shift", "threshold"), [(0, 0.3, 0.5), (0, 7, 7), (1e300, 0, 1e299), (1e-9, 0, 0.5), (-50, 0, 400)]
)
def test_scores_of_any_size_are_drawn_inside_their_chart(client, show, scale, shift, threshold):
    table = customers(60)
    page = show(audit(client, table.assign(risk=table.risk * scale + shift), HTML, threshold=threshold))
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
