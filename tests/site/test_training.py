"""The training page, driven as a person would, and held to what the API gives for the same options."""

import os
import re
import subprocess

import pytest
from playwright.sync_api import expect

from tests.site.forms import CHURN, MARKUP, SAMPLE, choose, field, saved, trained
from tests.site.steps import KEY, assert_fits
from tests.test_manual import PRELUDE

OUTCOME, NAME = "The outcome target", "The model’s name model"


@pytest.fixture
def opened(visit, tmp_path, name):
    """The page, with a table chosen and the model named."""

    def open_with(table=CHURN, file_name="table.csv", target="churned", **settings):
        page = visit("site/train", **settings)
        choose(page, saved(table, tmp_path / file_name))
        page.get_by_label(OUTCOME).select_option(target)
        page.get_by_label(NAME).fill(name)
        return page

    return open_with


def press_train(page):
    page.get_by_role("button", name="Train, and open").click()


def version_shown(page, client):
    page.wait_for_url("**/report")
    return client.get(re.search(r"/models/.*(?=/report)", page.url)[0]).json()


def train(page, client):
    press_train(page)
    return version_shown(page, client)


def run_in_shell(command, folder, **variables):
    shell = ["bash", "-c", PRELUDE + command]
    done = subprocess.run(shell, cwd=folder, env=os.environ | variables, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def fit_of(version):
    evaluation = version["evaluation"] | {"findings": None}  # A second version notes that it inherits its threshold.
    return version["method"], version["target"], version["coefficients"], evaluation


def test_the_sample_leads_to_a_report_by_keyboard_alone(visit, client, name):
    page = visit("site/train", viewport={"width": 320, "height": 600}, color_scheme="dark")

    def tab_to(control):
        for _ in range(40):
            page.keyboard.press("Tab")
            if control.evaluate("control => control === document.activeElement"):
                return
        pytest.fail("Tab does not reach it.")

    tab_to(page.get_by_label("Choose a file"))
    tab_to(page.get_by_role("button", name="Take the sample"))
    page.keyboard.press("Enter")
    expect(page.locator("#size")).to_have_text("Read 1,200 rows of 7 columns.")
    expect(field(page, "customer_id")).to_contain_text("Set aside as an identifier")
    expect(field(page, "plan")).to_contain_text("3 categories: basic, plus, pro")
    expect(field(page, "support_tickets")).to_contain_text("Numbers from 0 to 5")
    assert_fits(page)
    tab_to(page.get_by_label(NAME))
    page.keyboard.type(name)
    page.keyboard.press("Enter")

    version = version_shown(page, client)
    same = client.post(f"/train?model={name}&target=churned&groups=region", content=SAMPLE.read_bytes()).json()
    assert (version["model"], version["aliases"], fit_of(version)) == (name, ["production"], fit_of(same))


def test_a_workbook_is_trained_with_the_roles_chosen(opened, client, name):
    page = opened(CHURN.replace({"churned": {"yes": "left", "no": "stayed"}}), "Q1 customers.xlsx")
    assert page.locator("[name=positive]:checked").count() == 0
    page.get_by_role("radio", name="left").check()
    page.get_by_label("region").select_option("Group")
    page.get_by_label("months_subscribed").select_option("Leave out")
    page.get_by_label("support_tickets").select_option("Input, as categories")
    expect(field(page, "support_tickets")).to_contain_text("categories: 0, 1, 2")

    version = train(page, client)

    options = {"groups": "region", "exclude": "months_subscribed", "categorical": "support_tickets"}
    same = trained(client, name, target="churned", **options)
    assert (version["target"]["positive"], version["evaluation"]["groups"][0]["column"]) == ("left", "region")
    assert [row["estimate"] for row in version["coefficients"]] == pytest.approx(
        [row["estimate"] for row in same["coefficients"]]
    )


KINDS = {
    "Curves": ("churned", {}, {"method": "gam"}),
    "A scorecard": ("churned", {}, {"method": "scorecard"}),
    "Unordered outcomes": ("plan", {}, {"method": "multinomial"}),
    "Ordered outcomes": (
        "plan",
        {"Lowest": "pro", "Place 2": "basic", "Highest": "plus"},
        {"method": "ordinal", "order": "pro,basic,plus"},
    ),
    "Clusters": ("churned", {"Rows that belong together cluster": "region"}, {"method": "mixed", "cluster": "region"}),
}


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_model_is_the_apis(opened, client, name, kind):
    target, selections, options = KINDS[kind]
    page = opened(target=target)
    page.get_by_role("radio", name=re.compile(f"^{kind}")).check()
    for label, value in selections.items():
        expect(page.get_by_label(label, exact=True)).to_have_value("")
        page.get_by_label(label, exact=True).select_option(value)

    assert fit_of(train(page, client)) == fit_of(trained(client, name, target=target, **options))


def test_numbers_are_ranked_by_size(opened):
    page = opened(CHURN.assign(grade=[2, -1, 0.5, 10] * 100), target="grade")
    page.get_by_role("radio", name=re.compile("^Ordered")).check()

    assert re.findall(r"order=(\S+)", page.inner_text("#curl")) == ["-1", "0.5", "2", "10"]


def test_a_finding_goes_once_a_choice_settles_it(opened):
    page = opened(CHURN.assign(customer_id=[f"C{at // 2}" for at in range(400)]))
    expect(page.locator("#findings")).to_contain_text("an identifier, but one that repeats")

    page.get_by_label("Rows that belong together").select_option("customer_id")

    expect(page.locator("#findings")).to_be_empty()


def test_a_number_is_cut_and_only_the_last_outcomes_choices_are_sent(opened, client):
    page = opened(target="plan")
    page.get_by_role("checkbox", name="pro").check()
    page.get_by_label(OUTCOME).select_option("monthly_hours")
    page.get_by_label("any number above").fill("20")

    target = train(page, client)["target"]

    assert (target["column"], target["positive_above"]) == ("monthly_hours", 20)


def test_the_curl_command_trains_the_same_model_whatever_the_names(opened, client, tmp_path):
    target, group, left_out = f'it\'s "$HOME" `id` {MARKUP}', "@re\x03\x1b\u202egion;type=x", "hours, monthly"
    table = CHURN.replace({"plan": {"pro": "<pro>, at last!", "plus": "plus\\"}})
    page = opened(
        table.rename(columns={"plan": target, "region": group, "monthly_hours": left_out}),
        '-my "odd" file; it\'s $1, really.csv',
        target,
    )
    page.get_by_role("checkbox", name="<pro>, at last!").check()
    page.get_by_label("gion;type=x").select_option("Group")
    page.get_by_label(left_out).select_option("Leave out")
    command = page.inner_text("#curl")
    assert page.locator("img").count() == 0
    assert command.replace("\n", "").isprintable()
    version = train(page, client)

    run_in_shell(command, tmp_path)

    assert fit_of(client.get(f"/models/{version['model']}/versions/2").json()) == fit_of(version)
    assert (version["target"]["column"], version["target"]["negative_values"]) == (target, ["basic", "plus\\"])
    assert version["target"]["positive"] == "<pro>, at last!"
    assert [own["column"] for own in version["features"]] == ["months_subscribed", "support_tickets", "churned"]


def test_bad_cells_are_named_beside_their_column_and_can_be_mended_in_place(opened, client):
    table = CHURN.astype({"monthly_hours": object})
    table.loc[[7, 30], "monthly_hours"] = "unsure"
    page = opened(table)
    page.get_by_label("region").select_option("Group")
    expect(field(page, "monthly_hours")).to_contain_text("This cannot be an input as it is.")

    press_train(page)
    expect(field(page, "monthly_hours").get_by_role("alert")).to_contain_text("Rows 7, 30 of monthly_hours: 'unsure'")
    expect(page.get_by_label("monthly_hours", exact=True)).to_be_focused()
    page.get_by_label("Codes for").fill("unsure")
    page.keyboard.press("Enter")
    expect(field(page, "monthly_hours")).to_contain_text("2 blank")

    version = train(page, client)
    assert (version["version"], version["evaluation"]["groups"][0]["column"]) == (1, "region")


def test_a_code_typed_just_before_training_is_no_outcome(opened, client):
    page = opened(CHURN.assign(churned=[*CHURN.churned[:-20], *["open"] * 20]))
    page.get_by_role("checkbox", name=re.compile("^yes ")).check()
    page.get_by_text("If it is read wrongly").click()
    page.get_by_label("Codes for").fill("open")

    version = train(page, client)

    assert (version["target"]["negative_values"], version["evaluation"]["n"]) == (["no"], 380)


def test_problems_are_shown_beside_their_options(opened):
    page = opened(target="plan")
    press_train(page)
    expect(page.locator("#positive").get_by_role("alert")).to_contain_text("Say which counts")

    page.get_by_role("radio", name=re.compile("^Ordered")).check()
    for rank in page.locator("[name=order]").all():
        rank.select_option("pro")
    press_train(page)
    expect(page.locator("#order").get_by_role("alert")).to_contain_text("each outcome once")
    expect(page.get_by_role("alert")).to_have_count(1)
    expect(page.locator("#chosen")).to_have_text("table.csv")


@pytest.mark.parametrize(("kind", "target"), [("Unordered", "plan"), ("Clusters", "churned")])
def test_separation_is_shown_beside_its_column_with_remedies_that_the_form_offers(opened, kind, target):
    page = opened(CHURN.assign(discount=(CHURN[target] == CHURN[target][0]) * 1), target=target)
    page.get_by_role("radio", name=re.compile(f"^{kind}")).check()
    page.get_by_label("Rows that belong together").select_option("region")
    press_train(page)

    alert = field(page, "discount").get_by_role("alert")
    expect(alert).to_contain_text("has no estimate. Leave out such a column")
    assert not re.search("features|method", alert.inner_text())


def test_a_file_that_cannot_be_used_costs_no_choices(opened, client, name, tmp_path):
    page = opened()
    page.get_by_label("plan", exact=True).select_option("Leave out")
    (tmp_path / "table.csv").unlink()
    press_train(page)
    expect(page.locator(".drop").get_by_role("alert")).to_contain_text("Choose it again")

    choose(page, saved(CHURN.head(0), tmp_path / "empty.csv"))
    expect(page.locator(".drop").get_by_role("alert")).to_contain_text("no rows")
    expect(page.get_by_label(OUTCOME)).to_be_hidden()

    dropped = page.evaluate_handle(
        "text => { const own = new DataTransfer(); own.items.add(new File([text], 'other.csv')); return own; }",
        CHURN.to_csv(index=False),
    )
    page.dispatch_event("h1", "drop", {"dataTransfer": dropped})
    version = train(page, client)
    assert version["model"] == name
    assert "plan" not in [own["column"] for own in version["features"]]


def test_an_existing_name_says_what_becomes_of_production_and_back_is_up_to_date(opened, client, name):
    page = opened()
    expect(page.locator("#production")).to_contain_text("a new model")
    train(page, client)

    page.go_back(wait_until="commit")
    expect(page.locator("#production")).to_contain_text("already has 1 version, and this adds one. Production stays at")
    expect(page.get_by_label(OUTCOME)).to_have_value("churned")
    assert train(page, client)["aliases"] == []

    page.go_back(wait_until="commit")
    expect(page.locator("#production")).to_contain_text("already has 2 versions")
    page.get_by_role("radio", name=re.compile("^no ")).check()
    page.get_by_label("into production").check()
    expect(page.locator("#production")).to_contain_text("It will replace version 1 in production")
    press_train(page)
    expect(page.locator("#promotion").get_by_role("alert")).to_contain_text("Nothing was changed")
    assert client.get(f"/models/{name}").json()["aliases"] == {"production": 1}
    page.get_by_label("Even though").check()
    assert train(page, client)["aliases"] == ["production"]


def test_consent_to_a_promotion_does_not_follow_the_name(opened, client, name):
    trained(client, name, target="churned")
    page = opened()
    page.get_by_label("into production").check()
    expect(page.locator("#curl")).to_contain_text("promote=true")

    page.get_by_label(NAME).fill(f"{name}-2")

    expect(page.locator("#curl")).not_to_contain_text("promote")


def test_progress_is_shown_and_outlives_an_outage_and_a_reload(opened, client, name):
    page = opened()
    page.route("**/jobs/*", lambda route: route.fulfill(json={"state": "running", "stage": "validating"}))
    press_train(page)
    expect(page.locator("#stages [aria-current]")).to_have_text("Validating")
    page.route("**/jobs/*", lambda route: route.abort())
    expect(page.locator("#stage")).to_contain_text("Still trying")

    page.reload()
    page.unroute("**/jobs/*")

    assert version_shown(page, client)["model"] == name
    assert client.get(f"/models/{name}").json()["version_count"] == 1


def test_with_keys_the_page_trains_and_its_command_takes_the_key_from_the_shell(visit, keyed, keyed_site, name):
    page = visit("site/train", root=keyed_site)
    page.get_by_label("Admin key").fill(KEY)
    page.keyboard.press("Enter")
    page.wait_for_url(f"{keyed_site}site/train")
    page.get_by_role("button", name="Take the sample").click()
    page.get_by_label(NAME).fill(name)
    command = page.inner_text("#curl")
    version = train(page, keyed.client)

    printed = run_in_shell(command, SAMPLE.parent, KEY=KEY)

    assert KEY not in command
    assert (version["version"], printed.partition(" ")[0]) == (1, f"{name}@2")
