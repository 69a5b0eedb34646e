"""Counts of what this process has scored, on their way to the registry.

A request only sets its rows aside. They are counted together with others', since numpy takes as long for one row as
for hundreds, and the counts are added to the registry's about once a second.
"""

import asyncio
import time
from contextlib import suppress

import numpy as np

from app import logs
from app.errors import Unavailable
from app.monitoring.counts import Counts, CountsByDay
from app.recording.waiting import WaitingRows, can_wait
from app.registry.daily_counts import VersionDay, add_counts
from app.registry.database import AsyncDatabase
from app.registry.served import Served
from app.scoring.batch import ScoredBatch
from app.scoring.pipeline import Answer
from app.scoring.seen import count_by_day
from app.tables.times import DAY

STORING_SECONDS = 1.0
SECONDS_PER_VERSION = 0.001  # Past a thousand busy versions the pause grows, or storing would crowd out the scoring.
FEW_ROWS = 5
COARSE_LOG_ODDS = 0.05
COARSE_DIGITS = 2


def _today() -> int:
    return int(time.time() // DAY)


def _coarsened(counts: Counts) -> Counts:
    """The exact sums of one row would give its values away, so those of a few rows are rounded before they are kept."""
    if counts.scored < FEW_ROWS:
        counts.contribution_sums = np.round(counts.contribution_sums / COARSE_LOG_ODDS) * COARSE_LOG_ODDS
        rounded = [float(f"{total:.{COARSE_DIGITS}g}") for total in np.ravel(counts.probability_sum)]
        counts.probability_sum = np.reshape(rounded, np.shape(counts.probability_sum))
    return counts


class Recorder:
    def __init__(self, database: AsyncDatabase) -> None:
        self._database = database
        self._waiting: dict[str, WaitingRows] = {}  # By label.
        self._unstored: dict[VersionDay, Counts] = {}
        self._turn = asyncio.Lock()
        self._storing = asyncio.create_task(self._keep_storing())

    def record(self, served: Served, answer: Answer) -> None:
        traffic = answer.traffic
        if traffic is None:
            return
        if not isinstance(traffic, ScoredBatch):
            self._add(served, traffic)
        elif can_wait(traffic):
            self._set_aside(served, traffic)
        else:
            self._add(served, count_by_day(traffic, is_refused=answer.is_refused))

    def _set_aside(self, served: Served, batch: ScoredBatch) -> None:
        waiting = self._waiting.get(served.label)
        if waiting is None:
            waiting = self._waiting[served.label] = WaitingRows(served, _today())
        waiting.add(batch)
        if waiting.room <= 0:
            self._count_waiting(served.label)

    def _add(self, served: Served, by_day: CountsByDay) -> None:
        for day, counts in by_day.items():
            self._keep(VersionDay(served.name, served.version, _today() if day is None else day), counts)

    def _keep(self, key: VersionDay, counts: Counts) -> None:
        self._unstored[key] = self._unstored[key] + counts if key in self._unstored else counts

    def _count_waiting(self, label: str) -> None:
        if waiting := self._waiting.pop(label, None):
            self._add(waiting.served, {waiting.day: waiting.count()})

    async def store(self) -> None:
        """All that was recorded before this call. If the database is down, the counts are kept for the next."""
        async with self._turn:
            for label in list(self._waiting):
                self._count_waiting(label)
                await asyncio.sleep(0)
            taken, self._unstored = self._unstored, {}
            if not taken:
                return
            try:
                await self._database.write(add_counts, {key: _coarsened(own).pack() for key, own in taken.items()})
            except Unavailable:
                for key, counts in taken.items():
                    self._keep(key, counts)
                raise

    async def _keep_storing(self) -> None:
        while True:
            await asyncio.sleep(STORING_SECONDS)
            if (longer := len(self._waiting) * SECONDS_PER_VERSION - STORING_SECONDS) > 0:
                await asyncio.sleep(longer)
            try:
                with suppress(Unavailable):
                    await self.store()
            except Exception as error:
                logs.log_crash(error)

    async def close(self) -> None:
        with suppress(Unavailable):
            await self.store()
        self._storing.cancel()
