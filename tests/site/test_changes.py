"""Promoting, rolling back and keeping a threshold."""

import re

from playwright.sync_api import expect

from tests.site.steps import follow, press, production, publish
from tests.views.pages import confusion, slide
from tests.views.samples import customers, train


def promote(client, name, version):
    assert client.put(f"/models/{name}/aliases/production", json={"version": version}).is_success


def tab_to(page, words):
    for _ in range(60):
        page.keyboard.press("Tab")
        if page.evaluate("(document.activeElement.labels?.[0] ?? document.activeElement).innerText") == words:
            return
    raise AssertionError(f"The keyboard does not reach {words}.")


def test_a_version_is_promoted_and_rolled_back_by_keyboard(client, name, visit):
    publish(client, name)
    publish(client, name)
    page = visit(f"site/models/{name}")

    def confirm(link, heading, reason):
        tab_to(page, link)
        page.keyboard.press("Enter")
        expect(page.locator("h1")).to_have_text(heading)
        page.wait_for_load_state()
        before = production(client, name)
        tab_to(page, "Reason")
        page.keyboard.type(reason)
        page.keyboard.press("Enter")
        expect(page.locator("h1")).to_have_text(name)
        return before, production(client, name)

    assert confirm("Promote…", "Promote version 2?", "<i>better</i>") == (1, 2)
    assert confirm("Roll back to version 1…", "Roll back to version 1?", "") == (2, 1)
    expect(page.locator(".history li div")).to_have_text(
        [
            "production was rolled back from version 2 to version 1.",
            "production moved from version 1 to version 2 (since undone). <i>better</i>",
            "production was set to version 1.",
        ]
    )
    assert page.get_by_role("link", name="Roll back").count() == 0


def test_a_change_is_refused_if_production_moved_since_its_page_was_shown(client, name, visit):
    for _ in range(3):
        publish(client, name, promote=False)
    first = visit(f"site/models/{name}/versions/3/promote")
    promote(client, name, 1)
    second = visit(f"site/models/{name}/versions/3/promote")
    promote(client, name, 2)
    third = visit(f"site/models/{name}/rollback")
    promote(client, name, 1)

    for page in (first, second, third):
        promote(client, name, 1 if page is third else 2)
        before = production(client, name)
        page.get_by_label("Reason").fill("Mine")
        page.locator("button.primary").click()
        expect(page.get_by_role("alert")).to_contain_text(f"points at version {before}")
        expect(page.get_by_label("Reason")).to_have_value("Mine")
        assert production(client, name) == before
    follow(third, "See how things stand now.")
    expect(third.locator("h1")).to_have_text("Roll back to version 2?")


def test_a_rollback_goes_only_to_the_version_that_its_page_named(client, name, visit):
    for _ in range(3):
        publish(client, name)
    promote(client, name, 3)
    page = visit(f"site/models/{name}/rollback")
    promote(client, name, 2)
    promote(client, name, 3)
    press(page, "Roll back to version 1")

    expect(page.get_by_role("alert")).to_contain_text("would return to version 2, not to 1")
    assert production(client, name) == 3


def test_no_rollback_is_offered_to_a_deleted_version(client, name, visit):
    publish(client, name)
    publish(client, name, promote=True)
    assert client.delete(f"/models/{name}/versions/1?force=true").is_success
    page = visit(f"site/models/{name}/rollback")

    expect(page.locator(".lead")).to_contain_text("Version 1, to which production would return, is deleted")
    assert page.locator("main button").count() == 0


def test_a_version_of_another_outcome_is_promoted_only_with_consent(client, name, visit):
    train(client, name, customers())
    train(client, name, customers(), positive=0)
    page = visit(f"site/models/{name}/versions/2/promote")
    expect(page.locator(".claim")).to_have_text(["Predicts that y is 1.", "Predicts that y is 0."])
    assert page.locator("main form").evaluate("form => form.checkValidity()") is False

    page.get_by_label("a different outcome").check()
    press(page, "Promote version 2")
    expect(page.locator("#aliases")).to_have_text("production is version 2.")


def test_a_threshold_from_the_slider_is_kept_with_the_counts_that_it_showed(client, name, visit):
    train(client, name, customers())
    page = visit(f"models/{name}/versions/production/report")
    slide(page, 0.3)
    chosen, counts = float(page.locator("#typed").input_value()), confusion(page)
    press(page, "Keep this threshold…")
    page.wait_for_url(re.compile("/threshold"))
    press(page, "Keep as a new version")

    expect(page.locator("article:target h3")).to_have_text("Version 2")
    kept = client.get(f"/models/{name}/versions/2").json()
    assert kept["threshold"] == chosen != 0.5
    assert {cell: kept["evaluation"]["confusion"][cell] for cell in counts} == counts
    assert production(client, name) == 1


def test_a_refused_threshold_can_be_mended_and_a_lost_answer_makes_no_second_version(client, name, visit):
    train(client, name, customers())
    page = visit(f"site/models/{name}/versions/1/threshold?threshold=7")
    press(page, "Keep as a new version")
    expect(page.locator(".field [role=alert]")).to_contain_text("threshold")

    page.route("**/versions/1/threshold", lambda route: (route.fetch(), route.abort()), times=1)
    page.get_by_label("New threshold").fill("recall:0.9")
    press(page, "Keep as a new version")
    expect(page.get_by_role("alert")).to_contain_text("could not be reached")
    press(page, "Keep as a new version")
    expect(page.locator("#versions h2")).to_have_text("2 versions")
