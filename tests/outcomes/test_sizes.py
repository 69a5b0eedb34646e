"""Many outcomes and many clusters cost no more than a worker was allowed."""

import asyncio
import pickle

import numpy as np
import pandas as pd
import pytest

from app import tasks
from app.errors import TooLarge
from app.media_types import CSV, JSON
from app.scoring.pipeline import answer, decode_and_answer
from app.scoring.predict import PredictRequest
from app.tables.limits import MIB, Limits
from tests.clustered import clustered
from tests.direct import train, upload

GRADES = pd.DataFrame({"y": np.arange(5000) % 50, "x": np.random.default_rng(0).normal(size=5000).round(2)})


def test_scores_of_many_outcomes_that_would_not_fit_are_refused_by_every_route():
    model = train(GRADES, target="y", method="ordinal", validation="none")
    yes_no = train(GRADES, target="y", positive="0", negative="*", validation="none")

    def sent(**options):
        return upload(GRADES, Limits(body_bytes=MIB, memory_bytes=4 * MIB), **options)

    routes = [
        lambda own: decode_and_answer(PredictRequest(sent(model="m", positive=0), CSV), own.served),
        lambda own: tasks.evaluate(sent(model="m"), own.served, JSON),
        lambda own: tasks.monitor_posted(own.stored(), sent(model="m"), JSON, ""),
        lambda own: tasks.compare_on_rows(
            sent(models="m@1,m@2", positive=0, **({"negative": "*"} if own is yes_no else {})),
            [own.stored(1), own.stored(2)],
            JSON,
        ),
    ]
    for route in routes:
        assert route(yes_no)
        with pytest.raises(TooLarge, match="memory"):
            route(model)


class PicklingLane:
    """Runs each task on what a process would receive, and keeps the sizes of that."""

    def __init__(self):
        self.sizes = []

    async def run_in_lane(self, task, *args, size):
        message = pickle.dumps(args)
        self.sizes.append(len(message))
        return task(*pickle.loads(message))


def test_the_lane_is_sent_many_clusters_once_and_never_confuses_two_versions():
    tables = [clustered([3] * 3000, deviation=1.0, seed=seed) for seed in (1, 2)]
    for table in tables:
        model = train(table, target="y", features="x", cluster="site", method="mixed", validation="none")
        request, lane = PredictRequest(upload(table[:5], model="m"), CSV), PicklingLane()

        bodies = {asyncio.run(answer(request, model.served, lane, None)).encoded.body for _ in range(3)}

        assert bodies == {decode_and_answer(request, model.served).encoded.body}
        assert sum(size > 3000 for size in lane.sizes) == 1
