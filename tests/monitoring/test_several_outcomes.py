"""Monitoring models of several outcomes, one yes/no question at a time."""

import json
import shlex

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import logit, softmax

from app.errors import InvalidOption
from app.views.monitoring import verdict
from app.workflows.posted_monitor import monitor_posted
from tests.direct import train, upload
from tests.prediction_log.logs import Log, passed

NAMES = list("abcdefg")
OPTIONS = {"target": "y", "features": "x,z,plan", "groups": "region"}
ALARMS = {"input_drift", "score_drift", "miscalibrated", "ranking_worse", "group_gap"}


def people(size, method, outcomes=4, seed=0, x_mean=0.0):
    """`x` is higher in the north, so the regions' error rates differ from the start."""
    rng = np.random.default_rng(seed)
    is_north, is_pro = rng.random((2, size)) < 0.5
    x, z = (rng.normal(x_mean + is_north, size=size)).round(2), rng.normal(size=size).round(2)
    if method == "ordinal":
        cuts = np.linspace(-0.5, 3, outcomes - 1)
        y = np.digitize(1.2 * x - 0.5 * z + 0.4 * is_pro + rng.logistic(size=size), cuts)
    else:
        log_odds = np.outer(x, np.linspace(0, 1.5, outcomes)) + np.outer(z, np.arange(outcomes) % 2)
        y = (log_odds + rng.gumbel(size=log_odds.shape)).argmax(axis=1)
    plan, region = np.where(is_pro, "pro", "basic"), np.where(is_north, "north", "south")
    return pd.DataFrame({"x": x, "z": z, "plan": plan, "region": region, "y": np.array(NAMES)[y]})


def fit_options(method, outcomes=4):
    return OPTIONS | {"method": method} | ({"order": ",".join(NAMES[:outcomes])} if method == "ordinal" else {})


def trained(method, outcomes=4, size=3000, seed=0, **options):
    return train(people(size, method, outcomes, seed), **fit_options(method, outcomes) | options)


def monitor(model, table, **options):
    return monitor_posted(model.stored(), upload(table, model="m", **options))


def findings(answer):
    return {finding.code: finding for finding in answer.findings}


def alarms(answer):
    return {finding.code for finding in answer.findings if finding.severity == "warning"} & ALARMS


def shifts(answer):
    return {feature.column: feature.log_odds_shift for feature in answer.drift.features}


@pytest.fixture(scope="module", params=["ordinal", "multinomial"])
def model(request):
    return trained(request.param)


@pytest.mark.parametrize("positive", ["d", "b", "a,b", "a,c"])
def test_the_training_rows_have_not_drifted_on_any_question(model, positive):
    table = people(3000, model["method"])
    told = np.array(model.probabilities(table, positive=positive))

    answer = monitor(model, table, positive=positive)

    assert answer.drift.score.psi == pytest.approx(0, abs=1e-12)
    assert [part.reference for part in answer.drift.score.bins] == pytest.approx([0.1] * 10, abs=0.002)
    assert list(shifts(answer).values()) == pytest.approx([0, 0, 0], abs=1e-9)
    assert answer.training.mean_probability == pytest.approx(told.mean())
    assert answer.training.selection_rate == pytest.approx((told >= 0.5).mean())
    assert answer.training.auc.value == pytest.approx(answer.evaluation.metrics.auc.value, abs=0.02)
    assert not alarms(answer)
    assert "default_question" not in findings(answer)


@pytest.mark.parametrize("method", ["ordinal", "multinomial"])
def test_scores_that_tie_with_a_cut_stay_in_its_band(method):
    model = trained(method, features="plan,region")

    for positive in ["a", "b,c", "a,b,d"]:
        assert monitor(model, people(3000, method), positive=positive).drift.score.psi == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("positive", ["c,d", "a", "b", "b,d"])
def test_a_shift_in_the_log_odds_is_their_slope_at_the_training_mean(model, positive):
    table = people(3000, model["method"])
    [row] = model.predict(table[:1], explain=True)
    slopes = [own["estimate"] for own in model["coefficients"] if own["term"] == "x"]
    log_odds = list(row["baseline"].values()) + np.outer([-1e-3, 1e-3], slopes)
    if model["method"] == "ordinal":
        probabilities = -np.diff(1 / (1 + np.exp(-log_odds)), prepend=1, append=0)
    else:
        probabilities = softmax(np.column_stack([[0, 0], log_odds]), axis=1)
    below, above = logit(probabilities[:, [NAMES.index(name) for name in positive.split(",")]].sum(axis=1))

    answer = monitor(model, table.assign(x=table.x + 1.5).drop(columns="y"), positive=positive)

    assert shifts(answer) == pytest.approx({"x": 1.5 * (above - below) / 2e-3, "z": 0, "plan": 0}, abs=1e-5)
    assert "input_drift" in alarms(answer)


