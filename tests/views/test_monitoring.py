import math
import re
import subprocess
from urllib.parse import parse_qsl, urlsplit

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup

from tests.forked import ForkedServer
from tests.servers import wait_until
from tests.views.pages import NARROWEST, assert_sound, charts, percents
from tests.views.samples import HTML, TEXT, customers, post, train

WEEKS, ROWS_A_WEEK = 8, 500
BREAK = "2026-02-16"  # The Monday of the seventh week.


def traffic(seed=1):
    table = customers(WEEKS * ROWS_A_WEEK, seed)
    days = pd.Timestamp("2026-01-05") + pd.to_timedelta(np.arange(len(table)) * 7 // ROWS_A_WEEK, "D")
    return table.assign(day=days.strftime("%Y-%m-%d"))


def with_odds(table, factor):
    odds = factor * table.risk / (1 - table.risk)
    return table.assign(y=(np.random.default_rng(2).random(len(table)) < odds / (1 + odds)) * 1)


def broken_feed():
    """Every second row of the last two weeks has no hours."""
    table = traffic()
    return table.assign(hours=table.hours.mask((table.day >= BREAK) & (table.index % 2 == 0)))


def monitor(client, model, table, headers=HTML, **options):
    times = {"time_column": "day"} if "day" in table else {}
    return post(client, "/monitor", table.drop(columns="risk"), headers, model=model, **times | options)


def read(response):
    return BeautifulSoup(response.text, "html.parser")


def words(node):
    return " ".join(node.text.split())


def states(page):
    return {check.dt.text: check.b.text for check in page.select("#checks div")}


@pytest.fixture(scope="module")
def model(server):
    train(server.client, "watched", customers(5000), features="hours,plan", groups="region")
    return "watched"


def test_quiet_traffic_is_all_well(client, model):
    page = read(monitor(client, model, traffic()))

    assert page.select_one("#verdict h2").text == "All is well"
    assert set(states(page).values()) == {"No alarm"}
    assert page.select("#steps, details[open], .shade") == []
    assert monitor(client, model, traffic(), TEXT).text.startswith("All is well.")


@pytest.mark.parametrize(
    ("table", "unjudged"),
    [
        (traffic().drop(columns="y"), {"Probabilities", "Ranking"}),
        (traffic().head(20), {"Inputs", "Scores", "Probabilities", "Ranking", "Groups"}),
        (traffic().assign(y=lambda table: table.y.where(table.index < 50)), {"Probabilities", "Ranking", "Groups"}),
    ],
    ids=["no outcomes", "few rows", "few outcomes"],
)
def test_what_could_not_be_judged_is_not_called_well(client, model, table, unjudged):
    page = read(monitor(client, model, table))

    assert {name for name, state in states(page).items() if state == "Not judged"} == unjudged
    assert "All is well" not in page.text
    assert "All is well" not in monitor(client, model, table, TEXT).text


def test_a_version_without_a_reference_is_not_called_well(client, name, show):
    client.post(f"/models/{name}/versions", json={"coefficients": {"Intercept": -0.2, "hours": 1.2}})
    response = monitor(client, name, traffic(), target="y")

    assert states(read(response)) == {
        "Inputs": "Not judged",
        "Scores": "Not judged",
        "Probabilities": "No alarm",
        "Ranking": "Not judged",
    }
    assert "All is well" not in response.text
    assert_sound(show(response))


@pytest.mark.parametrize(
    ("table", "period"),
    [
        (traffic().assign(hours=np.nan), "week"),
        (traffic().assign(y=0), "month"),
        (traffic().assign(y=lambda table: table.y.where(table.y == 1)), "week"),
        (traffic().assign(y=lambda table: table.y.where(table.risk < 0.5)), "week"),
        (traffic().head(300).assign(day=pd.date_range("2020-01-01", periods=300, freq="3D")), "day"),
        (traffic().head(1), "day"),
    ],
    ids=["none scored", "no positives", "only positives known", "only the accepted known", "a row a day", "one row"],
)
def test_odd_traffic_gives_a_sound_page_that_is_not_called_well(client, model, show, table, period):
    page = show(monitor(client, model, table, period=period), viewport=NARROWEST)
    text = monitor(client, model, table, TEXT, period=period).text

    assert_sound(page)
    assert page.locator("#verdict.clear").count() == 0
    assert not re.search(r"All is well|\b(None|nan|inf)\b", text)


def test_a_broken_feed_is_named_dated_and_opened(client, model, show):
    page = show(monitor(client, model, broken_feed()))
    fact = page.locator("#input_drift p").first.inner_text()
    opened = page.locator("#inputs details[open]")

    assert "inputs have changed" in page.locator("#verdict h2").inner_text()
    assert fact.startswith(f"Since {BREAK}, 'hours' is blank in 50% of rows")
    assert page.locator("#steps li").first.inner_text().startswith("Check the feed of 'hours'")
    assert opened.locator("summary b").all_inner_texts() == ["hours"]
    assert opened.locator("tbody tr").last.inner_text().split() == ["(missing)", "0.0%", "50.0%"]
    assert page.locator("#periods figure").first.locator(".shade").count() == 2
    assert f"Since {BREAK}, 'hours' is blank" in monitor(client, model, broken_feed(), TEXT).text


def test_a_shifted_input_shows_its_bands_and_how_far_it_moves_the_odds(client, model):
    table = traffic().drop(columns=["day", "y"]).eval("hours = hours + 1")
    hours = read(monitor(client, model, table)).select_one("#inputs details[open]")
    band, _, before, now = (words(cell) for cell in hours.select("tbody tr")[-1].select("th, td"))

    assert (band.endswith(" or over"), before) == (True, "10.0%")
    # The edge is shown to three digits.
    assert float(now.rstrip("%")) / 100 == pytest.approx((table.hours >= float(band.split()[0])).mean(), abs=0.005)
    # The true slope is 1.2, and 5,000 rows estimate it to within a tenth.
    assert math.log(float(words(hours.summary).split()[-1])) == pytest.approx(1.2, abs=0.1)


def test_each_period_is_drawn_at_its_own_rate(client, model, show):
    table = traffic()
    page = show(monitor(client, model, table))
    chart = page.locator("#periods svg[role=img]").first
    top = float(chart.locator("text[text-anchor=end]").last.text_content().rstrip("%")) / 100
    drawn = [top * (1 - percents(dot, "cy")[0]) for dot in chart.locator(".dot").all()]

    assert drawn == pytest.approx(table.y.groupby(table.index // ROWS_A_WEEK).mean().tolist(), abs=1e-3)
    assert chart.locator(".whisker").count() == WEEKS
    assert {"Share flagged by week", "Ranking by week", "Stability of the scores by week", "ROC curve"} < {
        *charts(page)
    }


def test_an_error_in_one_group_is_laid_to_it(client, model):
    table = traffic()
    page = read(monitor(client, model, with_odds(table, np.where(table.region == "west", 4, 1))))
    facts = [words(fact) for fact in page.select("#miscalibrated p")]

    assert any("too low where 'region' is 'west'" in fact for fact in facts)
    assert not any("north" in fact or "south" in fact for fact in facts)
    assert "Train a successor." in [step.b.text for step in page.select("#steps li")]


def test_tiny_levels_are_withheld(client, model):
    table = traffic()
    table.loc[:2, "region"] = "islet"
    page, text = read(monitor(client, model, table)), monitor(client, model, table, TEXT).text

    assert "region = north" in words(page.select_one("#calibration"))
    assert "islet" not in words(page.select_one("#calibration"))
    assert "region = north" in text
    assert "region = islet" not in text


def test_users_text_stays_text(client, name, show):
    column, level, target = '<img src=x onerror="alert(1)">', "</script><u>\x1b[31m{{7*7}}", "y'; echo $(id) &x=<b>"

    def renamed(table):
        return table.replace({"plan": {"pro": level}}).rename(columns={"plan": column, "y": target})

    train(client, name, renamed(customers(2000)), target=target)
    table = renamed(traffic().query("plan == 'pro'").assign(y=lambda table: 1 - table.y))
    page = show(monitor(client, name, table, groups=column))
    command = page.locator("#steps pre", has_text="/train").inner_text()
    printed = subprocess.run(["bash", "-c", f"printf '%s\\n' {command}"], capture_output=True, text=True, check=True)

    assert column in page.locator("#input_drift").inner_text()
    assert page.locator("img, u").count() == 0
    assert dict(parse_qsl(urlsplit(printed.stdout.splitlines()[-1]).query))["target"] == target
    assert "\x1b" not in monitor(client, name, table, TEXT, groups=column).text


def test_many_inputs_and_levels_are_bounded(client, name):
    def wide(table, shops):
        rng = np.random.default_rng(len(table))
        noise = pd.DataFrame(rng.normal(size=(len(table), 60)).round(2)).add_prefix("x")
        return table.join(noise).assign(shop=[f"s{number}" for number in rng.choice(shops, len(table))])

    train(client, name, wide(customers(3000), range(200)), method="ridge", C=1)
    page = read(monitor(client, name, wide(traffic().drop(columns="y"), [*range(200), *[177] * 200])))
    shop = page.select_one("#inputs details")

    assert len(page.select("#inputs details")) == 40
    assert "40 of 64 inputs" in words(page.select_one("#inputs"))
    assert (shop.b.text, shop.has_attr("open"), shop.tbody.th.text) == ("shop", True, "s177")
    assert len(shop.select("tbody tr")) <= 18
    assert sum(float(row.select("td")[-1].text.strip("<%")) for row in shop.select("tbody tr")) == pytest.approx(
        100, abs=1
    )


def test_the_page_fits_a_phone_and_follows_dark_mode_except_on_paper(client, model, show):
    page = show(monitor(client, model, with_odds(broken_feed(), 3)), viewport=NARROWEST, color_scheme="dark")
    background = "getComputedStyle(document.body).backgroundColor"
    page.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")

    assert_sound(page)
    assert max(map(int, re.findall(r"\d+", page.evaluate(background)))) < 50
    page.emulate_media(media="print")
    assert page.evaluate(background) == "rgb(255, 255, 255)"


def run(command, folder):
    curls = command.replace("curl ", "curl --noproxy '*' --fail-with-body -sS ")
    done = subprocess.run(["bash", "-ec", curls], cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout
    return done.stdout


def test_the_commands_recalibrate_and_compare_as_they_stand(client, name, tmp_path):
    train(client, name, customers(2000), features="hours,plan")
    recent = with_odds(traffic(), 3)
    recent.to_csv(tmp_path / "recent.csv", index=False)
    with_odds(traffic(seed=5), 3).to_csv(tmp_path / "newer.csv", index=False)
    page = read(monitor(client, name, recent))
    recalibrated, compared = (run(command.text, tmp_path) for command in page.select("#steps pre"))

    assert [step.b.text for step in page.select("#steps li")] == ["Recalibrate.", "Compare, then promote."]
    assert f"{name}@2" in recalibrated
    assert f"{name}@2" in compared
    assert states(read(monitor(client, f"{name}@2", recent)))["Probabilities"] == "No alarm"


@pytest.mark.parametrize(
    ("cells", "options"),
    [
        ([3, 40, 9, 25], {"positive_above": 15}),
        (["paid", "late", "early", "lost"], {"positive": "late,lost", "negative": "*"}),
        (["No", "Yes, gone", "No", "Yes, gone"], {"positive": ["Yes, gone"] * 2}),
    ],
)
def test_the_commands_take_every_kind_of_outcome_and_an_unscored_row(client, name, tmp_path, cells, options):
    def spelt(table):
        return table.assign(y=np.array(cells)[table.y + 2 * (table.index % 2)])

    train(client, name, spelt(customers(2000)), features="hours,plan", **options)
    recent = spelt(with_odds(traffic(), 3))
    recent.loc[0, "plan"] = "never sold"
    for file in ("recent.csv", "newer.csv"):
        recent.to_csv(tmp_path / file, index=False)

    _, compared = (run(command.text, tmp_path) for command in read(monitor(client, name, recent)).select("#steps pre"))

    assert f"{name}@2 is better" in compared


def test_a_broken_feed_leads_to_no_recalibration_and_a_successor_gains_no_features(client, name, tmp_path):
    train(client, name, customers(2000), features="hours,plan", groups="region")
    recent = with_odds(broken_feed(), 3)
    recent.to_csv(tmp_path / "recent.csv", index=False)
    page = read(monitor(client, name, recent))

    run(page.select_one("#steps pre").text, tmp_path)

    successor = client.get(f"/models/{name}/versions/2").json()
    assert page.select("#steps li")[1].b.text == "Only if the feed cannot be mended, train a successor."
    assert "/recalibrate" not in page.text
    assert {feature["column"] for feature in successor["features"]} == {"hours", "plan"}
    assert [group["column"] for group in successor["evaluation"]["groups"]] == ["region"]


def test_a_wrong_slope_is_shown_and_its_command_mends_it(client, name, tmp_path):
    train(client, name, customers(5000), features="hours,plan")
    recent = traffic()
    recent = with_odds(recent, recent.risk / (1 - recent.risk))
    recent.to_csv(tmp_path / "recent.csv", index=False)
    page = read(monitor(client, name, recent))

    run(page.select_one("#steps pre").text, tmp_path)

    assert "The calibration slope is off" in page.select_one("#wrong-slope").text
    assert states(read(monitor(client, f"{name}@2", recent)))["Probabilities"] == "No alarm"


def test_each_drifted_input_has_a_paragraph_before_the_advice(client, model):
    table = traffic().eval("hours = hours + 1").assign(plan="basic")

    *facts, advice = map(words, read(monitor(client, model, table)).select("#input_drift p"))

    assert sorted(re.search(r"'(\w+)' is", fact)[1] for fact in facts) == ["hours", "plan"]
    assert advice.startswith("First check the source")


def test_the_commands_lead_live_traffic_from_no_log_to_a_successor(client, name, tmp_path):
    def follow_the_page():
        page = read(client.get(f"/models/{name}/monitor", headers=HTML))
        return [command.text for command in page.select("#steps pre")]

    train(client, name, customers(2000), features="hours,plan")
    recent = with_odds(traffic(), 3).reset_index(names="id")
    recent[["id", "y"]].to_csv(tmp_path / "outcomes.csv", index=False)
    with_odds(traffic(seed=5), 3).to_csv(tmp_path / "newer.csv", index=False)
    post(client, "/predict", recent.head(5), model=name)
    turn_log_on, send_outcomes = follow_the_page()
    run(turn_log_on, tmp_path)
    post(client, "/predict", recent, model=name, id_column="id", time_column="day")
    run(send_outcomes, tmp_path)
    recalibrated, compared = (run(command, tmp_path) for command in follow_the_page())

    assert f"{name}@2" in recalibrated
    assert f"{name}@2" in compared


def test_a_version_without_traffic_has_nothing_to_judge(client, name, show):
    train(client, name, customers())
    page = show(client.get(f"/models/{name}/monitor", headers=HTML))

    assert page.locator("#verdict h2").inner_text() == "Nothing to judge yet"
    assert_sound(page)
    assert client.get(f"/models/{name}/monitor", headers=TEXT).text.startswith("Nothing to judge yet.")


def test_the_index_gives_each_state_and_links_to_its_page(tmp_path):
    with ForkedServer(tmp_path, monitor_seconds=1) as server:
        client = server.client
        for model in ("broken", "idle", "quiet"):
            train(client, model, customers(2000), features="hours,plan")
        post(client, "/predict", traffic(), model="quiet")
        post(client, "/predict", broken_feed().query(f"day >= '{BREAK}'"), model="broken", on_error="skip")
        wait_until(lambda: client.get("/").text.count("Checked") == 2, pause=0.2)
        broken, idle, quiet = read(client.get("/")).select(".state")
        page = read(client.get(broken.a["href"], headers=HTML))

    assert [state.a.text for state in (broken, idle, quiet)] == [
        "Alarm: inputs have changed",
        "No traffic yet",
        "No alarm",
    ]
    assert re.fullmatch(r"Checked \d{4}-\d\d-\d\d \d\d:\d\d UTC, on 4,000 rows\.", quiet.span.text)
    assert page.select_one("#verdict h2").text == broken.a.text
    assert f"{server.url}/models/broken/outcomes" in page.select_one("#steps").text
