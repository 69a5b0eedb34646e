from bs4 import BeautifulSoup
from playwright.sync_api import expect

from tests.forked import ForkedServer
from tests.site.steps import follow, publish
from tests.views.samples import customers, train


def index(client, query=""):
    return BeautifulSoup(client.get(f"/{query}").text, "html.parser")


def test_the_empty_index_leads_to_training(tmp_path):
    with ForkedServer(tmp_path) as server:
        assert index(server.client).main.a["href"] == "./site/train"


def test_versions_are_listed_newest_first_with_their_aliases(client, name):
    description = "<script>alert(1)</script> $x$"
    train(client, name, customers(), description=description)
    publish(client, name)
    page = index(client, f"?after={name[:-1]}")
    imported, trained = page.find("h2", string=name).parent.tbody.find_all("tr")

    assert imported.a["href"] == f"./models/{name}/versions/2/report"
    assert imported.select(".badge") == []
    assert trained.select_one(".badge").text == "production"
    assert trained.small.text == description
    assert page.main.script is None


def test_every_model_is_reached_page_by_page(client, name, visit):
    for suffix in "ab":
        publish(client, f"{name}-{suffix}")
    page = visit(f"?after={name}&limit=1")
    expect(page.locator("h2")).to_have_text([f"{name}-a"])

    follow(page, "More models")
    expect(page.locator("h2")).to_have_text([f"{name}-b"])
    follow(page, f"{name}-b")
    expect(page.locator("h1")).to_have_text(f"{name}-b")
