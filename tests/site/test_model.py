"""A model's page, and the comparison of its versions."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.site.steps import NARROW, assert_fits, follow, press, publish
from tests.views.samples import TEXT, customers, graded, post, train, visits


def figures(page, number):
    return page.locator(f"#version-{number} .figures b").all_inner_texts()


def test_a_version_has_the_outcome_figures_and_warnings_of_the_api(client, name, visit):
    table = customers(60).replace({"y": {0: "<i>stays</i>", 1: "<b>leaves</b>"}})
    version = train(client, name, table, positive="<b>leaves</b>", threshold=0.35).json()
    page = visit(f"site/models/{name}")

    auc, recall, precision = (version["evaluation"]["metrics"][key]["value"] for key in ("auc", "recall", "precision"))
    warnings = [finding["code"] for finding in version["findings"] if finding["severity"] == "warning"]
    assert page.locator(".claim").inner_text() == "Predicts that y is <b>leaves</b>."
    assert figures(page, 1) == [f"{auc:.3f}", f"{recall:.1%}", f"{precision:.1%}", "0.35"]
    assert page.locator(".finding code.quiet").all_inner_texts() == warnings != []


def test_figures_on_the_fitted_rows_do_not_pass_for_validated_ones(client, name, visit):
    train(client, name, customers(), validation="none")
    page = visit(f"site/models/{name}")

    assert figures(page, 1) == ["0.5"]
    expect(page.locator("#version-1")).to_contain_text("Not validated")


@pytest.mark.parametrize(
    ("options", "claim"),
    [
        ({"method": "ordinal", "order": "mild,fair,severe"}, "mild, fair or severe, in that order"),
        ({"method": "multinomial"}, "fair, mild or severe"),
    ],
)
def test_a_version_of_several_outcomes_has_no_threshold(client, name, visit, options, claim):
    metrics = train(client, name, graded(), **options).json()["evaluation"]["metrics"]
    page = visit(f"site/models/{name}", viewport=NARROW)

    auc, accuracy, balanced = (metrics[key]["value"] for key in ("auc", "accuracy", "balanced_accuracy"))
    assert page.locator(".claim").inner_text() == f"Predicts whether y is {claim}."
    assert figures(page, 1) == [f"{auc:.3f}", f"{accuracy:.1%}", f"{balanced:.1%}", "none"]
    assert page.get_by_role("link", name="threshold").count() == 0
    assert_fits(page)
    page.goto(f"site/models/{name}/versions/1/threshold")
    expect(page.locator("h1")).to_have_text("Version 1 has no threshold")


def test_a_mixed_version_names_its_column_of_clusters_but_none_of_them(client, name, visit):
    version = train(client, name, visits(), method="mixed", cluster="patient").json()
    page = visit(f"site/models/{name}")

    assert page.locator(".claim").inner_text() == "Predicts that y is 1, with an intercept for each patient."
    assert figures(page, 1)[0] == f"{version['evaluation']['metrics']['auc']['value']:.3f}"
    assert "person-" not in page.content()


def test_the_oldest_version_is_reached(client, name, visit):
    for _ in range(22):
        publish(client, name)
    page = visit(f"site/models/{name}")
    expect(page.locator("article")).to_have_count(20)

    follow(page, "Older versions")
    expect(page.locator("article h3 a")).to_have_text(["Version 2", "Version 1"])
    follow(page, "Version 1")
    expect(page).to_have_title(f"{name}@1 · Oddsmith")


def test_training_from_a_models_page_keeps_its_name(client, name, visit):
    publish(client, name)
    page = visit(f"site/models/{name}")
    follow(page, "Train a new version")
    page.wait_for_url("**/train?*")
    page.locator("input[type=file]").set_input_files(Path(__file__).parents[2] / "openapi_examples/churn.csv")

    expect(page.locator("#production")).to_be_visible()
    expect(page.get_by_label("The model’s name")).to_have_value(name)


def test_ticked_versions_are_compared_as_by_the_api(client, name, visit):
    train(client, name, customers(), features="hours")
    train(client, name, customers(), features="hours,plan")
    answer = client.get(f"/compare?models={name}@2,{name}@1").json()
    page = visit(f"site/models/{name}")
    for number in (1, 2):
        page.get_by_label(f"Compare version {number}").check()
    press(page, "Compare the ticked versions")

    rows = [
        [f"{one['auc']:.3f}", f"{one['aic']:.1f}", f"{one['bic']:.1f}", str(one["terms"])] for one in answer["models"]
    ]
    expect(page.locator("#fitted td")).to_have_text([cell for row in rows for cell in row])
    expect(page.locator("#test")).to_contain_text(f"statistic {answer['likelihood_ratio']['statistic']:.3f}")


@pytest.mark.parametrize(("table", "options"), [(customers, {}), (graded, {"method": "multinomial"})])
def test_versions_of_different_rows_are_compared_on_a_file(client, name, visit, table, options):
    for seed in (0, 1):
        train(client, name, table(seed=seed), **options)
    later, question = table(seed=2), {"positive": "severe"} if options else {}
    page = visit(f"site/models/{name}")
    follow(page, "Compare with production")
    expect(page.locator(".field:has(#field-versions) [role=alert]")).to_contain_text("fitted to different rows")

    def send(rows):
        file = {"name": "later.csv", "mimeType": "text/csv", "buffer": rows.to_csv(index=False).encode()}
        page.get_by_label("A table with outcomes").set_input_files(file)
        press(page, "Compare on this table")

    if question:
        page.get_by_label("count as positive").fill("severe")
    send(later.drop(columns="hours"))
    expect(page.locator(".field:has(#data) [role=alert]")).to_contain_text("hours")
    send(later.assign(hours=["many", "few", *later["hours"][2:]]))
    expect(page.locator(".cells li")).to_contain_text(["Row 0 of hours", "Row 1 of hours"])
    send(later)
    expect(page.locator("#posted pre")).to_be_visible()
    answer = post(client, "/compare", later, TEXT, models=f"{name}@1,{name}@2", **question)
    assert page.locator("#posted pre").text_content() == answer.text
    page.get_by_label("A table with outcomes").set_input_files([])
    expect(page.locator("#posted pre")).to_be_hidden()
