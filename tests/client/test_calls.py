"""Each thing that the client does, against what the service answers over plain HTTP."""

import asyncio
import datetime
import io
import pickle
import sqlite3

import joblib
import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from oddsmith_client import AsyncClient, Client, Conflict, InvalidOption, NotFound, Unauthorized
from tests.forked import ForkedServer

LINE = {"coefficients": {"Intercept": 0, "x": 2}}


def test_a_version_holds_all_that_the_service_answered(api, client, trained):
    expected = client.get(f"/models/{trained.model}/versions/1?curves=true").json()

    assert api.version(trained.model, curves=True).model_dump(mode="json", exclude_unset=True) == expected
    assert isinstance(trained.created_at, datetime.datetime)


def test_describing(api, churn):
    description = api.describe(churn.astype({"support_tickets": "category"}))

    types = {column.column: column.type for column in description.columns if not column.ignored}
    assert description.rows == len(churn)
    assert (types["monthly_hours"], types["support_tickets"]) == ("numeric", "categorical")
    assert "left out" in str(description)


def test_evaluating_a_model_and_a_column(api, churn, trained):
    expected = roc_auc_score(churn["churned"] == "yes", api.predict(churn, trained)["probability"])

    of_model = api.evaluate(churn, trained, groups=["monthly_hours"], cuts={"monthly_hours": [10, 20]})
    of_column = api.evaluate(churn, score="support_tickets", target="churned", threshold=2)

    assert of_model.metrics.auc.value == pytest.approx(expected)
    assert len(of_model.groups[0].levels) == 3
    assert of_column.confusion.tp + of_column.confusion.fp == (churn["support_tickets"] >= 2).sum()


def test_from_an_alarm_to_a_successor(api, name, churn):
    first = api.train(churn, name, target="churned")
    later = churn.assign(support_tickets=churn["support_tickets"] + 3)

    monitoring = api.monitor(later, name)
    mended = api.recalibrate(later, first, method="intercept")
    comparison = api.compare(later, first, mended)

    assert [feature.column for feature in monitoring.drift.features if feature.drifted] == ["support_tickets"]
    shift = 3 * next(row.estimate for row in first.coefficients if row.term == "support_tickets")
    assert mended.recalibration.intercept == pytest.approx(-shift, abs=1e-6)
    assert comparison.differences.log_loss.high < 0
    assert "input_drift" in str(monitoring)
    assert "Recalibrated from version 1" in str(mended)
    assert "second_better" in str(comparison)


def test_thresholds_and_nested_fits(api, name, churn):
    small = api.train(churn, name, formula="churned ~ monthly_hours")
    large = api.train(churn, name, formula="churned ~ monthly_hours + plan")

    tuned = api.set_threshold(large, "recall:0.8", promote=True, reason="Recall")
    comparison = api.compare_fits(small, large)

    assert (tuned.parent, tuned.aliases) == (2, ["production"])
    assert tuned.evaluation.metrics.recall.value >= 0.8
    assert comparison.likelihood_ratio.df == 2
    assert "Likelihood ratio" in str(comparison)


def test_the_log_and_outcomes(api, name, churn):
    api.train(churn, name, target="churned")
    assert api.turn_log_on(name, retain_days=30) == api.log_settings(name)
    scores = api.predict(churn, name, id_column="customer_id")
    first = churn["customer_id"][0]

    counts = api.post_outcomes(churn.head(700).set_index("customer_id"), name, id_column="customer_id")
    log = api.log_frame(name, since=datetime.date(2020, 1, 1))

    assert (scores.attrs["logged"], counts.matched) == (True, 700)
    assert api.monitor_live(name).outcomes.known == api.evaluate(log, name).n == 700
    assert api.log_frame(name, "polars").equals(pl.from_pandas(log))
    assert [row.id for row in api.logged_predictions(name, limit=1100)] == log["id"].tolist()[:1100]
    assert api.logged_predictions(name, id=first)[0].probability == scores["probability"][0]
    api.erase_predictions(name, first)
    assert api.logged_predictions(name, id=first) == []
    api.delete_log(name)
    with pytest.raises(NotFound):
        api.log_settings(name)


