import pytest
from playwright.sync_api import expect

from tests.site.steps import NARROW, assert_fits, follow, press
from tests.views.samples import customers, graded, post, train, visits


def with_ids(table):
    return table.assign(customer=[f"<c{at}>" for at in range(len(table))])


def test_the_log_is_turned_on_searched_downloaded_and_turned_off(client, name, visit):
    table = with_ids(customers(60).replace({"y": {0: "no", 1: "yes"}}))
    train(client, name, table, features="hours,plan")
    page = visit(f"site/models/{name}")
    follow(page, "Log")
    page.wait_for_url("**/log")
    page.get_by_label("Days until").fill("400")
    press(page, "Turn the log on")
    expect(page.locator(".field:has([name=retain_days]) [role=alert]")).to_contain_text("must be more")
    page.get_by_label("Days until").fill("0")
    press(page, "Turn the log on")
    expect(page.locator("#none")).to_contain_text("Nothing has been scored")

    post(client, "/predict", table, model=name, id_column="customer")
    post(client, f"/models/{name}/outcomes", table[["customer", "y"]][:10], id_column="customer")
    page.reload()
    expect(page.locator("tbody tr")).to_have_count(50)
    follow(page, "Older decisions")
    expect(page.locator("tbody tr")).to_have_count(10)

    riskiest = table[:10].hours.idxmax()
    wanted = {"id": table.customer[riskiest], "reasons": 3}
    (logged,) = client.get(f"/models/{name}/predictions", params=wanted).json()["predictions"]
    page.get_by_label("Id", exact=True).fill(wanted["id"])
    page.get_by_label("Show what raised").check()
    press(page, "Find")
    expect(page.locator("tbody th .name")).to_have_text([wanted["id"]])
    decision, outcome, inputs = page.locator("tbody td").all_inner_texts()
    assert decision.splitlines()[:2] == [logged["label_name"], f"Chance of yes: {logged['probability']:.1%}"]
    assert f"Raised by {logged['reasons'][0]['column']}" in decision
    assert outcome == table.y[riskiest]
    assert f"hours: {table.hours[riskiest]}" in inputs

    with page.expect_download() as download:
        press(page, "Download all that match, as CSV")
    exported = client.get(f"/models/{name}/predictions", params=wanted, headers={"Accept": "text/csv"})
    assert download.value.path().read_bytes() == exported.content

    page.get_by_text("Turn the log off…").click()
    page.get_by_label("Erase every").check()
    press(page, "Turn off and erase")
    expect(page.locator("h1")).to_have_text("The log is off")
    assert client.get(f"/models/{name}/log").status_code == 404


def test_keeping_fewer_days_needs_consent(client, name, visit):
    train(client, name, customers())
    client.put(f"/models/{name}/log", json={})
    page = visit(f"site/models/{name}/log")
    page.get_by_label("Days to keep").fill("40")
    assert page.locator("#settings > form").evaluate("form => form.checkValidity()") is False

    page.get_by_label("Erase the decisions").check()
    press(page, "Save the settings")
    expect(page.get_by_label("Days to keep")).to_have_attribute("value", "40")
    assert client.get(f"/models/{name}/log").json()["retain_days"] == 40


def test_an_old_page_does_not_shorten_what_is_kept(client, name, visit):
    train(client, name, customers())
    client.put(f"/models/{name}/log", json={})
    page = visit(f"site/models/{name}/log")
    client.put(f"/models/{name}/log", json={"retain_days": 900})
    page.get_by_label("Days until").fill("30")
    press(page, "Save the settings")

    expect(page.get_by_label("Days until")).to_have_attribute("value", "30")
    assert client.get(f"/models/{name}/log").json()["retain_days"] == 900


@pytest.mark.parametrize(("field", "value"), [("version", "9"), ("version", "x"), ("since", "yesterday")])
def test_a_refused_search_is_shown_beside_its_field(client, name, visit, field, value):
    train(client, name, customers())
    client.put(f"/models/{name}/log", json={})
    page = visit(f"site/models/{name}/log?{field}={value}&id=kept")

    expect(page.locator(f".field:has([name={field}]) [role=alert]")).to_be_visible()
    expect(page.locator(f"[name={field}]")).to_have_value(value)
    expect(page.locator("[name=id]")).to_have_value("kept")


def test_decisions_among_several_outcomes_are_listed(client, name, visit):
    table = with_ids(graded())
    train(client, name, table, method="multinomial", features="hours,plan")
    client.put(f"/models/{name}/log", json={})
    (whole,) = post(client, "/predict", table[:1], model=name, id_column="customer").json()["predictions"]
    (asked,) = post(client, "/predict", table[1:2], model=name, positive="severe").json()["predictions"]
    post(client, f"/models/{name}/outcomes", table[["customer", "y"]][:1], id_column="customer")
    page = visit(f"site/models/{name}/log?reasons=3", viewport=NARROW)

    newer, older = (row.locator("td").all_inner_texts() for row in page.locator("tbody tr").all())
    assert f"severe: {asked['probability']:.1%}" in newer[0]
    assert older[0].splitlines()[1:4] == [f"{key}: {value:.1%}" for key, value in whole["probabilities"].items()]
    assert (newer[1], older[1]) == ("unknown", table.y[0])
    assert_fits(page)


def test_a_mixed_models_decision_shows_its_cluster(client, name, visit):
    train(client, name, visits(), method="mixed", cluster="patient")
    client.put(f"/models/{name}/log", json={})
    post(client, "/predict", with_ids(visits())[:1], model=name, id_column="customer")

    expect(visit(f"site/models/{name}/log?id=<c0>").locator("tbody details")).to_contain_text("patient: person-0")
