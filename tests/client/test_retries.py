"""A real server behind a line that fails as a test tells it to."""

import asyncio
import time
from email.utils import formatdate

import httpx
import pandas as pd
import pytest

from oddsmith_client import (
    Client,
    ConnectionFailed,
    NotLoggedWarning,
    OddsmithError,
    Progress,
    Unavailable,
    UnexpectedAnswer,
    transport,
)
from oddsmith_client.progress import StatusLine

LINE = {"coefficients": {"Intercept": 0, "x": 2}}


class FaultyLine(httpx.HTTPTransport):
    """Each fault takes one request, and the function that would send it. Later requests pass."""

    def __init__(self, faults):
        super().__init__()
        self.faults, self.requests = list(faults), []

    def handle_request(self, request):
        self.requests.append(request)
        send = super().handle_request
        return self.faults.pop(0)(request, send) if self.faults else send(request)


def passes(request, send):
    return send(request)


def refused(request, send):
    raise httpx.ConnectError("refused")


def request_lost(request, send):
    raise httpx.ReadError("reset")


def answer_lost(request, send):
    send(request).read()
    raise httpx.ReadError("reset")


def cut_short(request, send):
    next(iter(request.stream))
    raise httpx.ReadError("reset")


def gateway_timeout(request, send):
    send(request).read()
    return httpx.Response(504, html="<h1>Gateway Timeout</h1>")


def problem(code):
    return {"type": "about:blank", "title": "", "status": 503, "code": code, "detail": "Later.", "request_id": None}


def says(code, retry_after="0"):
    return lambda request, send: httpx.Response(503, json=problem(code), headers={"Retry-After": retry_after})


def job(state, **fields):
    content = {"id": "j1", "state": state, "stage": None, "created_at": "2026-01-01T00:00:00Z"} | fields
    return lambda request, send: httpx.Response(202 if request.method == "POST" else 200, json=content)


@pytest.fixture
def pauses(monkeypatch):
    """The seconds that the client meant to wait."""
    meant = []
    monkeypatch.setattr(transport, "sleep", lambda seconds: (meant.append(seconds), time.sleep(0.02)))
    return meant


@pytest.fixture
def behind(server, pauses):
    clients = []

    def connect(*faults, **settings):
        line = FaultyLine(faults)
        clients.append(Client(server.url, key="", transport=line, trust_env=False, **settings))
        return clients[-1], line

    yield connect
    for client in clients:
        client.close()


@pytest.mark.parametrize("fault", [answer_lost, gateway_timeout])
def test_a_training_whose_answer_is_lost_makes_one_version(api, behind, name, churn, fault):
    client, _ = behind(fault, answer_lost, passes, answer_lost)

    assert client.train(churn, name, target="churned").version == api.model(name).version_count == 1


def test_a_callers_own_key_outlives_the_call(api, name, churn):
    versions = [api.train(churn, name, target="churned", idempotency_key=name).version for _ in range(2)]

    assert versions == [1, 1]


def test_other_changes_are_made_once(api, behind, equation):
    assert behind(answer_lost)[0].import_version(equation, LINE, promote=True).version == 2
    assert behind(answer_lost)[0].set_threshold(equation, 0.2, promote=True).version == 3
    assert behind(answer_lost)[0].roll_back(equation).version == 2

    detail = api.model(equation)
    assert (detail.latest, detail.aliases) == (3, {"production": 2})


@pytest.mark.parametrize("fault", [answer_lost, gateway_timeout])
def test_scoring_that_may_have_been_logged_is_not_repeated(api, behind, equation, fault):
    api.turn_log_on(equation)

    with pytest.raises(OddsmithError, match="may have carried out") as raised:
        behind(fault)[0].predict({"x": 0}, equation)

    assert raised.value.may_have_run
    assert behind(fault)[0].predict({"x": 0}, equation, record=False).probability == 0.5
    assert len(api.logged_predictions(equation)) == 1


def test_scoring_that_cannot_have_run_is_repeated(behind, equation, tmp_path):
    (tmp_path / "rows.csv").write_text("x\n" + "0.00000000000\n" * 100_000)
    client, _ = behind(refused, says("busy"), says("unavailable"), cut_short)

    client.predict_to_file(tmp_path / "rows.csv", equation, tmp_path / "scores.csv")

    assert pd.read_csv(tmp_path / "scores.csv")["probability"].tolist() == [0.5] * 100_000


def test_a_move_whose_answer_is_lost_is_confirmed(api, behind, equation):
    second = api.import_version(equation, LINE)

    assert behind(answer_lost)[0].promote(second, expected=1).version == 2


def test_a_move_is_not_repeated_over_a_later_one(api, behind, equation):
    second = api.import_version(equation, LINE)

    def lost_and_then_rolled_back(request, send):
        send(request).read()
        api.roll_back(equation)
        raise httpx.ReadError("reset")

    with pytest.raises(ConnectionFailed) as raised:
        behind(lost_and_then_rolled_back)[0].promote(second, expected=1)

    assert raised.value.may_have_run
    assert api.model(equation).aliases == {"production": 1}


def test_a_deletion_is_not_repeated(api, behind, equation):
    for _ in range(2):
        api.import_version(equation, LINE)

    with pytest.raises(ConnectionFailed):
        behind(answer_lost)[0].delete_version(f"{equation}@latest")

    assert api.model(equation).version_count == 2


def test_retries_are_bounded_and_back_off(behind, pauses):
    client, line = behind(*[request_lost] * 9, retries=3)

    with pytest.raises(ConnectionFailed) as raised:
        client.models()

    assert (len(line.requests), raised.value.may_have_run) == (4, False)
    assert 0.25 <= pauses[0] < pauses[1] < pauses[2] <= 1.5


def test_doubt_outlasts_later_attempts(behind, equation):
    with pytest.raises(ConnectionFailed) as raised:
        behind(answer_lost, refused, retries=1)[0].import_version(equation, LINE)

    assert raised.value.may_have_run


def test_retry_after_is_honoured(behind, pauses, equation):
    date = formatdate(time.time() + 100, usegmt=True)

    behind(says("busy", "7"), says("busy", date), says("busy", "soon"))[0].model(equation)

    assert pauses[0] == 7
    assert 7 < pauses[1] <= 100
    assert pauses[2] <= 1.5


def test_a_wait_beyond_the_bound_is_not_cut_short_but_given_up(behind, pauses):
    with pytest.raises(Unavailable):
        behind(says("busy", "3600"))[0].models()

    assert pauses == []


def test_a_callers_mistake_is_not_retried(behind, name, churn):
    client, line = behind()

    with pytest.raises(OddsmithError) as raised:
        client.train(churn, name, target="nothing")

    assert raised.value.code == "unknown_column"
    assert [request.method for request in line.requests].count("POST") == 1


def test_an_interrupted_job_is_sent_again_and_its_stages_are_reported(behind, name, churn):
    seen = []
    faults = job("queued"), job("running", stage="fitting"), job("failed", error=problem("interrupted"))

    version = behind(*faults, progress=seen.append)[0].train(churn, name, target="churned")

    assert version.version == 1
    assert [(progress.stage, progress.job) for progress in seen[:2]] == [("fitting", "j1"), ("retrying", "j1")]
    assert (seen[-1].task, seen[-1].stage) == (f"Training {name}", "ended")


@pytest.mark.parametrize("kind", [KeyboardInterrupt, asyncio.CancelledError])
def test_a_job_can_be_waited_for_after_an_interrupt(api, behind, name, churn, kind):
    def interrupt(request, send):
        raise kind

    client, line = behind(passes, interrupt)
    with pytest.raises(kind) as raised:
        client.train(churn, name, target="churned")
    job_id = line.requests[-1].url.path.removeprefix("/jobs/")

    assert f"wait({job_id!r})" in raised.value.__notes__[0]
    assert api.wait(job_id).model == name


def test_a_large_upload_reports_its_share(behind, equation):
    seen = []

    behind(progress=seen.append)[0].predict(pd.DataFrame({"x": [0.0] * 300_000}), equation)

    shares = [progress.share_sent for progress in seen if progress.stage == "sending"]
    assert shares == sorted(shares)
    assert (shares[0], round(shares[-1], 2)) == (0, 1)
    assert [progress.stage for progress in seen[-2:]] == ["waiting", "ended"]


def test_the_status_line_spares_short_work_and_wipes_itself(capsys):
    line = StatusLine()

    for stage, seconds in [("reading", 0.2), ("fitting", 2), ("fitting", 2.1), ("ended", 3)]:
        line(Progress("Training m", stage, seconds))

    assert capsys.readouterr().err == "\rTraining m: fitting, 2 s\r" + " " * 24 + "\r"


@pytest.mark.parametrize("status", [200, 302, 404])
def test_a_page_from_something_else_is_a_clear_error(behind, status):
    def page(request, send):
        return httpx.Response(status, html="<h1>Sign in</h1>")

    for table in ({"x": 0}, pd.DataFrame({"x": [0]})):
        with pytest.raises(UnexpectedAnswer, match="Check the URL"):
            behind(page)[0].predict(table, "m")


def test_a_frame_that_missed_the_log_warns_at_the_callers_line(behind, equation):
    def not_logged(request, send):
        response = send(request)
        response.headers["Oddsmith-Logged"] = "false"
        return response

    with pytest.warns(NotLoggedWarning) as caught:
        behind(not_logged)[0].predict(pd.DataFrame({"x": [0]}), equation)

    assert caught[0].filename == __file__
