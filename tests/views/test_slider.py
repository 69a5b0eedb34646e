"""Typing a threshold, rows held still, net benefit and scores whose low end means positive."""

import numpy as np
import pytest

from tests.views.pages import PHONE, assert_groups_match, assert_sound, confusion, percents, shown, slide
from tests.views.samples import HTML, audit, customers


def enter(page, threshold):
    box = page.get_by_role("spinbutton", name="Threshold")
    box.fill(str(threshold))
    box.press("Enter")
    return box


@pytest.mark.parametrize(("typed", "stop"), [(0.37, 0.37), (0.80123, 0.8), (-4, 0), ("", 0.5)])
def test_a_typed_threshold_gives_way_to_one_whose_counts_are_true(client, show, typed, stop):
    table = customers()
    page = show(audit(client, table, HTML, groups="region"))
    box = enter(page, typed)
    expected = audit(client, table, groups="region", threshold=stop).json()

    assert float(box.input_value()) == shown(page, "threshold") == stop
    assert confusion(page) == expected["confusion"]
    assert_groups_match(page, expected)
    assert page.get_by_role("status").is_visible() == (typed not in (stop, ""))


def test_a_rounded_threshold_is_marked_and_given_in_full(client, show):
    table = customers()
    page = show(audit(client, table, HTML, threshold="youden"))
    box = page.get_by_role("spinbutton")

    assert float(box.input_value()) == audit(client, table, threshold="youden").json()["threshold"]
    assert "≈" in page.locator("#confusion h2").inner_text()
    box.press("ArrowUp")
    assert confusion(page) == audit(client, table, threshold=box.input_value()).json()["confusion"]


def test_net_benefit_follows_the_threshold(client, show):
    table = customers()
    page = show(audit(client, table, HTML))

    for threshold in (0.5, 0.2):
        enter(page, threshold)
        gain = 100 * np.where(table.y, 1, -threshold / (1 - threshold))
        expected = [(gain * (table.risk >= threshold)).mean(), gain.mean(), 0]
        assert list(map(float, page.locator("#benefit td").all_inner_texts())) == pytest.approx(expected, abs=0.006)
        assert percents(page.locator("[data-point=benefit]"), "cx") == pytest.approx([threshold], abs=0.02)


def test_fifty_states_follow_the_slider_beside_two_blank_cells(client, show):
    table = customers().assign(state=[None, None, *(f"s{at % 50}" for at in range(598))])
    page = show(audit(client, table, HTML, groups="state"), viewport=PHONE)
    slide(page, 0)
    rows = page.locator(".rates tbody tr").all_inner_texts()

    assert len(rows) == 50
    assert all("100.0%" in row for row in rows)
    assert "2 rows are held still" in page.locator("#confusion").inner_text()
    assert "leave out the 2 rows" in page.locator("#scores").inner_text()
    assert_sound(page)


def test_a_level_with_too_few_rows_left_to_move_is_listed_apart(client, show):
    table = customers()
    table.loc[:4, "region"], table.loc[:1, "plan"] = "island", None
    table.loc[5, ["region", "plan"]] = "north", None
    page = show(audit(client, table, HTML, groups="region,plan"), viewport=PHONE)

    assert page.locator(".fixed tbody th").inner_text().startswith("island")
    assert "1 held still" in page.locator(".rates tbody th").first.inner_text()
    assert_sound(page)


def test_a_low_score_is_flagged_at_and_under_the_threshold(client, show):
    table = customers()
    table["risk"] = 11 - np.ceil(table.risk * 10)
    page = show(audit(client, table, HTML, groups="region", direction="lower", threshold=4))

    assert "score is at most 4" in page.locator(".lead").inner_text()
    assert "to the left" in page.locator("#scores").inner_text()
    assert percents(page.locator("#cut"), "x1") == [0.4]
    page.get_by_role("slider").press("ArrowRight")
    assert shown(page, "threshold") == 5
    assert confusion(page)["tp"] == table.y[table.risk <= 5].sum()
    assert_groups_match(page, audit(client, table, groups="region", direction="lower", threshold=5).json())
