"""The site in Chromium, from an action until its page is drawn, beside the same requests by plain HTTP."""

import json
from contextlib import contextmanager
from functools import partial

import numpy as np
import polars as pl

from app.media_types import CSV, HTML
from benchmarks import data
from benchmarks.harness import KEY, best, oddsmith, request, show, train
from tests.browsers import chromium

ROUNDS = 3
# Playwright's own waits look only every 100 to 500 ms.
SHOWN = """selector => new Promise(function look(resolve) {
  requestAnimationFrame(() => document.querySelector(selector) ? setTimeout(resolve) : look(resolve));
})"""


@contextmanager
def _signed_in():
    with oddsmith() as server, chromium() as browser:
        page = browser.new_page(base_url=server.url)
        page.goto("/sign-in")
        page.fill("#key", KEY)
        page.press("#key", "Enter")
        page.wait_for_url("/")
        yield server, page


def _compare(label, on_the_site, by_http, prepare=lambda: None):
    """The medians of runs in turns, after one of each to warm up. `prepare` runs before each, and is not timed."""

    def seconds(work):
        prepare()
        return best(work, 1)[0]

    _, *rounds = [(seconds(on_the_site), seconds(by_http)) for _ in range(1 + ROUNDS)]
    ours, plain = 1000 * np.median(rounds, axis=0)
    show(f"The site: {label}", f"{ours:,.0f} ms", f"{plain:,.0f} ms (plain HTTP)")


def _compare_page(server, page, label, path, selector, prepare=lambda: None):
    def open_page():
        assert page.goto(path).ok
        page.evaluate(SHOWN, selector)

    _compare(label, open_page, partial(request, server.port, path, accept=HTML), prepare)


def _train_on_the_site(page, file):
    page.set_input_files("#file", file)
    page.evaluate(SHOWN, "#choices:not([hidden])")
    page.select_option("#target", "y")
    page.press("#model", "Enter")
    page.wait_for_url("**/report")
    page.evaluate(SHOWN, "#coefficients")


def _train_by_http(server, body):
    request(server.port, "/describe", body)
    train(server, body, "rows")
    request(server.port, "/models/rows/versions/latest/report")


def _score_on_the_site(page, file, downloads):
    page.set_input_files("#file", file)
    with page.expect_download() as download:
        page.press("#id_column", "Enter")
    downloads.append(download.value.path())


def site_files():
    with _signed_in() as (server, page):
        for rows in (1000, 1_000_000):
            table, file, downloads = data.make(rows, 20), server.folder / "rows.csv", []
            file.write_bytes(body := data.csv(table))
            _compare(
                f"from a dropped CSV of {rows:,} × 20 to its report",
                partial(_train_on_the_site, page, file),
                partial(_train_by_http, server, body),
                partial(page.goto, "/site/train"),
            )
            _compare(
                "… scoring that file, to its download",
                partial(_score_on_the_site, page, file, downloads),
                partial(request, server.port, "/predict", body, accept=CSV, model="rows@latest", record="false"),
                partial(page.goto, "/site/models/rows/versions/latest/score"),
            )
            expected = data.probabilities(json.loads(request(server.port, "/models/rows/versions/latest")), table)
            np.testing.assert_allclose(pl.read_csv(downloads[-1])["probability"], expected, rtol=1e-10)


def _copy_version(server, model):
    request(server.port, f"/models/{model}/versions/1/threshold", b'{"threshold": 0.4, "promote": false}')


def site_reports():
    """Each is of a new version, since the server keeps a report once it has drawn it."""
    table = data.make(10_000, 10, (5, 4, 200))
    grades = table.drop("c2").with_columns(y=pl.col("y") + (pl.int_range(pl.len()) % 3))
    with _signed_in() as (server, page):
        for method, rows, options in [
            ("mle", table.drop("c2"), {}),
            ("gam", table.drop("c2"), {}),
            ("scorecard", table.drop("c2"), {}),
            ("mixed", table, {"cluster": "c2"}),
            ("ordinal", grades, {}),
            ("multinomial", grades, {}),
        ]:
            anew = partial(train, server, data.csv(rows), method, method=method, groups="c1", **options)
            path = f"/models/{method}/versions/latest/report"
            _compare_page(server, page, f"a new report, `{method}`", path, "#measures", anew)
        for model, label, rows, options in [
            ("levels", "1,500 levels", data.make(60_000, 5, (500, 500, 500)), {}),
            ("curves", "`gam` of 100 curves", data.make(5000, 100), {"method": "gam"}),
        ]:
            train(server, data.csv(rows), model, **options)
            path, anew = f"/models/{model}/versions/latest/report", partial(_copy_version, server, model)
            _compare_page(server, page, f"a new report, {label}", path, "#measures", anew)
            for _ in range(20 - 2 * (1 + ROUNDS)):
                anew()
            _compare_page(server, page, "… a model's page, with 20 of those", f"/site/models/{model}", "#history")


def site_lists():
    table = data.make(100_000, 20, (5,))
    equation = json.dumps({"coefficients": {"Intercept": 0, "x": 1}})
    with _signed_in() as (server, page):
        for number in range(1000):
            request(server.port, f"/models/model-{number}/versions", equation)
        _compare_page(server, page, "the index of 1,000 models", "/", "[rel=next]")
        train(server, data.csv(table.head(1000)))
        for _ in range(299):
            _copy_version(server, "m")
        _compare_page(server, page, "a model's page, with 300 versions", "/site/models/m", "[rel=next]")
        request(server.port, "/predict", data.csv(table), accept=CSV, model="m")
        _compare_page(server, page, "the monitor, after 100,000 rows", "/models/m/monitor", "#inputs")
