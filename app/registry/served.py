"""A version as it is held in memory, in the serving process and in workers."""

import hashlib
import threading
from collections.abc import Callable, Sequence
from copy import copy
from functools import cached_property
from typing import Any, NamedTuple

from app.errors import InvalidOption, quote
from app.model.artifact import Artifact
from app.model.kinds import scorer_of
from app.model.outcomes_scorer import OutcomesScorer
from app.monitoring.counts import Binning
from app.monitoring.outcome_counts import binning_of
from app.numerics.arrays import Floats
from app.registry.covariance import find_covariance, read_covariance
from app.registry.logged import NO_QUESTION, LoggedColumns, question_code
from app.tables import cells
from app.tables.limits import Limits

SMALL_COVARIANCE = 2**18  # Characters, which is about 150 coefficients. It is loaded with its version.
# The memory of a version, as tracemalloc counts it, with the decoder for one shape of request.
BYTES_PER_VERSION = 12_000
BYTES_PER_TERM = 4_000  # With its feature.
BYTES_PER_COEFFICIENT = 700
BYTES_PER_LEVEL = 200
BYTES_PER_CLUSTER = 150
COPIES_OF_TEXT = 3  # As JSON, as levels, and as the keys that they are found by.
MOST_QUESTIONS = 4  # Of a model of several outcomes, whose scorers are kept.
BULKY_JSON = 2**16  # Characters. To send more with each small request would cost more than to score it.
WORKER_CACHE_BYTES = 32 * 2**20
WORKER_CACHE_SECONDS = 60


class Served:
    """A version that is ready to score."""

    def __init__(self, name: str, version: int, artifact_json: str) -> None:
        self.name, self.version, self.label = name, version, f"{name}@{version}"
        self._json = artifact_json
        self.artifact = Artifact.model_validate_json(artifact_json)
        self.scorer = scorer_of(self.artifact)
        target = self.artifact.target
        # They differ in what `asking` gives, which answers with only two.
        self.has_several_outcomes = self.was_fitted_to_several = bool(target.outcomes)
        self.equations = len(self.artifact.intercept.estimates)  # Each costs about what a yes/no model does.
        self._by_question: dict[tuple[str, ...], Served] = {}
        self.outcomes = tuple(target.outcomes or (target.negative, target.positive))  # By label.
        self.logged_columns = LoggedColumns(self.artifact)
        self.logged_question = (NO_QUESTION,) if target.outcomes else ()  # It follows a logged row's numbers.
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
        return binning_of(self.scorer)

    def with_covariance(self, covariance: Floats | None) -> "Served":
        whole = copy(self)
        whole.scorer, whole.lacks_covariance = copy(self.scorer), False
        whole.scorer.covariance, whole._by_question = covariance, {}
        return whole

    def asking(self, positive: Sequence[str]) -> "Served":
        """This version as the yes/no model of whether the outcome is one of these."""
        question, target = tuple(positive), self.artifact.target
        if (asked := self._by_question.get(question)) is not None:
            return asked
        if not isinstance(self.scorer, OutcomesScorer):
            if set(map(cells.key, positive)) != set(map(cells.key, target.positive_values)):
                raise InvalidOption(
                    f"`positive` chooses among several outcomes, but {self.label} gives the probability that "
                    f"{quote(target.column)} is {quote(target.positive)}. Leave it out."
                )
            return self
        asked, positions = copy(self), target.positions_of(positive, "positive")
        asked.scorer, asked.logged_question = self.scorer.asked(positions), (question_code(positions),)
        asked.artifact, asked.has_several_outcomes, asked._by_question = asked.scorer.artifact, False, {}
        asked.outcomes = (asked.artifact.target.negative, asked.artifact.target.positive)
        asked.binning = self.binning
        if len(self._by_question) >= MOST_QUESTIONS:
            self._by_question.clear()
        return self._by_question.setdefault(question, asked)

    def check_can_score(self, rows: int, limits: Limits) -> None:
        """A yes/no model's scores are allowed for when the table is read."""
        if self.was_fitted_to_several:
            limits.check_probabilities(rows, self.equations + 1)

    @property
    def estimated_bytes(self) -> int:
        covariance, intercept = self.scorer.covariance, self.artifact.random_intercept
        scorers = len(self.outcomes) + MOST_QUESTIONS if self.has_several_outcomes else 1
        return (
            BYTES_PER_VERSION
            + scorers * (BYTES_PER_TERM * len(self.artifact.terms) + BYTES_PER_COEFFICIENT * len(self.scorer.means))
            + (0 if intercept is None else BYTES_PER_CLUSTER * len(intercept.ids))
            + BYTES_PER_LEVEL * self._levels
            + COPIES_OF_TEXT * len(self._json)
            + 2 * sum(term.layout.positions.nbytes for term in self.scorer.terms)  # And as much for their slopes.
            + (0 if covariance is None else covariance.nbytes)
        )

    @property
    def is_bulky(self) -> bool:
        return len(self._json) > BULKY_JSON

    @cached_property
    def _digest(self) -> bytes:
        return hashlib.sha256(self._json.encode()).digest()

    @property
    def handle(self) -> "Handle":
        return Handle(_Key(self.name, self.version, self._digest), self.scorer.covariance, self.lacks_covariance)

    def __copy__(self) -> "Served":
        """`copy` would otherwise go through `__reduce__`."""
        twin = object.__new__(Served)
        vars(twin).update(vars(self))
        return twin

    def __reduce__(self) -> tuple[Callable[..., "Served"], tuple[Any, ...]]:
        """It travels to a worker as its JSON, and is built there once. No worker keeps its covariance."""
        return _in_worker, (self.handle, self._json)


class _Key(NamedTuple):
    """With the digest of its JSON, since a Dask worker may serve several registries."""

    name: str
    version: int
    digest: bytes


class Handle(NamedTuple):
    """A version without its JSON, for a worker that has built it already."""

    key: _Key
    covariance: Floats | None
    lacks_covariance: bool

    def completing(self, built: Served) -> Served:
        served = built.with_covariance(self.covariance)
        served.lacks_covariance = self.lacks_covariance
        return served

    def in_this_worker(self) -> Served | None:
        built = _worker_cache.find(self.key)
        return None if built is None else self.completing(built)


class _WorkerCache:
    """The versions that a worker has built lately. It hears of no deletion, so it keeps none for long."""

    def __init__(self) -> None:
        self._lock = threading.Lock()  # A Dask worker runs tasks on several threads.
        self._versions: dict[_Key, Served] = {}
        self._bytes = 0
        self._expiry: threading.Timer | None = None

    def find(self, key: _Key) -> Served | None:
        with self._lock:
            return self._versions.get(key)

    def get(self, key: _Key, artifact_json: str) -> Served:
        with self._lock:
            if key not in self._versions:
                if self._bytes > WORKER_CACHE_BYTES:
                    self._versions, self._bytes = {}, 0
                self._versions[key] = Served(key.name, key.version, artifact_json)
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


def _in_worker(handle: Handle, artifact_json: str) -> Served:
    return handle.completing(_worker_cache.get(handle.key, artifact_json))
