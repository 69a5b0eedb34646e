"""The answers' types: where they come from, what they tolerate, and how they show."""

import pytest
from bs4 import BeautifulSoup

from client import generate
from oddsmith_client import query, records, schemas

MARKUP = "<script>alert(1)</script>\x1b[2J"


@pytest.fixture(scope="module")
def document(server):
    return server.client.get("/openapi.json").json()


def test_the_generated_files_are_fresh(document):
    modules = generate.modules(document)

    stale = [name for name, source in modules.items() if (generate.PACKAGE / name).read_text("utf-8") != source]
    assert stale == [], "Run `make client`."


def test_the_client_knows_which_options_are_lists(document):
    options = [schema for name, schema in document["components"]["schemas"].items() if name.endswith("Options")]
    fields = [field for schema in options for field in schema["properties"].items()]

    assert {name for name, own in fields if own.get("anyOf", [own])[0].get("type") == "array"} == query.LISTS
    assert {name for name, own in fields if own.get("default") == []} == query.EMPTY_BY_DEFAULT


def test_new_fields_and_new_values_are_kept(trained):
    answer = trained.model_dump(mode="json") | {"method": "forest", "trees": 100}
    answer["evaluation"]["metrics"]["lift"] = {"value": 2}
    answer["findings"] = [{"code": "new", "severity": "grave", "message": "Mind.", "columns": []}]

    version = schemas.Version.model_validate(answer)

    assert (version.method, version.trees, version.evaluation.metrics.lift) == ("forest", 100, {"value": 2})
    assert "grave new: Mind." in str(version)


def test_a_version_shows_its_figures(trained):
    page = BeautifulSoup(trained._repr_html_(), "html.parser")

    rows = {row.td.text: [cell.text for cell in row("td")[1:]] for row in page.select("tbody tr")}
    estimate, _, p_value, odds_ratio = rows["support_tickets"]
    size, _, false_positives, false_negatives = rows["north"]
    assert (estimate, p_value, odds_ratio) == ("0.6107", "<0.001", "1.842 (1.615 to 2.1)")  # As in the README.
    assert (size, false_positives, false_negatives) == ("591", "12.3% (9.5% to 15.9%)", "57.5% (50.3% to 64.4%)")
    assert "group_gap" in page.text
    assert trained.coefficients[0]._repr_html_() is None


@pytest.mark.parametrize("method", ["mle", "gam", "scorecard", "multinomial"])
def test_users_text_stays_text(api, name, churn, method):
    frame = churn.replace({"pro": MARKUP, "north": MARKUP, "yes": MARKUP}).rename(columns={"plan": f"a{MARKUP}"})
    outcome = {} if method == "multinomial" else {"positive": MARKUP}

    version = api.train(frame, name, target="churned", method=method, groups="region", description=MARKUP, **outcome)

    page = BeautifulSoup(version._repr_html_(), "html.parser")
    assert {tag.name for tag in page.find_all()} == {"div", "p", "table", "thead", "tbody", "tr", "th", "td"}
    assert f"a{MARKUP}" in page.table.text
    assert "\x1b" not in str(version)


def test_records_are_flat(trained):
    row = trained.coefficients[1]

    [record] = records([row])

    assert (record["term"], record["odds_ratio"]) == (row.term, row.odds_ratio.value)
    assert record["odds_ratio.high"] == row.odds_ratio.high
