"""/docs, driven as a newcomer would."""

import io
import json

import pandas as pd
import pytest
from playwright.sync_api import expect

from app.api.openapi import EXAMPLES
from app.media_types import CSV, JSON, PARQUET

SAMPLE = EXAMPLES / "churn.csv"


class Operation:
    """One route's box on the page, opened and ready to be tried."""

    def __init__(self, page, name):
        self.page, self.box = page, page.locator(f".opblock[id$='-{name}']")
        self.toggle()
        self.box.get_by_role("button", name="Try it out").click()

    def toggle(self):
        self.box.locator(".opblock-summary-control").click()

    def as_form(self, file, **fields):
        self.box.get_by_label("Request content type").select_option("multipart/form-data")
        self.box.locator("input[type=file]").set_input_files(file)
        for name, value in fields.items():
            row = self.box.locator(f"tr[data-property-name='{name}']")
            if isinstance(value, list):
                row.get_by_role("button", name="Add string item").click()
                (value,) = value
            row.locator("input").fill(value)
            row.locator("input").blur()
        return self

    def execute(self, accept=None):
        if accept:
            self.box.get_by_label("Media Type").first.select_option(accept)
        self.box.get_by_role("button", name="Execute").click()
        expect(self.box.locator(".live-responses-table")).to_be_visible()
        return self.box.locator(".live-responses-table tbody .response-col_status").inner_text()

    def shown(self):
        return json.loads(self.box.locator(".live-responses-table .highlight-code pre").inner_text())

    def command(self):
        return self.box.locator(".curl-command pre").inner_text()

    def download(self):
        with self.page.expect_download() as saving:
            self.box.get_by_role("link", name="Download file").click()
        return saving.value.suggested_filename, saving.value.path().read_bytes()


@pytest.fixture
def trained(client, name):
    client.post(f"/train?model={name}&target=churned", content=SAMPLE.read_bytes()).raise_for_status()
    return name


def through_the_api(client, route, accept=JSON, **params):
    return client.post(route, params=params, content=SAMPLE.read_bytes(), headers={"Accept": accept})


def test_the_three_uploads_send_only_what_was_filled_in(visit, client, name):
    page = visit("docs")

    def upload(route, status, **fields):
        operation = Operation(page, route).as_form(SAMPLE, **fields)
        assert operation.execute() == status
        assert operation.command().count(" -F ") == 1 + len(fields)
        answer = operation.shown()
        operation.toggle()  # Left open, it would be drawn again at each step in the next.
        return answer

    trained = upload("train", "201", model=name, target="churned", groups=["region"])
    predicted = upload("predict", "200", model=name)
    evaluated = upload("evaluate", "200", model=name)

    by_curl = through_the_api(client, "/train", model=name, target="churned", groups="region", promote=False).json()
    assert [trained[field] for field in ("confidence", "coefficients")] == [0.95, by_curl["coefficients"]]
    assert predicted == through_the_api(client, "/predict", model=name).json()
    assert evaluated["metrics"] == through_the_api(client, "/evaluate", model=name).json()["metrics"]


def test_each_option_appears_once_with_the_required_first(visit):
    train = Operation(visit("docs"), "train").as_form(SAMPLE)

    fields = train.box.locator("tr.parameters").locator("input[type=text], select").all()
    names = [text.split()[0] for text in train.box.locator(".parameter__name").all_inner_texts()]

    assert len(names) == len(set(names)) > 30
    assert [name for name in names if name.islower()][:3] == ["data", "model", "target"]
    assert {field.input_value() for field in fields} == {""}


def test_a_query_has_no_default_to_send(visit, trained):
    export = Operation(visit("docs"), "export_version")
    export.box.get_by_placeholder("name", exact=True).fill(trained)
    export.box.get_by_placeholder("version", exact=True).fill("1")
    export.box.get_by_placeholder("version", exact=True).blur()

    assert export.execute() == "200"
    assert "?" not in export.command()
    assert export.download()[0] == f"{trained}-1.json"


def test_parquet_arrives_intact(visit, client, trained):
    predict = Operation(visit("docs"), "predict").as_form(SAMPLE, model=trained)

    assert predict.execute(PARQUET) == "200"

    assert predict.download() == ("answer.parquet", through_the_api(client, "/predict", PARQUET, model=trained).content)


def test_a_large_answer_is_offered_and_not_laid_out(visit, trained, tmp_path):
    pd.concat([pd.read_csv(SAMPLE)] * 20).to_csv(tmp_path / "many.csv", index=False)
    predict = Operation(visit("docs"), "predict").as_form(tmp_path / "many.csv", model=trained)

    assert predict.execute(CSV) == "200"

    file_name, content = predict.download()
    assert (file_name, len(pd.read_csv(io.BytesIO(content)))) == ("answer.csv", 24_000)
    assert len(predict.box.locator(".live-responses-table").inner_text()) < 2000


def test_an_example_runs_as_it_stands(visit):
    imported = Operation(visit("docs"), "import_version")

    assert imported.execute() == "201"
    assert imported.shown()["model"] == "exam"


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_it_follows_dark_mode(visit, scheme):
    title = visit("docs", color_scheme=scheme).locator(".info .title")
    red = title.evaluate("title => Number(getComputedStyle(title).color.match(/\\d+/)[0])")

    assert (red > 128) == (scheme == "dark")
