"""The scoring page, held to what /predict gives for the same rows."""

import io

import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.site.forms import CHURN, MARKUP, choose, field, saved, trained
from tests.site.steps import PREDICT_KEY, assert_fits

CASE = {"monthly_hours": 12.5, "months_subscribed": 6, "support_tickets": 3, "plan": "basic"}
PARQUET = "application/vnd.apache.parquet"


@pytest.fixture
def opened(visit, client, name):
    def open_with(table=CHURN, **options):
        trained(client, name, table, **{"target": "churned", "exclude": "region"} | options)
        return visit(f"site/models/{name}/versions/production/score", viewport={"width": 320, "height": 600})

    return open_with


def score(page, case):
    for column, value in case.items():
        control = page.locator("#case").get_by_label(column)
        is_choice = control.evaluate("control => control.matches('select')")
        (control.select_option if is_choice else control.fill)(str(value))
    page.get_by_role("button", name="Score this case").press("Enter")


def predicted(client, name, case, **options):
    query = {"model": name, "explain": True, "record": False, **options}
    return client.post("/predict", params=query, json={"rows": [case]}).json()["predictions"][0]


def figures_in(table):
    return [float(text.rstrip("%")) for text in table.locator("td.number").all_inner_texts()]


def assert_shows(page, prediction):
    expect(page.locator("[data-text=probability]")).to_have_text(f"{prediction['probability']:.1%}")
    expect(page.locator("[data-text=decision]")).to_have_text("Flagged" if prediction["label"] else "Not flagged")
    parts = [prediction["baseline"], *(own["log_odds"] for own in prediction["contributions"]), prediction["log_odds"]]
    assert figures_in(page.locator("[data-parts]")) == pytest.approx(parts, abs=0.0051)
    assert_fits(page)


def download(page):
    with page.expect_download() as started:
        page.get_by_role("button", name="Score the file").click()
    return started.value.suggested_filename, started.value.path().read_bytes()


def logged_ids(client, name):
    return [own["id"] for own in client.get(f"/models/{name}/predictions").json()["predictions"]]


@pytest.mark.parametrize("method", ["auto", "gam", "scorecard"])
def test_a_case_is_scored_and_explained(opened, client, name, method):
    page = opened(method=method, threshold=0.3)
    inputs = [own["column"] for own in client.get(f"/models/{name}/versions/1").json()["features"]]
    case = {column: CASE[column] for column in inputs}
    assert {own.input_value() for own in page.locator("#case [data-column]").all()} == {""}

    with page.expect_request("**/predict?*") as sent:
        score(page, case)

    prediction = predicted(client, name, case, reasons=4)
    assert_shows(page, prediction)
    assert sent.value.url.endswith(f"/predict?model={name}%401&record=false&explain=true&reasons=4")
    expect(page.locator("#answer li")).to_contain_text([own["column"] for own in prediction["reasons"]])
    if method == "scorecard":
        expect(page.locator("[data-text=points]")).to_have_text(str(prediction["points"]))
        expect(page.locator("#answer li").first).to_contain_text(
            f"{round(prediction['reasons'][0]['points_lost'], 1):g} points"
        )


@pytest.mark.parametrize("method", ["ordinal", "multinomial"])
def test_each_of_several_outcomes_has_its_probability(opened, client, name, method):
    page = opened(
        CHURN[["monthly_hours", "churned", "region"]].assign(grade=[2, -1, 10, 2] * 100), target="grade", method=method
    )
    case = {"monthly_hours": 12, "churned": "no"}

    score(page, case)

    prediction = predicted(client, name, case)
    expect(page.locator("#probabilities tbody th")).to_have_text(["-1", "2", "10"])
    expect(page.locator("[data-text=label]")).to_have_text(prediction["label_name"])
    shares = [100 * share for share in prediction["probabilities"].values()]
    assert figures_in(page.locator("#probabilities")) == pytest.approx(shares, abs=0.051)
    if method == "ordinal":
        table, parts = page.locator("[data-parts]"), [own["log_odds"] for own in prediction["contributions"]]
    else:
        table = page.locator("table", has_text="10 rather than -1")
        terms = [own["log_odds"] for own in prediction["contributions"] if own["outcome"] == "10"]
        parts = [prediction["baseline"]["10"], *terms, prediction["log_odds"]["10"]]
    assert figures_in(table) == pytest.approx(parts, abs=0.0051)


