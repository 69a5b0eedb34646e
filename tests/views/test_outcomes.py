"""The report and the text of ordinal and multinomial models."""

import re

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from sklearn.metrics import precision_score, recall_score, roc_auc_score

from tests.views.pages import BROKEN_WORDS, NARROWEST, NOT_ISOLATED, assert_sound, charts, percents
from tests.views.samples import HTML, TEXT, graded, imported, post, report, train
from tests.views.terminal import cells, columns

OUTCOMES = ["mild", "fair", "severe"]
METHODS = ["ordinal", "multinomial"]


def train_graded(client, name, method, table=None, headers=None, outcomes=OUTCOMES, **options):
    table = graded(outcomes) if table is None else table
    return train(client, name, table, headers, method=method, order=outcomes, **options)


def text_of(client, name):
    return client.get(f"/models/{name}/versions/latest", headers=TEXT).text


def lines_of(page, table):
    return [row.locator("th, td").all_inner_texts() for row in page.locator(f"{table} tbody tr").all()]


def predicted(client, name, table):
    predictions = post(client, "/predict", table, model=name).json()["predictions"]
    return np.array([row["label_name"] for row in predictions]), pd.DataFrame(p["probabilities"] for p in predictions)


def test_an_evaluation_shows_what_the_predictions_add_up_to(client, name, show):
    train_graded(client, name, "multinomial")
    later = graded(seed=1)
    labels, probabilities = predicted(client, name, later)
    page = show(post(client, "/evaluate", later, HTML, model=name))
    text = post(client, "/evaluate", later, TEXT, model=name).text
    each = zip(OUTCOMES, lines_of(page, ".matrix"), lines_of(page, "#each-outcome"), strict=True)

    assert page.locator(".matrix [scope=col]").all_inner_texts() == OUTCOMES
    for outcome, in_matrix, measures in each:
        has, given = later.y == outcome, labels == outcome
        counts = [int((labels[has] == label).sum()) for label in OUTCOMES]
        expected = [
            f"{recall_score(has, given):.1%}",
            f"{precision_score(has, given):.1%}",
            f"{roc_auc_score(has, probabilities[outcome]):.3f}",
        ]
        assert in_matrix == [outcome, *(f"{count}\n{count / has.sum():.1%}" for count in counts)]
        assert all(cell.startswith(figure) for cell, figure in zip(measures[1:], expected, strict=True))
        assert cells(text, outcome) == [outcome, *map(str, counts)]
        assert [cell.split()[0] for cell in cells(text[text.index("Against the rest") :], outcome)[2:]] == expected
    assert f"right for {(labels == later.y).mean():.1%} of rows, against 33.3%" in page.locator(".lead").inner_text()
    assert page.locator("#calibration h3").all_inner_texts() == OUTCOMES
    assert len(charts(page)) == 3
    assert_sound(page)


def test_each_outcome_has_its_error_rates_by_group_but_for_tiny_levels(client, name, show):
    train_graded(client, name, "ordinal", features="hours,plan")
    later = graded(seed=1)
    later.loc[:3, "region"] = "island"
    labels, _ = predicted(client, name, later)
    page = show(post(client, "/evaluate", later, HTML, model=name, groups="region"))
    text = post(client, "/evaluate", later, TEXT, model=name, groups="region").text

    for outcome, table in zip(OUTCOMES, page.locator(".rates").all(), strict=True):
        for level, row in zip(["north", "south", "west"], table.locator("tbody tr").all(), strict=True):
            given, has = labels[later.region == level] == outcome, later.y[later.region == level] == outcome
            errors = [given[~has], ~given[has]]
            in_text = cells(text[text.index(f"y = {outcome}") :], level)[3:]
            assert row.locator("td small").all_inner_texts() == [f"{own.sum()} of {len(own)}" for own in errors]
            assert [cell.split()[0] for cell in in_text] == [f"{own.mean():.1%}" for own in errors]
    assert "individuals: island" in page.locator(".group").inner_text()
    assert not re.search("^island", text, re.MULTILINE)
    assert "'island'" in text


