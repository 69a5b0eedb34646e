import re
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.views import figures, terminal
from tests.views.samples import TEXT, audit, customers, separated, train
from tests.views.terminal import cells, columns


def test_a_version_shows_the_figures_of_its_json(client, name):
    text = train(client, name, customers().assign(row_id=range(600)), TEXT, groups="region").text
    version = client.get(f"/models/{name}/versions/1").json()
    hours, evaluation = version["coefficients"][1], version["evaluation"]
    ratio, counts = hours["odds_ratio"], evaluation["confusion"]

    assert cells(text, "hours") == [
        "hours",
        f"{hours['estimate']:.4f}",
        f"{hours['std_error']:.4f}",
        "<0.001",
        f"{ratio['value']:.3f}",
        f"{ratio['low']:.3f} to {ratio['high']:.3f}",
    ]
    assert cells(text, "1 ") == ["1", str(counts["tp"]), str(counts["fn"])]
    assert cells(text, "Recall")[4] == f"{evaluation['metrics']['auc']['value']:.3f}"
    for level in evaluation["groups"][0]["levels"]:
        assert cells(text, level["level"])[3].startswith(f"{level['metrics']['false_positive_rate']['value']:.1%}")
    assert "info ignored_column: 'row_id'" in text


def test_long_wide_and_hostile_names_stay_within_100_columns(client, name):
    table = customers().rename(columns={"hours": "利用時間" * 30, "region": "r" * 150})
    table = table.replace({"pro": "r\x1b[31med\x07\u202e", "south": "南 " * 70 + "端"})
    text = train(client, name, table, TEXT, groups="r" * 150, description="one\rtwo\x1b]0;title\x07 " * 30).text

    assert max(map(columns, text.splitlines())) <= 100
    assert all(line.isprintable() for line in text.split("\n"))
    assert "plan[red]" in text
    assert text.count("間") >= 30


def test_a_penalised_fit_has_no_columns_for_errors(client, name):
    text = train(client, name, customers(), TEXT, method="ridge", C=0.5).text

    assert cells(text, "Term") == ["Term", "Estimate", "Odds ratio"]
    assert "C 0.500" in text


def test_an_imported_version_has_only_coefficients(client, name):
    equation = {"coefficients": {"Intercept": -4, "hours": 0.9}}
    text = client.post(f"/models/{name}/versions", json=equation, headers=TEXT).text

    assert cells(text, "hours") == ["hours", "0.9000", "2.460"]
    assert "Recall" not in text


def test_an_undefined_rate_is_a_dash(client):
    text = audit(client, customers().assign(y=0), TEXT, positive=1, prevalence=0.1).text

    assert cells(text, "Recall")[1] == "–"
    assert "At a prevalence of 10.0%: precision –" in text


def test_a_comparison_shows_the_likelihood_ratio(client, name):
    train(client, name, customers(), features="hours")
    train(client, name, customers(), features="hours,plan")
    query = {"models": f"{name}@1,{name}@2"}
    text, answer = client.get("/compare", params=query, headers=TEXT).text, client.get("/compare", params=query).json()

    assert cells(text, f"{name}@2")[1:4] == ["mle", "3", f"{answer['models'][1]['aic']:.1f}"]
    assert f"statistic {answer['likelihood_ratio']['statistic']:.3f}, df 1" in text


def test_each_interval_is_marked_where_two_kinds_are_mixed(client, name):
    text = train(client, name, separated(), TEXT).text

    assert (cells(text, "hours")[-1], cells(text, "shop[s5]")[-1]) == ("Wald", "profile")


@pytest.mark.parametrize(
    ("unit", "row", "step"), [(1, "hours", 1), (1e5, "hours, per 1,000", 1e3), (0.01, "hours, per 0.01", 0.01)]
)
def test_a_version_shows_its_marginal_effects_over_a_readable_step(client, name, unit, row, step):
    table = customers()
    text = train(client, name, table.assign(hours=table.hours * unit), TEXT).text
    effect = client.get(f"/models/{name}/versions/1").json()["marginal_effects"][0]["average"]

    assert cells(text.partition("Average marginal effect")[2], "hours")[:2] == [
        row,
        f"{100 * step * effect['value']:.2f}",
    ]


@pytest.mark.parametrize("rows", [4, 600])
def test_a_level_under_five_rows_has_no_rates(client, rows):
    table = customers().head(rows)
    table.loc[:3, "region"] = "island"
    text = audit(client, table, TEXT, groups="region").text

    assert [line for line in text.splitlines() if "island" in line and "%" in line] == []
    assert "individuals: 'island'" in " ".join(text.split())


def test_a_score_whose_low_end_is_positive_says_so(client):
    table = customers()
    text = audit(client, table.assign(risk=800 - 500 * table.risk), TEXT, direction="lower", threshold=600).text

    assert "at threshold 600; a row is flagged when its score is at most that" in " ".join(text.split())
    assert "Net benefit" not in text


def test_a_name_too_long_for_its_column_is_broken_between_words():
    words = ["average", "monthly", "charges", "before", "discount"] * 4
    lines = terminal.table([["Name", "Value"], ["_".join(words), "1.25"]], "<>")

    assert len(lines) == 3
    assert re.findall("[a-z]+", " ".join(lines[1:])) == words


@given(st.lists(st.text("ab 時間é\u0301\t\x1b", max_size=200), min_size=1, max_size=4))
def test_a_table_is_aligned_whatever_its_names(names):
    lines = terminal.table([["Name", "Value"], *([f"x{name}", "1.25"] for name in names)], "<>")
    ends = {columns(line) for line in lines if line.endswith(("Value", "1.25"))}

    assert len(ends) == 1
    assert max(map(columns, lines)) == ends.pop() <= 100


@pytest.mark.parametrize(
    ("show", "value", "expected"),
    [
        (figures.percent, 0.0001, "<0.1%"),
        (figures.percent, 0.9999, ">99.9%"),
        (figures.percent, 0, "0.0%"),
        (figures.odds_ratio, 1.000012, "1.000012"),
        (figures.odds_ratio, 1.000000093, "1.00000009"),
        (figures.log_odds, 3.2e-7, "3.20e-07"),
        (figures.log_odds, -0.0, "0.0000"),
        (figures.count, 1234.56, "1,234.6"),
        (figures.fraction, 0.99997, ">0.999"),
        (figures.fine_percent, 0.000312, "0.031%"),
        (figures.fine_percent, 0.99997, "99.9970%"),
        (figures.threshold, 0.99997, "0.99997"),
        (figures.threshold, 0.99997312345678, "0.99997312"),
        (figures.threshold, 1 - 2**-53, "0.9999999999999999"),
        (figures.threshold, 0.50000312345678, "0.500003"),
        (figures.threshold, 3.1234567890123e-9, "3.123e-09"),
        (figures.threshold, 123456.789012345, "123456.8"),
        (figures.threshold, 0.1 + 0.2, "0.3"),
        (figures.marked_threshold, 0.22671234567891, "≈0.2267"),
    ],
)
def test_rounding_never_hides_a_difference_from_nothing(show, value, expected):
    assert show(value) == expected


def test_importing_the_views_loads_no_heavy_library():
    heavy = "{'jinja2', 'scipy', 'polars', 'pandas', 'matplotlib', 'rich'}"
    script = f"import sys, app.main; print(*{heavy} & set(sys.modules))"

    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == []
