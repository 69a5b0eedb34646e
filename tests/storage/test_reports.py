"""Reports and curves are computed once, and their scores are read only when a worker is free."""

import asyncio
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime

import psutil
import pytest

from app import tasks
from app.api.shared_answers import SharedAnswers
from app.errors import Busy
from app.media_types import HTML
from app.registry import versions
from app.registry.records import StoredVersion
from app.registry.schemas import Identity
from app.views.pages import version_report
from app.workflows.versions import with_curves_added
from tests import direct
from tests.forked import ForkedServer
from tests.operations.calls import frozen, table, train
from tests.servers import wait_until
from tests.storage.registries import MIB, opened

REPORT = "/models/m/versions/1/report"


def test_queued_work_holds_no_scores_and_identical_requests_share_one_place(tmp_path):
    new = direct.train(table(2000), target="y").new
    with opened(f"sqlite:///{tmp_path}/registry.db") as database:
        padded = replace(new, scores=new.scores[:4] + bytes(20 * MIB) + new.scores)  # A zip is read from its end.
        database.write(lambda c: versions.add_version(c, padded))

    with ForkedServer(tmp_path, worker_slots=2) as server, ThreadPoolExecutor(80) as threads:
        client, process = server.client, psutil.Process(server.process.pid)

        def new_threshold():
            return client.post("/models/m/versions/1/threshold", json={"threshold": 0.4})

        train(server, "warm")
        list(threads.map(lambda _: new_threshold(), range(4)))  # Both slots start.
        usual = process.memory_info().rss
        with frozen(server):
            asked = [threads.submit(new_threshold) for _ in range(12)]
            wait_until(lambda: server.metric("oddsmith_queue_depth") == 10)
            asked += [threads.submit(client.get, REPORT) for _ in range(40)]
            asked += [threads.submit(client.get, "/models/m/versions/1?curves=true") for _ in range(20)]
            wait_until(lambda: server.metric("oddsmith_queue_depth") == 11)
            time.sleep(0.5)

            assert server.metric("oddsmith_queue_depth") == 11
            assert len(server.temporary_files()) == 2
            assert process.memory_info().rss < usual + 30 * MIB

        assert {answer.result().status_code for answer in asked} == {200, 201}
        wait_until(lambda: not server.temporary_files())


def test_a_kept_report_needs_no_worker_and_follows_aliases_and_deletion(tmp_path):
    with ForkedServer(tmp_path) as server, ForkedServer(tmp_path) as other:
        client = server.client
        train(server, "m")
        first = client.get(REPORT).text
        with frozen(server):
            assert client.get("/models/m/versions/production/report", timeout=10).text == first

        other.client.put("/models/m/aliases/canary-7", json={"version": 1})
        assert "canary-7" not in first
        assert "canary-7" in client.get(REPORT).text
        assert client.get("/models/m/versions/1?curves=true").json()["aliases"] == ["canary-7", "production"]

        other.client.delete("/models/m?force=true")
        assert client.get(REPORT).status_code == client.get("/models/m/versions/1?curves=true").status_code == 404


def test_a_report_from_kept_curves_is_the_one_drawn_from_the_scores():
    header, *rows = table(600).decode().splitlines()
    grouped = [f"{row},{'c' if at < 3 else 'ab'[at % 2]}" for at, row in enumerate(rows)]
    new = direct.train("\n".join([f"{header},g", *grouped]), target="y", groups="g").new
    identity = Identity(model="m", version=1, aliases=["a"], parent=None, created_at=datetime.now(UTC))
    stored = StoredVersion(identity, None, new.summary, scores=new.scores)

    kept = tasks.add_curves(stored, direct.upload(new.scores))

    assert tasks.render_version(kept, ["a"], HTML) == version_report(with_curves_added(stored))


def test_a_computation_goes_on_while_anyone_waits_for_it():
    events = []

    async def compute():
        events.append("started")
        await asyncio.sleep(0.05)
        events.append("ended")
        return "answer"

    async def ask():
        answers = SharedAnswers()
        leaving, staying, alone = (asyncio.create_task(answers.get(key, compute)) for key in "aab")
        await asyncio.sleep(0.01)
        leaving.cancel()
        alone.cancel()
        return await staying, await answers.get("a", compute)

    assert asyncio.run(ask()) == ("answer", "answer")
    assert events == ["started", "started", "ended"]


def test_the_least_recently_used_answer_goes_and_a_failure_is_not_kept():
    computed = []

    async def fail():
        raise Busy("Full.")

    async def ask():
        answers = SharedAnswers(most_bytes=2 * sys.getsizeof("a"))
        with pytest.raises(Busy):
            await answers.get("a", fail)
        for key in "abacab":

            async def compute(key=key):
                computed.append(key)
                return key

            assert await answers.get(key, compute) == key

    asyncio.run(ask())
    assert computed == ["a", "b", "c", "b"]