def test_an_ordinal_version_shows_its_cutpoints_and_brants_test(client, name, show):
    version = train_graded(client, name, "ordinal", features="hours,plan").json()
    page, text = show(report(client, name)), text_of(client, name)
    first, test = version["cutpoints"][0], version["proportional_odds"]
    tests = [
        [own.get("term", "All terms"), f"{own['statistic']:.3f}", str(own["df"]), f"{own['p_value']:.3f}"]
        for own in (test, *test["terms"])
    ]
    estimate, interval = f"{first['estimate']:.4f}", f"{first['low']:.4f} to {first['high']:.4f}"

    assert page.locator("#outcomes").inner_text().split() == ["From", "low", "to", "high:", *OUTCOMES]
    assert page.locator(".forest tbody th").all_inner_texts() == ["hours", "plan[pro]"]
    assert lines_of(page, "#cutpoints")[0] == ["mild and fair", f"{estimate} ({interval})"]
    assert cells(text, "mild|fair") == ["mild|fair", estimate, f"{first['std_error']:.4f}", interval]
    assert lines_of(page, "#proportional-odds") == tests
    assert [cells(text[text.index("Proportional odds") :], line[0]) for line in tests] == tests


def test_a_multinomial_version_sets_each_outcome_against_the_baseline_on_one_scale(client, name, show):
    version = train_graded(client, name, "multinomial", features="hours,plan", reference="y:fair").json()
    page, text = show(report(client, name)), text_of(client, name)
    slopes = [row for row in version["coefficients"] if row["term"] != "Intercept"]
    [end] = {np.log(float(ruler.locator("text").last.text_content())) for ruler in page.locator(".forest .ruler").all()}

    assert page.locator("#odds-ratios h3").all_inner_texts() == ["mild rather than fair", "severe rather than fair"]
    for whisker, row in zip(page.locator(".forest .whisker").all(), slopes, strict=True):
        drawn = [(2 * at - 1) * end for at in percents(whisker, "x1", "x2")]
        in_text = cells(text[text.index(f"{row['outcome']} rather than fair") :], row["term"])
        assert drawn == pytest.approx([row["low"], row["high"]], abs=1e-3)
        assert in_text[4] == f"{np.exp(row['estimate']):.3f}"
    assert page.locator("#cutpoints, #proportional-odds").count() == 0


@pytest.mark.parametrize("highest", ["severe", "bad, & 100% grave+"])
def test_the_yes_no_question_can_be_sent_as_it_is_shown(client, name, highest):
    outcomes = ["mild", "fair", highest]
    train_graded(client, name, "ordinal", outcomes=outcomes)
    path = BeautifulSoup(report(client, name).text, "html.parser").pre.text.removeprefix("POST ")
    rows = graded(outcomes).to_csv(index=False)
    own_report = client.post(path.replace("/predict", "/evaluate"), content=rows, headers=HTML)

    assert client.post(path, content=rows).json()["positive"] == highest
    assert "Threshold slider" in own_report.text
    assert f"POST {path}\n" in text_of(client, name)


@pytest.mark.parametrize("method", METHODS)
def test_an_imported_version_has_ratios_and_nothing_to_measure(client, name, show, method):
    train_graded(client, name, method)
    ratios = show(report(client, name)).locator(".forest").all_inner_texts()
    text = imported(client, name)
    page = show(report(client, name), viewport=NARROWEST)

    assert [own.split() for own in page.locator(".forest").all_inner_texts()] == [own.split() for own in ratios]
    assert page.locator("#confusion, .tiles").count() == 0
    assert "Imported" in text
    assert ("An imported version has no test" in text) == (method == "ordinal")
    assert_sound(page)


@pytest.mark.parametrize("method", METHODS)
def test_fifty_outcomes_fit_a_phone_and_a_terminal(client, name, show, method):
    outcomes = [f"grade {at}" for at in range(50)]
    table = graded(outcomes, n=1500)
    version = train_graded(client, name, method, table, outcomes=outcomes, features="hours", groups="plan").json()
    page, text = show(report(client, name), viewport=NARROWEST, color_scheme="dark"), text_of(client, name)
    page.evaluate("document.querySelectorAll('details').forEach(folded => folded.open = true)")
    counts = [count for own in version["evaluation"]["confusion_matrix"].values() for count in own.values()]
    listed = text[text.index("Labelled (rows)") : text.index("All outcomes")]

    assert [int(cell or 0) for cell in page.locator(".matrix td").all_text_contents()] == counts
    assert sorted(map(int, re.findall(r"\((\d+)\)", listed))) == sorted(filter(None, counts))
    assert page.locator(".rates").count() == page.locator("#calibration figure").count() == 50
    assert max(map(columns, text.splitlines())) <= 100
    assert_sound(page)


