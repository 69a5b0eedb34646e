"""A large version is read on a thread of the serving process, which must go on scoring meanwhile."""

import threading
import time

import numpy as np
import pandas as pd

from app.registry.summary import read_record
from app.workflows.train import train
from tests.direct import upload


def longest_share_held(work):
    """Of the CPU time that the work takes on a thread, the longest stretch in which this thread could not run."""
    thread, times = threading.Thread(target=work), [time.process_time()]
    thread.start()
    while thread.is_alive():
        time.sleep(0.0005)
        times.append(time.process_time())
    times.append(time.process_time())
    return np.diff(times).max() / (times[-1] - times[0])


def test_reading_a_version_of_many_groups_lets_other_threads_run():
    rng, rows = np.random.default_rng(0), np.arange(10_000)
    table = pd.DataFrame({"x": rng.normal(size=len(rows)), "y": rng.integers(2, size=len(rows)), "branch": rows % 500})
    options = {"target": "y", "features": "x", "groups": "branch", "categorical": "branch"}
    record = train(upload(table, model="m", **options), None).summary
    kept = []  # Freeing a record is no part of reading it.

    shares = [longest_share_held(lambda: kept.append(read_record(record))) for _ in range(5)]

    assert len(kept[0][0].evaluation.groups[0].levels) == 500
    assert min(shares) < 0.5
