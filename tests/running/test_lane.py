"""Small scoring requests do not wait for heavy work. The slots are suspended, so one that waited would never end."""

import asyncio
import gzip
import io
import json
import math
import struct
import sys
import time
from contextlib import ExitStack, contextmanager
from functools import partial

import pandas as pd
import pytest

from app.errors import TooLarge
from app.media_types import CSV
from app.registry.served import Served
from app.scoring.pipeline import decode_and_answer
from app.scoring.predict import PredictRequest
from app.scoring.warm_up import warm_up
from app.workers.lane import Lane
from app.workers.local import LocalSlot
from tests import direct
from tests.forked import ForkedServer
from tests.operations.calls import frozen, open_request, problem, publish, table
from tests.servers import free_port, wait_until

RISK = 1 / (1 + math.exp(-1))  # Of the published model at x = 1.
ROW = b"x\n1\n"
PATIENCE = 30


def written(method, rows=1, **columns):
    out = io.BytesIO()
    getattr(pd.DataFrame({"x": [1.0] * rows} | columns), method)(out, index=False)
    return out.getvalue()


def tensors(rows):
    tensor = {"name": "x", "shape": [rows], "datatype": "FP64", "parameters": {"binary_data_size": 8 * rows}}
    head = json.dumps({"inputs": [tensor]}).encode()
    body = head + struct.pack("<d", 1) * rows
    return {"content": body, "headers": {"Inference-Header-Content-Length": str(len(head))}}


