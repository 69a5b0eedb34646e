"""A version as it is held in memory, in the serving process and in workers."""

from collections.abc import Callable
from functools import lru_cache

from app.model.artifact import Artifact
from app.model.scorer import Scorer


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
