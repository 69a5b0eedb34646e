"""The examples of the README and of docs/client.md, each page run as one program."""

import inspect
import re
from pathlib import Path

from oddsmith_client import Client

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/client.md").read_text("utf-8")


def run_examples(page, server, name, monkeypatch):
    program = "\n".join(re.findall(r"^```python\n(.*?)^```", page, re.DOTALL | re.MULTILINE))
    program = re.sub(r'"churn(?=["@])', f'"{name}', program).replace("http://127.0.0.1:8000", server.url)
    assert "Client()" not in program  # That would call whatever is at the default address.
    monkeypatch.chdir(ROOT)
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.delenv("ODDSMITH_KEY", raising=False)
    variables = {}

    exec(program, variables)
    variables["client"].close()
    return variables


def test_the_readmes_example_runs(server, name, monkeypatch):
    variables = run_examples((ROOT / "README.md").read_text("utf-8"), server, name, monkeypatch)

    assert variables["scores"].index.equals(variables["frame"].index)


def test_the_examples_run(server, name, monkeypatch, capsys):
    variables = run_examples(PAGE, server, name, monkeypatch)

    assert f"{name}@1 (production, mle) predicts churned = yes" in capsys.readouterr().out
    assert variables["scores"].index.equals(variables["later"].index)
    assert variables["first"]["probability"].equals(variables["scores"]["probability"])


def test_every_method_is_listed():
    methods = [name for name, _ in inspect.getmembers(Client, inspect.isfunction) if not name.startswith("_")]

    assert [method for method in methods if f"`{method}`" not in PAGE] == ["close"]
