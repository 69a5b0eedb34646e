"""A version as it is held in memory, in the serving process and in workers."""

import threading
from collections.abc import Callable
from copy import copy
from functools import cached_property
from typing import Any

from app.model.artifact import Artifact
from app.model.scorer import Scorer
from app.monitoring.counts import Binning
from app.numerics.arrays import Floats
from app.registry.covariance import find_covariance, read_covariance
from app.registry.logged import LoggedColumns

SMALL_COVARIANCE = 2**18  # Characters, which is about 150 coefficients. It is loaded with its version.
# The memory of a version, as tracemalloc counts it, with the decoder for one shape of request.
BYTES_PER_VERSION = 12_000
BYTES_PER_TERM = 4_000  # With its feature.
BYTES_PER_COEFFICIENT = 500
BYTES_PER_LEVEL = 200
COPIES_OF_TEXT = 3  # As JSON, as levels, and as the keys that they are found by.
WORKER_CACHE_BYTES = 32 * 2**20
WORKER_CACHE_SECONDS = 60


class Served:
    """A version that is ready to score."""

    def __init__(self, name: str, version: int, artifact_json: str) -> None:
        self.name, self.version, self.label = name, version, f"{name}@{version}"
        self._json = artifact_json
        self.artifact = Artifact.model_validate_json(artifact_json)
        self.scorer = Scorer(self.artifact)
        self.outcomes = (self.artifact.target.negative, self.artifact.target.positive)
        self.logged_columns = LoggedColumns(self.artifact)
        self.lacks_covariance = False  # Whether it has one that was left in the registry. Only `explain` needs it.
        # A worker's copies share these rules, and with them their decoders. So they are built now.
        self._levels = sum(len(finder.by_key) for finder in self.scorer.rules.finders.values())

    @classmethod
    def lean(cls, name: str, version: int, artifact_json: str) -> "Served":
        """With its covariance as an array if that is small, and otherwise without."""
        found = find_covariance(artifact_json)
        if found is None:
            return cls(name, version, artifact_json)
        served = cls(name, version, f"{artifact_json[: found.start]}null{artifact_json[found.stop :]}")
        if len(found) <= SMALL_COVARIANCE:
            served.scorer.covariance = read_covariance(artifact_json)
        else:
            served.lacks_covariance = True
        return served

    @cached_property
    def binning(self) -> Binning:
        return Binning.of(self.scorer)

    def with_covariance(self, covariance: Floats | None) -> "Served":
        whole = copy(self)
        whole.scorer, whole.lacks_covariance = copy(self.scorer), False
        whole.scorer.covariance = covariance
        return whole

    @property
    def estimated_bytes(self) -> int:
        covariance = self.scorer.covariance
        return (
            BYTES_PER_VERSION
            + BYTES_PER_TERM * len(self.artifact.terms)
            + BYTES_PER_COEFFICIENT * len(self.scorer.means)
            + BYTES_PER_LEVEL * self._levels
            + COPIES_OF_TEXT * len(self._json)
            + 2 * sum(term.layout.positions.nbytes for term in self.scorer.terms)  # And as much for their slopes.
            + (0 if covariance is None else covariance.nbytes)
        )

    def __copy__(self) -> "Served":
        """`copy` would otherwise go through `__reduce__`."""
        twin = object.__new__(Served)
        vars(twin).update(vars(self))
        return twin

    def __reduce__(self) -> tuple[Callable[..., "Served"], tuple[Any, ...]]:
        """It travels to a worker as its JSON, and is built there once. No worker keeps its covariance."""
        return _in_worker, (self.name, self.version, self._json, self.scorer.covariance, self.lacks_covariance)


class _WorkerCache:
    """The versions that a worker has built lately. It hears of no deletion, so it keeps none for long."""

    def __init__(self) -> None:
        self._lock = threading.Lock()  # A Dask worker runs tasks on several threads.
        self._versions: dict[tuple[str, int, str], Served] = {}
        self._bytes = 0
        self._expiry: threading.Timer | None = None

    def get(self, name: str, version: int, artifact_json: str) -> Served:
        key = (name, version, artifact_json)
        with self._lock:
            if key not in self._versions:
                if self._bytes > WORKER_CACHE_BYTES:
                    self._versions, self._bytes = {}, 0
                self._versions[key] = Served(*key)
                self._bytes += self._versions[key].estimated_bytes
            if self._expiry is None:
                self._expiry = threading.Timer(WORKER_CACHE_SECONDS, self._expire)
                self._expiry.daemon = True
                self._expiry.start()
            return self._versions[key]

    def _expire(self) -> None:
        with self._lock:
            self._versions, self._bytes, self._expiry = {}, 0, None


_worker_cache = _WorkerCache()


def _in_worker(name: str, version: int, artifact_json: str, covariance: Floats | None, is_lacking: bool) -> Served:
    served = _worker_cache.get(name, version, artifact_json).with_covariance(covariance)
    served.lacks_covariance = is_lacking
    return served