def test_a_cluster_is_optional_and_none_is_listed(opened, client, name):
    table = CHURN.assign(
        branch=[f"secret-{at // 10}" for at in CHURN.sort_values("churned").index.argsort() + [0, 90] * 200]
    )
    page = opened(table, method="mixed", cluster="branch")
    assert "secret" not in page.content()

    score(page, CASE)
    averaged = predicted(client, name, CASE)
    assert_shows(page, averaged)
    expect(page.locator("[data-parts]")).to_contain_text("branch = (averaged)")

    score(page, {"branch": "secret-1"})
    known = predicted(client, name, CASE | {"branch": "secret-1"})
    assert abs(known["probability"] - averaged["probability"]) > 0.01
    assert_shows(page, known)

    score(page, {"branch": "new"})
    expect(page.locator(".doubt")).to_contain_text("branch has a value that training never saw")


def test_an_imported_equation_is_scored_from_zero(visit, client, name):
    equation = {"Intercept": -4, "hours": 0.9, "log(income)": 0.1, "course[night]": -0.3}
    client.post(f"/models/{name}/versions", json={"coefficients": equation, "reference": {"course": "day"}})
    page = visit(f"site/models/{name}/versions/1/score")

    score(page, {"hours": "many", "income": 0, "course": "night"})
    expect(field(page, "hours").get_by_role("alert")).to_contain_text("'many' is not a finite number")
    expect(field(page, "income").get_by_role("alert")).to_be_visible()
    expect(page.get_by_label("hours")).to_be_focused()

    score(page, {"hours": 5, "income": 1})
    expect(page.locator("[data-text=probability]")).to_have_text("55.0%")  # 1 / (1 + exp(4 - 4.5 + 0.3))
    expect(page.get_by_role("alert")).to_have_count(0)
    expect(page.locator("#answer")).to_contain_text("measured from zero")


def test_blanks_rare_levels_and_markup_in_names(opened, client, name):
    table = CHURN.assign(plan=["rare-one", *CHURN.plan.replace("pro", MARKUP)[1:]])
    table.loc[:30, "monthly_hours"] = None
    names = {"support_tickets": "__proto__", "months_subscribed": f'"{MARKUP}'}
    page = opened(table.rename(columns=names), min_level_count=5)
    case = {"__proto__": 3, f'"{MARKUP}': 70, "plan": MARKUP}

    score(page, case)

    assert_shows(page, predicted(client, name, case | {"monthly_hours": None}))
    expect(page.locator(".doubt")).to_contain_text(f'"{MARKUP} lies outside the range')
    assert page.locator("img").count() == 0
    assert "rare-one" not in page.content()


def test_the_example_is_written_with_the_models_decimal_mark(visit, client, name):
    table = CHURN[["churned"]].assign(dose=CHURN.monthly_hours / 100 + 0.525)
    text = table.round(3).to_csv(index=False, sep=";", decimal=",")
    client.post("/train", params={"model": name, "target": "churned", "decimal": ","}, content=text)
    example = client.get(f"/models/{name}/versions/1/schema").json()["examples"][0]
    page = visit(f"site/models/{name}/versions/1/score")

    page.get_by_role("button", name="example").click()
    score(page, {})

    expect(page.get_by_label("dose")).to_have_value(str(example["dose"]).replace(".", ","))
    assert_shows(page, predicted(client, name, example))


def test_a_score_goes_when_its_inputs_change_and_an_alias_is_read_again_on_back(opened, client, name):
    page = opened()
    score(page, CASE)
    expect(page.locator("#answer")).to_be_visible()
    page.get_by_label("monthly_hours").fill("13")
    expect(page.locator("#answer")).to_be_hidden()

    page.get_by_role("link", name="Report").click()
    page.wait_for_url("**/report")
    trained(client, name, target="churned", promote=True)
    page.go_back(wait_until="commit")

    expect(page.get_by_role("heading", level=1)).to_have_text(f"{name} version 2")


def test_only_real_decisions_are_logged(opened, client, name, tmp_path):
    page = opened()
    client.put(f"/models/{name}/log", json={}).raise_for_status()
    score(page, CASE)
    expect(page.locator("#answer")).to_be_visible()
    choose(page, saved(CHURN.head(3), tmp_path / "new.csv"))
    page.get_by_label("An id column").fill("customer_id")
    download(page)
    assert logged_ids(client, name) == []

    page.get_by_label("real decisions").check()
    download(page)
    download(page)

    assert sorted(logged_ids(client, name)) == list(CHURN.customer_id[:3])


