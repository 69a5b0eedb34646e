import asyncio
import os
import pickle
import socket
import time
from contextlib import closing

import pytest

from app import tasks
from app.errors import Internal, TooLarge, Unavailable
from app.settings import LIBRARY_BYTES, Settings
from app.workers.channel import Channel
from app.workers.local import LocalSlot
from app.workers.pool import Pool
from tests.direct import upload
from tests.operations.calls import table


def hoard():
    held = b"x" * (LIBRARY_BYTES + 2**20)
    time.sleep(120)
    return len(held)


def in_slot(tmp_path, scenario):
    async def run():
        slot = LocalSlot(tmp_path, memory=2**20)
        try:
            await scenario(lambda task, *args, report=lambda _: None: slot.run(task, args, report))
        finally:
            await slot.close()

    asyncio.run(run())


def test_a_worker_reports_every_stage_and_survives_a_crash_in_its_task(tmp_path, capfd):
    async def scenario(run):
        stages, worker = [], await run(os.getpid)
        await run(tasks.train, upload(table(), model="m", target="y"), report=stages.append)
        assert list(dict.fromkeys(stages)) == ["reading", "fitting", "validating", "diagnosing", "evaluating"]
        with pytest.raises(Internal):
            await run(int, "a-private-cell")
        assert await run(os.getpid) == worker

    in_slot(tmp_path, scenario)

    logged = capfd.readouterr().err
    assert '"exception": "ValueError"' in logged
    assert "a-private-cell" not in logged


def test_a_worker_that_outgrows_its_memory_or_exits_is_replaced(tmp_path):
    async def scenario(run):
        with pytest.raises(TooLarge):
            await run(hoard)
        with pytest.raises(Unavailable):
            await run(os._exit, 1)
        assert await run(abs, -1) == 1

    in_slot(tmp_path, scenario)


@pytest.mark.parametrize("kept", [0, 1, 5, 500, -1])
def test_a_message_that_is_cut_short_ends_the_channel(kept):
    near_end, far_end = socket.socketpair()
    with far_end:
        far_end.sendall(pickle.dumps("whole") + pickle.dumps(bytes(1000))[:kept])

    with closing(Channel(near_end)) as channel:
        assert channel.receive() == "whole"
        with pytest.raises(EOFError):
            channel.receive()


class Gate:
    """A slot whose task is an event to wait for."""

    async def run(self, task, args, report):
        await task.wait()


def test_work_that_is_given_up_at_any_point_leaves_its_place():
    async def scenario(steps):
        depths, gate = [], asyncio.Event()
        pool = Pool([Gate(), Gate()], Settings(queue_size=4), depths.append)
        work = [pool.submit(gate, training=True) for _ in range(4)]
        await asyncio.sleep(0)
        gate.set()
        for _ in range(steps):
            await asyncio.sleep(0)
        for task in work[:3]:
            task.cancel()
        await asyncio.wait_for(work[3], 60)
        assert (max(depths), depths[-1]) == (3, 0)

    for steps in range(6):
        asyncio.run(scenario(steps))
