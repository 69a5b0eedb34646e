"""Versions as they pass between the registry and the workers. Their documents stay JSON text on the way."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

from app.model.artifact import Artifact
from app.model.scorer import Scorer
from app.registry.schemas import Identity, Promotion
from app.registry.summary import Version, read_record


@dataclass(frozen=True)
class NewVersion:
    model: str
    promotion: Promotion
    artifact: str
    summary: str  # A `VersionRecord`.
    overview: str
    scores: bytes | None
    fingerprint: str | None
    parent: int | None = None


@dataclass(frozen=True)
class StoredVersion:
    """The large parts are empty unless they were asked for."""

    identity: Identity
    fingerprint: str | None
    summary: str = ""
    artifact: str = ""
    scores: bytes | None = None

    @property
    def label(self) -> str:
        return f"{self.identity.model}@{self.identity.version}"

    def as_version(self) -> Version:
        summary, _ = read_record(self.summary)
        return Version.of(self.identity, summary)


class Served:
    """A version that is ready to score."""

    def __init__(self, name: str, version: int, artifact_json: str) -> None:
        self.name, self.version, self.label = name, version, f"{name}@{version}"
        self._json = artifact_json
        self.artifact = Artifact.model_validate_json(artifact_json)
        self.scorer = Scorer(self.artifact)
        self.outcomes = (self.artifact.target.negative, self.artifact.target.positive)

    def __reduce__(self) -> tuple[Callable[..., "Served"], tuple[str, int, str]]:
        """It travels to a worker as its JSON, and is built there once."""
        return _in_worker, (self.name, self.version, self._json)


@lru_cache(maxsize=16)
def _in_worker(name: str, version: int, artifact_json: str) -> Served:
    return Served(name, version, artifact_json)