SMALL = {
    "one CSV row": {"content": ROW},
    "a quoted number": {"json": [{"x": "1", "note": "n" * 400}] * 51},
    "2,001 clean rows": {"json": [{"x": 1}] * 2001},
    "2,001 rows on disk": {"json": [{"x": 1, "note": "n" * 600}] * 2001},
    "xlsx": {"content": written("to_excel")},
    "Parquet": {"content": written("to_parquet")},
    "gzip": {"content": gzip.compress(ROW)},
    "Content-Encoding": {"content": gzip.compress(ROW), "headers": {"Content-Encoding": "gzip"}},
    "a form": {"files": {"data": ROW}},
    "explain": {"json": {"rows": [{"x": 1}] * 1500, "explain": True}},
}
PACKED = {
    "gzip": lambda: {"content": gzip.compress(b"x\n" + b"1\n" * 60_000)},
    "Parquet": lambda: {"content": written("to_parquet", 60_000)},
    "xlsx": lambda: {"content": written("to_excel", 20_000)},
    "clean rows": lambda: {"json": {"columns": ["x"], "rows": [[1]] * 60_000}},
    "explain": lambda: {"json": {"rows": [{"x": 1}] * 9000, "explain": True}},
    "quoted numbers": lambda: {"json": [{"x": "1"}] * 5000},
    "long ids": lambda: {
        "files": {"data": written("to_parquet", 1000, id=["i" * 10_000] * 1000)},
        "data": {"id_column": "id"},
    },
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with ForkedServer(tmp_path_factory.mktemp("lane"), queue_size=1) as running:
        publish(running, "m")
        yield running


def score(server, path="/predict?model=m", **request):
    return server.client.post(path, timeout=PATIENCE, **request)


@contextmanager
def saturated(server):
    """Both slots hold work that does not advance, and the queue behind them is full."""
    evaluation = ("/evaluate?model=m", table())
    with ExitStack() as stack:
        for _ in range(2):
            stack.enter_context(open_request(server, *evaluation))
        wait_until(lambda: len(server.workers()) == 2)
        for worker in server.workers():
            worker.suspend()
            stack.callback(worker.kill)

        def is_full():
            stack.enter_context(open_request(server, *evaluation))
            return server.metric("oddsmith_queue_depth") == 1

        wait_until(is_full)
        yield


def test_small_requests_of_every_format_pass_a_full_queue(server):
    with saturated(server):
        answers = {kind: score(server, **request) for kind, request in SMALL.items()}
        as_csv = score(server, json={"x": 1}, headers={"Accept": "text/csv"})
        inferred = score(server, "/v2/models/m/infer", **tensors(3000))

    assert {kind: answer.status_code for kind, answer in answers.items()} == dict.fromkeys(SMALL, 200)
    found = [answer.json()["predictions"][-1]["probability"] for answer in answers.values()]
    found += [float(as_csv.text.splitlines()[1].split(",")[0]), inferred.json()["outputs"][0]["data"][-1]]
    assert found == pytest.approx([RISK] * len(found))


def test_a_small_body_of_much_work_moves_on_to_the_slots(server):
    requests = {kind: make() for kind, make in PACKED.items()}
    lane = wait_until(server.lane)
    with saturated(server):
        refusals = {kind: problem(score(server, **request)) for kind, request in requests.items()}

    assert refusals == dict.fromkeys(PACKED, (503, "busy"))
    wait_until(lambda: server.metric("oddsmith_queue_depth") == 0)
    for request in requests.values():
        assert score(server, **request).json()["predictions"][-1]["probability"] == pytest.approx(RISK)
    assert server.lane() == lane


def test_a_bad_small_request_is_refused_for_its_own_fault(server):
    with frozen(server):
        assert problem(score(server, content=b"x\nabc\n")) == (422, "invalid_rows")


def test_a_client_that_leaves_does_not_cost_the_lane_its_process(server):
    score(server, content=ROW)
    lane, left = server.lane(), server.metric("oddsmith_requests_total", route="/predict", status="499")
    lane.suspend()
    for _ in range(2):  # One is being worked on, and one waits.
        open_request(server, "/predict?model=m", ROW).close()
    wait_until(lambda: server.metric("oddsmith_requests_total", route="/predict", status="499") == left + 2)
    lane.resume()

    assert score(server, content=b"x\n0\n").json()["predictions"][0]["probability"] == 0.5
    assert server.lane() == lane


def test_a_lane_that_dies_is_replaced_before_it_is_asked_for(server):
    first = wait_until(server.lane)
    score(server, content=ROW)
    first.kill()

    assert wait_until(lambda: server.lane() not in (None, first))


def test_the_lane_starts_with_a_registry_that_has_models_and_is_local_beside_dask(server, tmp_path):
    pytest.importorskip("distributed")
    with ForkedServer(tmp_path) as empty:
        empty.client.get("/ready")
        assert empty.lane() is None
    absent_cluster = f"tcp://127.0.0.1:{free_port()}"
    with ForkedServer(server.folder, dask_scheduler=absent_cluster) as replica:
        wait_until(replica.lane)
        assert score(replica, content=ROW).json()["predictions"][0]["probability"] == pytest.approx(RISK)


def test_a_warm_lane_has_no_library_left_to_import(tmp_path):
    served = Served.lean("m", 1, direct.train(table(), target="y").new.artifact)
    bodies = [request["content"] for request in SMALL.values() if "content" in request]

    async def scenario():
        lane = Lane(LocalSlot(tmp_path, 2**26, is_urgent=True), warm_up, deadline_seconds=4 * PATIENCE)
        # Not a function of this module, which would bring its imports along.
        loaded = partial(lane.submit, eval, "set(__import__('sys').modules)", size=1)
        try:
            lane.keep_warm()
            before = await loaded()
            for body in bodies:
                await lane.submit(
                    decode_and_answer, PredictRequest(direct.upload(body, model="m"), CSV), served, size=1
                )
            return before, await loaded()
        finally:
            await lane.close()

    before, after = asyncio.run(scenario())

    assert {name for name in after - before if name.partition(".")[0] not in sys.stdlib_module_names} == set()
    assert "sqlalchemy" not in after


def spin():
    while True:
        pass


def test_smaller_requests_go_first_and_endless_work_is_stopped(tmp_path):
    async def scenario():
        lane = Lane(LocalSlot(tmp_path, 2**26, is_urgent=True, cpu_seconds=0.1), int, deadline_seconds=PATIENCE)
        try:
            lane.keep_warm()
            large, small = (lane.submit(time.monotonic, size=size) for size in (2**21, 10))
            assert await small < await large
            with pytest.raises(TooLarge):
                await lane.submit(spin, size=10)
        finally:
            await lane.close()

    asyncio.run(scenario())
