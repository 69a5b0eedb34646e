"""The manual's curl commands, run as written against a fresh server."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.forked import ForkedServer

ROOT = Path(__file__).parents[1]
ADDRESS = re.compile(r"(?:127\.0\.0\.1|localhost):8000")
# curl succeeds on an HTTP error unless it is told otherwise, and a manual should not have to tell it.
PRELUDE = """
set -euo pipefail
curl() { command curl --disable --silent --show-error --fail-with-body --noproxy '*' --max-time 120 "$@"; }
"""


def blocks_of(page, language):
    return re.findall(rf"^ *```{language}\n(.*?)^ *```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


def curl_blocks(page):
    return [block for block in blocks_of(page, "sh") if re.search(r"\bcurl\b", block)]


def shown_but_not_printed(page, printed):
    shown = "".join(blocks_of(page, "text")).splitlines()
    assert shown, "The page shows no output."
    return [line for line in shown if line != "…" and line not in printed]


def run(block, server):
    script, replaced = ADDRESS.subn(f"127.0.0.1:{server.port}", block)
    assert replaced, f"This block does not call the local service:\n{block}"
    path = os.pathsep.join([str(Path(server.command[0]).parent), os.environ["PATH"]])
    return subprocess.run(
        ["bash", "-c", PRELUDE + script],
        cwd=server.folder,
        env=os.environ | {"PATH": path},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        timeout=300,
    )


def follow(page, server):
    """What each of the page's blocks printed."""
    printed = []
    for block in curl_blocks(page):
        done = run(block, server)
        assert done.returncode == 0, f"{block}\n{done.stdout}\n{done.stderr}"
        printed.append(done.stdout)
    return printed


@pytest.fixture
def fresh(tmp_path):
    shutil.copytree(ROOT / "openapi_examples", tmp_path / "openapi_examples")
    with ForkedServer(tmp_path) as running:
        yield running


def test_the_readme_shows_what_its_commands_print(fresh):
    trained, predicted = follow("README.md", fresh)
    page = (ROOT / "README.md").read_text()

    assert shown_but_not_printed("README.md", trained) == []
    assert re.search(r'"probability":(0\.\d{8})', predicted)[1] in page


def test_the_walkthrough_does_what_it_says(fresh):
    trained, retuned, audited, other_system, _, _, predicted, _ = follow("docs/walkthrough.md", fresh)
    page = (ROOT / "docs/walkthrough.md").read_text()

    for claims, printed in [
        (["churn@1", "ignored_column", "group_gap"], trained),
        (["churn@2", "0.2267", "86.7%", "49.3%"], retuned),
        (["region*plan", "group_gap", "small_group"], audited),
        (["support_tickets"], other_system),
    ]:
        assert [claim for claim in claims if claim not in printed or claim not in page] == []
    assert '"version":2' in predicted
    assert "<svg" in (fresh.folder / "churn-2.html").read_text()
    assert fresh.client.get("/models/churn").json()["aliases"] == {"production": 1}


def test_the_page_on_models_shows_what_its_commands_print(fresh):
    curves, card, predicted = follow("docs/models.md", fresh)
    page = (ROOT / "docs/models.md").read_text()
    prediction = json.loads(predicted)["predictions"][0]

    assert "never falls with support_tickets" in " ".join(curves.split())
    assert shown_but_not_printed("docs/models.md", card) == []
    assert f'"points": {prediction["points"]},' in page
    assert all(f'"{r["column"]}", "log_odds": {r["log_odds"]:.4f}' in page for r in prediction["reasons"])


def test_the_api_page_runs(fresh):
    printed = "".join(follow("docs/api.md", fresh))

    assert "Recalibrated from version 1" in printed
    assert "If mended@2 took over" in printed


def test_the_page_on_outcomes_runs(fresh):
    printed = "".join(follow("docs/outcomes.md", fresh))

    assert '"outcomes":["basic","plus","pro"]' in printed
    assert '"positive":"plus or pro"' in printed
    assert fresh.client.get("/models/cohorts/versions/1").json()["random_intercept"]["clusters"] > 30


def test_the_page_on_monitoring_leads_from_an_alarm_to_a_successor(fresh):
    printed = "\n".join(follow("docs/monitoring.md", fresh))

    assert shown_but_not_printed("docs/monitoring.md", printed) == []
    assert '"id":"C10777"' in printed
    assert fresh.client.get("/models/churn").json()["aliases"] == {"production": 2}


def test_an_http_error_fails_a_block(server):
    assert run("curl http://127.0.0.1:8000/models/no-such-model | cat\necho next", server).returncode != 0