def test_exports_score_as_the_service_does(api, name, churn, trained):
    expected = api.predict(churn, trained)["probability"]
    database = sqlite3.connect(":memory:")
    churn.to_sql("people", database)

    copy = api.import_version(name, api.export(trained))
    by_sql = [row[0] for row in database.execute(api.export(trained, "sql", table="people"))]
    pipeline = joblib.load(io.BytesIO(api.export(trained, "joblib")))
    database.close()

    assert api.predict(churn, copy)["probability"].equals(expected)
    np.testing.assert_allclose(by_sql, expected)
    np.testing.assert_allclose(pipeline.predict_proba(churn)[:, 1], expected)
    assert "plan" in api.input_schema(trained)["required"]
    assert "<svg" in api.report(trained)


def test_aliases_and_deletion(api, equation):
    second = api.import_version(equation, LINE)
    with pytest.raises(Conflict):
        api.promote(second, expected=2)

    assert api.set_alias(f"{equation}@latest", "staging").version == 2
    assert api.promote(f"{equation}@staging", expected=1, reason="Better").version == 2
    with pytest.raises(Conflict, match="would return to version 1, not to 2"):
        api.roll_back(equation, version=2)
    assert api.roll_back(equation, expected=2, version=1).version == 1
    api.delete_alias(equation, "staging")
    api.delete_version(second, force=True)
    detail = api.model(equation)
    assert (detail.aliases, [own.version for own in detail.versions]) == ({"production": 1}, [1])
    assert "Better" in [move.reason for move in detail.history]
    api.delete_model(equation, force=True)
    assert equation not in [listed.model for listed in api.models()]


def test_lists_follow_their_pages(server, api, equation, trained):
    api.import_version(equation, LINE)

    def one_a_page(request):
        request.url = request.url.copy_set_param("limit", 1)

    with Client(server.url, key="", trust_env=False, event_hooks={"request": [one_a_page]}) as paging:
        assert {equation, trained.model} <= {listed.model for listed in paging.models()}
        assert sorted(own.version for own in paging.model(equation).versions) == [1, 2]


def test_a_name_cannot_reach_another_route(api, equation):
    for call in (
        lambda: api.delete_alias(equation, ".."),
        lambda: api.delete_model(f"{equation}/aliases/production"),
        lambda: api.delete_model(f"{equation}@1", force=True),
        lambda: api.delete_version(f"{equation}@..", force=True),
    ):
        with pytest.raises(InvalidOption, match="is no name"):
            call()

    assert api.model(equation).aliases == {"production": 1}


def test_an_error_has_its_code_and_survives_a_process_boundary(api, name, churn):
    with pytest.raises(InvalidOption, match="Did you mean 'target'") as raised:
        api.train(churn, name, targett="churned")

    error = pickle.loads(pickle.dumps(raised.value))
    assert (error.code, error.status, error.may_have_run) == ("invalid_option", 422, False)
    assert error.request_id


def test_the_environment_gives_the_url_and_the_key(tmp_path, monkeypatch):
    with ForkedServer(tmp_path, admin_keys="the-admin-key", predict_keys="the-predict-key") as server:
        monkeypatch.setenv("ODDSMITH_URL", server.url)
        monkeypatch.setenv("ODDSMITH_KEY", "the-admin-key\n")
        with Client(trust_env=False) as client:
            assert client.models() == []
            assert repr(client) == f"Client({server.url!r})"
        for key, code in [("wrong", "unauthorized"), ("the-predict-key", "forbidden")]:
            with Client(key=key, trust_env=False) as client, pytest.raises(Unauthorized) as raised:
                client.describe(bytes(30_000_000))  # The answer comes long before the body ends.
            assert raised.value.code == code


def test_bad_settings_are_refused_without_showing_the_key(server):
    with pytest.raises(ValueError, match="must begin with http"):
        Client(server.url.removeprefix("http://"))
    with pytest.raises(ValueError, match=r"^The key holds a line end or another control character\.$"):
        Client(server.url, key="a\nb")


def test_the_async_client(server, api, name, churn, trained):
    many = churn.sample(40_000, replace=True, random_state=0)  # Enough to be streamed.

    async def session():
        async with AsyncClient(server.url, key="", trust_env=False) as client:
            version = await client.train(churn, name, target="churned", groups="region")
            with pytest.raises(NotFound):
                await client.version(f"{name}@9")
            return await asyncio.gather(client.predict(many, version), client.predict(many.iloc[0], version))

    scores, one = asyncio.run(session())

    assert scores.equals(api.predict(many, trained))
    assert one.probability == scores["probability"].iloc[0]