# Playwright's own routes would forward the request without its file.
LOSE_RECORDED_ANSWERS = """() => {
  const send = fetch;
  fetch = async (url, request) => {
    const answer = await send(url, request);
    if (url.searchParams.get("record") === "true") throw new TypeError("Lost");
    return answer;
  };
}"""


def test_a_lost_answer_does_not_count_decisions_twice(opened, client, name, tmp_path):
    page = opened()
    client.put(f"/models/{name}/log", json={}).raise_for_status()
    choose(page, saved(CHURN.head(3), tmp_path / "new.csv"))
    page.get_by_label("real decisions").check()
    page.evaluate(LOSE_RECORDED_ANSWERS)
    page.get_by_role("button", name="Score the file").click()
    expect(page.get_by_role("alert")).to_contain_text("may have been counted")
    download(page)

    assert len(logged_ids(client, name)) == 3


@pytest.mark.parametrize(("label", "media_type"), [("Parquet", PARQUET), ("CSV, for a spreadsheet", "text/csv")])
def test_a_workbook_is_scored_and_downloaded_intact(opened, client, name, tmp_path, label, media_type):
    page, path = opened(), saved(CHURN, tmp_path / "Q2 leads.xlsx")
    choose(page, path)
    page.get_by_label("Download as").select_option(label=label)
    page.get_by_label("main reasons").check()

    file_name, content = download(page)

    same = client.post(f"/predict?model={name}&reasons=4", content=path.read_bytes(), headers={"Accept": media_type})
    assert (file_name, content) == (f"Q2 leads-scores.{label.partition(',')[0].lower()}", same.content)
    expect(page.locator("#saved")).to_contain_text("Every row was scored")


def test_bad_rows_are_named_and_the_others_scored(opened, tmp_path):
    table = CHURN.head(10).astype({"monthly_hours": object})
    table.loc[2, "monthly_hours"], table.loc[[5, 8], "plan"] = "lots", MARKUP
    page = opened()
    choose(page, saved(table, tmp_path / "new.csv"))

    scores = pd.read_csv(io.BytesIO(download(page)[1]))

    assert (len(scores), list(scores.index[scores.probability.isna()])) == (10, [2, 5, 8])
    expect(page.locator("#saved")).to_contain_text("3 rows could not be scored")
    expect(page.locator("#saved li")).to_contain_text(
        ["Row 2 of monthly_hours: 'lots'", f"Rows 5, 8 of plan: '{MARKUP}'"]
    )
    assert_fits(page)


def test_a_files_problems_are_shown_beside_their_causes(opened, tmp_path):
    page = opened()
    press, beside_file = page.get_by_role("button", name="Score the file").click, page.locator(".drop [role=alert]")
    press()
    expect(beside_file).to_have_text("Choose a file to score.")

    choose(page, saved(CHURN.rename(columns={"plan": "plans"}), tmp_path / "new.csv"))
    press()
    expect(beside_file).to_contain_text("no 'plan'. Did you mean 'plans'?")

    choose(page, saved(CHURN, tmp_path / "new.csv"))
    page.get_by_label("An id column").fill("customer")
    press()
    expect(field(page, "An id column (optional)").get_by_role("alert")).to_contain_text("customer_id")
    expect(page.locator("#saved")).to_be_empty()


def test_a_predict_key_scores_a_case_and_a_file(visit, keyed, keyed_site, name, tmp_path):
    trained(keyed.client, name, target="churned", exclude="region")
    page = visit(f"site/models/{name}/versions/production/score", root=keyed_site)
    page.locator("#key").fill(PREDICT_KEY)
    page.keyboard.press("Enter")
    page.wait_for_url(f"{keyed_site}site/**")

    score(page, CASE)
    choose(page, saved(CHURN, tmp_path / "new.csv"))

    assert_shows(page, predicted(keyed.client, name, CASE))
    assert len(pd.read_csv(io.BytesIO(download(page)[1]))) == len(CHURN)
    assert page.get_by_role("link", name="Report").count() == 0


def test_a_version_that_is_not_there_is_not_found(client, name):
    assert client.get(f"/site/models/{name}/versions/1/score").status_code == 404
