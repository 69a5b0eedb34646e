"""Users' names as Chromium lays them out."""

import html

import pytest

from tests.views.pages import BROKEN_WORDS, NOT_ISOLATED, PHONE, assert_sound
from tests.views.samples import HTML, TEXT, audit, customers, report, train


def renamed(hours, plan, region, pro, south, outcome, yes):
    table = customers().replace({"pro": pro, "south": south})
    table = table.assign(y=table.y.map({0: "no", 1: yes}))
    return table.rename(columns={"hours": hours, "plan": plan, "region": region, "y": outcome})


def test_right_to_left_names_are_isolated_everywhere(client, name, show):
    table = renamed("שעות שימוש", "خطة", "אזור", "ذهبي 2", "תל אביב", "עזב", "כן")
    table["קבוע"] = 1
    table.loc[:1, "אזור"] = "\u202eאי"
    options = {"target": "עזב", "positive": "כן", "groups": "אזור"}
    train(client, name, table, description="תיאור", tags="צוות:א", **options)
    version = show(report(client, name))
    evaluation = show(audit(client, table.rename(columns={"risk": "ציון"}), HTML, score="ציון", **options))
    index = show(client.get(f"/?after={name[:-1]}&limit=1"))

    assert [page.evaluate(NOT_ISOLATED) for page in (version, evaluation, index)] == [[], [], []]
    assert "קבוע" in version.locator(".finding bdi").all_inner_texts()
    assert version.locator(".forest tbody bdi").all_inner_texts() == ["שעות שימוש", "خطة", "ذهبي 2"]


def test_a_right_to_left_name_keeps_a_text_tables_columns_in_order(client, browser):
    text = audit(client, customers().replace({"south": "תל אביב"}), TEXT, groups="region").text
    line = next(line for line in text.splitlines() if "תל" in line)
    with browser.new_page() as page:
        page.set_content("<pre>" + "  ".join(f"<span>{html.escape(cell)}</span>" for cell in line.split("  ") if cell))
        lefts = [cell.bounding_box()["x"] for cell in page.locator("span").all()]

    assert len(lefts) == 5
    assert lefts == sorted(lefts)


@pytest.mark.parametrize("viewport", [PHONE, {"width": 700, "height": 700}, {"width": 1200, "height": 700}])
def test_names_are_not_broken_in_mid_word(client, name, show, viewport):
    hours = "average_monthly_hours_of_international_roaming_before_discount"
    table = renamed(hours, "subscription_type", "municipality", "Professional", "Massachusetts", "cancellation", "yes")
    train(client, name, table, target="cancellation", groups="municipality,municipality*subscription_type")
    page = show(report(client, name), viewport=viewport)

    assert page.evaluate(BROKEN_WORDS) == []
    assert_sound(page)


@pytest.mark.parametrize("viewport", [PHONE, {"width": 700, "height": 700}])
def test_an_endless_word_does_not_widen_the_page(client, name, show, viewport):
    words = [letter * 150 for letter in "abcdefg"]
    train(client, name, renamed(*words), target=words[5], positive=words[6], groups=words[2], tags=f"x:{words[0]}")

    assert_sound(show(report(client, name), viewport=viewport))
    assert_sound(show(client.get(f"/?after={name[:-1]}&limit=1"), viewport=viewport))
