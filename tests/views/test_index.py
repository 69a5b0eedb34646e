import shutil
import subprocess
from pathlib import Path

from bs4 import BeautifulSoup

from tests.forked import ForkedServer
from tests.views.samples import customers, train


def index(client, query=""):
    return BeautifulSoup(client.get(f"/{query}").text, "html.parser")


def test_the_empty_index_gives_a_command_that_fills_it(tmp_path):
    shutil.copytree(Path(__file__).parents[2] / "openapi_examples", tmp_path / "openapi_examples")
    with ForkedServer(tmp_path) as server:
        command = index(server.client).pre.text
        assert server.url in command
        subprocess.run(["bash", "-c", f"{command} --noproxy '*' -fsS"], cwd=tmp_path, check=True, capture_output=True)
        page = index(server.client)

        assert page.pre is None
        assert page.h2.text == "churn"
        assert "Errors by region" in server.client.get(page.tbody.a["href"]).text


def test_versions_are_listed_newest_first_with_their_aliases(client, name):
    description = "<script>alert(1)</script> $x$"
    train(client, name, customers(), description=description)
    client.post(f"/models/{name}/versions", json={"coefficients": {"Intercept": -4, "hours": 0.9}})
    page = index(client, f"?after={name[:-1]}")
    imported, trained = page.find("h2", string=name).parent.tbody.find_all("tr")

    assert imported.a["href"] == f"models/{name}/versions/2/report"
    assert imported.select(".badge") == []
    assert trained.select_one(".badge").text == "production"
    assert trained.small.text == description
    assert page.script is None


def test_the_index_links_to_its_next_page(client, name):
    for suffix in "ab":
        client.post(f"/models/{name}-{suffix}/versions", json={"coefficients": {"Intercept": 0, "x": 1}})
    first = index(client, f"?after={name}&limit=1")

    assert [heading.text for heading in first.find_all("h2")] == [f"{name}-a"]
    assert index(client, first.find(rel="next")["href"]).h2.text == f"{name}-b"
