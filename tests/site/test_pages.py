"""What holds for every page."""

import uuid

import pytest
from playwright.sync_api import expect

from tests.site.steps import BROWSER, NARROW, assert_fits, follow, publish
from tests.views.samples import customers, post, train

PAGES = [
    "?after={before}&limit=1",
    "site/models/{name}",
    "site/models/{name}/compare?versions=1,2",
    "site/models/{name}/versions/1/promote",
    "site/models/{name}/versions/1/threshold",
    "site/models/{name}/rollback",
    "site/models/{name}/log",
    "models/{name}/versions/1/report",
    "models/{name}/monitor",
    "site/models/{name}/versions/1/score",
]
BRIGHTNESS = (
    "getComputedStyle(document.body).backgroundColor.match(/\\d+/g).slice(0, 3).reduce((a, b) => a + +b, 0) / 3"
)


@pytest.fixture(scope="module")
def model(server):
    """It has two versions and a log, and the longest name allowed."""
    client, name, table = server.client, uuid.uuid4().hex * 2, customers()
    train(client, name, table, features="hours", description="w" * 150)
    train(client, name, table, promote=True, reason="r" * 150)
    client.put(f"/models/{name}/log", json={})
    post(client, "/predict", table[:3], model=name)
    return name


def address(path, name):
    return path.format(name=name, before=name[:-1])


@pytest.mark.parametrize("path", PAGES)
def test_a_page_fits_a_phone_in_the_dark_and_its_links_lead_somewhere(visit, site, client, model, path):
    tracked = address(path, model) + ("&" if "?" in path else "?") + "utm_source=mail&fbclid=x"
    page = visit(tracked, viewport=NARROW, color_scheme="dark")
    links = set(page.get_by_role("link").evaluate_all("links => links.map(link => link.href)"))

    assert client.get(f"/{tracked}", headers=BROWSER).headers["Cache-Control"] == "no-store"
    assert not page.locator(".eyebrow", has_text="Error").count()
    assert page.evaluate(BRIGHTNESS) < 50
    assert_fits(page)
    assert {site, f"{site}site/models/{model}"} <= links | {page.url.partition("?")[0]}
    for link in links:
        assert link.startswith(site)
        assert client.get(f"/{link.removeprefix(site)}", headers=BROWSER).status_code == 200, link


@pytest.mark.parametrize("path", ["site/models/{name}", "?after={before}&limit=1", "models/{name}/versions/2/report"])
def test_back_shows_what_is_true_now(visit, client, name, path):
    publish(client, name)
    publish(client, name)
    page = visit(address(path, name))
    promoted = page.locator(":is(h1, h3, th):has-text('version 2') .badge")
    expect(promoted).to_have_count(0)
    page.locator("main a, #links a").get_by_text("Log", exact=True).or_(page.locator(".state a")).first.click()
    page.wait_for_url(lambda url: url.endswith(("/log", "/monitor")))

    client.put(f"/models/{name}/aliases/production", json={"version": 2})
    page.go_back(wait_until="commit")
    expect(promoted).to_have_text("production")


def test_a_report_saved_from_the_browser_is_one_file_with_no_dead_links(visit, model, tmp_path):
    page = visit(f"models/{model}/versions/1/report")
    expect(page.get_by_role("button", name="Keep")).to_be_visible()
    (tmp_path / "saved.html").write_text(page.content())
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((tmp_path / "saved.html").as_uri())

    expect(page.get_by_role("slider")).to_be_visible()
    assert page.get_by_role("link").count() == page.get_by_role("button", name="Keep").count() == 0
    assert requests == [page.url]


def test_the_monitors_commands_have_the_address_that_the_browser_used(visit, site, client, name):
    train(client, name, customers(2000), features="hours")
    post(client, "/predict", customers(2000).assign(hours=3), model=name)
    page = visit(f"models/{name}/versions/1/report")
    follow(page, "Monitoring")

    expect(page.locator("#steps")).to_contain_text(f"{site}models/{name}/")


@pytest.mark.parametrize(
    "path", ["site/models/absent", "no/such/%2F/path", "models/absent/versions/1/report", "predict", "?limit=0"]
)
def test_an_error_is_a_page_in_a_browser_and_a_problem_elsewhere(visit, client, path):
    java = {"Accept": "text/html, image/gif, image/jpeg, *; q=.2, */*; q=.2"}
    problem, as_page = client.get(f"/{path}", headers=java), client.get(f"/{path}", headers=BROWSER)
    page = visit(path, viewport=NARROW)

    assert problem.headers["Content-Type"] == "application/problem+json"
    assert as_page.status_code == problem.status_code >= 400
    expect(page.get_by_role("alert")).to_have_text(problem.json()["detail"].replace("`", ""))
    assert_fits(page)
    follow(page, "All models")
    expect(page.locator("h1")).to_have_text("Models")


def test_a_misspelt_option_is_still_refused(client, model):
    assert client.get(f"/models/{model}/monitor?utm_source=mail&sinse=2020-01-01").status_code == 422