def test_without_a_question_it_says_which_it_judged(model):
    table = people(3000, model["method"])
    shares = table.y.value_counts(normalize=True).sort_index()
    above_median = shares.index[int((shares.cumsum() - 0.5).abs().argmin()) + 1 :]
    expected = " or ".join(above_median) if model["method"] == "ordinal" else shares.idxmax()

    answer = monitor(model, people(2000, model["method"], seed=1))

    assert answer.positive == expected
    assert f"'{expected}'" in findings(answer)["default_question"].message
    assert list(answer.calibration_by_outcome) == NAMES[:4]
    assert verdict.of(answer).state == "clear"


def test_an_outcome_that_the_usual_question_cannot_see_still_raises_an_alarm(model):
    table = people(3000, model["method"], seed=1)
    assert not {"a", "b"} & set(monitor(model, table).outcome.positive_values)
    table.loc[(table.y == "a") & (table.index % 2 == 0), "y"] = "b"

    answer = monitor(model, table)

    assert not answer.calibration[0].miscalibrated
    assert alarms(answer) == {"miscalibrated"}
    assert "the probabilities of 'a' are too high" in findings(answer)["miscalibrated"].message.lower()
    assert answer.calibration_by_outcome["a"].observed_rate == pytest.approx((table.y == "a").mean())


def test_a_gap_between_groups_is_an_alarm_only_if_it_is_new(model):
    table = people(8000, model["method"], seed=1)
    old = findings(monitor(model, table, positive="c,d"))["group_gap"]
    wider = table.assign(x=np.where(table.region == "south", table.x - 2, table.x))

    assert old.severity == "info"
    assert "in training" in old.message
    assert "group_gap" in alarms(monitor(model, wider, positive="c,d"))


def test_a_lost_ranking_asks_for_retraining(model):
    table = people(2000, model["method"], seed=1)

    answer = monitor(model, table.assign(y=np.where(table.index % 3, "d", table.y)[::-1]), positive="b,d")

    assert {"miscalibrated", "ranking_worse"} <= alarms(answer)
    assert "recalibrat" not in answer.model_dump_json().lower()


def test_a_question_that_is_not_watched_is_not_called_clear():
    model, table = trained("ordinal", outcomes=7), people(2000, "ordinal", 7, seed=1, x_mean=2)

    answer = monitor(model, table, positive="b,e")

    states = {check.name: check.state for check in verdict.of(answer).checks}
    assert (answer.drift.score.psi, answer.ranking) == (None, None)
    assert "unwatched_question" in findings(answer)
    assert [states[name] for name in ("Inputs", "Scores", "Ranking")] == ["alarm", "unjudged", "unjudged"]
    assert answer.calibration[0].observed_rate == pytest.approx(table.y.isin(["b", "e"]).mean())
    for watched in ["c", "e,f,g", "a,b", "a,b,c,e,f,g"]:
        assert monitor(model, table, positive=watched).drift.score.psi > 0


def test_a_count_stands_for_that_many_rows(model):
    table = people(300, model["method"], seed=1).assign(copies=np.arange(300) % 4)
    copied = table.loc[table.index.repeat(table.copies)]

    short, long = monitor(model, table, counts="copies"), monitor(model, copied)

    assert short.drift.score.psi == pytest.approx(long.drift.score.psi)
    assert dict(short.calibration_by_outcome["b"]) == pytest.approx(dict(long.calibration_by_outcome["b"]))


@pytest.mark.parametrize("options", [{"positive": "q"}, {"positive": "a,b,c,d"}, {"negative": "a"}])
def test_what_is_no_question_is_refused(model, options):
    with pytest.raises(InvalidOption, match=next(iter(options))):
        monitor(model, people(20, model["method"]), **options)


def numbers_in(value):
    if isinstance(value, dict | list):
        return [own for part in (value.values() if isinstance(value, dict) else value) for own in numbers_in(part)]
    return [value]


def by_column(answer, figure):
    drift = answer["drift"]
    return {own.get("column"): own[figure] for own in [drift["score"], *drift["features"]]}


def live_model(server, name, method, outcomes=4):
    log = Log(server, name)
    log.train(pl.from_pandas(people(1500, method, outcomes)), **fit_options(method, outcomes))
    return log.turn_on(silence="negative")


