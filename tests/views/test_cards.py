"""The report and the text answer of a scorecard, and of any model with points."""

import math
import re

import pytest

from app.fitting.schemas import ScorecardBin
from app.views import cards
from tests.views.pages import PHONE, UNEARNED, assert_sound
from tests.views.samples import TEXT, customers, post, report, train

CUT_OFF = re.compile(r"flagged at (\d+) points or fewer, and not at (\d+) or more")


def text(client, name):
    return " ".join(client.get(f"/models/{name}/versions/latest", headers=TEXT).text.split())


def predict(client, name):
    """Each row's answer, with the total that its probability stands for at 600:50:20."""
    rows = post(client, "/predict", customers(), model=name).json()["predictions"]
    return [row | {"total": round(600 + 20 * math.log2((1 / row["probability"] - 1) / 50))} for row in rows]


def holds(printed_bin, value):
    """Whether a reader of the card would put the value in this bin."""
    if isinstance(value, str):
        return value in printed_bin.split(", ")
    edges = [float(edge) for edge in re.findall(r"-?[\d.]+", printed_bin)]
    if printed_bin.startswith("<"):
        return value < edges[0]
    return edges[0] <= value and (printed_bin.startswith(">=") or value < edges[1])


def test_the_printed_card_scores_as_the_service_does(client, show):
    train(client, "card", customers(), method="scorecard")
    page = show(report(client, "card"), viewport=PHONE)
    assert_sound(page)
    assert not UNEARNED.search(page.locator("main").inner_text())
    base, *columns = page.locator(".card tbody").all()
    card = {
        column.locator("b").inner_text(): dict(
            zip(
                column.locator("th[scope=row]").all_inner_texts(),
                map(int, column.locator(".points").all_inner_texts()),
                strict=True,
            )
        )
        for column in columns
    }
    start = int(base.locator(".points").inner_text())
    by_hand = [
        start + sum(points for name, bins in card.items() for part, points in bins.items() if holds(part, row[name]))
        for row in customers().to_dict("records")
    ]
    assert by_hand == [row["total"] for row in predict(client, "card")]
    # 600:50:20 puts even odds at 600 - 20 log2(50) = 487.1 points, and 500 points at 50 / 32 to 1 against.
    ladder = [row.split() for row in page.locator(".ladder tbody tr").all_inner_texts()]
    for rung in (["487", "50.1%", "yes"], ["488", "49.2%", "no"], ["500", "39.0%", "no"]):
        assert rung in ladder
    answer = text(client, "card")
    assert not UNEARNED.search(answer)
    assert all(part in answer for bins in card.values() for part in bins)


def test_the_cut_off_is_exact_when_the_threshold_is_a_rows_own_probability(client):
    train(client, "edge", customers(), method="scorecard")
    probabilities = {row["total"]: row["probability"] for row in predict(client, "edge")}
    for total in sorted(probabilities)[1:-1:3]:
        train(
            client, f"edge{total}", customers(), method="scorecard", threshold=probabilities[total], validation="none"
        )
        assert CUT_OFF.search(text(client, f"edge{total}")).groups() == (str(total), str(total + 1))
        assert all(row["label"] == (row["total"] <= total) for row in predict(client, f"edge{total}"))


@pytest.mark.parametrize(("threshold", "expected"), [(0.0001, "Every total"), (0.9999, "No total")])
def test_a_threshold_beyond_the_card(client, threshold, expected):
    train(client, "beyond", customers(), method="scorecard", threshold=threshold, validation="none")
    assert expected in text(client, "beyond")


def test_an_imported_card_has_points_only(client, show):
    train(client, "lent", customers(), method="scorecard", validation="none")
    exported = client.get("/models/lent/versions/1/export").json()
    assert client.post("/models/borrowed/versions", json=exported).is_success
    page = show(report(client, "borrowed"))
    assert_sound(page)
    assert page.locator(".card thead th").all_inner_texts() == ["Bin", "Points"]
    assert "Column Bin Points" in text(client, "borrowed")


@pytest.mark.parametrize(("n", "rate", "evidence"), [(4, "–", "–"), (5, "25.0%", "+1.50")])
def test_a_bin_of_under_five_rows_shows_no_rates(n, rate, evidence):
    part = ScorecardBin(bin="(missing)", n=n, event_rate=0.25, weight_of_evidence=1.5, points=-3)
    assert cards.line(part) == ("(missing)", str(n), rate, evidence, "-3")


def test_any_model_with_points_states_its_scale_and_cut_off(client):
    # A probability of 0.2 is odds of 4 to 1 against: one doubling above the scale's 2 to 1.
    train(client, "scaled", customers(), points="500:2:40", threshold=0.2)
    for answer in (text(client, "scaled"), report(client, "scaled").text):
        assert "500 points are odds of 2 to 1 against" in answer
        assert "540.00 points or fewer" in answer


def test_origin_names_the_holdout_date_and_the_prevalence(client):
    table = customers().assign(day=["2024-01-05"] * 450 + ["2024-03-01"] * 150)
    train(client, "dated", table, method="scorecard", time_column="day", test_from="2024-03-01", prevalence=0.2)
    for answer in (text(client, "dated"), report(client, "dated").text):
        assert "450 rows dated before 2024-03-01, with the rest held out" in answer
        assert "adjusted to a prevalence of 20.0%" in answer
    highest = int(CUT_OFF.search(text(client, "dated")).group(1))
    assert all(row["label"] == (row["total"] <= highest) for row in predict(client, "dated"))
