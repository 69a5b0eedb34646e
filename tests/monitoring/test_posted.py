"""`POST /monitor`: its figures against scipy's and against direct counts, and its findings on planted faults."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import logit
from scipy.stats import chi2_contingency
from sklearn.metrics import roc_auc_score

from app.errors import InvalidOption, InvalidRows, UnknownColumn
from app.monitoring.traffic import Traffic
from app.workflows.monitor import judge
from tests.direct import train
from tests.forked import ForkedServer
from tests.monitoring.population import Deployed, dated, feature, finding, model, monitor, table, warnings
from tests.storage.registries import FIRST_RELEASE


def broken_after_a_quiet_year(broken):
    return pd.concat([dated(table(1, 18_200), "2025-01-06", 364), dated(broken, "2026-01-05", 14)])


def test_index_and_test_follow_their_formulas():
    before, now = table(0, 5000).region.value_counts().sort_index(), np.array([150, 200, 200, 200, 250])
    rows = table(1, 1000).assign(region=np.repeat(before.index, now))

    region = feature(monitor(model(), rows), "region")

    old, new = before / 5000, now / 1000
    assert region["psi"] == pytest.approx(((new - old) * np.log(new / old)).sum())
    assert region["p_value"] == pytest.approx(chi2_contingency([before, now]).pvalue)
    assert not region["drifted"]


def test_quiet_rows_are_evaluated_as_evaluate_does_and_raise_nothing():
    rows = table(1, 3000)

    answer = monitor(model(), rows.assign(oddsmith_at="2026-01-05T10:00:00Z", oddsmith_label=1))

    assert warnings(answer) == set()
    assert answer["evaluation"]["metrics"] == model().evaluate(rows)["metrics"]


def test_a_shift_moves_the_log_odds_by_its_coefficient():
    rows = table(1, 2000, income_shift=-1)

    answer = monitor(model(), rows.drop(columns="y"))

    moved = model().column()["income"] * (rows.income.mean() - table(0, 5000).income.mean())
    assert answer["drift"]["features"][0]["log_odds_shift"] == pytest.approx(moved)
    assert warnings(answer) == {"input_drift", "score_drift"}
    assert finding(answer, "score_drift")["columns"] == ["income"]
    assert answer["evaluation"] is None


def test_blanks_unseen_levels_and_blank_outcomes_are_counted():
    rows = table(1, 1000).astype({"y": object})
    rows.loc[:199, "income"], rows.loc[200:299, "region"], rows.loc[950:, "y"] = np.nan, "f", None

    answer = monitor(model(), rows)

    assert (answer["n"], answer["scored"]) == (1000, 700)
    assert answer["outcomes"] == {"known": 650, "pending": 0, "unknown": 50}
    assert feature(answer, "income")["bins"][-2] == {"bin": "(missing)", "reference": 0, "current": 0.2}
    assert "'income' is blank in 20% of rows" in finding(answer, "input_drift")["message"]
    assert set(finding(answer, "unscored_rows")["columns"]) == {"income", "region"}


def test_a_feed_that_is_all_blank_is_an_answer():
    answer = monitor(model(), dated(table(1, 50), "2026-01-05", 10).assign(income=None), time_column="on")

    assert (answer["scored"], answer["drift"]["score"]["psi"], warnings(answer)) == (0, None, {"input_drift"})


def test_a_quiet_year_does_not_hide_a_fresh_break():
    answer = monitor(model(), broken_after_a_quiet_year(table(2, 1400, income_shift=0.7)), time_column="on")

    income = feature(answer, "income")
    assert income["psi"] < 0.1 < income["change"]["psi"]
    assert "2026-01-03" <= income["change"]["since"] <= "2026-01-06"
    assert income["change"]["until"] is None
    assert [period["start"] for period in answer["periods"] if period["drifted"]] == ["2026-01-05", "2026-01-12"]


def test_a_drift_that_grew_is_dated_from_its_start():
    months = [table(1, 3000), table(2, 9000, income_shift=0.5), table(3, 600, income_shift=2)]
    rows = pd.concat([dated(month, f"2026-0{at + 3}-01", 30) for at, month in enumerate(months)])

    assert feature(monitor(model(), rows, time_column="on"), "income")["change"]["since"] == "2026-04-01"


def test_a_break_that_was_mended_is_dated_and_is_no_alarm():
    weeks = [table(1, 1400), table(2, 1400).assign(income=None), table(3, 1400)]
    rows = pd.concat([dated(week, f"2026-03-{2 + 7 * at:02}", 7) for at, week in enumerate(weeks)])

    answer = monitor(model(), rows, time_column="on")

    assert finding(answer, "input_drift")["message"].startswith("From 2026-03-09 to 2026-03-15, 'income' is blank")
    assert warnings(answer) == set()


@pytest.mark.parametrize(("change", "code"), [({"odds": 2.5}, "miscalibrated"), ({"signal": 0.2}, "ranking_worse")])
def test_a_quiet_year_does_not_hide_fresh_outcomes(change, code):
    answer = monitor(model(), broken_after_a_quiet_year(table(2, 1400, **change)), time_column="on")

    check = answer["calibration"][0] if code == "miscalibrated" else answer["ranking"]
    assert code in warnings(answer)
    assert "2025-12-25" <= check["since"] <= "2026-01-10"


def test_a_miscalibrated_group_is_named_unless_all_rows_are_off_alike():
    assert "region" in finding(monitor(model(), table(1, 8000, odds_in_a=2.5)), "miscalibrated")["columns"]
    assert finding(monitor(model(), table(1, 8000, odds=2.5)), "miscalibrated")["columns"] == ["y"]


@pytest.mark.parametrize(("signal", "odds", "words"), [(0.5, 1.17, "too extreme"), (2, 0.63, "too close together")])
def test_a_wrong_slope_around_a_right_mean_is_an_alarm(signal, odds, words):
    rows = table(1, 8000, signal=signal, odds=odds)
    probability = np.array(model().probabilities(rows))

    answer = monitor(model(), rows)

    line = sm.Logit(rows.y.to_numpy(), sm.add_constant(logit(probability))).fit(disp=False)
    assert not answer["calibration"][0]["miscalibrated"]
    assert answer["wrong_slope"]["slope"] == pytest.approx(line.params[1])
    assert answer["wrong_slope"]["higher"]["observed_rate"] == rows.y[probability > probability.mean()].mean()
    assert words in finding(answer, "miscalibrated")["message"]
    assert ("/recalibrate" in finding(answer, "miscalibrated")["message"]) != answer["ranking"]["worse"]


def test_a_wrong_slope_is_dated():
    rows = broken_after_a_quiet_year(table(2, 2000, signal=2, odds=0.63))

    assert "2025-12-25" <= monitor(model(), rows, time_column="on")["wrong_slope"]["since"] <= "2026-01-10"


def test_a_wrong_slope_is_not_laid_to_the_levels_that_score_high_or_low():
    rows = table(1, 20_000, signal=2, odds=0.63)

    answer = monitor(model(), rows.assign(poor=rows.income < -1), groups="poor")

    assert any(check["miscalibrated"] for check in answer["calibration"][1:])
    assert finding(answer, "miscalibrated")["columns"] == ["y"]


@pytest.mark.parametrize(
    "rows",
    [
        table(1, 20_000, odds=5),
        table(1, 500).assign(income=0, age=0, debt=1, owner=0, region="a"),
        table(1, 500).assign(y=0),
        pd.concat([table(1, 500), table(2, 1).assign(income=999_999, y=1)]),
        table(1, 1),
    ],
    ids=["a shift", "one score", "one outcome", "a stray value", "one row"],
)
def test_no_wrong_slope_is_found_where_there_is_none(rows):
    assert monitor(model(), dated(rows, "2026-01-05", 50), time_column="on")["wrong_slope"] is None


def test_a_broken_feed_is_mended_before_the_model():
    rows = table(1, 3000, odds=3)
    blank, in_other_units = rows.assign(age=rows.age.mask(rows.index < 600)), rows.assign(age=rows.age + 1)

    broken, changed = (finding(monitor(model(), own), "miscalibrated")["message"] for own in (blank, in_other_units))

    assert "Mend the feed of 'age' first" in broken
    assert "/recalibrate" not in broken
    assert changed.index("First rule out a fault in 'age'") < changed.index("/recalibrate")


def after_a_mended_feed(later):
    """For a week, incomes came with the wrong sign and offset."""
    weeks = [table(1, 400), table(2, 3000).eval("income = -income - 2"), later]
    rows = pd.concat([dated(week, f"2026-03-{2 + 7 * at:02}", 7) for at, week in enumerate(weeks)])
    return monitor(model(), rows, time_column="on")


def test_the_outcomes_of_a_feed_that_was_mended_raise_no_alarm():
    answer = after_a_mended_feed(table(3, 2000))

    assert warnings(answer) == set()
    assert "rests on the days when 'income' had drifted" in finding(answer, "miscalibrated")["message"]
    assert finding(answer, "ranking_worse")["severity"] == "info"
    assert answer["calibration"][0]["n"] == 2400


def test_a_mended_feed_does_not_hide_what_other_rows_show():
    answer = after_a_mended_feed(table(3, 2000, odds=3))

    assert warnings(answer) == {"miscalibrated"}
    assert answer["calibration"][0]["odds_ratio"] == pytest.approx(3, rel=0.15)


def test_a_mild_drift_that_has_ended_sets_no_outcomes_aside():
    months = [table(1, 500, odds=3), table(2, 12_000, odds=3, income_shift=0.42), table(3, 1000, odds=3)]
    rows = pd.concat([dated(month, f"2026-0{at + 3}-01", 30) for at, month in enumerate(months)])

    answer = monitor(model(), rows, time_column="on")

    assert feature(answer, "income")["change"]["until"] is not None
    assert answer["calibration"][0]["n"] == len(rows)


def test_too_few_other_outcomes_do_not_clear_the_days_of_a_mended_feed():
    assert "leave out the rows of those days" in finding(after_a_mended_feed(table(3, 300)), "miscalibrated")["message"]


def test_both_kinds_of_unread_cell_are_told_with_what_became_of_their_rows():
    rows = table(1, 1000)
    rows.loc[:299, "region"], rows.loc[300:499, "region"] = None, "f"

    message = finding(monitor(model(), rows), "input_drift")["message"]

    assert "is blank in 30% of rows, against none in training (those rows get no score)" in message
    assert "has a level that training never saw in 20% of rows" in message


def test_a_fresh_drift_does_not_hide_an_earlier_one():
    months = [table(1, 6000, income_shift=-1), table(2, 3000), table(3, 600, income_shift=1)]
    rows = pd.concat([dated(month, f"2026-0{at + 3}-01", 30) for at, month in enumerate(months)])

    message = finding(monitor(model(), rows, time_column="on"), "input_drift")["message"]

    assert message.startswith("Since 2026-05-01 (after earlier drift), 'income'")


def test_a_shift_of_the_scores_is_laid_to_the_input_that_moved_on_those_days():
    months = [table(1, 3000).eval("age = age + 3"), table(2, 6000), table(3, 1000, income_shift=-0.8)]
    rows = pd.concat([dated(month, f"2026-0{at + 3}-01", 30) for at, month in enumerate(months)])

    assert finding(monitor(model(), rows, time_column="on"), "score_drift")["columns"] == ["income"]


def test_rows_sorted_by_outcome_within_a_day_raise_nothing():
    assert (
        warnings(monitor(model(), table(1, 3000).sort_values("y").assign(on="2026-01-05"), time_column="on")) == set()
    )


def test_a_gap_is_an_alarm_only_if_training_did_not_show_it():
    rows = table(1, 20_000)
    widened = rows.assign(income=rows.income - 1.5 * (rows.region == "c"))

    assert "group_gap" not in warnings(monitor(model(), rows))
    assert "group_gap" in warnings(monitor(model(), widened))


def test_outcomes_of_the_accepted_alone_judge_calibration_but_not_ranking():
    rows = table(1, 6000, odds=2)
    rows["y"] = rows.y.where(np.array(model().probabilities(rows)) < 0.3)

    answer = monitor(model(), rows)

    assert warnings(answer) == {"selective_outcomes", "miscalibrated"}
    assert answer["ranking"] is None


def test_reporting_only_the_positives_is_not_miscalibration():
    rows = table(1, 2000)

    assert warnings(monitor(model(), rows.assign(y=rows.y.where(rows.y == 1)))) == {"selective_outcomes"}


def test_periods_match_pandas_and_scikit_learn():
    rows = dated(table(1, 3000), "2024-11-20", 500).sample(frac=1, random_state=0)
    rows["p"], days = model().probabilities(rows), pd.to_datetime(rows.on)

    options = {"time_column": "on", "time_format": "%d/%m/%Y", "period": "month"}
    periods = monitor(model(), rows.assign(on=days.dt.strftime("%d/%m/%Y")), **options)["periods"]

    for period, (month, own) in zip(periods, rows.groupby(days.dt.strftime("%Y-%m-01")), strict=True):
        assert (period["start"], period["n"], period["known"]) == (month, len(own), len(own))
        assert period["mean_probability"] == pytest.approx(own.p.mean())
        assert period["observed_rate"]["value"] == pytest.approx(own.y.mean())
        assert period["auc"]["value"] == pytest.approx(roc_auc_score(own.y, own.p))


def test_counts_are_repeated_rows():
    rows = table(1, 600, odds=2).assign(k=np.arange(600) % 4)

    counted, repeated = monitor(model(), rows, counts="k"), monitor(model(), rows.loc[rows.index.repeat(rows.k)])

    assert (counted["n"], counted["outcomes"]) == (900, repeated["outcomes"])
    assert feature(counted, "age")["p_value"] == pytest.approx(feature(repeated, "age")["p_value"])
    assert counted["calibration"][0] == pytest.approx(repeated["calibration"][0])


def test_copies_and_heavy_weights_are_no_evidence():
    people = table(3, 60).assign(person=range(60))
    visits = pd.concat([people] * 40)
    weighted = pd.concat([people.assign(w=1000), table(4, 2000).assign(w=1)])

    assert "input_drift" in warnings(monitor(model(), visits))
    assert warnings(monitor(model(), visits, cluster="person")) == set()
    assert warnings(monitor(model(), weighted, weights="w")) == set()


def test_training_on_few_clusters_is_not_taken_for_many_rows():
    visits = pd.concat([table(3, 60).assign(person=range(60))] * 40)
    trained = train(visits, target="y", cluster="person", features=["income", "age"])

    assert "input_drift" not in warnings(monitor(trained, table(1, 5000)))


def test_no_traffic_is_an_answer():
    deployed = Deployed(0)

    answer = judge(deployed.served, deployed.summary, Traffic({}))

    assert (answer.n, answer.periods, answer.findings, answer.drift.score.psi) == (0, [], [], None)


@pytest.mark.parametrize(
    ("rows", "options", "error", "cause"),
    [
        (table(1, 9).drop(columns="age"), {}, InvalidRows, "no 'age'"),
        (table(1, 9).drop(columns="y"), {"target": "y"}, UnknownColumn, "no column 'y'"),
        (table(1, 9).assign(y="maybe"), {}, InvalidRows, "neither"),
        (table(1, 9).assign(on="soon"), {"time_column": "on"}, InvalidRows, "no date"),
        (table(1, 9), {"period": "day"}, InvalidOption, "time_column"),
        (table(1, 9), {"threshold": "f1"}, InvalidOption, "number"),
    ],
)
def test_mistakes_are_refused_with_their_cause(rows, options, error, cause):
    with pytest.raises(error, match=cause):
        monitor(model(), rows, **options)


def test_an_imported_equation_is_judged_as_far_as_it_can_be(client, name):
    equation = {"coefficients": {"Intercept": -4, "income": -0.7}, "target": "y", "threshold": 0.5}
    client.post(f"/models/{name}/versions", json=equation).raise_for_status()
    rows = table(1, 1000)
    rows.loc[:199, "income"] = np.nan

    answer = client.post("/monitor", params={"model": name}, content=rows.to_csv(index=False)).json()

    assert warnings(answer) == {"input_drift", "miscalibrated"}
    assert finding(answer, "no_reference")
    assert feature(answer, "income")["psi"] is None


def test_a_version_of_the_first_release_is_judged_as_far_as_it_can_be(tmp_path):
    shutil.copy(FIRST_RELEASE / "registry.db", tmp_path)
    rows = pd.DataFrame(json.loads((FIRST_RELEASE / "answers.json").read_text())["rows"] * 100)
    with ForkedServer(tmp_path) as server:
        target = server.client.get("/models/loans/versions/1").json()["target"]
        rows[target["column"]] = np.where(rows.index % 11, target["negative"], target["positive"])
        rows.loc[:99, "plan"] = "never sold"

        answer = server.client.post("/monitor?model=loans@1", content=rows.to_csv(index=False)).json()

    assert {"input_drift", "miscalibrated"} <= warnings(answer)
    assert finding(answer, "input_drift")["columns"] == ["plan"]  # The blanks of `debt` are as in training.
    assert finding(answer, "no_reference")