@pytest.mark.parametrize("method", ["ordinal", "multinomial"])
def test_live_traffic_is_judged_as_the_posted_rows_are_whatever_it_was_asked(server, name, method):
    log = live_model(server, name, method)
    table = pl.from_pandas(people(900, method, seed=1, x_mean=0.5)).with_row_index("id")
    rows = table.drop("y").to_dicts()
    for at, question in enumerate([{}, {"positive": "b", "threshold": 0.1}] * 3):
        log.predict(rows[at], **question)
    log.predict(*rows[6:100], positive="a,d")
    log.predict(*rows[100:200])
    log.predict_file(table[200:].drop("y"))
    table = table.with_columns(y=pl.when(pl.col("id") % 10 > 0).then("y"))
    passed(log.client.post(f"{log.path}/outcomes?id_column=id", content=table.write_csv()))

    for question in [{}, {"positive": "b"}, {"positive": "a,c"}]:
        live = log.monitor(**question)
        posted = passed(
            log.client.post("/monitor", params={"model": name} | question, content=table.write_csv())
        ).json()
        assert live["outcomes"] == {"known": 810, "pending": 0, "unknown": 90}
        for field in ["n", "positive", "selection_rate", "training"]:
            assert numbers_in(live[field]) == pytest.approx(numbers_in(posted[field]))
        assert numbers_in(live["evaluation"]["groups"]) == pytest.approx(numbers_in(posted["evaluation"]["groups"]))
        assert by_column(live, "psi") == pytest.approx(by_column(posted, "psi"))
        # Sums that happen to be stored after only a few rows are rounded.
        assert by_column(live, "log_odds_shift") == pytest.approx(by_column(posted, "log_odds_shift"), abs=1e-3)
        assert live["mean_probability"] == pytest.approx(posted["mean_probability"], abs=1e-3)


def test_live_counts_of_a_question_that_is_not_watched_say_only_what_they_hold(server, name):
    log, table = live_model(server, name, "multinomial", 6), people(400, "multinomial", 6, seed=1)
    assert log.monitor(positive="a,b")["n"] == 0
    told = log.predict(*table.to_dict("records"), positive="a,b")["predictions"]

    live = log.monitor(positive="a,b")

    assert live["mean_probability"] == pytest.approx(np.mean([row["probability"] for row in told]))
    assert (live["selection_rate"], live["periods"][0]["selection_rate"], live["drift"]["score"]["psi"]) == (None,) * 3
    for accept in ["text/plain", "text/html"]:
        page = passed(log.client.get(f"{log.path}/monitor?positive=a,b", headers={"Accept": accept})).text
        assert "kept no record of this question" in " ".join(page.split())


@pytest.mark.parametrize("method", ["ordinal", "multinomial"])
def test_the_next_steps_train_a_successor_of_the_same_kind(server, name, method):
    log, table = live_model(server, name, method), people(1500, method, seed=1)
    table = pl.from_pandas(table.assign(y=np.where(table.index % 3, table.y, "a"))).with_row_index("id")
    log.predict_file(table)
    passed(log.client.post(f"{log.path}/outcomes?id_column=id", content=table.write_csv()))

    text = passed(log.client.get(f"{log.path}/monitor", headers={"Accept": "text/plain"})).text

    assert "recalibrat" not in text.lower()
    export, retrain, compare = (shlex.split(line)[-1] for line in text.splitlines() if line.strip().startswith("curl"))
    recent = passed(log.client.get(export, headers={"Accept": "text/csv"})).content
    successor = passed(log.client.post(retrain, content=recent), 201).json()
    assert (successor["method"], successor["target"]["outcomes"]) == (method, NAMES[:4])
    assert "second_better" in passed(log.client.post(compare, content=recent)).text


def test_an_imported_version_is_judged_without_bins(server, name):
    log = live_model(server, name, "ordinal")
    exported = passed(log.client.get(f"{log.path}/versions/1/export")).json()
    passed(log.client.post(f"{log.path}/versions?promote=true", json=exported), 201)
    log.predict(*people(50, "ordinal").to_dict("records"))

    live = log.monitor()

    assert (live["version"], live["n"], live["drift"]["score"]["psi"]) == (2, 50, None)
    assert "no_reference" in [finding["code"] for finding in live["findings"]]
    assert "recalibrat" not in json.dumps(live)


@pytest.mark.parametrize("method", ["ordinal", "multinomial"])
def test_past_decisions_are_counted_by_day_for_every_question(server, name, method):
    log, table = live_model(server, name, method).turn_on(retain_days=36500), people(300, method, seed=1)
    table["on"] = ["2026-03-02", "2026-03-03", "2026-03-05"] * 100
    told = pd.DataFrame(log.predict(*table.to_dict("records"), positive="b,d")["predictions"])
    expected = told.groupby(table.on)[["probability", "label"]].mean().to_numpy()

    options = {"positive": "b,d", "period": "day"}
    posted = log.client.post("/monitor", params={"model": name, "time_column": "on"} | options, content=table.to_csv())

    for answer in (log.monitor(**options), passed(posted).json()):
        found = [[period["mean_probability"], period["selection_rate"]] for period in answer["periods"]]
        assert np.array(found) == pytest.approx(expected)