def test_two_ordered_outcomes_have_no_assumption_to_test(client, name, show):
    train_graded(client, name, "ordinal", outcomes=["mild", "severe"], validation="none")
    page = show(report(client, name))

    assert "no assumption of proportional odds to test" in page.locator("#proportional-odds").inner_text()
    assert "Not validated" in page.locator("header").inner_text()
    assert_sound(page)


def test_an_outcome_without_rows_has_dashes_and_weighted_counts_say_so(client, name, show):
    train_graded(client, name, "multinomial")
    later = graded(seed=1).query("y != 'fair'").assign(w=lambda rows: rows.risk + 0.1)
    page = show(post(client, "/evaluate", later, HTML, model=name, weights="w", groups="plan"))

    assert lines_of(page, ".matrix")[1] == ["fair", "0\n–", "0\n–", "0\n–"]
    assert "sampling weights" in page.locator("#confusion").inner_text()
    assert "counts are weighted" in post(client, "/evaluate", later, TEXT, model=name, weights="w").text
    assert_sound(page)


@pytest.mark.parametrize("method", METHODS)
def test_hostile_names_stay_text(client, name, show, method):
    outcomes = ['"><img src=x onerror="alert(1)">', "חמור \u202e2", "</pre><script>alert(2)</script>\x1b[31m{{7*7}}"]
    names = {"y": "<u>תוצאה</u>", "hours": "<u>" + "h" * 150, "region": "<u>r</u>"}
    table = graded(outcomes).rename(columns=names)
    train_graded(client, name, method, table, outcomes=outcomes, target=names["y"], groups=names["region"])
    evaluations = [post(client, "/evaluate", table, accepted, model=name) for accepted in (HTML, TEXT)]

    for response, scripts in ((report(client, name), 1), (evaluations[0], 0)):
        page = show(response, viewport=NARROWEST)
        assert page.locator(".matrix tbody th").first.inner_text() == outcomes[0]
        assert [page.locator(tag).count() for tag in ("img", "u", "script")] == [0, 0, scripts]
        assert page.evaluate(NOT_ISOLATED) == []
        assert_sound(page)
    for text in (text_of(client, name), evaluations[1].text):
        assert not re.search("[\x1b\u202e]", text)


@pytest.mark.parametrize("width", [320, 700, 900])
def test_names_break_only_where_they_must(client, name, show, width):
    viewport, endless = {"width": width, "height": 700}, [letter * 150 for letter in "abc"]
    train_graded(client, name, "ordinal", groups="region")
    page = show(report(client, name), viewport=viewport)
    table = graded(endless).rename(columns={"hours": "h" * 150})
    train_graded(client, name, "ordinal", table, outcomes=endless, groups="region")

    assert page.evaluate(BROKEN_WORDS) == []
    assert page.locator(".scrolls").evaluate("box => box.scrollWidth <= box.clientWidth")
    assert_sound(show(report(client, name), viewport=viewport))


def test_the_index_and_a_comparison_say_that_the_auc_is_a_mean(client, name, show):
    versions = [train_graded(client, name, method).json() for method in METHODS]
    each = versions[1]["evaluation"]["by_outcome"].values()
    mean = f"{np.mean([own['metrics']['auc']['value'] for own in each]):.3f}"
    page = show(client.get(f"/?after={name[:-1]}&limit=1"), viewport=NARROWEST)
    text = client.get("/compare", params={"models": f"{name}@1,{name}@2"}, headers=TEXT).text

    assert lines_of(page, ".versions")[0][3:5] == [f"{mean}\nmean", "none"]
    assert cells(text, f"{name}@2")[-1] == mean
    assert "the AUC is the mean" in text
    assert_sound(page)
